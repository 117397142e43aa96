"""What the single and the vector environment share: worlds whose results are in NumPy."""

import functools
import zlib
from typing import Any, NamedTuple

import gymnasium
import jax
import numpy as np

from jaxenvs import spaces
from jaxenvs._internal.checks import check_choice
from jaxenvs._internal.forks import refuse_fork
from jaxenvs._internal.values import replaced
from jaxenvs.bridges.gymnasium.generators import Generators
from jaxenvs.bridges.gymnasium.settings import Settings
from jaxenvs.core import State, TimeStep
from jaxenvs.core.compiling import jit_by_env
from jaxenvs.runners.worlds import Seed, Worlds
from jaxenvs.tasks.base import TaskState
from jaxenvs.tasks.capacity import observation_bytes
from jaxenvs.tasks.seeding import reference_spawns

# A batched Gymnasium space has four arrays of the observations' shape, and two results are held, some in float64.
_HOST_COPIES = 8

_WIDER: dict[Any, type] = {np.dtype(np.float32): np.float64, np.dtype(np.int32): np.int64}


class Results(NamedTuple):
    """Gymnasium's tuple, in arrays with a row per world."""

    obs: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]


class HostWorlds:
    """Worlds as `Settings` presents them, without a time limit. Results are the caller's own, in 64 bits.

    Attributes:
        generators: Each world's `np_random`.
        begun: Whether they have been reset.
        options: Each world's value of the reference package's `world_options`, by name.
    """

    def __init__(self, settings: Settings, num_envs: int) -> None:
        env, entry = settings.env, settings.entry
        self.settings = settings
        self._worlds = Worlds(env, num_envs, host_bytes=_HOST_COPIES * observation_bytes(env), fetch=_copied)
        self.metadata = settings.metadata
        space = env.observation_space[entry] if entry else env.observation_space
        self.observation_space = _widened(spaces.to_gymnasium(space))
        self.action_space = spaces.to_gymnasium(env.action_space)

        self.generators = Generators(num_envs)
        self.options = {
            name: np.full(num_envs, getattr(settings.task, name)) for name in settings.reference.world_options
        }
        self._own_options = self.begun = False
        self._obs: Any = None
        self._instructions = np.zeros(num_envs, int)
        self._actions = np.zeros((num_envs, *settings.task.action_space.shape), np.float32)
        self._readings: dict[str, Any] | None = None

    def reset(self, seed: Seed, options: dict[str, Any] | None, mask: np.ndarray | None = None) -> Results:
        """Begin an episode in every world or in those of `mask`, at the start that `options` gives, if any."""
        refuse_fork()
        mask = np.ones(self._worlds.num_envs, bool) if mask is None else np.asarray(self._worlds.checked(mask))
        seeds, spawn = self._worlds.seeds(seed), self._spawn(options or {})
        taken = seeds
        if not self.begun:  # so that `np_random_seed` gives an unseeded episode again
            own = self.generators.seeds
            taken = [first if given is None else given for given, first in zip(seeds or own, own, strict=True)]
        results = self._fetched(self._worlds.reset(taken or None, spawn, mask), mask)
        self.generators.reseed(seeds, mask)
        self.begun, self._actions[mask] = True, 0
        return self._noted(self._resampled(results, mask) if spawn is None else results, mask)

    def step(self, actions: Any, restart: np.ndarray | None = None) -> Results:
        """Apply one action in every world, except in those of `restart`, which begin their next episode."""
        if self._own_options and self.begun:
            self._worlds.write(_write, *(rows.astype(np.float32) for rows in self.options.values()))
        actions = np.array(actions, np.float32)
        results = self._fetched(self._worlds.step(actions, restart))
        if self.settings.transform is None:  # otherwise they may not be the task's
            self._actions = actions
        return self._noted(results if restart is None else self._resampled(results, restart), slice(None))

    def instruction(self, world: int) -> str:
        """Return the instruction of a world's present episode. One that varies is empty until the first reset."""
        sentences = self.settings.instructions
        return sentences[self._instructions[world]] if self.begun or len(sentences) == 1 else ""

    def render(self, world: int | None = None) -> np.ndarray:
        """Return an image of every world, or a batch of just one's."""
        return np.array(self._worlds.render(size=self.settings.size("visualization"), world=world))

    def camera_matrices(self, camera: str | None, size: Any, world: int | None = None) -> Any:
        """Return the matrices of every world, or a batch of just one's. The default size is the observation's."""
        size = self.settings.size("observation") if size is None else size
        return self._on_host(self._worlds.camera_matrices(camera, size, world))

    def observe(self) -> Any:
        """Return every world's latest observation."""
        if not self.begun:
            raise RuntimeError("Call reset before reading a world.")
        return self._on_host(self._obs)

    def readings(self) -> dict[str, Any]:
        """Return the reference's attributes that follow the worlds. They are not the caller's own."""
        if self._readings is None:
            values = self._on_host(self._worlds.read(_readings, self._actions))
            self._readings = dict(zip(self.settings.reference.readings, values, strict=True))
        return self._readings

    def change(self, name: str, value: Any) -> None:
        """Go on with another value of a keyword that leaves the spaces as they are."""
        self.settings = type(self.settings)(self.settings.name, **self.settings.keywords | {name: value})
        self._worlds.env = self.settings.env

    def set_option(self, world: int, name: str, value: Any) -> None:
        """Change one of a world's `options`, which the task checks. Nothing is compiled anew."""
        self.options[name][world] = getattr(replaced(self.settings.task, **{name: value}), name)
        self._own_options = True

    def _spawn(self, options: dict[str, Any]) -> Any:
        for option in options:
            check_choice("reset option", option, ["spawn", *self.settings.reference.reset_options])
        given = [option for option, value in options.items() if value is not None]
        if len(given) > 1:
            raise ValueError(f"Give either {' or '.join(given)}, not both.")
        if given in ([], ["spawn"]):
            return options.get("spawn")
        return _spawns(self.settings.task, self._worlds.spawns(options[given[0]]), option=given[0])

    def _resampled(self, results: Results, begun: np.ndarray) -> Results:
        """Restart the worlds that have just begun, and have an assigned generator, at a sample from it."""
        chosen = {world: generator for world, generator in self.generators.assigned.items() if begun[world]}
        if not chosen:
            return results
        worlds, mask = sorted(chosen), np.zeros_like(begun)
        mask[worlds] = True
        if self.settings.reference.takes_generator:
            starts = np.concatenate([reference_spawns(self.settings.env, [chosen[world]]) for world in worlds])
            spawns = np.tile(starts[0], (len(mask), 1))
            spawns[worlds] = starts
            # What is randomised must follow from the generator too, and a further sample would shift the next start.
            step = self._worlds.reset([zlib.crc32(spawn.tobytes()) for spawn in spawns], spawns, mask)
        else:
            seeds = [int(chosen[world].integers(2**32)) if mask[world] else None for world in range(len(mask))]
            step = self._worlds.reset(seeds, None, mask)
        return merged(results, self._fetched(step, mask), mask)

    def _noted(self, results: Results, worlds: np.ndarray | slice) -> Results:
        if len(self.settings.instructions) > 1:
            self._instructions[worlds] = results.info["instruction"][worlds]
        return results

    def _fetched(self, step: TimeStep, begun: np.ndarray | None = None) -> Results:
        """Return a step's results, or those of a reset of the worlds of `begun`."""
        obs = step.obs[self.settings.entry] if self.settings.entry else step.obs
        if begun is not None and not begun.all():  # a second look would differ under a frame stack or noise
            obs = jax.tree.map(functools.partial(where, begun), *jax.device_get((obs, self._obs)))
        self._obs, self._readings = obs, None
        rest = step.reward, step.terminated, step.truncated, step.info
        if type(step.reward) is np.ndarray and all(type(rows) is np.ndarray for rows in step.info.values()):
            return Results(self._on_host(obs), *rest)  # the rest are copies already
        return Results(*self._on_host((obs, *rest)))

    def _on_host(self, arrays: Any) -> Any:
        leaves, tree = jax.tree.flatten(arrays)
        if not self._worlds.on_cpu:
            leaves = jax.device_get(leaves)  # which sends all before it waits for any
        return jax.tree.unflatten(tree, map(_copied, leaves))


def merged(results: Results, begun: Results, mask: np.ndarray) -> Results:
    """Return `results` with the observation and the `info` of a later reset of the worlds of `mask`."""
    info = {name: where(mask, begun.info[name], rows) for name, rows in results.info.items()}
    return results._replace(obs=begun.obs, info=info)


def where(mask: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Choose between two arrays, row by row."""
    return np.where(mask.reshape(-1, *[1] * (rows.ndim - 1)), rows, others)


@jit_by_env("option")
def _spawns(task: Any, rows: np.ndarray, *, option: str) -> jax.Array:
    return jax.vmap(functools.partial(task.reference_package.reset_options[option], task))(rows)


def _readings(env: Any, state: State, action: jax.Array) -> tuple[Any, ...]:
    return env.unwrapped.reference_package.read(env.unwrapped, env.task_state(state), action)


def _write(env: Any, state: State, *values: jax.Array) -> State:
    def is_task(part: Any) -> bool:
        return isinstance(part, TaskState)

    package = env.unwrapped.reference_package
    named = dict(zip(package.world_options, values, strict=True))
    return jax.tree.map(lambda part: package.write(part, named) if is_task(part) else part, state, is_leaf=is_task)


def _copied(array: Any) -> np.ndarray:
    array = np.asarray(array)
    return array.astype(_WIDER.get(array.dtype, array.dtype))


def _widened(space: Any) -> Any:
    if isinstance(space, gymnasium.spaces.Dict):
        return gymnasium.spaces.Dict({name: _widened(child) for name, child in space.items()})
    return gymnasium.spaces.Box(space.low, space.high, dtype=np.float64) if space.dtype == np.float32 else space
