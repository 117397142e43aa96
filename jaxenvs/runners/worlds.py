"""A batch of worlds that keeps its own state: what every stateful bridge is built on."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs._internal.forks import refuse_fork
from jaxenvs.core import Env, Outcome, State, TimeStep, select
from jaxenvs.core.compiling import jit_by_env
from jaxenvs.core.seeds import as_seeds, keys
from jaxenvs.rendering import as_size
from jaxenvs.runners.batch import Batch, Rows
from jaxenvs.runners.dispatch import Packed, on_calling_thread
from jaxenvs.tasks.base import Task
from jaxenvs.transforms import AutoReset, applied
from jaxenvs.transforms.auto_reset import AutoResetState

Seed = int | Sequence[int | None] | np.ndarray | None
"""One integer, to which world `i` adds `i`, or an entry per world. A world without a seed begins its next episode."""


class _Seeding(NamedTuple):
    """Which worlds are seeded anew, and with what. A `spawn` of None leaves the start to the key."""

    seeded: Rows
    key: jax.Array
    spawn: Rows | None


class Worlds:
    """`num_envs` worlds of one environment. Each method is one compiled call. On a GPU it does not wait for its result.

    A seeded world begins where the task's reference package does for that seed. Its later episodes are those that
    `AutoReset` draws for `keys(seed)`, whoever begins them and whenever. Results share no memory with the state.

    Args:
        env: One world's environment, which must not reset by itself.
        num_envs: The number of worlds.
        auto_reset: If given, it begins a new episode in the step that ends one.
        host_bytes: What the bridge keeps in NumPy for each world, which counts towards how many fit.
        fetch: On a CPU, what copies the small arrays of a `TimeStep` to NumPy. The large ones stay JAX's.
    """

    def __init__(
        self,
        env: Env,
        num_envs: int,
        auto_reset: AutoReset | None = None,
        host_bytes: int = 0,
        fetch: Callable[[jax.Array], np.ndarray] = np.array,
    ) -> None:
        refuse_fork()
        if not isinstance(env, Env):
            raise TypeError(f"A bridge takes one world's env, such as jaxenvs.make returns, got {env!r}.")
        if any(transform.resets for transform in applied(env)):
            raise ValueError("A bridge begins new episodes itself. Give it an env without AutoReset.")
        Batch((auto_reset or AutoReset())(env), num_envs).check_fits("num_envs", on_host=host_bytes)
        self.num_envs, self.auto_reset, self.env = int(num_envs), auto_reset, env
        self._fetch = fetch
        self._state: Packed | None = None

    @property
    def env(self) -> Env:
        """One world's environment. One that is assigned must have states of the same shapes."""
        return self._batch.env

    @env.setter
    def env(self, env: Env) -> None:
        self._batch = Batch(env, self.num_envs)

    @functools.cached_property
    def device(self) -> jax.Device:
        """The device that simulates: JAX's default at the time of first use."""
        return jnp.zeros(()).device

    @functools.cached_property
    def on_cpu(self) -> bool:
        """Whether that device is a CPU."""
        return self.device.platform == "cpu"

    def reset(self, seed: Seed = None, spawn: Any = None, mask: Rows | None = None) -> TimeStep:
        """Begin an episode in every world, or in those of `mask`. The first reset must be of every world.

        The rows of the other worlds hold a new observation of them as `obs`, and nothing else of meaning.
        """
        refuse_fork()
        seeds = self.seeds(seed)
        spawn = None if spawn is None else self.spawns(spawn)
        mask = np.ones(self.num_envs, bool) if mask is None else self.checked(mask)
        if self._state is None and not mask.all():
            raise RuntimeError("Reset all the worlds before resetting some of them.")

        seeding = None
        if seeds:
            seeded = np.array([seed is not None for seed in seeds])
            seeding = _Seeding(seeded, *self._batch.starts([0 if seed is None else seed for seed in seeds], spawn))
            if seeded.all():  # an xArm spawn is settled by simulating, which is not to be paid for twice
                spawn = None
        state = self._blank() if self._state is None else self._state
        return self._moved(_reset, state, mask, seeding, spawn)

    def step(self, actions: Rows, restart: Rows | None = None, mask: Rows | None = None) -> TimeStep:
        """Apply one action in every world. Those of `restart` ignore theirs, and begin their next episode instead.

        With a `mask` the other worlds stay as they were, and their rows have no meaning.
        """
        self._batch.check_actions(actions)
        mask = None if mask is None else self.checked(mask)
        keywords = {"auto_reset": self.auto_reset, "any_restart": None if restart is None else restart.any()}
        return self._moved(_step, self._begun("step"), actions, restart, mask, **keywords)

    def render(
        self, camera: str | None = None, size: int | Sequence[int] | None = None, world: int | None = None
    ) -> jax.Array:
        """Return an image of every world, or of one, as `env.render` draws it. Either way there is a batch axis."""
        return self._view("render", camera, size, world)

    def camera_matrices(
        self, camera: str | None = None, size: int | Sequence[int] | None = None, world: int | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Return what `env.camera_matrices` gives for every world, or for one, with a batch axis."""
        return self._view("camera_matrices", camera, size, world)

    def read(self, function: Callable[..., Any], *rows: Any) -> Any:
        """Return `function(env, state, *row)` of every world. It is compiled once, so give the same one each time."""
        return _read(self.env, self._begun("reading a world"), *rows, function=function)

    def write(self, function: Callable[..., State], *rows: Any) -> None:
        """Replace the state of every world with what `read` would give."""
        self._state = _write(self.env, self._begun("changing a world"), *rows, function=function, on_cpu=self.on_cpu)

    def spawns(self, spawn: Any) -> np.ndarray:
        """Return a checked start for each world, from one for all or from a row for each."""
        rows = np.asarray(spawn, np.float32)
        one = (self.env.unwrapped.spawn_size,) if isinstance(self.env.unwrapped, Task) else rows.shape[-1:]
        if rows.shape not in (one, (self.num_envs, *one)):
            raise ValueError(f"A start must have shape {one}, or {(self.num_envs, *one)} for all, got {rows.shape}.")
        if not np.isfinite(rows).all():
            raise ValueError(f"A start must be finite, got {rows}.")
        return np.broadcast_to(rows, (self.num_envs, *one))

    def __getstate__(self) -> dict[str, Any]:
        state = {"_state": self._state and jax.device_get(self._state).unpacked()}  # the next device may pack otherwise
        return {name: value for name, value in vars(self).items() if name not in ("device", "on_cpu", "_state")} | state

    def __setstate__(self, fields: dict[str, Any]) -> None:
        refuse_fork()
        vars(self).update(fields)
        if self._state is not None:
            self._state = self._placed(self._state)

    def checked(self, mask: Rows) -> Rows:
        """Return a mask, unless it is not a bool per world."""
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"A mask must be {self.num_envs} bools, got {mask.dtype} of shape {mask.shape}.")
        return mask

    def _moved(self, function: Callable[..., Any], state: Packed, *rows: Any, **keywords: Any) -> TimeStep:
        self._state, step = _move(self.env, state, *rows, function=function, on_cpu=self.on_cpu, **keywords)
        return step.unpacked(self._fetch)

    def _view(self, method: str, camera: str | None, size: Any, world: int | None) -> Any:
        size = None if size is None else as_size("size", size)
        return _view(self.env, self._begun(method), world, method=method, camera=camera, size=size)

    def _placed(self, state: Any) -> Packed:
        # Tied to its device from the outset, as every later state is. Otherwise the step would compile twice.
        return jax.device_put(Packed.of(state, self.on_cpu), self.device)

    def _begun(self, method: str) -> Packed:
        refuse_fork()
        if self._state is None:
            raise RuntimeError(f"Call reset before {method}.")
        return self._state

    def _blank(self) -> Packed:
        """Return worlds that have yet to begin, each with a random stream of starts."""
        shapes = jax.eval_shape(lambda: AutoReset().start(self.env, keys(0), None)[0])
        blank = jax.tree.map(lambda leaf: np.zeros((self.num_envs, *leaf.shape), leaf.dtype), shapes)
        stream = np.random.default_rng().integers(2**32, size=blank.stream.shape, dtype=np.uint32)
        return self._placed(dataclasses.replace(blank, stream=stream))

    def seeds(self, seed: Any) -> list[Any]:
        """Return an entry per world, or none at all if no world is seeded."""
        if seed is None:
            return []
        seed = seed.tolist() if hasattr(seed, "tolist") else seed
        if np.ndim(seed) == 0:
            first = int(as_seeds([seed])[0])
            return list(range(first, first + self.num_envs))
        seeds = list(seed)
        if len(seeds) != self.num_envs:
            raise ValueError(f"seed must be one integer, or a list of {self.num_envs}, got a list of {len(seeds)}.")
        return seeds if any(seed is not None for seed in seeds) else []


def _next_episode(env: Env, state: AutoResetState, spawn: jax.Array | None) -> tuple[AutoResetState, Outcome]:
    inner, outcome = env.start(state.next_key(), spawn)
    return AutoResetState(inner, state.stream, state.episode + 1), outcome


def _observed(env: Env, state: AutoResetState, outcome: Outcome) -> tuple[AutoResetState, TimeStep]:
    state, obs = AutoReset().observe(env, state)
    return state, TimeStep(obs=obs, **vars(outcome))


def _reset(
    env: Env, state: AutoResetState, chosen: jax.Array, seeding: Any, spawn: jax.Array | None
) -> tuple[AutoResetState, TimeStep]:
    begun, outcome = _next_episode(env, state, spawn)
    if seeding is not None:
        first = AutoReset().start(env, seeding.key, seeding.spawn)
        begun, outcome = select(seeding.seeded, first, (begun, outcome))
    # A world that goes on keeps its state from before the observation, which a frame stack would remember.
    seen, step = _observed(env, select(chosen, begun, state), outcome)
    return select(chosen, seen, state), step


def _step(
    env: Env,
    state: AutoResetState,
    action: jax.Array,
    restart: Any,
    chosen: Any,
    *,
    auto_reset: AutoReset | None,
    any_restart: Any,
) -> tuple[AutoResetState, TimeStep]:
    action = action.astype(env.action_space.dtype)
    if auto_reset is not None:
        moved = auto_reset.advance(env, state, action)
    else:
        inner, outcome = env.advance(state.inner, action)
        moved = dataclasses.replace(state, inner=inner), outcome
    if restart is not None:  # one answer for all worlds, so that most steps skip the new starts
        moved = jax.lax.cond(
            any_restart, lambda: select(restart, _next_episode(env, state, None), moved), lambda: moved
        )
    seen, result = _observed(env, *moved)
    return seen if chosen is None else select(chosen, seen, state), result


@jit_by_env("function", "on_cpu", "auto_reset")
def _move(env: Env, packed: Packed, *rows: Any, function: Any, on_cpu: bool, **keywords: Any) -> tuple[Packed, Packed]:
    """Apply `_reset` or `_step` to every world."""
    states = packed.unpacked()
    if on_cpu:
        states = dataclasses.replace(states, episode=on_calling_thread(states.episode))
    states, steps = jax.vmap(functools.partial(function, env, **keywords))(states, *rows)
    return Packed.of(states, on_cpu), Packed.of(steps, on_cpu)


@jit_by_env("method", "camera", "size")
def _view(env: Env, packed: Packed, world: Any, *, method: str, camera: str | None, size: Any) -> Any:
    states = packed.unpacked().inner
    chosen = states if world is None else jax.tree.map(lambda rows: rows[world][None], states)
    return jax.vmap(lambda state: getattr(env, method)(state, camera=camera, size=size))(chosen)


@jit_by_env("function")
def _read(env: Env, packed: Packed, *rows: Any, function: Callable[..., Any]) -> Any:
    return jax.vmap(functools.partial(function, env))(packed.unpacked().inner, *rows)


@jit_by_env("function", "on_cpu")
def _write(env: Env, packed: Packed, *rows: Any, function: Callable[..., State], on_cpu: bool) -> Packed:
    return Packed.of(dataclasses.replace(packed.unpacked(), inner=_read(env, packed, *rows, function=function)), on_cpu)
