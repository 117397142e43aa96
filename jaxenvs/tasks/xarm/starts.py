"""Settled starts without simulating: a table over the mocap position, since auto-reset needs one at every step."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import between, product
from jaxenvs.physics import PhysicsState

SPREAD = 0.05
"""A start's mocap position lies within this many metres of its centre, along each axis."""

# Finer in x, along which the wrist comes to rest on link 1, and in z, along which the fingers do on the table.
_NODES = np.array([11, 5, 11], np.int32)


def tabulate(settle: Callable[[jax.Array], PhysicsState]) -> PhysicsState:
    """Return `settle(offset)` on a grid of offsets from the centre, as NumPy arrays. It may be called in a trace."""
    axes = [np.linspace(-SPREAD, SPREAD, count, dtype=np.float32) for count in _NODES]
    with jax.core.eval_context():
        table = jax.jit(jax.vmap(settle))(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3))
        return jax.tree.map(lambda column: np.asarray(column).reshape(*_NODES, -1), table)


def interpolate(table: PhysicsState, offset: jax.Array) -> PhysicsState:
    """Return the state for an offset, linear between the eight nodes around it."""
    place = product(offset + SPREAD, np.float32((_NODES - 1) / (2 * SPREAD)))
    cell = jnp.clip(place.astype(jnp.int32), 0, _NODES - 2)

    def blend(column: np.ndarray) -> jax.Array:
        corners = jax.lax.dynamic_slice(column, (*cell, jnp.int32(0)), (2, 2, 2, column.shape[-1]))
        for share in place - cell.astype(jnp.float32):
            corners = between(corners[0], corners[1], share)
        return corners

    return jax.tree.map(blend, table)
