"""LeRobot's ALOHA, xArm and PushT tasks as pure JAX functions."""

from jaxenvs import spaces
from jaxenvs.core import Env, TimeStep
from jaxenvs.registry import expert, list_tasks, make, reference_spawn
from jaxenvs.rollouts import Rollout, random_policy, rollout
from jaxenvs.seeds import keys

__all__ = [
    "Env",
    "Rollout",
    "TimeStep",
    "expert",
    "keys",
    "list_tasks",
    "make",
    "random_policy",
    "reference_spawn",
    "rollout",
    "spaces",
]
