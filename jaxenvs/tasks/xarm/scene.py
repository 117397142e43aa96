"""The xArm scenes: gym-xarm's files, and every edit that we make to them. Lengths are in metres."""

import enum
import functools

import mujoco
import numpy as np

from jaxenvs.physics import Scene, editing
from jaxenvs.physics.editing import box, capsule

REFERENCE_SUBSTEPS = 40

# With eight, a lifted cube creeps down between the fingers faster than in the reference.
_SUBSTEPS = 10

# Contacts and constraint rows per world. There is room for wild actions to pile up contacts in every world at once.
_ROOM = {"lift": (32, 208), "reach": (24, 128), "push": (32, 208), "peg_in_box": (112, 336)}

LINKS = tuple(f"link{number}" for number in range(1, 8))

_SENSORS = {
    "position": mujoco.mjtSensor.mjSENS_FRAMEPOS,
    "quaternion": mujoco.mjtSensor.mjSENS_FRAMEQUAT,
    "axis": mujoco.mjtSensor.mjSENS_FRAMEZAXIS,  # every link turns about its own z
    "velocity": mujoco.mjtSensor.mjSENS_FRAMELINVEL,
    "spin": mujoco.mjtSensor.mjSENS_FRAMEANGVEL,
}


class _Part(enum.IntFlag):
    """Collision classes."""

    FURNITURE = enum.auto()
    OBJECT = enum.auto()
    PILLAR = enum.auto()  # the base and the first two links, which the wrist can fold back onto
    ARM = enum.auto()
    FINGER = enum.auto()


# Primitives that follow the convex hull of each mesh, in its link's frame. When the hand rises close to the base the
# wrist slides along link 1, so those capsules are fitted to the distances between the hulls, to about 1 mm.
_PILLAR = (
    ("bb", capsule((0.0024, -0.0025, 0.0303), (-0.0055, 0.0009, 0.1369), 0.056)),
    ("j1", capsule((0.0021, -0.006, -0.102), (0.0045, -0.0114, 0.0017), 0.0461)),
    ("j1", capsule((0.0083, 0.0183, -0.1007), (0.0127, 0.0461, -0.0017), 0.0383)),
    ("j2", capsule((0.0117, -0.0125, 0.0949), (0.0098, -0.137, -0.0062), 0.0449)),
)
_ARM = (
    ("j4", capsule((0, 0, 0.055), (0.0775, -0.125, 0.01), 0.046)),
    ("j5", capsule((0.0052, -0.0028, -0.1509), (0.0021, 0.0149, -0.0015), 0.0394)),
    ("j5", capsule((0.0004, 0.0082, -0.1192), (-0.0094, 0.056, -0.0036), 0.0315)),
    ("j6", capsule((0.007, -0.0024, 0.0179), (0.076, 0.025, 0), 0.0453)),
    ("j9", box((-0.028, -0.05, -0.028), (0.028, 0.05, 0.103))),
)


def stock(task: str) -> mujoco.MjSpec:
    """Return the untouched scene of "lift", "reach", "push" or "peg_in_box"."""
    return editing.load("xarm", f"{task}.xml")


def compile_welded(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a scene, and make each weld hold its two frames together, as the reference does on loading."""
    model = spec.compile()
    welds = model.eq_type == mujoco.mjtEq.mjEQ_WELD
    model.eq_data[welds, :8] = 0, 0, 0, 0, 0, 0, 1, 0  # the last two of the quaternion stay
    return model


@functools.cache
def tuned(task: str) -> Scene:
    """Return the scene that a task runs on."""
    spec = stock(task)
    _add_sensors(spec)
    _replace_meshes(spec)
    if task == "peg_in_box":
        _tune_peg_in_box(spec)
    _lengthen_substep(spec)
    model = compile_welded(spec)
    # In MuJoCo 2.3.7 a weld's turning rows took their softness from the bodies' mass, not from their inertia. The
    # wrist is nineteen times stiffer for it, and without this a move can end 2 mm off.
    welds = model.eq_type == mujoco.mjtEq.mjEQ_WELD
    welded = np.concatenate([model.eq_obj1id[welds], model.eq_obj2id[welds]])
    model.body_invweight0[welded, 1] = model.body_invweight0[welded, 0]
    return Scene(model, _SUBSTEPS, *_ROOM[task])


def _add_sensors(spec: mujoco.MjSpec) -> None:
    def add(kind: mujoco.mjtObj, frame: str, *quantities: str) -> None:
        for quantity in quantities:
            spec.add_sensor(name=f"{frame}/{quantity}", type=_SENSORS[quantity], objtype=kind, objname=frame)

    for link in LINKS:
        add(mujoco.mjtObj.mjOBJ_XBODY, link, "position", "axis")
    add(mujoco.mjtObj.mjOBJ_XBODY, "link7", "quaternion")
    for site in ("grasp", "object_site", "box_site"):
        if spec.site(site):
            add(mujoco.mjtObj.mjOBJ_SITE, site, "position", "velocity", "spin")


def _replace_meshes(spec: mujoco.MjSpec) -> None:
    for geom in spec.geoms:
        if geom.type != mujoco.mjtGeom.mjGEOM_MESH and geom.contype:
            fixed = geom.parent.name in ("floor0", "pedestal0", "table0")
            geom.contype, geom.conaffinity = (_Part.FURNITURE, 0) if fixed else (_Part.OBJECT, ~_Part(0))
    for name, shape in _PILLAR:
        editing.add_shape(spec.geom(name), **shape, contype=_Part.PILLAR, conaffinity=0)
    for name, shape in _ARM:
        editing.add_shape(spec.geom(name), **shape, contype=_Part.ARM, conaffinity=_Part.FURNITURE | _Part.PILLAR)
    for side, y in (("left", 1), ("right", -1)):
        _replace_finger(spec, side, y)
    editing.drop_meshes(spec)


def _replace_finger(spec: mujoco.MjSpec, side: str, y: int) -> None:
    finger, knuckle = (spec.body(f"{side}_{part}").geoms[0] for part in ("finger", "inner_knuckle"))
    pad = box((-0.016, -0.026, 0.018), (0.016, -0.016, 0.061))
    pad["pos"][1] *= y
    pad = editing.add_shape(finger, **pad, contype=_Part.FINGER, conaffinity=_Part.FURNITURE | _Part.FINGER)
    pad.solimp[:2] = 0.972  # from 0.99: a pad touches at four points where the reference's mesh touches at one
    editing.add_shape(finger, **capsule((0, 0, 0), (0, -0.014 * y, 0.04), 0.008), contype=_Part.ARM, conaffinity=0)
    editing.add_shape(knuckle, **capsule((0, 0, 0), (0, 0.035 * y, 0.042), 0.006), contype=_Part.ARM, conaffinity=0)


def _tune_peg_in_box(spec: mujoco.MjSpec) -> None:
    # A cylinder needs the convex kernels too. Three boxes make a hexagonal prism of the same mean radius.
    peg = spec.geom("object_target0")
    corner = peg.size[0] * np.pi / 3
    for turn in np.arange(3) * np.pi / 3:
        size, quat = [corner * np.sqrt(3) / 2, corner / 2, peg.size[1]], [np.cos(turn / 2), 0, 0, np.sin(turn / 2)]
        editing.add_shape(peg, type=mujoco.mjtGeom.mjGEOM_BOX, pos=peg.pos, size=size, quat=quat)
    # The peg starts inside the palm until its weld pulls it out, and would catch on these simpler shapes.
    for geom in peg.parent.find_all("geom"):
        geom.conaffinity = _Part.FURNITURE | _Part.OBJECT
    peg.contype = peg.conaffinity = 0  # it stays for its mass

    for wall in spec.body("box0").geoms[:4]:  # sunk into the box's floor, so that the floor alone touches the table
        wall.pos[2], wall.size[2] = wall.pos[2] + 0.001, wall.size[2] - 0.001
    for geom in spec.geoms:
        geom.condim = 3  # the friction against twisting is slight here, unlike the cubes'
    # A step ends here while the hand is still moving fast, where the longer substep would take it 3% further.
    spec.equalities[0].solref[0] *= 1.03


def _lengthen_substep(spec: mujoco.MjSpec) -> None:
    ratio = REFERENCE_SUBSTEPS / _SUBSTEPS
    spec.option.timestep *= ratio
    for equality in spec.equalities:
        if equality.type == mujoco.mjtEq.mjEQ_CONNECT:
            # The finger linkage is as quick as the substep allows, so it yields by the square of the ratio.
            equality.solimp[:2] = 1 - (1 - equality.solimp[:2]) / ratio**2
