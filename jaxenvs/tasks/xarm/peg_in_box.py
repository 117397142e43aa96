"""gym-xarm's peg in box."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.arithmetic import dot, norm, product
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator
from jaxenvs.physics import editing
from jaxenvs.physics.editing import box, sphere
from jaxenvs.robots import Xarm
from jaxenvs.robots.xarm import shapes
from jaxenvs.robots.xarm.demonstrating import styled
from jaxenvs.robots.xarm.scripting import UP, move, over_and_down
from jaxenvs.robots.xarm.shapes import HEEL, Kind, add, slab
from jaxenvs.shaping import blend, nearness, ramp
from jaxenvs.tasks.registry import register
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.xarm.base import MOCAP_SPREAD, NEAR, XarmReference
from jaxenvs.tasks.xarm.reference import GymXarmWithObject

# The box's friction against twisting is slight, but its rows bear weight too: six to a contact, where we keep four.
_TORSION = 1.5

# From the mocap position down to the peg's knot, with the arm's sag and a little room, and from there to its foot.
_HAND, _PEG = 0.165, 0.125

# A larger peg could start against the box.
_LARGEST = 1.5


@register("xarm_peg_in_box")
class PegInBox(XarmReference):
    """Lower a peg, which hangs from the closed hand, into an open box.

    Reward: minus the peg's distance to the box in x and y, minus 0.2 times the squared move; while that distance is
    within 45 mm, plus 2 minus 6 times the whole distance. Success is within 50 mm of the point inside the box.

    `environment_state` (35): as for `Push`, with that point as the goal and the peg as the cube.

    Spawn (9): mocap position, peg position, box position.
    """

    robot = Xarm(
        file="peg_in_box.xml",
        gripper=False,
        step_seconds=0.04,
        weld_trims=(1, 1.013),
        drift_share=0.15,
        max_contacts=64,
        max_rows=256,
    )
    instruction = "Lower a peg, which hangs from the closed hand, into an open box."
    reference_package = GymXarmWithObject("XarmPegInBox-v0", object="peg")
    reward_range = (-8, 2)
    training_settings: ClassVar = {"cpu": {"steps": 400_000}}
    closing_steps = 5
    spawn_centre = np.array([1.28, 0.295, 0.9, 1.28, 0.295, 0.84, 1.61, 0.18, 0.58])
    spawn_spread = np.array([*MOCAP_SPREAD, 0.005, 0.005, 0.005, 0.11, 0.11, 0])
    spawn_parts: ClassVar[dict[str, int]] = {"mocap": 3, "peg": 3, "box": 3}
    standing = "box"
    sensed_starts = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size_range[1] > _LARGEST:
            raise ValueError(f"The starts of this task have room for sizes up to {_LARGEST}, got {self.size_range}.")

    def build(self, spec: mujoco.MjSpec) -> None:
        super().build(spec)
        spec.body("object0").name, spec.body("box0").name = "peg", "box"

    def simplify(self, spec: mujoco.MjSpec) -> None:
        shapes.classify(shapes.objects(spec))
        shapes.add_arm(spec)
        _replace_box(spec)
        _replace_peg(spec)
        shapes.add_fingers(spec, spec.geom("box_side0"))
        shapes.add_flat_pads(spec, spec.geom("box_side0"))
        for side, y in shapes.SIDES.items():  # thick, since the cord's knot is squeezed 9 mm into it
            pad = slab(y, 0.016, (0, 0.026), (HEEL, 0.061))
            add(shapes.link(spec, side, "finger"), pad, spec.body("B0").geoms[0], Kind.CORD)

    def spawn_at(self, offsets: Any) -> Any:
        with_hand = offsets[np.r_[0:3, 0:3, 0:3]] * np.repeat([0, 1, 0], 3).astype(offsets.dtype)
        return super().spawn_at(offsets + with_hand)

    def first_target(self, spawn: jax.Array) -> jax.Array:
        """Keep the longest peg off the table."""
        if not self.resizes:
            return spawn[:3]
        return spawn[:3].at[2].max(Xarm.table_height + _HAND + _PEG * self.size_range[1])

    def score(self, world: World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        gap = self.position(world, "object_site") - self.position(world, "box_site")
        distance, aside = norm(gap), norm(gap[:2])
        bonus = jnp.where(aside <= self.sized(world, 0.045), 2 - product(6, distance), 0)
        return bonus - product(0.2, dot(action, action)) - aside, distance <= self.sized(world, NEAR)

    def task_parts(self, world: World) -> dict[str, jax.Array]:
        return self.carrying_parts(world, "peg", self.position(world, "box_site"))

    def progress(self, obs: Observation) -> jax.Array:
        """Bring the peg over the box, and only then down, or it would come to rest against the outside of a wall."""
        goal, peg = self.named(obs)["goal"], self.named(obs)["peg"]
        aside = norm((peg - goal)[:2])
        over = nearness(aside, 0.05)
        clear = jnp.maximum(ramp((peg - goal)[2], 0, 0.12), over)
        return blend((0.4, nearness(aside, 0.3)), (0.2, clear), (0.4, over * nearness(norm(peg - goal), 0.15)))

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Carry the peg over the wall of the box and lower it."""
        goal, peg = self.named(obs)["goal"], self.named(obs)["peg"]
        return carry, move(over_and_down(goal + 0.02 * UP - peg, clearance=0.1, tolerance=0.025), speed=0.7)

    @property
    def demonstrator(self) -> Demonstrator:
        return styled(self.expert, self.named, {"goal": (0.005, 0.005, 0.005)})


def _replace_box(spec: mujoco.MjSpec) -> None:
    *walls, bottom = spec.body("box").geoms
    for part in (*walls, bottom):
        part.contype, part.conaffinity, part.condim = Kind.OBJECT, 0, 3
    bottom.contype = Kind.BOTTOM
    # One block stands on the table in place of the five parts, each of which would bring four contacts.
    block = box((-0.066, -0.002, -0.04), (0.066, 0.151, 0.04))
    add(bottom, block, spec.geom("tablegeom0"), Kind.FURNITURE | Kind.PILLAR, points=1 / 5 / _TORSION)


def _replace_peg(spec: mujoco.MjSpec) -> None:
    peg, wall = spec.geom("object_target0"), spec.geom("box_side0")
    radius, half_height, _ = peg.size
    for turn in np.arange(3) * np.pi / 3:  # three boxes make the hexagonal prism within the cylinder
        third = box(
            *(peg.pos + sign * np.array([radius * np.sqrt(3) / 2, radius / 2, half_height]) for sign in (-1, 1))
        )
        add(peg, third | {"quat": [np.cos(turn / 2), 0, 0, np.sin(turn / 2)]}, wall, Kind.OBJECT, 5 / _TORSION)
    foot = sphere(peg.pos - [0, 0, half_height - radius], radius)
    add(peg, foot, wall, Kind.BOTTOM, 1 / _TORSION)
    add(peg, foot, spec.geom("tablegeom0"), Kind.FURNITURE)
    # It stays for its mass. Nothing of the peg meets the hand: it starts inside the palm, and would catch there.
    peg.contype = peg.conaffinity = 0

    cord, knot = (spec.body(name).geoms[0] for name in ("B0", "B1"))
    cord.contype, cord.conaffinity = 0, Kind.FURNITURE | Kind.OBJECT
    knot.contype = knot.conaffinity = 0
    for part, height in ((cord, cord.size[1]), (knot, 0)):  # the pads reach only the cord's upper end
        editing.add_shape(part, **sphere((0, 0, height), part.size[0]), contype=Kind.CORD, conaffinity=0)
