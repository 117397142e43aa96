"""LeRobot's ALOHA, xArm and PushT tasks as pure JAX functions."""

from jaxenvs import spaces, transforms
from jaxenvs.config import load_config
from jaxenvs.core import Env, TimeStep
from jaxenvs.factory import make_env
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
    "load_config",
    "make",
    "make_env",
    "random_policy",
    "reference_spawn",
    "rollout",
    "spaces",
    "transforms",
]
