"""LeRobot's ALOHA, xArm and PushT tasks as pure JAX functions."""

import os

from jaxenvs._internal import installation

installation.check_mujoco()

from jaxenvs import physics, robots, shaping, spaces, testing, transforms
from jaxenvs._internal.values import replaced
from jaxenvs.core import Env, Observation, TimeStep
from jaxenvs.core.adapters import Adapter
from jaxenvs.core.demonstrators import Demonstrator, sample_style
from jaxenvs.core.rollouts import Rollout, random_policy, rollout
from jaxenvs.core.seeds import keys
from jaxenvs.core.sharding import shard
from jaxenvs.evaluation import evaluate
from jaxenvs.runners.config import load_config
from jaxenvs.runners.demonstrations import Demonstrations, demonstrations
from jaxenvs.runners.factory import make_env
from jaxenvs.runners.results import Results
from jaxenvs.runners.video import film
from jaxenvs.tasks import registry as _registry
from jaxenvs.tasks.base import Task, Transition
from jaxenvs.tasks.mujoco_task import MujocoTask
from jaxenvs.tasks.registry import expert, list_tasks, make, reference_spawn, register
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.robot_task import RobotTask

__all__ = [
    "Adapter",
    "Demonstrations",
    "Demonstrator",
    "Env",
    "MujocoTask",
    "Observation",
    "Results",
    "RobotTask",
    "Rollout",
    "Task",
    "TimeStep",
    "Transition",
    "World",
    "demonstrations",
    "evaluate",
    "expert",
    "film",
    "keys",
    "list_tasks",
    "load_config",
    "make",
    "make_env",
    "physics",
    "random_policy",
    "reference_spawn",
    "register",
    "replaced",
    "robots",
    "rollout",
    "sample_style",
    "shaping",
    "shard",
    "spaces",
    "testing",
    "transforms",
]

__version__ = "0.3.0"

_registry.load_built_in()

# JAX would take three quarters of a GPU at its first use, leaving too little for a torch policy. It reads these when
# its backend starts, which importing does not do. Whoever has set one of them has chosen for themselves.
if not {"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"} & os.environ.keys():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
