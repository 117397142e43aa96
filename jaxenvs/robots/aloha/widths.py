"""What ALOHA's gripper reads on objects of other sizes."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenvs.arithmetic import product

_PER_METRE = 12.5

# A gripper that reads more counts as open.
_WIDEST = 0.85


def widened(width: float, growth: ArrayLike) -> jax.Array:
    """Return what a gripper reads on an object that is `growth` metres wider than one on which it reads `width`."""
    return jnp.minimum(width + product(_PER_METRE, growth), _WIDEST)


def growth(width: float, reading: jax.Array) -> jax.Array:
    """Return how much wider, in metres, the object in a gripper is than one on which it reads `width`."""
    return product(reading - width, 1 / _PER_METRE)
