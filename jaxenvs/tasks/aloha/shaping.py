"""How far each ALOHA task has got, from 0 to 1. Lengths are in metres."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.numpy.linalg import norm
from jax.scipy.spatial.transform import Rotation

from jaxenvs.core import Observation
from jaxenvs.tasks.aloha import kinematics
from jaxenvs.tasks.aloha.kinematics import LEFT, RIGHT
from jaxenvs.tasks.shaping import nearness

_MEETING = np.array([0, 0.5, 0.2], np.float32)

# What a gripper reads when it has closed on each object.
_ON_CUBE, _ON_PEG, _ON_SOCKET = 0.6, 0.35, 0.65


def transfer_cube(obs: Observation) -> jax.Array:
    """Take the cube with the right gripper, lift it towards the middle, and bring the left gripper to it."""
    (left, right), cube = obs["agent_pos"].reshape(2, 7), obs["environment_state"][:3]
    picking, held = _picking(RIGHT, right, cube, _ON_CUBE)
    # Until the cube is up the left gripper waits, as it would only be in the way on the table.
    meeting = nearness(norm(_gripper(LEFT, left) - (held * cube + (1 - held) * _MEETING)), 0.3, 0.05)
    return 0.6 * picking + 0.1 * held * nearness(norm(cube - _MEETING), 0.2) + (0.05 + 0.25 * held) * meeting


def insertion(obs: Observation) -> jax.Array:
    """Take and lift both objects, line the peg up with the socket's mouth, and slide it in."""
    (left, right), (peg, socket) = obs["agent_pos"].reshape(2, 7), obs["environment_state"].reshape(2, 7)
    picking_peg, peg_held = _picking(RIGHT, right, peg[:3], _ON_PEG)
    picking_socket, socket_held = _picking(LEFT, left, socket[:3], _ON_SOCKET)
    peg_axis, axis = (Rotation.from_quat(jnp.roll(pose[3:], -1)).apply(jnp.eye(3)[0]) for pose in (peg, socket))
    gap = peg[:3] - socket[:3]
    along = (gap * axis).sum()
    astray = norm(gap - along * axis) + 0.06 * norm(peg_axis - axis)
    # The peg meets the pin at 100 mm between the centres.
    joining = (nearness(astray, 0.1, 0.02) + nearness(jnp.hypot(astray, along - 0.095), 0.2, 0.03)) / 2
    return 0.3 * (picking_peg + picking_socket) + 0.4 * peg_held * socket_held * joining


def _picking(side: int, arm: jax.Array, position: jax.Array, closed: float) -> tuple[jax.Array, jax.Array]:
    """Return how far an arm has got with picking an object up, and how surely it holds it aloft."""
    distance, opening = norm(_gripper(side, arm) - position), arm[6]
    room = jnp.clip(opening / (0.8 * closed), 0, 1)  # fingers that have closed on nothing cannot take it
    around = nearness(jnp.maximum(distance - 0.02, 0), 0.02)
    grip = around * room * jnp.clip((1 - opening) / (1 - closed), 0, 1)
    held = around * jnp.clip((position[2] - 0.02) / 0.06, 0, 1)
    return 0.4 * nearness(distance, 0.3, 0.05) * (3 + room) / 4 + 0.15 * grip + 0.45 * held, held


def _gripper(side: int, arm: jax.Array) -> jax.Array:
    """Return the point between the fingers. Rolling the forearm swings it about where a straight wrist has it."""
    straight, bent, folded = (kinematics.forward(side, arm.at[4].set(wrist)).position for wrist in (0, arm[4], np.pi))
    forearm = (straight - folded) / norm(straight - folded)
    return straight + Rotation.from_rotvec(arm[3] * forearm).apply(bent - straight)
