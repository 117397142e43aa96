"""PushT as solid shapes, for the viewer. A pixel is a millimetre, and from above it looks like the picture."""

import functools
import itertools

import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.rendering.appearance import Appearance
from jaxenvs.rendering.display import Display
from jaxenvs.rendering.visual import Visual
from jaxenvs.tasks.pusht import colors, scene
from jaxenvs.tasks.pusht.physics import World

_METRES = np.float32(0.001)
_BOX, _CYLINDER = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CYLINDER

# The picture's y runs down, so here both y and the angle are reversed.
_JOINTS = (
    (mujoco.mjtJoint.mjJNT_SLIDE, (1, 0, 0)),
    (mujoco.mjtJoint.mjJNT_SLIDE, (0, -1, 0)),
    (mujoco.mjtJoint.mjJNT_HINGE, (0, 0, -1)),
)


def display(world: World) -> Display:
    """Return a world's shapes."""
    places = [world.goal, world.block_pose, world.agent_pos]
    qpos = jnp.hstack([part for place in places for part in (_METRES * place[:2], place[2:])])
    return Display(_visual(), qpos, Appearance(color=world.color))


@functools.cache
def _visual() -> Visual:
    spec, middle, reach = mujoco.MjSpec(), scene.WALL_MIDDLE, scene.WALL_REACH

    def add(segment: str, joints: int, kind: mujoco.mjtGeom, solids: list[tuple[float, ...]]) -> None:
        """Add a body of solids, each of which is a centre and then MuJoCo's size."""
        body = spec.worldbody.add_body(name=segment, pos=_METRES * np.array([-middle, middle, 0]))
        rgba = [*colors.RGB[colors.SEGMENTS.index(segment)], 1]
        for joint, axis in _JOINTS[:joints]:
            body.add_joint(type=joint, axis=axis)
        for x, y, z, *size in _METRES * np.array(solids):
            body.add_geom(type=kind, pos=(x, -y, z), size=size, rgba=rgba)

    def tee(half_depth: float) -> list[tuple[float, ...]]:
        rectangles = zip(scene.CENTRE_Y, scene.HALF_WIDTH, scene.HALF_HEIGHT, strict=True)
        return [(0, y, half_depth, width, height, half_depth) for y, width, height in rectangles]

    ways = [sign * way for sign, way in itertools.product((-1, 1), np.eye(2))]
    walls = [(*(middle + reach * way), 5, *(scene.WALL_RADIUS + reach * (way == 0)), 5) for way in ways]
    add("background", 0, _BOX, [(middle, middle, -5, scene.ARENA_SIZE / 2, scene.ARENA_SIZE / 2, 5)])
    add("wall", 0, _BOX, walls)
    add("goal", 3, _BOX, tee(0.25))
    add("block", 3, _BOX, tee(10))
    add("agent", 2, _CYLINDER, [(0, 0, 20, scene.AGENT_RADIUS, 20, 0)])
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, pos=(0, 0, 1), dir=(0.2, 0.3, -1))
    return Visual.of(spec)
