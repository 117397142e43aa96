"""Episodes that start from stored positions and velocities."""

import dataclasses
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs.core import Env, Outcome, State, in_range, select
from jaxenvs.core.seeds import Stream, keys
from jaxenvs.transforms.base import Transform, Transformed, applied, check_env

_COLUMNS = ("qpos", "qvel", "spawn")


@dataclasses.dataclass(frozen=True)
class StartPool(Transform):
    """Draws each start uniformly from a pool of states, such as the frames of demonstrations.

    That holds for `reset` without a spawn, and for every episode that `AutoReset` or a bridge begins. The draw depends
    only on the episode's key. The pool goes directly around the task wherever it is applied, so every other transform
    begins from the drawn state as from any start.

    Attributes:
        qpos: One row per state, as `env.get_physics` gives it.
        qvel: Likewise.
        spawn: For each state, the spawn of the episode that it is from, which holds any goal. By default a fresh one.
        share: The probability of a start from the pool. The other starts are the task's own for the same key.
    """

    qpos: Any = dataclasses.field(repr=False)
    qvel: Any = dataclasses.field(repr=False)
    spawn: Any = dataclasses.field(default=None, repr=False)
    share: float = 1.0

    def __post_init__(self) -> None:
        for name in _COLUMNS[: 2 if self.spawn is None else 3]:
            rows = _rows(name, getattr(self, name))
            object.__setattr__(self, name, rows)
            if len(rows) != len(self.qpos):
                raise ValueError(f"The pool has {len(self.qpos)} rows of qpos, but {len(rows)} of {name}.")
        if isinstance(self.share, bool) or not isinstance(self.share, numbers.Real) or not 0 <= float(self.share) <= 1:
            raise ValueError(f"share must be a number from 0 to 1, got {self.share!r}.")
        object.__setattr__(self, "share", float(self.share))

    def __call__(self, env: Env) -> Env:
        check_env(env)
        if any(isinstance(inner, StartPool) for inner in applied(env)):
            raise ValueError("This env has a StartPool already. Join the rows of both into one.")
        pooled = super().__call__(env.unwrapped)
        for transform in applied(env):
            pooled = Transformed(pooled, transform)
        return pooled

    def observation_space(self, env: Any) -> spaces.Dict:
        if "size" in dict(getattr(env, "randomize", ())):
            raise ValueError(
                "A StartPool's rows fit one size of the objects, and with another they would start inside the table or "
                'the fingers. Leave "size" out of `randomize`, or leave out the pool.'
            )
        qpos, qvel = jax.eval_shape(lambda: env.get_physics(env.start(keys(0), None)[0]))
        for name, size in zip(_COLUMNS, (qpos.size, qvel.size, env.spawn_size), strict=True):
            if (rows := getattr(self, name)) is not None and rows.shape[1] != size:
                raise ValueError(f"For {type(env).__name__} the pool's {name} must be (N, {size}), got {rows.shape}.")
        return env.observation_space

    def start(self, env: Any, key: jax.Array, spawn: ArrayLike | None) -> tuple[State, Outcome]:
        if spawn is not None or not self.share:
            return env.start(key, spawn)
        which, whether = jax.random.split(Stream.START_POOL.of(key))
        index = jax.random.randint(which, (), 0, len(self.qpos), jnp.int32)
        row = jax.tree.map(lambda rows: jnp.asarray(rows)[index], (self.qpos, self.qvel, self.spawn))
        pooled = env.start_at(key, *row)
        if self.share == 1:
            return pooled
        return select(jax.random.uniform(whether, (), jnp.float32) < self.share, pooled, env.start(key, None))


def _rows(name: str, given: Any) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            rows = np.asarray(given, np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The pool's {name} must be an array of numbers, made outside jit: {error}") from error
    if rows.ndim != 2 or not len(rows):
        raise ValueError(f"The pool's {name} must have one row per state, and at least one. Got shape {rows.shape}.")
    if not (sound := in_range(rows).all(axis=1)).all():
        raise ValueError(f"Row {sound.argmin()} of the pool's {name} has a number that is huge or not finite.")
    return rows
