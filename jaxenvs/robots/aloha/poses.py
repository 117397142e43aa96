"""Poses (7), each a position and a w-first quaternion, with the same rounding at every batch size."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenvs.arithmetic import product
from jaxenvs.robots import quaternions
from jaxenvs.robots.aloha.scripting import turned


def pose(position: ArrayLike | tuple = (0, 0, 0), angles: ArrayLike | tuple = (0, 0, 0)) -> jax.Array:
    """Return the pose that is turned about z, then pitched down about its y, and then rolled about its x."""
    halves = jnp.asarray(angles, jnp.float32) / 2
    (cz, cy, cx), (sz, sy, sx) = jnp.cos(halves), jnp.sin(halves)
    w, x, y, z = product(jnp.stack([cz, -sz, cz, sz]), jnp.stack([cy, sy, sy, cy]))
    rolled = product(jnp.stack([w, x, y, z]), cx) + product(jnp.stack([-x, w, z, -y]), sx)
    return jnp.concatenate([jnp.asarray(position, jnp.float32), rolled])


def compose(frame: jax.Array, local: jax.Array) -> jax.Array:
    """Return the world pose of one that is given in `frame`."""
    return jnp.concatenate([shifted(frame, local[:3])[:3], quaternions.multiply(frame[3:], local[3:])])


def relative(frame: jax.Array, world: jax.Array) -> jax.Array:
    """Return a world pose as `frame` sees it."""
    back = quaternions.conjugate(frame[3:])
    return jnp.concatenate([turned(world[:3] - frame[:3], back[0], back[1:]), quaternions.multiply(back, world[3:])])


def shifted(frame: jax.Array, way: ArrayLike | tuple) -> jax.Array:
    """Return a pose moved along its own axes."""
    return jnp.concatenate([frame[:3] + turned(jnp.asarray(way, jnp.float32), frame[3], frame[4:]), frame[3:]])
