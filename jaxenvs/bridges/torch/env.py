"""A batch of worlds that takes and gives tensors."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import torch
from torch import Tensor

from jaxenvs import spaces
from jaxenvs._internal.checks import check_flag
from jaxenvs._internal.forks import refuse_fork
from jaxenvs.bridges.torch.conversion import to_jax, to_numpy, to_torch
from jaxenvs.core import Env
from jaxenvs.runners.batch import Rows
from jaxenvs.runners.worlds import Seed, Worlds
from jaxenvs.transforms import AutoReset
from jaxenvs.transforms.trees import stacked

Tensors = dict[str, Any]


class TorchEnv:
    """`num_envs` worlds of an environment, with Gymnasium's tuples in tensors on the simulator's device.

    Every result is the caller's own, to keep or to edit. Use it on the CUDA stream that was current in the call.

    Args:
        env: One world's environment, with any transforms but `AutoReset`.
        num_envs: The number of worlds.
        auto_reset: Whether the step that ends an episode begins the next. Its `obs` then opens the new episode, while
            the reward, the flags and `info` describe the old one.
        final_obs: Whether `step` gives the observation from before any reset as `info["final_obs"]`. It costs a second
            observation on every step.
    """

    def __init__(self, env: Env, num_envs: int, *, auto_reset: bool = True, final_obs: bool = False) -> None:
        check_flag("auto_reset", auto_reset)
        if final_obs and not auto_reset:
            raise ValueError("final_obs needs auto_reset. Without it, obs is the final observation.")
        self._worlds = Worlds(env, num_envs, AutoReset(final_obs) if auto_reset else None)
        self.env, self.num_envs = env, self._worlds.num_envs
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space

    @functools.cached_property
    def observation_space(self) -> spaces.Dict:
        """The space of the whole batch's observations."""
        return stacked(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> spaces.Box:
        """The space of the whole batch's actions."""
        return stacked(self.single_action_space, self.num_envs)

    @functools.cached_property
    def device(self) -> torch.device:
        """The device of the simulator, and so of every result."""
        device = self._worlds.device
        if device.platform == "cpu":
            return torch.device("cpu")
        if not torch.cuda.is_available():
            raise RuntimeError(
                f"JAX simulates on {device}, which torch {torch.__version__} cannot use. Install torch with CUDA, or "
                "set JAX_PLATFORMS=cpu."
            )
        return torch.device("cuda", device.local_hardware_id)

    def reset(self, *, seed: Seed = None, spawn: Any = None, mask: Any = None) -> tuple[Tensors, Tensors]:
        """Begin an episode, and return `(obs, info)`.

        Args:
            seed: One integer, to which world `i` adds `i`, or a list with an entry per world. A seeded world begins
                where the reference package does for its seed. Any other begins its next episode.
            spawn: The start of all worlds, or a row for each, in place of the seed's.
            mask: A bool per world, if only some are to begin. Only their rows of the result have a meaning.
        """
        self._finish_reading()
        spawn = to_numpy(spawn) if isinstance(spawn, Tensor) else spawn
        step = self._worlds.reset(seed, spawn, _as_mask(mask))
        return self._results(step.obs, step.info)

    def step(self, actions: Any, *, mask: Any = None) -> tuple[Tensors, Tensor, Tensor, Tensor, Tensors]:
        """Apply a row of `actions`, from any device, in each world: `(obs, reward, terminated, truncated, info)`.

        With a `mask` of a bool per world, the others stay as they were and their rows have no meaning.
        """
        refuse_fork()
        mask = None if mask is None else self._handed_over(_as_tensor(mask))
        step = self._worlds.step(self._handed_over(_as_tensor(actions), torch.float32), mask=mask)
        info = step.info if step.final_obs is None else {**step.info, "final_obs": step.final_obs}
        return self._results(step.obs, step.reward, step.terminated, step.truncated, info)

    def render(self, camera: str | None = None, size: int | Sequence[int] | None = None) -> Tensor:
        """Return uint8 images of `(num_envs, height, width, 3)`, whatever is observed."""
        self._finish_reading()
        return to_torch(self._worlds.render(camera, size))

    def camera_matrices(
        self, camera: str | None = None, size: int | Sequence[int] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return each world's intrinsics, `(num_envs, 3, 3)`, and its camera-to-world pose, `(num_envs, 4, 4)`."""
        self._finish_reading()
        return to_torch(self._worlds.camera_matrices(camera, size))

    @property
    def segments(self) -> tuple[str, ...]:
        """The names that the values of a "segmentation" stand for."""
        return self.env.segments

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "device"}

    def _results(self, *parts: Any) -> Any:
        if self.device.type != "cpu":
            return to_torch(parts)
        return jax.tree.map(lambda leaf: torch.from_numpy(leaf) if type(leaf) is np.ndarray else to_torch(leaf), parts)

    # Torch and XLA each take back memory without knowing what the other's stream has yet to do with it. So the two
    # take turns on the GPU. The step waits for its actions, which follow all that torch has queued, such as reads of
    # an earlier result that is now dropped. Torch then waits for the results, so it may overwrite or drop the actions.
    # A mask takes the same way, since JAX would upload one from the host at once, into memory that torch may yet read.

    def _handed_over(self, rows: Tensor, dtype: torch.dtype | None = None) -> Rows:
        if self.device.type == "cpu":
            return rows.to(dtype=dtype).numpy(force=True)  # quicker than DLPack
        # Pageable memory is read before the call returns. Pinned memory is read later, when it may have been reused.
        queued = rows.is_cuda or not rows.is_pinned()
        return to_jax(rows.detach().to(self.device, dtype, non_blocking=queued).contiguous())

    def _finish_reading(self) -> None:
        """Take the turn of a call that has no actions to wait for."""
        refuse_fork()
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()


def _as_mask(mask: Any) -> np.ndarray | None:
    return None if mask is None else to_numpy(_as_tensor(mask))


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return to_torch(value) if hasattr(value, "shape") else torch.as_tensor(value)
