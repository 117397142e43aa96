"""What each frame of a dataset holds: its features as LeRobot describes them, and their values for an episode."""

import json
import operator
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from lerobot.datasets.utils import INFO_PATH
from lerobot.utils.constants import DEFAULT_FEATURES, OBS_ENV_STATE, OBS_IMAGE, OBS_IMAGES, OBS_STATE

from jaxenvs._internal.checks import check_choice
from jaxenvs.bridges.instructions import instructions
from jaxenvs.bridges.lerobot import conventions
from jaxenvs.bridges.lerobot.episodes import Episode
from jaxenvs.core.seeds import keys
from jaxenvs.tasks import registry
from jaxenvs.tasks.base import TaskState
from jaxenvs.transforms import Flatten

UNNORMALIZED = ("seed", "played_action")
"""The features that have no statistics."""

_RENDERED_AT_ONCE = 10

# The options that a replay does not need.
_IMAGE_OPTIONS = ("image_size", "cameras")

# LeRobot's encoder, SVT-AV1, kills the process on smaller images.
_SHORTEST_SIDE = 32


class Frames:
    """The frames of a task's episodes.

    Args:
        task: One of `jaxenvs.list_tasks()`.
        options: Those of `jaxenvs.make`, with the engine that plays the episodes, which a replay needs to know.
        save: What is kept besides the usual: any of "state", "keypoints", "depth" and "segmentation".
        video: Whether the cameras' images are kept.
        noisy: Whether the actions that were played differ from those to learn.

    Attributes:
        fps, robot_type, features: As in a dataset's meta/info.json.
        replay: The arguments of `jaxenvs.make` for a replay.
    """

    def __init__(
        self, task: str, options: Mapping[str, Any], save: Collection[str] = (), video: bool = True, noisy: bool = False
    ) -> None:
        plain = registry.make(task, **options)
        view = conventions.view(plain)
        self._seen = view(registry.make(task, obs_type=view.obs_type, **options))
        self._save, self._video, self._instructions = save, video, instructions(task, plain)
        if {"state", "keypoints"} <= set(save):
            raise ValueError(f"state and keypoints would both be {OBS_ENV_STATE}. Save one of them.")
        self._keypoints = registry.make(task, obs_type="keypoints", **options) if "keypoints" in save else None
        planes = {name: True for name in ("depth", "segmentation") if name in save}
        self._planes = registry.make(task, obs_type="pixels", **planes, **options) if planes else None
        if video and plain.camera_names and min(plain.image_size) < _SHORTEST_SIDE:
            raise ValueError(f"A video's sides must be at least {_SHORTEST_SIDE} pixels, got {plain.image_size}.")

        settings = conventions.settings(task, plain)
        self.fps, self.robot_type = settings["fps"], settings["robot_type"] or "unknown"
        self.replay = {"task": task} | {name: value for name, value in options.items() if name not in _IMAGE_OPTIONS}
        shapes = jax.eval_shape(lambda: self._observed(plain.start(keys(0), None)[0]))
        self.features = {name: self._described(name, entry) for name, entry in shapes.items()}
        action = _feature("float32", plain.action_space.shape, settings["action_names"])
        # Only names that begin with "observation." or "action" are shown to a policy.
        self.features |= {
            OBS_STATE: _feature("float32", shapes[OBS_STATE].shape, settings["state_names"]),
            "action": action,
            **({"played_action": action} if noisy else {}),
            "next.reward": _feature("float32"),
            "next.success": _feature("bool"),
            "next.done": _feature("bool"),
            "spawn": _feature("float32", (plain.spawn_size,)) | {"info": self.replay},
            "seed": _feature("int64"),
            **DEFAULT_FEATURES,
        }
        self._observe = jax.jit(jax.vmap(self._kept))

    def conform(self, folder: Path) -> None:
        """Take on the description of another dataset, and drop what it lacks, so that LeRobot merges the two.

        Raises:
            ValueError: If it has another rate or robot, or a feature that these frames lack or mean differently.
        """
        try:
            info = json.loads((folder / INFO_PATH).read_text())
            fps, robot, features = info["fps"], info["robot_type"], dict(info["features"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{folder} is not a LeRobot dataset: it has no readable {INFO_PATH}.") from error
        if fps != self.fps:
            raise ValueError(f"{folder} has {fps} frames a second, but the task takes {self.fps} steps a second.")
        if robot not in (None, "unknown", self.robot_type):
            raise ValueError(f"{folder} is of the robot {robot!r}, but the task's is {self.robot_type!r}.")
        for name, feature in features.items():
            check_choice(f"feature of {folder} (see --cameras and --save):", name, self.features)
            theirs, ours = _meaning(feature), _meaning(self.features[name])
            for key, value in theirs.items():
                if value and ours.get(key) and value != ours[key]:
                    raise ValueError(f"In {folder}, {name} has the {key} {value}, but here {ours[key]}.")
        self.robot_type, self.features = robot, features

    def instruction(self, episode: Episode) -> str:
        """Return what the policy was told."""
        return self._instructions[episode.instruction if len(self._instructions) > 1 else 0]

    def of(self, episode: Episode) -> Iterator[dict[str, np.ndarray]]:
        """Yield an episode's frames a few at a time, with a row each, apart from LeRobot's own indices."""
        length = len(episode.actions)
        columns = {
            "action": episode.labels,
            "played_action": episode.actions,
            "next.reward": episode.rewards,
            "next.success": episode.successes,
            "next.done": np.arange(length) == length - 1,
            "spawn": np.tile(episode.spawn, (length, 1)),
            "seed": np.full(length, episode.seed, np.uint64).view(np.int64),  # torch holds no larger numbers
        }
        for first in range(0, length, _RENDERED_AT_ONCE):
            # The last steps are padded, so that one size is compiled.
            steps = np.minimum(first + np.arange(_RENDERED_AT_ONCE), length - 1)
            observed = self._observe(jax.tree.map(operator.itemgetter(steps), episode.states))
            rows = observed | {name: column[steps] for name, column in columns.items() if name in self.features}
            yield {name: np.asarray(column)[: length - first] for name, column in rows.items()}

    def _kept(self, state: TaskState) -> dict[str, Any]:
        """Return the observed features. An image that is not among them is not rendered."""
        return {name: entry for name, entry in self._observed(state).items() if name in self.features}

    def _observed(self, state: TaskState) -> dict[str, Any]:
        obs, measured = self._seen.observe(state)[1], self._seen.state_obs(state)
        found = {OBS_STATE: obs["agent_pos"]}
        if "environment_state" in obs:
            found[OBS_ENV_STATE] = obs["environment_state"]
        elif "state" in self._save:
            parts = {"environment_state": measured} if "environment_state" not in measured else measured
            vectors = {name: Flatten().convert({name: part})["state"] for name, part in parts.items()}
            found = {f"observation.{name}": vector for name, vector in vectors.items() if name != "agent_pos"} | found
        elif self._keypoints:
            found[OBS_ENV_STATE] = self._keypoints.observe(state)[1]["environment_state"]
        if self._video and isinstance(pixels := obs.get("pixels", {}), dict):
            found |= {f"{OBS_IMAGES}.{camera}": image for camera, image in pixels.items()}
        elif self._video:
            found[OBS_IMAGE] = pixels
        if self._planes:
            planes = self._planes.observe(state)[1]
            for kind, suffix in (("depth", "depth"), ("segmentation", "mask")):
                images = planes.get(kind, {})
                images = images if isinstance(images, dict) else {self._planes.cameras[0]: images}
                found |= {f"{OBS_IMAGES}.{camera}_{suffix}": image[..., None] for camera, image in images.items()}
        return found

    def _described(self, name: str, entry: jax.ShapeDtypeStruct) -> dict[str, Any]:
        if not name.startswith(OBS_IMAGE):
            return _feature("float32", entry.shape)
        image = {"shape": entry.shape, "names": ["height", "width", "channel"]}
        if entry.shape[-1] == 3:
            return {"dtype": "video", **image}
        # As images, because LeRobot's videos would round them.
        depth = {"is_depth_map": True, "depth_unit": "m"}
        info = depth if entry.dtype == np.float32 else {"segments": list(self._seen.unwrapped.segments)}
        return {"dtype": "image", **image, "info": info}


def _feature(dtype: str, shape: tuple[int, ...] = (1,), names: tuple[str, ...] = ()) -> dict[str, Any]:
    return {"dtype": dtype, "shape": shape, "names": {"motors": list(names)} if names else None}


def _meaning(feature: Mapping[str, Any]) -> dict[str, Any]:
    """Return what must agree for two descriptions to be of the same data."""
    shape, names, info = list(feature.get("shape", ())), feature.get("names"), feature.get("info") or {}
    if feature.get("dtype") in ("video", "image") and shape[-1:] == [3]:
        codec = (info | (feature.get("video_info") or {})).get("video.codec", "av1")
        return {"dtype": "video", "shape": shape, "codec": codec}
    listed = [name for group in names.values() for name in group] if isinstance(names, dict) else names
    return {
        "dtype": feature.get("dtype"),
        "shape": shape,
        "names": listed,
        "info": json.loads(json.dumps(info)),
        "codec": None,
    }
