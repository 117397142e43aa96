"""How far each xArm task has got, from 0 to 1. Lengths are in metres."""

import jax
import jax.numpy as jnp
from jax.numpy.linalg import norm

from jaxenvs.core import Observation
from jaxenvs.tasks.shaping import nearness
from jaxenvs.tasks.xarm.base import TABLE_CENTRE


def lift(obs: Observation) -> jax.Array:
    """Come down around the cube, close on it, and raise it."""
    state = obs["environment_state"]
    gap, angle, still_to_rise = state[:3] - state[6:9], state[27], state[25] - TABLE_CENTRE[2]
    # The cube stops the fingers well short of this angle. Past it they have closed on nothing, and cannot take it.
    room = jnp.clip((0.6 - angle) / 0.3, 0, 1)
    approach = nearness(norm(gap), 0.3, 0.05) * (1 + room) / 2
    grip = nearness(jnp.maximum(norm(gap) - 0.02, 0), 0.02) * jnp.clip(angle / 0.2, 0, 1) * room
    return 0.3 * approach + grip * (0.1 + 0.6 * jnp.clip(1 - still_to_rise / 0.15, 0, 1))


def reach(obs: Observation) -> jax.Array:
    """Close the distance to the goal."""
    return nearness(obs["environment_state"][12], 0.3)


def push(obs: Observation) -> jax.Array:
    """Get behind the cube as seen from the goal, and bring the cube there."""
    hand, _, goal, cube = obs["environment_state"][:12].reshape(4, 3)
    remaining = norm(goal - cube)
    behind = cube.at[:2].add(-0.04 * (goal - cube)[:2] / jnp.maximum(remaining, 1e-3))
    return 0.3 * nearness(norm(hand - behind), 0.2, 0.05) + 0.7 * nearness(remaining, 0.3)


def peg_in_box(obs: Observation) -> jax.Array:
    """Bring the peg over the box, and only then down, or it would come to rest against the outside of a wall."""
    _, _, box, peg = obs["environment_state"][:12].reshape(4, 3)
    aside = norm((peg - box)[:2])
    over = nearness(aside, 0.05)
    clear = jnp.clip((peg - box)[2] / 0.12, 0, 1)
    return 0.4 * nearness(aside, 0.3) + 0.2 * jnp.maximum(clear, over) + 0.4 * over * nearness(norm(peg - box), 0.15)
