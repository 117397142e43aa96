"""Many worlds as one `VecEnv` of Stable-Baselines3."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from jaxenvs.bridges.gymnasium import GymVectorEnv, gymnasium_id
from jaxenvs.bridges.gymnasium.world import row
from jaxenvs.bridges.nesting import flat
from jaxenvs.runners.options import joined
from jaxenvs.tasks.registry import list_tasks


class SB3VecEnv(VecEnv):
    """One batched simulation that behaves as a `DummyVecEnv` of the task's Gymnasium environments.

    Stable-Baselines3 takes no nested observation, so an image by camera has a name such as "pixels/top".

    Args:
        task: One of `jaxenvs.list_tasks()`, or its Gymnasium id.
        num_envs: The number of worlds.
        **keywords: Those of `gymnasium.make`, such as `obs_type`, `max_episode_steps`, `transform` and the task's
            options. `episode_length` means `max_episode_steps`.
    """

    def __init__(self, task: str, num_envs: int = 1, **keywords: Any) -> None:
        if "episode_length" in keywords:
            length = keywords.pop("episode_length")
            keywords = joined(keywords, {"max_episode_steps": -1 if length is None else length})
        task = {gymnasium_id(name): name for name in list_tasks()}.get(task, task)
        self._batch = batch = GymVectorEnv(task, num_envs, autoreset_mode=AutoresetMode.DISABLED, **keywords)
        space = flat(batch.single_observation_space)
        space = gymnasium.spaces.Dict(space) if isinstance(space, dict) else space
        super().__init__(batch.num_envs, space, batch.single_action_space)
        self.metadata = batch.envs[0].metadata
        self._actions: np.ndarray | None = None

    def reset(self) -> Any:
        # Worlds whose options have the same names are reset together.
        names = [tuple(sorted(name for name in own if own[name] is not None)) for own in self._options]
        if len(names) != self.num_envs:
            raise ValueError(f"set_options takes one dict, or a list of {self.num_envs}, got a list of {len(names)}.")
        if len(set(names)) > 1 and not self.reset_infos[0]:  # the first reset must be of all
            self._batch.reset(seed=self._seeds)
        for kind in dict.fromkeys(names):
            mask = np.array([own == kind for own in names])
            rows = np.where(mask, np.arange(self.num_envs), mask.argmax())
            obs = self._begin(mask, self._seeds, {name: [self._options[i][name] for i in rows] for name in kind})
        self._reset_seeds()
        self._reset_options()
        self._actions = None
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.array(actions, np.float32)

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        actions, self._actions = self._actions, None
        if actions is None:
            raise RuntimeError("Call step_async before step_wait.")
        obs, rewards, terminated, truncated, info = self._batch.step(actions)
        obs, dones = flat(obs), terminated | truncated
        infos = _by_world(info | {"TimeLimit.truncated": truncated & ~terminated})
        if dones.any():
            for world in np.flatnonzero(dones).tolist():
                infos[world]["terminal_observation"] = row(obs, world)
            obs = self._begin(dones, None, {})
        return obs, rewards.astype(np.float32), dones, infos

    def get_images(self) -> list[np.ndarray | None]:
        return list(self._batch.render())

    def camera_matrices(self, camera: str | None = None, size: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each world's intrinsics, `(num_envs, 3, 3)`, and its camera-to-world pose, `(num_envs, 4, 4)`."""
        return self._batch.camera_matrices(camera, size)

    @property
    def segments(self) -> tuple[str, ...]:
        """The names that the values of a "segmentation" stand for."""
        return self._batch.segments

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._batch.envs[world], attr_name) for world in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        worlds = {self._batch.envs[world] for world in self._get_indices(indices)}
        if len(worlds) == self.num_envs:  # which is the only way for an attribute that they share
            self._batch.set_attr(attr_name, [value] * self.num_envs)
        else:
            for world in worlds:
                setattr(world, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **keywords: Any) -> list:
        return [method(*method_args, **keywords) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._batch.close()

    def _begin(self, mask: np.ndarray, seeds: Any, options: dict[str, Any]) -> Any:
        """Reset the worlds of `mask`, and return the observation of all."""
        obs, info = self._batch.reset(seed=seeds, options=options | {"reset_mask": mask})
        worlds = np.flatnonzero(mask)
        for world, own in zip(worlds, _by_world({name: rows[worlds] for name, rows in info.items()}), strict=True):
            self.reset_infos[world] = own
        return flat(obs)


def _by_world(info: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Return a vector environment's `info` as a dict for each world, without its masks."""
    names = [name for name in info if not (name.startswith("_") and name[1:] in info)]
    columns = [info[name].tolist() if info[name].ndim == 1 else info[name] for name in names]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
