"""gym-xarm's lift."""

import itertools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.arithmetic import norm, product
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator
from jaxenvs.physics import editing
from jaxenvs.physics.editing import capsule
from jaxenvs.robots import Xarm
from jaxenvs.robots.xarm import shapes
from jaxenvs.robots.xarm.demonstrating import styled
from jaxenvs.robots.xarm.scripting import UP, move, over_and_down
from jaxenvs.robots.xarm.shapes import HEEL, PAD, Kind, add, slab
from jaxenvs.shaping import blend, nearness, ramp
from jaxenvs.tasks.registry import register
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.xarm.base import CUBE_HEIGHT, MOCAP, MOCAP_SPREAD, NEAR, TABLE_CENTRE, XarmReference
from jaxenvs.tasks.xarm.reference import GymXarmLift

_HALF = 0.035  # of the cube's side
_WIDEST = 0.093  # the side of a cube that would leave the squeezing fingers fully open


@register("xarm_lift")
class Lift(XarmReference):
    """Lift a 70 mm cube by 0.15 m.

    Action: a fourth entry drives the gripper, from -1 (open) to 1 (close).

    Reward: the cube's height, up to the target's, once the hand is near, plus a little for coming close and gripping.
    Success is a cube at the target height or above.

    `environment_state` (28): hand position and velocity; cube position, quaternion, velocity and spin; hand minus
    cube, its length, and its length in x and y; the target height, and that minus the cube's and the hand's heights;
    the knuckle's angle. As in the reference, the target height is in the world frame and the other two are not.

    Spawn (6): mocap position, cube position.
    """

    robot = Xarm(file="lift.xml", max_contacts=48, max_rows=224)
    instruction = "Lift a 70 mm cube by 0.15 m."
    reference_package = GymXarmLift("XarmLift-v0", object="cube")
    reward_range = (-0.1, 1)
    spawn_centre = np.array([*MOCAP, 1.505, 0.2, CUBE_HEIGHT])
    spawn_spread = np.array([*MOCAP_SPREAD, 0.05, 0.05, 0])
    spawn_parts: ClassVar[dict[str, int]] = {"mocap": 3, "cube": 3}
    standing = "cube"
    sensed_starts = True

    def simplify(self, spec: mujoco.MjSpec) -> None:
        cube = spec.geom("cube")
        shapes.classify(shapes.objects(spec))
        shapes.add_arm(spec)
        shapes.add_fingers(spec, cube, length=0.045)  # any longer, and their ends would catch a cube that is slipping
        _add_edges(cube)
        for side, y in shapes.SIDES.items():
            _add_grip(shapes.link(spec, side, "finger"), cube, y)

    def score(self, world: World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        cube = self.position(world, "object_site")
        gap = self.gripper(world) - cube
        distance, height, target = norm(gap), cube[2], self._target(world)
        grip_bonus = jnp.where(distance < NEAR, jnp.maximum(action[3], 0) / 50, 0)
        height_penalty = jnp.where(norm(gap[:2]) < NEAR, 0, 2 * jnp.abs(gap[2]))
        raised = (distance < 0.1) & (height > self._start_height(world) + 0.005)
        picking = jnp.where(height >= target - 0.01, target, jnp.where(raised, height, 0))
        return product(0.01, grip_bonus - distance - height_penalty) + picking, height >= target

    def task_parts(self, world: World) -> dict[str, jax.Array]:
        hand, cube = self.gripper(world) - TABLE_CENTRE, self.position(world, "object_site") - TABLE_CENTRE
        gap, target = hand - cube, self._target(world)
        gaps = {"hand_from_cube": gap, "distance": norm(gap), "distance_in_xy": norm(gap[:2])}
        heights = {"target": target, "target_from_cube": target - cube[2], "target_from_hand": target - hand[2]}
        return self.object_motion(world, "cube") | gaps | heights

    def progress(self, obs: Observation) -> jax.Array:
        """Come down around the cube, close on it, and raise it."""
        seen = self.named(obs)
        gap, angle = seen["hand"] - seen["cube"], self._angle(seen)
        still_to_rise = seen["target_from_cube"] - TABLE_CENTRE[2]
        # The cube stops the fingers well short of this angle. Past it they have closed on nothing, and cannot take it.
        room = ramp(angle, 0.6, 0.3)
        approach = nearness(norm(gap), 0.3, 0.05) * (1 + room) / 2
        grip = nearness(jnp.maximum(norm(gap) - 0.02, 0), 0.02) * ramp(angle, 0, 0.2) * room
        return blend((0.3, approach), (0.1, grip), (0.6, grip * ramp(still_to_rise, 0.15, 0)))

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Come down around the cube, close, and raise it a little above the target."""
        seen = self.named(obs)
        way, cube_height, angle = seen["cube"] - seen["hand"], seen["cube"][2], self._angle(seen)
        around = (norm(way[:2]) < 0.015) & (jnp.abs(way[2]) < jnp.where(angle > 0.1, 0.04, 0.012))
        holding = around & (angle > 0.18)
        way = jnp.where(holding, (0.13 - cube_height) * UP, over_and_down(way, clearance=0.08, tolerance=0.015))
        return carry, jnp.append(move(way), jnp.where(around, np.float32(1), np.float32(-1)))

    def _angle(self, seen: dict[str, jax.Array]) -> jax.Array:
        """Return the knuckle's angle as it would be on a cube of the usual size. The target's height shows the size."""
        if not self.resizes:
            return seen["knuckle"]
        side = self.seen_side(2 * _HALF, seen["target"] - (0.15 + CUBE_HEIGHT - _HALF))
        return product(seen["knuckle"], (_WIDEST - 2 * _HALF) / jnp.maximum(_WIDEST - side, 0.004))

    @property
    def demonstrator(self) -> Demonstrator:
        usual = styled(self.expert, self.named, {"hand": (0.008, 0.004, 0.004), "hand cube": (0, 0, 0.02)})
        # The cube creeps in the grip, and after a second may have rolled out.
        return usual._replace(finished=lambda carry, obs: self.named(obs)["cube"][2] > 0.08, linger=0.5)

    def _target(self, world: World) -> jax.Array:
        return self._start_height(world) + 0.15

    def _start_height(self, world: World) -> jax.Array:
        return self.spawned(world)["cube"][2] + (self.sized(world, _HALF) - _HALF)


def _add_grip(finger: mujoco.MjsGeom, cube: mujoco.MjsGeom, y: int) -> None:
    """Make a pad bear on the cube along one line.

    A pad leans under its 4 kN, so the reference's point lies on the cube's upper edge or, in a deep grasp, on the pad's
    heel. A cube that is held by its edges rolls over and out, where flat pads would hold it square. The numbers are
    fitted to single steps from the reference's states, and to where grasps at the pad's rim begin to fail.
    """
    heel = capsule((-0.008, -0.022 * y, 0.0224), (0.008, -0.022 * y, 0.0224), 0.004)
    for geom in (
        # It ends short, since the reference's edge slides off the chamfer that far from the tip. It starts above the
        # heel, or a slipping edge would hang on its ledge.
        add(finger, slab(y, 0.015, PAD, (0, 0.056)), cube, Kind.EDGE, points=2.3),
        add(finger, heel, cube, Kind.OBJECT, points=4),
        # The face bears the little that is left, and slows the roll as the reference's point does at the tip.
        add(finger, slab(y, 0.015, PAD, (HEEL, 0.0602)), cube, Kind.OBJECT, points=24),
    ):
        geom.solref[:] *= 1.15, 1 / 1.15  # as stiff, but quicker to creep, as a point that hops about is
    # What lands on top of the cube. With friction it would catch a cube that is slipping out.
    add(finger, slab(y, 0.015, (0.016, 0.024), (0.05, 0.061)), cube, Kind.OBJECT, points=2.5).condim = 1


def _add_edges(cube: mujoco.MjsGeom) -> None:
    """Add the four edges that lie along the pads, also after the cube has rolled over."""
    radius = 0.001
    half = cube.size[0] - radius
    for y, z in itertools.product((-half, half), repeat=2):
        editing.add_shape(cube, **capsule((-half, y, z), (half, y, z), radius), contype=Kind.EDGE, conaffinity=0)
