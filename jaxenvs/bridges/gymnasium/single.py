"""One world as a `gymnasium.Env`."""

from typing import Any

import gymnasium
import jax
import numpy as np

from jaxenvs.bridges.gymnasium.host import RENDER_MODES, HostWorlds


class GymEnv(gymnasium.Env):
    """What `gymnasium.make` builds. As with the reference packages, the time limit is a wrapper that `make` adds.

    Args:
        task: One of `jaxenvs.list_tasks()`.
        **keywords: Those of `HostWorlds`.
    """

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, task: str, **keywords: Any) -> None:
        self._host = host = HostWorlds(task, 1, None, **keywords)
        self.task, self.obs_type = task, host.obs_type
        self.metadata, self.render_mode = host.metadata, host.render_mode
        self.observation_space, self.action_space = host.observation_space, host.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin where the reference package does for `seed`, or at the option `spawn` or PushT's `reset_to_state`."""
        results = self._host.reset([seed], options)
        super().reset(seed=None if seed is None else int(seed))
        return jax.tree.map(_only_row, (results.obs, results.info))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = np.asarray(action)
        if action.shape != self.action_space.shape:
            raise ValueError(f"action must have shape {self.action_space.shape}, got {action.shape}.")
        return jax.tree.map(_only_row, tuple(self._host.step(action[None])))

    def render(self) -> Any:
        images = self._host.render()
        return None if images is None else images[0]


def _only_row(rows: np.ndarray) -> Any:
    return rows.item() if rows.ndim == 1 else rows[0]
