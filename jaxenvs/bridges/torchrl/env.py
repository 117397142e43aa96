"""A batch of worlds as a TorchRL environment."""

from typing import Any

import jax
import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Bounded, Categorical, Composite, TensorSpec, Unbounded  # type: ignore[import-untyped]
from torchrl.envs import EnvBase  # type: ignore[import-untyped]

from jaxenvs import spaces
from jaxenvs.bridges.torch import TorchEnv, to_torch
from jaxenvs.core import Env
from jaxenvs.core.seeds import as_seeds, keys


class TorchRLEnv(EnvBase):
    """`num_envs` worlds of an environment, with a batch size of `[num_envs]`, on the simulator's device.

    The observation is under "observation", and the entries of `info` are beside it, with `is_success` as "success".
    Like the reward and the flags, those that are one number per world have the shape `[num_envs, 1]`. After
    `set_seed(s)`, world `i` next begins where the reference package does for `s + i`. `reset(spawn=...)` places it.

    Args:
        env: One world's environment, with any transforms but `AutoReset`.
        num_envs: The number of worlds.
    """

    def __init__(self, env: Env, num_envs: int) -> None:
        worlds = TorchEnv(env, num_envs, auto_reset=False)
        super().__init__(device=worlds.device, batch_size=torch.Size([worlds.num_envs]))
        self._worlds = worlds
        self._seeds: np.ndarray | None = None  # an entry per world, which is None once it is used

        shapes = jax.eval_shape(lambda: env.start(keys(0), None)[1].info)
        info = _entries(to_torch(jax.tree.map(lambda leaf: np.zeros((1, *leaf.shape), leaf.dtype), shapes)))
        specs = {name: _entry_spec(rows[0]) for name, rows in info.items()}
        flag = _entry_spec(torch.tensor([False]))
        self.observation_spec = self._batched(observation=_spec(env.observation_space), **specs)
        self.full_action_spec = self._batched(action=_spec(env.action_space))
        self.full_reward_spec = self._batched(reward=Unbounded(1, dtype=torch.float32))
        self.full_done_spec = self._batched(done=flag, terminated=flag, truncated=flag)

    def render(self, camera: str | None = None, size: Any = None) -> torch.Tensor:
        """Return uint8 images of `(num_envs, height, width, 3)`, whatever is observed."""
        return self._worlds.render(camera, size)

    def camera_matrices(self, camera: str | None = None, size: Any = None) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each world's intrinsics, `(num_envs, 3, 3)`, and its camera-to-world pose, `(num_envs, 4, 4)`."""
        return self._worlds.camera_matrices(camera, size)

    @property
    def segments(self) -> tuple[str, ...]:
        """The names that the values of a "segmentation" stand for."""
        return self._worlds.segments

    def _set_seed(self, seed: int | None) -> None:
        self._seeds = (
            None if seed is None else int(as_seeds([seed])[0]) + np.arange(self._worlds.num_envs, dtype=object)
        )

    def _reset(self, tensordict: TensorDictBase | None, spawn: Any = None) -> TensorDictBase:
        asked = None if tensordict is None else tensordict.get("_reset", None)
        mask = np.ones(self._worlds.num_envs, bool) if asked is None else asked.reshape(-1).numpy(force=True)
        obs, info = self._worlds.reset(seed=self._seeds, spawn=spawn, mask=mask)
        if self._seeds is not None:
            self._seeds[mask] = None
        return self._tensordict(obs, info | self.full_done_spec.zero().to_dict())

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        # A rollout that waits for all episodes to end steps only the worlds that are still going.
        asked = tensordict.get("_step", None)
        mask = None if asked is None or asked.all() else asked.reshape(-1).to(self.device)
        obs, reward, terminated, truncated, info = self._worlds.step(tensordict["action"], mask=mask)
        flags = {"done": terminated | truncated, "terminated": terminated, "truncated": truncated}
        stepped = self._tensordict(obs, {**info, **flags, "reward": reward})
        return stepped if mask is None else stepped.where(mask, self._skip_tensordict(tensordict.exclude("_step")))

    def _tensordict(self, obs: dict[str, Any], entries: dict[str, torch.Tensor]) -> TensorDictBase:
        return TensorDict({"observation": obs, **_entries(entries)}, self.batch_size, self.device)

    def _batched(self, **specs: TensorSpec) -> Composite:
        return Composite(specs).to(self.device).expand(self.batch_size)


def _entries(info: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Return entries of `info` by TorchRL's conventions: scalars in a column, and counts in int64."""
    columns = {name: rows.unsqueeze(-1) if rows.ndim == 1 else rows for name, rows in info.items()}
    return {
        "success" if name == "is_success" else name: rows.long() if rows.dtype == torch.int32 else rows
        for name, rows in columns.items()
    }


def _entry_spec(example: torch.Tensor) -> TensorSpec:
    if example.dtype == torch.bool:
        return Categorical(2, example.shape, dtype=torch.bool)
    return Unbounded(example.shape, dtype=example.dtype)


def _spec(space: Any) -> TensorSpec:
    if isinstance(space, spaces.Dict):
        return Composite({name: _spec(space[name]) for name in space})
    low, high = to_torch((space.low, space.high))
    if low.isinf().all() and high.isinf().all():
        return Unbounded(low.shape, dtype=low.dtype)
    return Bounded(low, high, low.shape, dtype=low.dtype)
