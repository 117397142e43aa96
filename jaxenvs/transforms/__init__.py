"""Pure transforms of environments. A transform is a frozen value, and `transform(env)` is an environment."""

from jaxenvs.transforms.action_delay import ActionDelay
from jaxenvs.transforms.action_repeat import ActionChunk, ActionRepeat
from jaxenvs.transforms.actions import ActionTransform, RescaleAction
from jaxenvs.transforms.auto_reset import AutoReset
from jaxenvs.transforms.base import Compose, StatefulTransform, Transform, applied
from jaxenvs.transforms.delta_action import DeltaAction
from jaxenvs.transforms.episodes import EpisodeStats, StepCounter
from jaxenvs.transforms.frame_stack import FrameStack
from jaxenvs.transforms.functions import MapAction, MapObservation, MapReward
from jaxenvs.transforms.noise import ObservationNoise
from jaxenvs.transforms.normalize import Normalize
from jaxenvs.transforms.observations import (
    ChannelsFirst,
    Flatten,
    ObservationTransform,
    RenameKeys,
    ScaleImage,
    SelectKeys,
)
from jaxenvs.transforms.point_cloud import PointCloud
from jaxenvs.transforms.start_pool import StartPool
from jaxenvs.transforms.statistics import RunningStats

__all__ = [
    "ActionChunk",
    "ActionDelay",
    "ActionRepeat",
    "ActionTransform",
    "AutoReset",
    "ChannelsFirst",
    "Compose",
    "DeltaAction",
    "EpisodeStats",
    "Flatten",
    "FrameStack",
    "MapAction",
    "MapObservation",
    "MapReward",
    "Normalize",
    "ObservationNoise",
    "ObservationTransform",
    "PointCloud",
    "RenameKeys",
    "RescaleAction",
    "RunningStats",
    "ScaleImage",
    "SelectKeys",
    "StartPool",
    "StatefulTransform",
    "StepCounter",
    "Transform",
    "applied",
]
