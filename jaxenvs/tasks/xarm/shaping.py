"""How far each xArm task has got, from 0 to 1. Lengths are in metres."""

import jax
import jax.numpy as jnp

from jaxenvs.arithmetic import norm, product, quotient
from jaxenvs.core import Observation
from jaxenvs.tasks.shaping import blend, nearness, ramp
from jaxenvs.tasks.xarm.base import TABLE_CENTRE


def lift(obs: Observation) -> jax.Array:
    """Come down around the cube, close on it, and raise it."""
    state = obs["environment_state"]
    gap, angle, still_to_rise = state[:3] - state[6:9], state[27], state[25] - TABLE_CENTRE[2]
    # The cube stops the fingers well short of this angle. Past it they have closed on nothing, and cannot take it.
    room = ramp(angle, 0.6, 0.3)
    approach = nearness(norm(gap), 0.3, 0.05) * (1 + room) / 2
    grip = nearness(jnp.maximum(norm(gap) - 0.02, 0), 0.02) * ramp(angle, 0, 0.2) * room
    return blend((0.3, approach), (0.1, grip), (0.6, grip * ramp(still_to_rise, 0.15, 0)))


def reach(obs: Observation) -> jax.Array:
    """Close the distance to the goal."""
    return nearness(obs["environment_state"][12], 0.3)


def push(obs: Observation) -> jax.Array:
    """Get behind the cube as seen from the goal, and bring the cube there."""
    hand, _, goal, cube = obs["environment_state"][:12].reshape(4, 3)
    remaining = norm(goal - cube)
    behind = cube - product(0.04, quotient((goal - cube).at[2].set(0), jnp.maximum(remaining, 1e-3)))
    return blend((0.3, nearness(norm(hand - behind), 0.2, 0.05)), (0.7, nearness(remaining, 0.3)))


def peg_in_box(obs: Observation) -> jax.Array:
    """Bring the peg over the box, and only then down, or it would come to rest against the outside of a wall."""
    _, _, box, peg = obs["environment_state"][:12].reshape(4, 3)
    aside = norm((peg - box)[:2])
    over = nearness(aside, 0.05)
    clear = jnp.maximum(ramp((peg - box)[2], 0, 0.12), over)
    return blend((0.4, nearness(aside, 0.3)), (0.2, clear), (0.4, over * nearness(norm(peg - box), 0.15)))
