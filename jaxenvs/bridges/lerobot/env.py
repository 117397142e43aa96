"""The environments, under the file name and the two function names that LeRobot's EnvHub loads."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from jaxenvs._internal.checks import check_count
from jaxenvs.bridges.gymnasium import GymVectorEnv
from jaxenvs.bridges.gymnasium.settings import Settings
from jaxenvs.bridges.instructions import instructions
from jaxenvs.bridges.lerobot import conventions, descriptions
from jaxenvs.bridges.nesting import flat
from jaxenvs.core import Env, Observation
from jaxenvs.runners.options import own_options
from jaxenvs.tasks import registry
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.reference import View
from jaxenvs.transforms import Compose, MapObservation

_WITH_STATE = ("agent_pos", "pixels_state")


def _unnested(obs: Observation) -> Observation:
    """Return depths and masks under names such as "depth.top", since LeRobot drops every dict but "pixels"."""
    return flat({name: entry for name, entry in obs.items() if name != "pixels"}, ".") | {"pixels": obs["pixels"]}


class _Settings(Settings):
    """Every observation has an image, of which LeRobot makes its videos."""

    def _views(self, task: Task) -> dict[str, View]:
        default = conventions.view(task, always_pixels=True)
        with_state = {name: view for name, view in super()._views(task).items() if name.endswith(_WITH_STATE)}
        views = {name: view._replace(transform=default.transform) for name, view in with_state.items()}
        return views | {"pixels_agent_pos": default}

    def _presented(self, view: View) -> tuple[Env, str | None]:
        return super()._presented(view._replace(transform=Compose(view.transform, MapObservation(_unnested))))

    def _shows_images(self, view: View) -> bool:
        return True


class LeRobotEnv(GymVectorEnv):
    """A vector environment that never resets by itself. The arguments are the batch size and `JaxenvsConfig`'s."""

    _settings_type = _Settings

    def __init__(
        self, task: str, num_envs: int, *, episode_length: int | None, instruction: str | None, **keywords: Any
    ) -> None:
        if episode_length is not None:  # Gymnasium reads -1 as no limit, for which LeRobot would put one of its own
            check_count("episode_length", episode_length)
        super().__init__(task, num_envs, episode_length, AutoresetMode.DISABLED, **keywords)
        self._instruction = instruction

    @property
    def task_description(self) -> str | descriptions.PerWorld:
        sentences = super().task_description
        return self._instruction or (sentences[0] if len(set(sentences)) == 1 else descriptions.PerWorld(sentences))

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(actions)
        # LeRobot reports each episode's metrics. Without this one, a fault would pass for the policy's failure.
        info["metrics"] = {"physics_fault": info["physics_fault"]}
        return obs, reward, terminated, truncated, info


def vector_env_fns(
    task: str, n_envs: int, *, classes: dict[str, str], options: dict[str, Any], **keywords: Any
) -> dict[str, dict[int, Callable[[], LeRobotEnv]]]:
    """Return a maker of each task's environment. To LeRobot, each task is a suite of one.

    `classes` says where each task is defined, since this may be a worker process that has not registered it.
    """
    makers: dict[str, dict[int, Callable[[], LeRobotEnv]]] = {}
    for name in task.split(","):
        if name not in registry.list_tasks():
            registry.resolve(classes[name])
        if len(instructions(name, registry.make(name, **own_options(options)))) > 1:
            descriptions.allow_per_world()
        makers[name] = {0: functools.partial(LeRobotEnv, name, n_envs, **keywords, **options)}
    return makers


def sim_settings(task: str, *, options: dict[str, Any], **keywords: Any) -> dict[str, Any]:
    """Return how LeRobot describes a task."""
    return conventions.settings(task, registry.make(task, **own_options(options)))
