"""The strokes that ALOHA's demonstrators share: picking an object up, and handing a cube over."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import norm, product
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator, sample_style
from jaxenvs.robots import quaternions
from jaxenvs.robots.aloha import kinematics, strokes
from jaxenvs.robots.aloha.poses import compose, pose, relative, shifted
from jaxenvs.robots.aloha.scripting import DOWN, LOWEST_GRASP, MEETING, Arm, Z, squared
from jaxenvs.robots.aloha.strokes import Hand, Stroke, Style

GRIP_SECONDS = 0.35
"""How long a gripper takes to close or to open."""

_LOST = 0.05  # an arm does not follow an object that is this far from where it should be

_PICKING = {
    "angles": ((-0.08, DOWN - 0.36, -0.06), (0.08, DOWN, 0.06)),
    "offset": ((-0.004, -0.002, -0.002), (0.004, 0.002, 0.004)),
    "opening": (0.88, 1),
    "swerve": ((-0.04, -0.03, -0.03), (0.03, 0.03, 0.05)),
    "approach": (0.08, 0.13),
    "lift": (0.08, 0.16),
}

_HANDING_OVER = {
    "meeting": (np.add(MEETING, (-0.025, -0.05, -0.04)), np.add(MEETING, (0.025, 0.05, 0.05))),
    "turn": ((-0.14, -0.08, -0.25), (0.14, 0.08, 0.25)),
    "take": ((-0.003, -0.003, -0.004), (0.003, 0.003, 0.001)),
    "take_angles": ((-0.05, -0.12, -0.05), (0.05, 0.12, 0.05)),
    "opening": (0.88, 1),
    "wait": ((-0.11, -0.015, -0.015), (-0.08, 0.015, 0.015)),
    "keep": ((-0.07, -0.02, -0.02), (-0.03, 0.02, 0.02)),
    "withdraw": ((-0.1, -0.015, -0.015), (-0.07, 0.015, 0.015)),
}


class Grasp(NamedTuple):
    """How an arm picks up an object that begins upright.

    Attributes:
        square: The object's `frame`, relative to its own.
        style: The gripper's angles and offset in that frame, and the way there and away.
    """

    square: jax.Array
    style: Style

    @classmethod
    def sample(cls, key: jax.Array, side: int, thing: jax.Array, symmetry: float, **ranges: Any) -> "Grasp":
        """Sample the grasp of an object at the pose `thing`, which looks the same turned by `symmetry`."""
        return cls(facing(side, thing, symmetry), sample_style(key, _PICKING | ranges))

    def frame(self, thing: jax.Array) -> jax.Array:
        """Return the object's pose, with the axes that at the start point away from the arm (x) and up (z)."""
        return compose(thing, self.square)

    def pick(self, hand: Hand, thing: jax.Array) -> list[Stroke]:
        """Return the two strokes that come down around the object and close on it."""
        goal = compose(self.frame(thing), pose(self.style["offset"], self.style["angles"])).at[2].max(LOWEST_GRASP)
        above = product(-self.style["approach"], quaternions.x_axis(goal[3:]))
        return [
            Stroke(1.9, goal, self.style["opening"], self.style["swerve"], above),
            Stroke(GRIP_SECONDS, hand.start, 0),
        ]

    def lift(self, seconds: float, hand: Hand, thing: jax.Array, place: jax.Array) -> Stroke:
        """Return the stroke that raises the object and takes its `frame` to `place`, however it lies in the fingers."""
        goal = compose(place, relative(self.frame(thing), hand.pose))
        goal = jnp.where(norm((hand.pose - thing)[:3]) < _LOST, goal, hand.start)
        return Stroke(seconds, goal, 0, leave=product(self.style["lift"], Z))


def facing(side: int, thing: jax.Array, symmetry: float) -> jax.Array:
    """Return the turn, by a multiple of `symmetry`, after which an upright object's x points most away from an arm."""
    x, y, _ = thing[:3] - kinematics.shoulder_position(side)
    bearing = jnp.arctan2(y, x)
    return relative(thing, pose(thing[:3], (bearing - squared(bearing, thing, symmetry), 0, 0)))


def handing_over(cube: Callable[[Observation], jax.Array]) -> Demonstrator:
    """Return the demonstrator that passes a cube, whose pose `cube` reads, from the right gripper to the left.

    The right arm holds it out with its underside to the left, which closes on it. Then both withdraw.
    """

    def sample(obs: Observation, key: jax.Array) -> Style:
        grasp_key, key = jax.random.split(key)
        grasp, style = Grasp.sample(grasp_key, kinematics.RIGHT, cube(obs), np.pi / 2), sample_style(key, _HANDING_OVER)
        # The arms share the grasp's slant, so that neither has to point far up.
        offered = pose(angles=(np.pi, -(DOWN + grasp.style["angles"][1]) / 2, 0))
        take = compose(pose(style["take"], (0, -DOWN, -DOWN)), pose(angles=style["take_angles"]))
        return style | {
            "grasp": grasp,
            "meeting": compose(pose(style["meeting"], style["turn"]), offered),
            "take": take,
        }

    def script(style: Style, obs: Observation, left: Hand, right: Hand) -> tuple[list[Stroke], list[Stroke]]:
        grasp, meeting = style["grasp"], style["meeting"]
        around = compose(grasp.frame(cube(obs)), style["take"])
        around = jnp.where(norm((right.pose - around)[:3]) < _LOST, around, left.start)
        behind = product(-0.05, quaternions.x_axis(around[3:]))
        taking = [
            Stroke(2.6, shifted(compose(meeting, style["take"]), style["wait"]), style["opening"]),
            Stroke(1.0, around, style["opening"], arrive=behind, when=right.strokes > 2.75),
            Stroke(GRIP_SECONDS, left.start, 0),
            Stroke(0.8, shifted(left.start, style["keep"]), 0, when=right.strokes > 4.2),
        ]
        giving = [
            *grasp.pick(right, cube(obs)),
            grasp.lift(1.6, right, cube(obs), meeting),
            Stroke(GRIP_SECONDS, right.start, grasp.style["opening"], when=left.strokes >= 3),
            Stroke(0.8, shifted(right.start, style["withdraw"]), grasp.style["opening"]),
        ]
        return taking, giving

    def solved(obs: Observation) -> jax.Array:
        return norm(Arm("left_arm", obs).gripper_position - cube(obs)[:3]) < 0.025

    return strokes.demonstrator(sample, script, solved)
