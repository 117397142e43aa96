"""Many worlds as one `gymnasium.vector.VectorEnv`."""

from typing import Any

import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxenvs.bridges.gymnasium.host import HostWorlds
from jaxenvs.bridges.worlds import Seed
from jaxenvs.checks import check_choice, check_count
from jaxenvs.registry import make


class GymVectorEnv(VectorEnv):
    """What `gymnasium.make_vec` builds: one batched simulation that behaves as a `SyncVectorEnv` of `GymEnv`s.

    Args:
        task: One of `jaxenvs.list_tasks()`.
        num_envs: The number of worlds.
        max_episode_steps: As for `gymnasium.make`: None for the task's own, and -1 for no limit.
        autoreset_mode: An `AutoresetMode` or its value. When it is disabled, a finished world simply goes on.
        disable_env_checker: Taken, as `gymnasium.make` does. A vector environment has no checker.
        **keywords: Those of `HostWorlds`.
    """

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        disable_env_checker: bool | None = None,
        **keywords: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self._max_episode_steps = _limit(task, max_episode_steps)
        self._host = host = HostWorlds(task, num_envs, self._max_episode_steps, **keywords)
        self.task, self.obs_type, self.num_envs = task, host.obs_type, int(num_envs)
        self.metadata, self.render_mode = host.metadata | {"autoreset_mode": self.autoreset_mode}, host.render_mode
        self.single_observation_space, self.single_action_space = host.observation_space, host.action_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: Seed = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode in every world, or in those of `options["reset_mask"]`.

        `seed` is one integer, to which world `i` adds `i`, or a list. The options of `GymEnv.reset` take one start
        for all worlds, or a row for each.
        """
        options = dict(options or {})  # the wrappers look for the mask in the caller's dict afterwards
        begun = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        results = self._host.reset(seed, options, begun)
        if isinstance(seed, int):
            super().reset(seed=seed)
        self._ended = self._ended & ~begun
        return results.obs, _masked(results.info, begun)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        restart = self._ended if self.autoreset_mode is AutoresetMode.NEXT_STEP else None
        obs, reward, terminated, truncated, info = self._host.step(actions, restart)
        self._ended = ended = terminated | truncated
        final: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
            # A second call, so that the other steps do not pay for a second observation.
            final_obs = np.full(self.num_envs, None)
            for world in np.flatnonzero(ended).tolist():
                final_obs[world] = _row(obs, world)
            final = {"final_obs": final_obs, "_final_obs": ended.copy()}
            final |= {"final_info": _masked(info, ended), "_final_info": ended.copy()}
            begun = self._host.reset(None, None, ended)
            obs, info = begun.obs, {name: _where(ended, begun.info[name], rows) for name, rows in info.items()}
        masks = {f"_{name}": np.ones(self.num_envs, bool) for name in info}
        return obs, reward, terminated, truncated, info | masks | final

    def render(self) -> tuple[Any, ...]:
        images = self._host.render()
        return (None,) * self.num_envs if images is None else tuple(images)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return, for each world, what `render` gives or else what this environment's own attribute does."""
        if name == "render":
            return self.render()
        if name in ("reset", "step", "close"):
            raise ValueError(f"The worlds cannot {name} one by one. Call the vector environment's own {name}.")
        value = getattr(self, f"single_{name}" if name in ("observation_space", "action_space") else name)
        return (value(*args, **kwargs) if callable(value) else value,) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute once for each world."""
        return self.call(name)


def _limit(task: str, max_episode_steps: int | None) -> int | None:
    if max_episode_steps is None:
        return make(task).episode_length
    if max_episode_steps == -1:
        return None
    check_count("max_episode_steps", max_episode_steps)
    return max_episode_steps


def _row(obs: Any, world: int) -> Any:
    """Return a copy, which does not keep the whole batch's images alive."""
    return jax.tree.map(lambda rows: rows[world].copy(), obs)


def _where(mask: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(mask, rows.T, others.T).T


def _masked(info: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return the `info` of some worlds in Gymnasium's form: zeros for the others, and a `_key` that says which."""
    entries = {name: _where(mask, rows, np.zeros_like(rows)) for name, rows in info.items()}
    return entries | {f"_{name}": mask.copy() for name in info}
