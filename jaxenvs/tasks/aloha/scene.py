"""The ALOHA scenes: gym-aloha's files, and every edit that we make to them. Lengths are in metres."""

import enum
import functools
from typing import Any

import mujoco
import numpy as np

from jaxenvs.physics import Scene, editing
from jaxenvs.physics.editing import box, capsule

CONTROL_STEP = 0.02

# The reference takes ten. Below four, contacts (time constant 10 ms) are clamped softer and joints stray.
_SUBSTEPS = 4


class _Part(enum.IntFlag):
    """Collision classes."""

    TABLE = enum.auto()
    OBJECT = enum.auto()
    PILLAR = enum.auto()  # shoulder and upper arm, which reach neither the table nor each other
    LEFT = enum.auto()
    RIGHT = enum.auto()


# Boxes that follow the convex hull of each link's mesh, in the link's frame.
_PILLAR = {
    "2_shoulder": box((-0.04, -0.055, -0.003), (0.04, 0.055, 0.0615)),
    "3_upper_arm": box((-0.014, -0.051, 0), (0.03, 0.051, 0.32)),
}
_FOREARM_AND_HAND = {
    "4_upper_forearm": box((-0.004, -0.038, -0.018), (0.2, 0.038, 0.018)),
    "5_lower_forearm": box((-0.005, -0.026, -0.021), (0.113, 0.037, 0.021)),
    "6_wrist": box((0, -0.0275, -0.019), (0.09, 0.0275, 0.033)),
    "7_gripper": box((0.02, -0.025, -0.033), (0.05, 0.025, 0.034)),
    "9_gripper_bar": box((0.036, -0.075, -0.021), (0.0765, 0.075, 0.021)),
}

# How far a finger's flat inner face lies from its joint, and so the travel at which two fingers meet.
_FINGER_FACE = 0.0224


def stock(task: str) -> mujoco.MjSpec:
    """Return the untouched scene of "transfer_cube" or "insertion"."""
    return editing.load("aloha", f"bimanual_viperx_{task}.xml")


@functools.cache
def transfer_cube() -> Scene:
    """Return the scene with the cube, and a sensor for each contact that the reward counts."""
    spec = _tuned(stock("transfer_cube"))
    for name, part in _touchers(spec).items():
        editing.add_touch_sensor(spec, f"cube/{name}", spec.body("box"), part)
    return Scene(spec.compile(), _SUBSTEPS, max_contacts=64, max_rows=256)


@functools.cache
def insertion() -> Scene:
    """Return the scene with the peg and the socket, and a sensor for each contact that the reward counts."""
    spec = _tuned(stock("insertion"))
    parts = _touchers(spec) | {"peg": spec.body("peg"), "socket": spec.body("socket"), "pin": spec.geom("pin")}
    pairs = [("peg", "right"), ("peg", "table")]
    pairs += [(first, second) for first in ("socket", "pin") for second in ("left", "table", "peg")]
    for first, second in pairs:
        editing.add_touch_sensor(spec, f"{first}/{second}", parts[first], parts[second])
    return Scene(spec.compile(), _SUBSTEPS, max_contacts=80, max_rows=336)


def _touchers(spec: mujoco.MjSpec) -> dict[str, Any]:
    """The reference counts one finger of each gripper only."""
    return {side: spec.body(f"vx300s_{side}/{side}_finger_link") for side in ("left", "right")} | {
        "table": spec.body("table")
    }


def _tuned(spec: mujoco.MjSpec) -> mujoco.MjSpec:
    for geom in spec.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_BOX:  # only the objects are boxes so far
            geom.contype, geom.conaffinity = _Part.OBJECT, ~_Part(0)
    # What gets past the middle of a box is pushed out by its far side, and an arm can bat an object 0.1 m deep. So
    # the reference's 30 mm slab is a block.
    block = box((-0.6096, -0.381, -0.6), (0.6096, 0.381, 0))
    editing.add_shape(spec.geom("table"), **block, contype=_Part.TABLE, conaffinity=0)
    _shape_arm(spec, "vx300s_left", _Part.LEFT, _Part.RIGHT)
    _shape_arm(spec, "vx300s_right", _Part.RIGHT, _Part.LEFT)
    editing.drop_meshes(spec)

    for geom in spec.geoms:
        if geom.contype == _Part.OBJECT:
            geom.condim = 3  # friction against twisting matters in a grasp, where the fingers bring it
        # Against the table a finger's impedance falls with depth, from 0.9999 to 0.975. MJX 4.2 flattens a falling
        # curve to its lower end unless it is linear, and then fingers slide on the table where they should stick.
        geom.solimp[4] = 1

    longer = CONTROL_STEP / _SUBSTEPS - spec.option.timestep
    spec.option.timestep += longer
    for servo in spec.actuators:
        # A servo sees its joint as of the start of a substep, so a longer one makes it lead. This damping evens it.
        servo.biasprm[2] = -0.3 * longer * servo.gainprm[0]
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP  # no joint is damped
    return spec


def _shape_arm(spec: mujoco.MjSpec, arm: str, own: _Part, other: _Part) -> None:
    for link, shape in _PILLAR.items():
        editing.add_shape(spec.geom(f"{arm}/{link}"), **shape, contype=_Part.PILLAR, conaffinity=0)
    classes = {"contype": own, "conaffinity": _Part.TABLE | _Part.PILLAR | other}
    for link, shape in _FOREARM_AND_HAND.items():
        editing.add_shape(spec.geom(f"{arm}/{link}"), **shape, **classes)
    for finger, side in (("left", 1), ("right", -1)):
        mesh = spec.geom(f"{arm}/10_{finger}_gripper_finger")
        for shape in _finger(side):
            editing.add_shape(mesh, **shape, **classes)
        # One row of a joint limit does the work of the contacts between closed fingers.
        joint = spec.joint(f"{arm}/{finger}_finger")
        joint.range[0 if side > 0 else 1] = side * _FINGER_FACE
        joint.solref_limit, joint.solimp_limit[:2] = mesh.solref, 0.99


def _finger(side: int) -> list[dict[str, Any]]:
    """A finger is a wedge. Two rods along the edges of its inner face grip as that face does, and a third fills it."""
    rod, fill = 0.003, 0.008
    face, recessed = side * (rod - _FINGER_FACE), side * (fill + 0.0005 - _FINGER_FACE)
    root, tip = np.array([0.0004, face, 0.0342]), np.array([0.0817, face, 0.0046])
    edges = [capsule(root * [1, 1, up], tip * [1, 1, up], rod) for up in (1, -1)]
    return [*edges, capsule((0.012, recessed, 0), (0.052, recessed, 0), fill)]
