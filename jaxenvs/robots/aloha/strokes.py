"""Demonstrators for ALOHA, in which each arm makes a series of smooth strokes. Lengths are in metres."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs.arithmetic import product, total
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator, sample_style
from jaxenvs.robots.aloha import chain
from jaxenvs.robots.aloha.kinematics import LEFT, RIGHT
from jaxenvs.robots.aloha.scene import CONTROL_STEP

Style = Mapping[str, Any]

_SIDES = np.array([LEFT, RIGHT], np.float32)
_STRAIGHT = np.zeros(3, np.float32)
_MOST_STROKES = 8

# Factors on the strokes' durations: one for the episode, and one for each stroke.
_PACE = {"pace": (0.82, 1.1), "rhythm": np.multiply.outer([0.88, 1.12], np.ones((2, _MOST_STROKES)))}

# The share of each joint's error that is added to its target, against sag, the waist's lag and disturbances.
_GAIN = np.array([2, 0.8, 1.2, 0.3, 1, 0, 0], np.float32)
_MOST_ADDED = 0.03  # with more, the waist breaks free of its dry friction and whips round

# The most that a target moves in a step. Only a goal that jumps, such as a knocked object, asks for more.
_MOST = np.array([0.05, 0.05, 0.05, 0.07, 0.07, 0.07, 1], np.float32)


class Stroke(NamedTuple):
    """A gripper's smooth move from rest to rest. Like a person's reach, it is slower towards its end.

    Attributes:
        seconds: How long it takes at a middling pace.
        goal: The gripper's pose at its end. It is followed if it moves.
        opening: The gripper's at its end, from 0 (closed) to 1.
        leave, arrive: They bend it to set out along a vector, and to come in from one.
        when: It does not begin before this holds.
    """

    seconds: ArrayLike
    goal: jax.Array
    opening: ArrayLike
    leave: ArrayLike = _STRAIGHT
    arrive: ArrayLike = _STRAIGHT
    when: ArrayLike = True


class Hand(NamedTuple):
    """What a script is shown of an arm.

    Attributes:
        pose: The gripper's.
        start: The pose from which its current stroke set out. As a goal it holds the arm still.
        strokes: How many it has made, counting the share of the current one.
    """

    pose: jax.Array
    start: jax.Array
    strokes: jax.Array


Script = Callable[[Style, Observation, Hand, Hand], Sequence[Sequence[Stroke]]]
"""Given the style, the observation and both hands, it returns all strokes of the left and of the right arm."""


class _Motion(NamedTuple):
    """An arm's current stroke, the share of it that is made, and the joint targets at its start and now."""

    stroke: jax.Array
    share: jax.Array
    start: jax.Array
    targets: jax.Array


def demonstrator(
    sample: Callable[[Observation, jax.Array], Style], script: Script, solved: Callable[[Observation], ArrayLike]
) -> Demonstrator:
    """Return the demonstrator that plays a script.

    Args:
        sample: Gives the style, for an episode's first observation and a key.
        script: See `Script`.
        solved: Whether the objects are as the last strokes should leave them.
    """

    def begin(obs: Observation, key: jax.Array) -> Any:
        own_key, pace_key = jax.random.split(key)
        pace, joints = sample_style(pace_key, _PACE), obs["agent_pos"].reshape(2, 7)
        motions = _Motion(jnp.zeros(2, jnp.int32), jnp.zeros(2, jnp.float32), joints, joints)
        return sample(obs, own_key), product(pace["pace"], pace["rhythm"]), motions, jnp.bool(False)

    def policy(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        style, slowness, motions, _ = carry
        joints = jnp.stack([obs["agent_pos"].reshape(2, 7), motions.start])
        poses = jax.vmap(jax.vmap(_gripper_pose), (None, 0))(_SIDES, joints)
        hands = [Hand(poses[0, arm], poses[1, arm], motions.stroke[arm] + motions.share[arm]) for arm in range(2)]
        scripts = script(style, obs, *hands)
        strokes = _stacked([_current(scripts[arm], motions.stroke[arm], slowness[arm]) for arm in range(2)])
        last = np.array([len(own) - 1 for own in scripts], np.int32)
        moved = jax.vmap(_advance)(_SIDES, motions, strokes, poses[1], last)
        action = moved.targets + jnp.clip(product(_GAIN[None], motions.targets - joints[0]), -_MOST_ADDED, _MOST_ADDED)
        return (style, slowness, moved, (moved.share == 1).all()), action.ravel()

    return Demonstrator(policy, begin, lambda carry, obs: carry[-1] & solved(obs))


def _gripper_pose(side: ArrayLike, joints: jax.Array) -> jax.Array:
    return jnp.concatenate(chain.gripper_pose(side, joints))


def _stacked(strokes: Sequence[Stroke]) -> Stroke:
    return Stroke(
        *(jnp.stack([jnp.asarray(entry, jnp.float32) for entry in column]) for column in zip(*strokes, strict=True))
    )


def _current(strokes: Sequence[Stroke], index: jax.Array, slowness: jax.Array) -> Stroke:
    stroke = jax.tree.map(lambda column: column[index], _stacked(strokes))
    return stroke._replace(seconds=product(stroke.seconds, slowness[index]))


def _advance(side: ArrayLike, motion: _Motion, stroke: Any, start: jax.Array, last: ArrayLike) -> _Motion:
    """Move an arm's targets a step along its stroke, and turn to the next one at its end."""
    going = (stroke.when > 0) | (motion.share > 0)
    share = jnp.minimum(motion.share + jnp.where(going, CONTROL_STEP / stroke.seconds, 0), 1)
    # A Bezier curve in joint space, which unlike a line in the world passes the wrist's singularity calmly.
    positions = jnp.stack([start[:3] + stroke.leave, stroke.goal[:3] + stroke.arrive, stroke.goal[:3]])
    orientations = jnp.stack([start[3:], stroke.goal[3:], stroke.goal[3:]])
    joints = jax.vmap(chain.solve, (None, 0, 0, None))(side, positions, orientations, motion.start[:6])
    leaving, arriving, goal = jnp.hstack([joints, jnp.full((3, 1), stroke.opening)]) - motion.start[None]
    way = total(product(_bernstein(share)[2:, None], jnp.stack([leaving, arriving, arriving, goal, goal])))
    targets = jnp.clip(motion.start + way, motion.targets - _MOST, motion.targets + _MOST)
    turning = (share == 1) & (motion.stroke < last)
    return _Motion(
        motion.stroke + turning.astype(jnp.int32),
        jnp.where(turning, 0, share),
        jnp.where(turning, targets, motion.start),
        targets,
    )


def _bernstein(share: jax.Array) -> jax.Array:
    """Return the weights of a Bezier curve's seven control points."""
    powers = ([share] * k + [1 - share] * (6 - k) for k in range(7))
    return jnp.stack([functools.reduce(product, row, jnp.float32(math.comb(6, k))) for k, row in enumerate(powers)])
