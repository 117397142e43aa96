"""Between ALOHA's fourteen actions and its sixteen position servos."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import product
from jaxenvs.physics import Controls, PhysicsState

COUNT = 16

# An arm has eight joints and seven actions: its second finger mirrors the first. A gripper's 0 and 1 stand for a
# finger travel of 18.44 and 58 mm. So joints = OFFSET + SCALE * actions, for the joints in OBSERVED.
OBSERVED = np.r_[0:7, 8:15].astype(np.int32)
OFFSET = np.tile(np.array([0] * 6 + [0.01844], np.float32), 2)
SCALE = np.tile(np.array([1] * 6 + [0.058 - 0.01844], np.float32), 2)

# The servos have no damping, and jumps across the whole range whip the arm round until the simulation blows up, in
# the reference too. These limits on how far a target leads its joint, and on the speed that a joint carries into a
# step, lie beyond what smooth motion reaches. The three big servos are at their force limit within 0.19 rad anyway.
_MAX_LEAD = np.tile(np.array([0.3, 0.3, 0.3, 3, 1.5, 1.5, 1, 1], np.float32), 2)
_MAX_SPEED = np.tile(np.array([12, 12, 12, 45, 30, 45, 5, 5], np.float32), 2)


def targets(action: jax.Array) -> jax.Array:
    """Return the joint positions that an action asks for."""
    arms = (OFFSET + product(SCALE, action)).reshape(2, 7)
    return jnp.concatenate([arms, -arms[:, 6:]], axis=1).ravel()


def govern(world: PhysicsState, action: jax.Array) -> tuple[PhysicsState, Controls]:
    """Return the state and the controls to step with, kept within the limits."""
    joints = world.qpos[:COUNT]
    qvel = jnp.concatenate([jnp.clip(world.qvel[:COUNT], -_MAX_SPEED, _MAX_SPEED), world.qvel[COUNT:]])
    ctrl = jnp.clip(targets(action), joints - _MAX_LEAD, joints + _MAX_LEAD)
    return dataclasses.replace(world, qvel=qvel), Controls(ctrl)
