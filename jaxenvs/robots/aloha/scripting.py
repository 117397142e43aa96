"""Building blocks for ALOHA's scripted experts and dense rewards. Lengths are in metres."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs._internal.checks import check_choice
from jaxenvs.arithmetic import between, cross, dot, norm, product
from jaxenvs.core import Observation, select
from jaxenvs.robots.aloha import chain, kinematics
from jaxenvs.robots.aloha.kinematics import LEFT, RIGHT, Pose
from jaxenvs.robots.aloha.widths import widened
from jaxenvs.shaping import blend, nearness, ramp

DOWN = np.float32(np.pi / 2)
"""The pitch of a gripper that points at the table."""

X, Y, Z = np.eye(3, dtype=np.float32)

CUBE_WIDTH = 0.6
"""What a gripper reads when it has closed on a 40 mm cube."""

LOWEST_GRASP = 0.015  # fingers that touch the table stick to it and cannot close

MEETING = np.array([0, 0.5, 0.15], np.float32) + 0.1 * Z  # of the grippers in a hand-over
_MIDDLE = np.array([0, 0.5, 0.2], np.float32)

_SIDES = {"left_arm": LEFT, "right_arm": RIGHT}

# How far ahead of the gripper its target is set, in metres and radians. The servos' lag turns this into a speed.
_LEAD, _TURN_LEAD = 0.012, 0.05


class Arm:
    """One arm, as an observation shows it. Its actions (7) are joint targets, for a forearm that is not rolled.

    A width is what the gripper reads when it has closed on an object: 0.35 for 20 mm, and 0.6 for 40 mm.
    """

    def __init__(self, name: str, obs: Observation) -> None:
        check_choice("arm", name, _SIDES)
        self.side = _SIDES[name]
        self.joints = obs["agent_pos"][:7] if self.side == LEFT else obs["agent_pos"][7:]
        self.pose = kinematics.forward(self.side, self.joints)

    @property
    def gripper_position(self) -> jax.Array:
        """The point between the fingers, also with a rolled forearm."""
        return chain.gripper_pose(self.side, self.joints[:6])[0]

    def distance(self, position: jax.Array) -> jax.Array:
        """Return how far a point is from between the fingers."""
        return norm(position - self.pose.position)

    def holds(self, position: jax.Array, width: float | jax.Array) -> jax.Array:
        """Return whether the fingers have closed on the object at `position`."""
        return (self.distance(position) < 0.025) & (self.joints[6] < width + 0.03)

    def picking(self, position: jax.Array, width: float) -> tuple[jax.Array, jax.Array]:
        """Return how far the arm has got with picking an object up, and how surely it holds it aloft, from 0 to 1."""
        distance, opening = norm(self.gripper_position - position), self.joints[6]
        room = ramp(opening, 0, 0.8 * width)  # fingers that have closed on nothing cannot take it
        around = nearness(jnp.maximum(distance - 0.02, 0), 0.02)
        grip = around * room * ramp(opening, 1, width)
        held = around * ramp(position[2], 0.02, 0.08)
        return blend((0.4, nearness(distance, 0.3, 0.05) * (3 + room) / 4), (0.15, grip), (0.45, held)), held

    def move(self, goal: Pose, close: ArrayLike) -> jax.Array:
        """Return the action that heads straight for `goal`."""
        share = _LEAD / jnp.maximum(self.distance(goal.position), _LEAD)
        position = between(self.pose.position, goal.position, share)
        pitch, roll = (
            now + jnp.clip(jnp.subtract(wanted, now), -_TURN_LEAD, _TURN_LEAD)
            for now, wanted in zip(self.pose[1:], goal[1:], strict=True)
        )
        joints = kinematics.inverse(self.side, Pose(position, pitch, roll))
        return jnp.append(joints, 1 - jnp.float32(close))

    def pick(self, pose: jax.Array, symmetry: float) -> jax.Array:
        """Come down on an object from above, square to it, and close. It looks the same turned by `symmetry`."""
        roll, grasp = squared(self.joints[0], pose, symmetry), pose[:3].at[2].max(LOWEST_GRASP)
        askew = jnp.abs(self.pose.pitch - DOWN) + jnp.abs(self.pose.roll - roll)
        astray = norm((grasp - self.pose.position)[:2]) + product(0.05, askew)
        hover = jnp.clip(3 * (astray - 0.008), 0, 0.08)
        return self.move(Pose(grasp + hover * Z, DOWN, roll), self.distance(grasp) < 0.01)

    def carry(self, held: jax.Array, goal: jax.Array | np.ndarray, pitch: ArrayLike) -> jax.Array:
        """Bring the object at `held` to `goal`, lifting it clear of the table first."""
        clear = jnp.clip((held[2] - 0.03) / 0.05, 0, 1)
        way = product(goal - held, jnp.stack([clear, clear, 1]))
        return self.move(Pose(self.pose.position + way, between(DOWN, pitch, clear), self.joints[0]), True)


def hand_over(obs: Observation, cube: jax.Array, largest: float = 1) -> jax.Array:
    """Return the action that passes a 40 mm cube, whose pose is given, from the right gripper to the left.

    The right arm picks it up and holds it out level. The left takes it, rolled a quarter turn, and the right lets go.
    The cube may be up to `largest` times as large.
    """
    width = widened(CUBE_WIDTH, 0.04 * (largest - 1))
    left, right = Arm("left_arm", obs), Arm("right_arm", obs)
    position, meeting = cube[:3], jnp.asarray(MEETING)
    taken = left.holds(position, width)
    offered = (norm(position - meeting) < 0.03) & (jnp.abs(right.pose.pitch) < 0.1)

    held = right.holds(position, width)
    giving = select(held, right.carry(position, meeting, 0), right.pick(cube, symmetry=np.pi / 2))
    letting_go = right.move(Pose(meeting + 0.1 * X * jnp.float32(right.joints[6] > 0.8), 0, 0), False)
    # It closes in only as far as it is lined up, or a finger would knock the cube out.
    standoff = jnp.clip(product(4, norm((position - left.pose.position)[1:]) - 0.006), 0, 0.06)
    goal = jnp.where(taken, meeting, jnp.where(offered, position - product(standoff, X), meeting - 0.1 * X))
    taking = left.move(Pose(goal, 0, DOWN), taken | (left.distance(position) < 0.01))
    return jnp.concatenate([taking, select(taken, letting_go, giving)])


def offering(obs: Observation, cube: jax.Array) -> jax.Array:
    """Return how far the right gripper has got with lifting a 40 mm cube, and the left with meeting it, from 0 to 1."""
    picking, held = Arm("right_arm", obs).picking(cube, CUBE_WIDTH)
    # Until the cube is up the left gripper waits, as it would only be in the way on the table.
    meeting = nearness(norm(Arm("left_arm", obs).gripper_position - between(_MIDDLE, cube, held)), 0.3, 0.05)
    centred = held * nearness(norm(cube - _MIDDLE), 0.2)
    return blend((0.6, picking), (0.1, centred), (0.05, meeting), (0.25, held * meeting))


def squared(heading: jax.Array, pose: jax.Array, symmetry: float) -> jax.Array:
    """Return how far a heading is turned from an upright object, which looks the same turned by `symmetry`."""
    w, x, y, z = pose[3:]
    yaw = jnp.arctan2(product(w, z) + product(x, y), 0.5 - dot(pose[5:], pose[5:]))
    return (heading - yaw + symmetry / 2) % symmetry - symmetry / 2


def turned(vector: jax.Array, w: jax.Array, xyz: jax.Array) -> jax.Array:
    """Turn a vector by a unit quaternion. Unlike SciPy's `Rotation`, this rounds alike at every batch size."""
    return vector + 2 * cross(xyz, cross(xyz, vector) + product(w, vector))
