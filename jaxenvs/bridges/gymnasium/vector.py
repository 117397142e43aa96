"""Many worlds as one `gymnasium.vector.VectorEnv`."""

import dataclasses
import functools
from typing import Any, NoReturn

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxenvs._internal.checks import check_choice, check_count
from jaxenvs.bridges.gymnasium import goals
from jaxenvs.bridges.gymnasium.host import HostWorlds, merged, where
from jaxenvs.bridges.gymnasium.settings import Settings
from jaxenvs.bridges.gymnasium.window import Window
from jaxenvs.bridges.gymnasium.world import World, row
from jaxenvs.runners.worlds import Seed

_NO_LIMIT = np.iinfo(np.int64).max


class GymVectorEnv(VectorEnv):
    """What `gymnasium.make_vec` builds: one batched simulation that behaves as a `SyncVectorEnv` of `GymEnv`s.

    Args:
        task: As for `Settings`.
        num_envs: The number of worlds.
        max_episode_steps: As for `gymnasium.make`: None for the task's own, and -1 for no limit.
        autoreset_mode: An `AutoresetMode` or its value. When it is disabled, a finished world simply goes on.
        disable_env_checker: Taken, as `gymnasium.make` does. A vector environment has no checker.
        **keywords: Those of `Settings`.
    """

    copy, observation_mode = True, "same"
    _settings_type = Settings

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
        settings = self._settings_type(task, **keywords)
        limit = _limit((settings.episode_length or -1) if max_episode_steps is None else max_episode_steps)
        self._host = host = HostWorlds(settings, num_envs)
        self.task = settings.task_keyword
        self.num_envs, self.metadata = int(num_envs), host.metadata | {"autoreset_mode": self.autoreset_mode}
        self._limits, self._steps = np.full(self.num_envs, limit), np.zeros(self.num_envs, np.int64)
        self._window = Window(host)
        self.single_observation_space, self.single_action_space = host.observation_space, host.action_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, bool)

    @functools.cached_property
    def envs(self) -> list[World]:
        """The worlds, to read, assign to and render one by one."""
        return [_Member(self, index) for index in range(self.num_envs)]

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        return self._host.settings.values["render_mode"]

    @property
    def task_description(self) -> Any:
        """The instruction of each world's present episode."""
        return tuple(map(self._host.instruction, range(self.num_envs)))

    @property
    def _max_episode_steps(self) -> int | None:
        """The longest of the worlds' time limits, which LeRobot reads."""
        return _as_option(self._limits.max())

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """Each world's generator. Assign them with `set_attr`."""
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        """Each world's seed."""
        return self.get_attr("np_random_seed")

    def reset(self, *, seed: Seed = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode in every world, or in those of `options["reset_mask"]`.

        `seed` is one integer, to which world `i` adds `i`, or a list. The options of `GymEnv.reset` take one start
        for all worlds, or a row for each.
        """
        options = dict(options or {})  # the wrappers look for the mask in the caller's dict afterwards
        begun = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        results = self._host.reset(seed, options, begun)
        self._ended, self._steps[begun] = self._ended & ~begun, 0
        self._window.update()
        return results.obs, _masked(results.info, begun)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        restart = self._ended if self.autoreset_mode is AutoresetMode.NEXT_STEP else None
        results = self._host.step(actions, restart)
        self._steps += 1
        if restart is not None:
            self._steps[restart] = 0
        truncated = results.truncated | (self._steps >= self._limits)
        self._ended = ended = results.terminated | truncated
        final: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
            # A second call, so that the other steps do not pay for a second observation.
            final_obs = np.full(self.num_envs, None)
            for world in np.flatnonzero(ended).tolist():
                final_obs[world] = row(results.obs, world)
            final = {"final_obs": final_obs, "_final_obs": ended.copy()}
            final |= {"final_info": _masked(results.info, ended), "_final_info": ended.copy()}
            results, self._steps[ended] = merged(results, self._host.reset(None, None, ended), ended), 0
        self._window.update()
        masks = {f"_{name}": np.ones(self.num_envs, bool) for name in results.info}
        return results.obs, results.reward, results.terminated, truncated, results.info | masks | final

    def render(self) -> tuple[Any, ...]:
        return tuple(self._host.render()) if self.render_mode == "rgb_array" else (None,) * self.num_envs

    def camera_matrices(self, camera: str | None = None, size: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each world's intrinsics, `(num_envs, 3, 3)`, and its camera-to-world pose, `(num_envs, 4, 4)`."""
        return self._host.camera_matrices(camera, size)

    @property
    def segments(self) -> tuple[str, ...]:
        """The names that the values of a "segmentation" stand for."""
        return self._host.settings.task.segments

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return what a method gives for each world, or each world's attribute. One that they lack is the batch's."""
        if name == "render":
            return self.render()
        values = [getattr(world, name) for world in self.envs]
        return tuple(value(*args, **kwargs) if callable(value) else value for value in values)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return each world's attribute."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Assign one value to every world, or to each its entry of a list or a tuple."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"A list or a tuple must have a value for each of {self.num_envs} worlds, got {values!r}.")
        if name in self._host.settings.assignable:
            if not all(np.array_equal(value, values[0]) for value in values):
                _refuse_own(name)
            self._host.change(name, values[0])
        else:
            for world, value in zip(self.envs, values, strict=True):
                setattr(world, name, value)

    def __getattr__(self, name: str) -> Any:
        """Read what all worlds share: the keywords, and a goal task's `compute_reward`."""
        if "_host" in vars(self):
            settings = self._host.settings
            if name in settings.values:
                return settings.values[name]
            if name == "compute_reward" and settings.has_goals:
                return functools.partial(goals.compute_reward, settings.task)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        """Hand the worlds what would have no effect on the batch."""
        if "_host" in vars(self) and (name in self._host.options or name in self._host.settings.values):
            self.set_attr(name, [value] * self.num_envs)
        else:
            super().__setattr__(name, value)

    def close_extras(self, **keywords: Any) -> None:
        if "_window" in vars(self):  # Gymnasium before 1.3 also closes one whose arguments were refused
            self._window.close()


class _Member(World):
    """What a `SyncVectorEnv` would have in `envs`, with the attributes of the wrappers that `gymnasium.make` adds."""

    def __init__(self, batch: GymVectorEnv, index: int) -> None:
        self._batch = batch
        super().__init__(batch._host, index)

    @property
    def _max_episode_steps(self) -> int | None:
        return _as_option(self._batch._limits[self._index])

    @_max_episode_steps.setter
    def _max_episode_steps(self, limit: int) -> None:
        self._batch._limits[self._index] = _limit(limit)

    @property
    def _elapsed_steps(self) -> int:
        return int(self._batch._steps[self._index])

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        if (spec := self._batch.spec) is None:
            return None
        kwargs = {"task": spec.kwargs["task"], **self._host.settings.keywords}
        unchecked = bool(spec.kwargs.get("disable_env_checker"))
        return dataclasses.replace(
            spec, kwargs=kwargs, max_episode_steps=self._max_episode_steps, disable_env_checker=unchecked
        )

    def reset(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError("The worlds cannot reset, step or close one by one. Call the vector environment's own method.")

    step = close = reset

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("__") or "_batch" not in vars(self):
                raise
            return getattr(self._batch, name)

    def _change(self, name: str, value: Any) -> None:
        if self._batch.num_envs > 1:
            _refuse_own(name)
        super()._change(name, value)


def _refuse_own(name: str) -> NoReturn:
    raise ValueError(f'All worlds share {name}. Give set_attr one value, or give make_vec vectorization_mode="sync".')


def _as_option(limit: np.integer) -> int | None:
    return None if limit == _NO_LIMIT else int(limit)


def _limit(max_episode_steps: int | None) -> int:
    if max_episode_steps == -1:
        return _NO_LIMIT
    check_count("max_episode_steps", max_episode_steps)
    return int(max_episode_steps)  # type: ignore[arg-type]


def _masked(info: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return the `info` of some worlds in Gymnasium's form: zeros for the others, and a `_key` that says which."""
    entries = {name: where(mask, rows, np.zeros_like(rows)) for name, rows in info.items()}
    return entries | {f"_{name}": mask.copy() for name in info}
