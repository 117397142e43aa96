"""Integer seeds, the random keys that stand for them, and the streams of such a key."""

import enum
import numbers
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs._internal.forks import refuse_fork
from jaxenvs._internal.prng import THREEFRY, as_key

Seeds = int | Iterable[int] | np.ndarray | jax.Array


class Stream(enum.IntEnum):
    """The uses of a world's key besides its start. The values lie far from those that a task would fold in itself."""

    POLICY = 2**32 - 1
    LATER_EPISODES = 2**32 - 2
    RANDOMIZATION = 2**32 - 3
    SIMULATION = 2**32 - 4
    START_POOL = 2**32 - 5
    APPEARANCE = 2**32 - 6
    ACTION_DELAY = 2**32 - 7
    OBSERVATION_NOISE = 2**32 - 8
    STYLE = 2**32 - 9
    ACTION_NOISE = 2**32 - 10

    def of(self, key: Any) -> jax.Array:
        """Return this stream's key for a world's key."""
        return jax.random.fold_in(as_key(key), int(self))


def as_seeds(seeds: Seeds) -> np.ndarray:
    """Return `seeds` as a uint64 array of the same shape, refusing whatever would be rounded or wrapped."""
    listed: Any = seeds if hasattr(seeds, "shape") or not isinstance(seeds, Iterable) else list(seeds)
    exact = np.asarray(listed, dtype=object)
    for seed in exact.flat:
        if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**64:
            raise ValueError(f"A seed must be an integer from 0 to 2**64 - 1, got {seed!r}.")
    return exact.astype(np.uint64)


def seed_list(seeds: Seeds) -> range | list[int]:
    """Return one or more checked seeds. A range stays one, so that it takes no memory."""
    if isinstance(seeds, range) and seeds:
        as_seeds([seeds[0], seeds[-1]])
        return seeds
    exact = as_seeds(seeds)
    if exact.ndim != 1 or not exact.size:
        raise ValueError(f"seeds must be a list of one or more seeds, such as range(50), got {seeds!r}.")
    return exact.tolist()


def keys(seeds: Seeds) -> jax.Array:
    """Return one random key per seed.

    Below 2**32 the key of `s` is `jax.random.key(s)`. That function drops the higher bits of larger seeds unless
    64-bit mode is on; this one keeps them, so distinct seeds always have distinct keys. Inside `jit` a negative seed
    cannot be refused, and `-s` counts as `2**64 - s`.
    """
    return _from_words(*_words(seeds))


def consecutive_keys(first: int | jax.Array, count: int) -> jax.Array:
    """Return the keys of `count` seeds from `first` up."""
    if not isinstance(first, jax.core.Tracer):
        as_seeds(int(as_seeds(first)) + count - 1)
    high, low = _words(first)
    lows = low + np.arange(count, dtype=np.uint32)
    return _from_words(high + (lows < low).astype(np.uint32), lows)


def _words(seeds: Seeds) -> tuple[Any, Any]:
    """Return the upper and the lower 32 bits."""
    exact = seeds if isinstance(seeds, jax.core.Tracer) else as_seeds(seeds)
    if exact.dtype.kind not in "iu":
        raise ValueError(f"A seed must be an integer, got {exact.dtype}.")
    return (exact >> 32).astype(np.uint32), exact.astype(np.uint32)


def _from_words(high: Any, low: Any) -> jax.Array:
    refuse_fork()
    join: Any = jnp.stack if isinstance(low, jax.core.Tracer) else np.stack
    return jax.random.wrap_key_data(jnp.asarray(join([high, low], axis=-1)), impl=THREEFRY)
