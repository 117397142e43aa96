"""Between ALOHA's fourteen actions and its sixteen position servos."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import spaces
from jaxenvs.arithmetic import product
from jaxenvs.physics import Controls, PhysicsState, Scene
from jaxenvs.robots.base import Controller

COUNT = 16

# As LeRobot's public datasets name them. It merges only datasets whose names agree.
_ARM = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper")
NAMES = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in _ARM)
_GRIPPERS = [6, 13]

# An arm has eight joints and seven actions: its second finger mirrors the first. A gripper's 0 and 1 stand for a
# finger travel of 18.44 and 58 mm. So joints = OFFSET + SCALE * actions, for the joints in OBSERVED.
OBSERVED = np.r_[0:7, 8:15].astype(np.int32)
OFFSET = np.tile(np.array([0] * 6 + [0.01844], np.float32), 2)
SCALE = np.tile(np.array([1] * 6 + [0.058 - 0.01844], np.float32), 2)

# The servos have no damping, and jumps across the whole range whip an arm round until the simulation blows up, in the
# reference too. So an arm is reined in for a step if a target is this far from its joint, or a joint is this fast.
_WILD_LEAD, _WILD_SPEED = 0.7, 40

# The limits that then hold. The three big servos are at their force limit within 0.19 rad anyway.
_MAX_LEAD = np.tile(np.array([0.3, 0.3, 0.3, 3, 1.5, 1.5, 1, 1], np.float32), 2)
_MAX_SPEED = np.tile(np.array([12, 12, 12, 45, 30, 45, 5, 5], np.float32), 2)


def positions(physics: PhysicsState) -> jax.Array:
    """Return where the joints and the grippers are, in the units of an action."""
    return (physics.qpos[OBSERVED] - OFFSET) / SCALE


def targets(action: jax.Array) -> jax.Array:
    """Return the joint positions that an action asks for."""
    arms = (OFFSET + product(SCALE, action)).reshape(2, 7)
    return jnp.concatenate([arms, -arms[:, 6:]], axis=1).ravel()


def govern(world: PhysicsState, action: jax.Array) -> tuple[PhysicsState, Controls]:
    """Return the state and the controls to step with. Only a wild arm's are changed."""
    joints, speeds, ctrl = world.qpos[:COUNT], world.qvel[:COUNT], targets(action)
    wild = (jnp.abs(ctrl - joints) > _WILD_LEAD) | (jnp.abs(speeds) > _WILD_SPEED)
    wild = wild.reshape(2, -1).any(axis=1).repeat(COUNT // 2)
    ctrl = jnp.where(wild, jnp.clip(ctrl, joints - _MAX_LEAD, joints + _MAX_LEAD), ctrl)
    speeds = jnp.where(wild, jnp.clip(speeds, -_MAX_SPEED, _MAX_SPEED), speeds)
    return dataclasses.replace(world, qvel=jnp.concatenate([speeds, world.qvel[COUNT:]])), Controls(ctrl)


class JointTargets(Controller):
    """An action (14) is a target for "agent_pos", within the servos' ranges."""

    names = NAMES
    absolute = True
    least_lead = (*[0.1] * 6, 0.3) * 2  # a grip's force is how far its target leads it

    def action_space(self, scene: Scene) -> spaces.Box:
        bounds = scene.model.actuator_ctrlrange[OBSERVED]
        bounds[_GRIPPERS] = 0, 1
        return spaces.Box(*bounds.T)

    def apply(
        self, scene: Scene, physics: PhysicsState, target: None, action: jax.Array
    ) -> tuple[PhysicsState, Controls, None]:
        return *govern(physics, action), None
