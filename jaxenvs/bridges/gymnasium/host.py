"""What the single and the vector environment share: a reference package's keywords, and results in NumPy."""

import dataclasses
import inspect
from typing import Any, NamedTuple

import gymnasium
import jax
import numpy as np

from jaxenvs import spaces
from jaxenvs.bridges.gymnasium.references import REFERENCES
from jaxenvs.bridges.worlds import Seed, Worlds, refuse_fork
from jaxenvs.checks import check_choice, check_count
from jaxenvs.core import TimeStep
from jaxenvs.registry import make
from jaxenvs.tasks.pusht.task import spawn_from_reference

RENDER_MODES = ["rgb_array"]


class Results(NamedTuple):
    """Gymnasium's tuple, in arrays with a row per world."""

    obs: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]


class HostWorlds:
    """Worlds that look as the reference package's do. Results are the caller's own, with floats in its float64.

    Args:
        task: One of `jaxenvs.list_tasks()`.
        num_envs: The number of worlds.
        episode_length: The step on which an episode is truncated, or None for never.
        obs_type: One of the reference's. This and the sizes are by default as there.
        render_mode: "rgb_array", or None for no rendering.
        observation_width, observation_height: The size of an observed image.
        visualization_width, visualization_height: The size of `render`'s image.
        **options: Further options of `jaxenvs.make`, such as `backend`.
    """

    def __init__(
        self,
        task: str,
        num_envs: int,
        episode_length: int | None,
        /,
        *,
        obs_type: str | None = None,
        render_mode: str | None = "rgb_array",
        observation_width: int | None = None,
        observation_height: int | None = None,
        visualization_width: int | None = None,
        visualization_height: int | None = None,
        **options: Any,
    ) -> None:
        refuse_fork()
        check_choice("task", task, REFERENCES)
        reference = REFERENCES[task]
        self.obs_type = next(iter(reference.views)) if obs_type is None else obs_type
        check_choice("obs_type", self.obs_type, reference.views)
        check_choice("render_mode", render_mode, [*RENDER_MODES, None])
        _check_options(task, options)

        view = reference.views[self.obs_type]
        if options.get("depth") and view.entry == "pixels":
            raise ValueError('The obs_type "pixels" has no place for depth. Use "pixels_agent_pos".')
        image_size = _size("observation", observation_height, observation_width, reference.observation_size)
        if view.obs_type.startswith("pixels"):
            options["image_size"] = image_size
        env = view(reference.extra_info(make(task, obs_type=view.obs_type, episode_length=episode_length, **options)))

        self.task, self.render_mode = task, render_mode
        self.metadata = {"render_modes": list(RENDER_MODES), "render_fps": 1 / make(task).step_seconds}
        space = env.observation_space[view.entry] if view.entry else env.observation_space
        self.observation_space = _widened(spaces.to_gymnasium(space))
        self.action_space = spaces.to_gymnasium(env.action_space)
        self._worlds, self._entry = Worlds(env, num_envs), view.entry
        self._size = _size("visualization", visualization_height, visualization_width, reference.visualization_size)

    def reset(self, seed: Seed, options: dict[str, Any] | None, mask: np.ndarray | None = None) -> Results:
        """Begin an episode in every world or in those of `mask`, at the start that `options` gives, if any."""
        options = options or {}
        for option in options:
            check_choice("reset option", option, ["spawn", "reset_to_state"] if self.task == "pusht" else ["spawn"])
        spawn, state = options.get("spawn"), options.get("reset_to_state")
        if state is not None:
            if spawn is not None:
                raise ValueError("Give either spawn or reset_to_state, not both.")
            spawn = _spawns_from_reference(self._worlds.spawns(state))
        return self._fetched(self._worlds.reset(seed, spawn, mask))

    def step(self, actions: Any, restart: np.ndarray | None = None) -> Results:
        """Apply one action in every world, except in those of `restart`, which begin their next episode."""
        return self._fetched(self._worlds.step(np.asarray(actions, np.float32), restart))

    def render(self) -> np.ndarray | None:
        """Return an image of every world, if there is a render mode."""
        return None if self.render_mode is None else np.array(self._worlds.render(size=self._size))

    def _fetched(self, step: TimeStep) -> Results:
        obs = step.obs[self._entry] if self._entry else step.obs
        leaves, tree = jax.tree.flatten((obs, step.reward, step.terminated, step.truncated, step.info))
        if self._worlds.device.platform != "cpu":
            for leaf in leaves:  # all are sent before any is waited for
                leaf.copy_to_host_async()
        copies = [np.array(leaf, np.float64 if leaf.dtype == np.float32 else None) for leaf in leaves]
        return Results(*jax.tree.unflatten(tree, copies))


_spawns_from_reference = jax.jit(jax.vmap(spawn_from_reference))


def _check_options(task: str, options: dict[str, Any]) -> None:
    replaced = {"episode_length": "max_episode_steps", "image_size": "observation_width/height"}
    known = [*inspect.getfullargspec(HostWorlds).kwonlyargs, *(field.name for field in dataclasses.fields(make(task)))]
    for option in options:
        if option in replaced:
            raise ValueError(f"Gymnasium environments take {replaced[option]} in place of {option}.")
        if option not in known:
            # In Python's own words, by which TorchRL's GymEnv learns which of its keywords to leave out.
            choices = ", ".join(name for name in dict.fromkeys(known) if name not in replaced)
            raise TypeError(f"{task} got an unexpected keyword argument {option!r}. Choose from: {choices}.")


def _size(image: str, height: int | None, width: int | None, default: tuple[int, int]) -> tuple[int, int]:
    height, width = default[0] if height is None else height, default[1] if width is None else width
    check_count(f"{image}_height", height)
    check_count(f"{image}_width", width)
    return int(height), int(width)


def _widened(space: Any) -> Any:
    if isinstance(space, gymnasium.spaces.Dict):
        return gymnasium.spaces.Dict({name: _widened(child) for name, child in space.items()})
    return gymnasium.spaces.Box(space.low, space.high, dtype=np.float64) if space.dtype == np.float32 else space
