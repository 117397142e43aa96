"""The xArm scenes: gym-xarm's files, and every edit that we make to them. Lengths are in metres."""

import enum
import functools

import mujoco
import numpy as np

from jaxenvs.physics import Scene, editing
from jaxenvs.physics.editing import box, capsule

REFERENCE_SUBSTEPS = 40
K = {}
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


# Primitives that follow the convex hull of each mesh, in its link's frame.
_PILLAR = {
    "bb": capsule((0, 0, 0.03), (0, 0, 0.12), 0.055),
    "j1": capsule((0, 0, -0.085), (0, 0.008, 0), 0.05),
    "j2": capsule((0, 0, 0.06), (0, -0.15, 0.01), 0.05),
}
_ARM = {
    "j4": capsule((0, 0, 0.055), (0.0775, -0.125, 0.01), 0.046),
    "j5": capsule((0, 0, -0.15), (0, 0.025, -0.005), 0.044),
    "j6": capsule((0, 0, 0.008), (0.076, 0.025, 0), 0.042),
    "j9": box((-0.028, -0.05, -0.028), (0.028, 0.05, 0.103)),
}


def stock(task: str) -> mujoco.MjSpec:
    """Return the untouched scene of "lift", "reach", "push" or "peg_in_box", with the sensors that the tasks read."""
    spec = editing.load("xarm", f"{task}.xml")
    for link in LINKS:
        _add_sensors(spec, mujoco.mjtObj.mjOBJ_XBODY, link, "position", "axis")
    _add_sensors(spec, mujoco.mjtObj.mjOBJ_XBODY, "link7", "quaternion")
    for site in ("grasp", "object_site", "box_site"):
        if spec.site(site):
            _add_sensors(spec, mujoco.mjtObj.mjOBJ_SITE, site, "position", "velocity", "spin")
    return spec


def _add_sensors(spec: mujoco.MjSpec, kind: mujoco.mjtObj, frame: str, *quantities: str) -> None:
    for quantity in quantities:
        spec.add_sensor(name=f"{frame}/{quantity}", type=_SENSORS[quantity], objtype=kind, objname=frame)


def compile_welded(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a scene, and make each weld hold its two frames together, as the reference does on loading."""
    model = spec.compile()
    model.eq_data[model.eq_type == mujoco.mjtEq.mjEQ_WELD, :10] = 0, 0, 0, 0, 0, 0, 1, 0, 0, 0
    return model


@functools.cache
def tuned(task: str) -> Scene:
    """Return the scene that a task runs on."""
    spec = stock(task)
    _replace_meshes(spec)
    substeps = K.get("n", 16)
    _lengthen_substep(spec, substeps)
    if "edit" in K:
        K["edit"](spec)
    model = compile_welded(spec)
    # In MuJoCo 2.3.7 a weld's turning rows took their softness from the bodies' mass, not from their inertia. The
    # wrist is nineteen times stiffer for it, and without this every move ends 2% off.
    welds = model.eq_type == mujoco.mjtEq.mjEQ_WELD
    welded = np.concatenate([model.eq_obj1id[welds], model.eq_obj2id[welds]])
    model.body_invweight0[welded, 1] = model.body_invweight0[welded, 0]
    return Scene(model, substeps, max_contacts=32, max_rows=160)


def _replace_meshes(spec: mujoco.MjSpec) -> None:
    for geom in spec.geoms:
        if geom.type != mujoco.mjtGeom.mjGEOM_MESH and geom.contype:
            fixed = geom.parent.name in ("floor0", "pedestal0", "table0")
            geom.contype, geom.conaffinity = (_Part.FURNITURE, 0) if fixed else (_Part.OBJECT, ~_Part(0))
    for name, shape in _PILLAR.items():
        editing.add_shape(spec.geom(name), **shape, contype=_Part.PILLAR, conaffinity=0)
    for name, shape in _ARM.items():
        editing.add_shape(spec.geom(name), **shape, contype=_Part.ARM, conaffinity=_Part.FURNITURE | _Part.PILLAR)
    for side, y in (("left", 1), ("right", -1)):
        finger, knuckle = (spec.body(f"{side}_{part}").geoms[0] for part in ("finger", "inner_knuckle"))
        pad = box((-0.016, -0.026, 0.018), (0.016, K.get("back", -0.016), 0.061))
        pad["pos"][1] *= y
        editing.add_shape(finger, **pad, contype=_Part.FINGER, conaffinity=_Part.FURNITURE | _Part.FINGER)
        editing.add_shape(finger, **capsule((0, 0, 0), (0, -0.014 * y, 0.04), 0.008), contype=_Part.ARM, conaffinity=0)
        editing.add_shape(knuckle, **capsule((0, 0, 0), (0, 0.035 * y, 0.042), 0.006), contype=_Part.ARM, conaffinity=0)
    if peg := spec.geom("object_target0"):
        _replace_cylinder(peg)
    editing.drop_meshes(spec)
    for geom in spec.geoms:
        geom.condim = K.get("condim", 3)
        geom.solimp[4] = 1


def _replace_cylinder(peg: mujoco.MjsGeom) -> None:
    """A cylinder needs the convex kernels too. Three boxes make a hexagonal prism of the same mean radius."""
    corner = peg.size[0] * np.pi / 3
    for turn in np.arange(3) * np.pi / 3:
        size, quat = [corner * np.sqrt(3) / 2, corner / 2, peg.size[1]], [np.cos(turn / 2), 0, 0, np.sin(turn / 2)]
        editing.add_shape(peg, type=mujoco.mjtGeom.mjGEOM_BOX, pos=peg.pos, size=size, quat=quat)
    peg.contype = peg.conaffinity = 0  # it stays for its mass


def _lengthen_substep(spec: mujoco.MjSpec, substeps: int) -> None:
    ratio = REFERENCE_SUBSTEPS / substeps
    spec.option.timestep *= ratio
    for equality in spec.equalities:
        if equality.type == mujoco.mjtEq.mjEQ_CONNECT:
            # The finger linkage is as quick as the substep allows, so it yields by the square of the ratio.
            equality.solimp[:2] = 1 - (1 - equality.solimp[:2]) / ratio**2
