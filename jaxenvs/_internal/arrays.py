"""Named parts of a flat array."""

import math
from collections.abc import Mapping

import jax


def split(vector: jax.Array, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, jax.Array]:
    """Cut the last axis of an array into named parts of these shapes."""
    parts, start = {}, 0
    for name, shape in shapes.items():
        parts[name] = vector[..., start : start + math.prod(shape)].reshape((*vector.shape[:-1], *shape))
        start += math.prod(shape)
    return parts
