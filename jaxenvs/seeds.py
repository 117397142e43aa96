"""Integer seeds, and the random keys that stand for them."""

import numbers
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

Seeds = int | Iterable[int] | np.ndarray | jax.Array


def as_seeds(seeds: Seeds) -> np.ndarray:
    """Return `seeds` as a uint64 array of the same shape, refusing whatever would be rounded or wrapped."""
    listed: Any = seeds if hasattr(seeds, "shape") or not isinstance(seeds, Iterable) else list(seeds)
    exact = np.asarray(listed, dtype=object)
    for seed in exact.flat:
        if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**64:
            raise ValueError(f"A seed must be an integer from 0 to 2**64 - 1, got {seed!r}.")
    return exact.astype(np.uint64)


def keys(seeds: Seeds) -> jax.Array:
    """Return one random key per seed.

    Below 2**32 the key of `s` is `jax.random.key(s)`. That function drops the higher bits of larger seeds unless
    64-bit mode is on; this one keeps them, so distinct seeds always have distinct keys.
    """
    if isinstance(seeds, jax.core.Tracer):
        return jax.vmap(lambda seed: jax.random.key(seed, impl="threefry2x32"))(seeds.ravel()).reshape(seeds.shape)
    words = np.stack(np.divmod(as_seeds(seeds), np.uint64(2**32)), axis=-1).astype(np.uint32)
    return jax.random.wrap_key_data(jax.numpy.asarray(words), impl="threefry2x32")
