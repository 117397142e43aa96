"""Scripted xArm policies. They keep no memory: the stage of the job is read from each observation."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import dot, norm, product, quotient
from jaxenvs.core import Observation
from jaxenvs.tasks.xarm.base import MOVE

_UP = np.array([0, 0, 1], np.float32)


def _move(way: jax.Array, speed: float = 1) -> jax.Array:
    """Return the action that goes straight along `way`, with no entry above `speed`."""
    # Asking for less than the whole way keeps the hand from swinging about when each action is applied twice.
    return quotient(way, jnp.maximum(1.5 * MOVE, jnp.abs(way).max() / speed))


def _over_and_down(way: jax.Array, clearance: float, tolerance: float) -> jax.Array:
    """Return the next stretch towards the end of `way`: up to `clearance` above it, across, and then down."""
    astray = norm(way[:2]) > tolerance
    across = jnp.where(astray & (-way[2] < clearance - 0.02), 0, way[:2])
    return jnp.append(across, way[2] + jnp.where(astray, clearance, 0))


def lift_expert(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    """Come down around the cube, close, and raise it a little above the target."""
    state = obs["environment_state"]
    way, cube_height, angle = state[6:9] - state[:3], state[8], state[27]
    around = (norm(way[:2]) < 0.015) & (jnp.abs(way[2]) < jnp.where(angle > 0.1, 0.04, 0.012))
    holding = around & (angle > 0.18)
    way = jnp.where(holding, (0.13 - cube_height) * _UP, _over_and_down(way, clearance=0.08, tolerance=0.015))
    return carry, jnp.append(_move(way), jnp.where(around, np.float32(1), np.float32(-1)))


def reach_expert(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    """Go straight to the goal, slowly enough to keep the action penalty small."""
    return carry, _move(-obs["environment_state"][9:12], speed=0.5)


def push_expert(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    """Get behind the cube as seen from the goal, over it if need be, and push through its centre."""
    hand, _, goal, cube = obs["environment_state"][:12].reshape(4, 3)
    remaining = norm((goal - cube)[:2])
    ahead = jnp.append(quotient((goal - cube)[:2], jnp.maximum(remaining, 1e-6)), 0)
    to_cube = cube - 0.01 * _UP - hand
    behind = dot(to_cube, ahead)
    aside = (to_cube - product(behind, ahead))[:2]
    lined_up = (behind > 0.02) & (behind < 0.085) & (norm(aside) < 0.02) & (to_cube[2] > -0.015)
    pushing = jnp.append(aside, to_cube[2]) + product(0.025, ahead)
    approaching = _over_and_down(to_cube - product(0.065, ahead), clearance=0.06, tolerance=0.015)
    return carry, jnp.where(remaining < 0.02, 0, _move(jnp.where(lined_up, pushing, approaching)))


def peg_in_box_expert(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    """Carry the peg over the wall of the box and lower it."""
    _, _, box, peg = obs["environment_state"][:12].reshape(4, 3)
    return carry, _move(_over_and_down(box + 0.02 * _UP - peg, clearance=0.1, tolerance=0.025), speed=0.7)
