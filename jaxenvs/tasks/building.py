"""From one description of a `RobotTask`'s scene to what is simulated, what is rendered, and where things are."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from jaxenvs._internal.checks import check_choice
from jaxenvs.physics import Scene, editing
from jaxenvs.rendering import Visual
from jaxenvs.robots import Part, Robot

Edit = Callable[[mujoco.MjSpec], None]

_FREE = mujoco.mjtJoint.mjJNT_FREE
_BODY, _SUBTREE, _GEOM = mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtObj.mjOBJ_XBODY, mujoco.mjtObj.mjOBJ_GEOM

# Engines and renderers are cached by identity, so tasks whose models are equal get the same object.
_SCENES: dict[tuple[bytes, ...], Scene] = {}
_VISUALS: dict[tuple[object, ...], Visual] = {}


class Layout(NamedTuple):
    """A task's scene, and where its things are.

    Attributes:
        scene: What is simulated.
        objects: The start in `qpos` of each body that has a free joint.
        joints: The part of `qpos` of each other joint that `build` added.
        sites: The sites that `build` added, or that have a position sensor.
        contacts: The sensor that counts the contacts between two things, by their names in either order.
    """

    scene: Scene
    objects: dict[str, int]
    joints: dict[str, slice]
    sites: tuple[str, ...]
    contacts: dict[frozenset[str], str]


def layout(robot: Robot, build: Edit, simplify: Edit, contacts: Sequence[tuple[str, str]] | None) -> Layout:
    """Return the layout of a robot's scene after these edits, with sensors for `contacts` or else the usual ones."""
    spec = robot.load()
    known_joints, known_sites = list(spec.joints), list(spec.sites)
    build(spec)
    loose = [joint.parent for joint in spec.joints if joint.type == _FREE]
    added = [joint for joint in spec.joints if joint.type != _FREE and joint not in known_joints]
    _name(loose, "object")
    _name(added, "joint")
    objects, joints = [body.name for body in loose], [joint.name for joint in added]
    for site in spec.sites:
        if site.name and site not in known_sites:
            editing.add_frame_sensors(spec, mujoco.mjtObj.mjOBJ_SITE, site.name, "position")
    if contacts is None:
        contacts = [*itertools.product(objects, robot.parts), *itertools.combinations(objects, 2)]
    sensors = {frozenset(pair): _add_contact_sensor(spec, robot, *pair) for pair in dict.fromkeys(map(tuple, contacts))}
    sites = tuple(site.name for site in spec.sites if spec.sensor(f"{site.name}/position"))

    simplify(spec)
    scene = robot.compile(spec)
    model = scene.model
    scene = _SCENES.setdefault((_digest(model), repr(vars(scene) | {"model": None}).encode()), scene)
    starts = np.append(model.jnt_qposadr, model.nq).tolist()
    return Layout(
        scene,
        {name: starts[model.body(name).jntadr[0]] for name in objects},
        {name: slice(*starts[model.joint(name).id :][:2]) for name in joints},
        sites,
        sensors,
    )


def visual(robot: Robot, build: Edit, movable: Iterable[str]) -> tuple[Visual, list[str]]:
    """Return what cameras see of a robot's scene, and which of `movable` are its markers.

    A marker is a site that is fixed to the world. The visual's `qpos` ends with the position of each.
    """
    spec = robot.load()
    build(spec)
    markers = [name for name in movable if spec.site(name) and not spec.body(name)]
    for name in markers:
        site, marker = spec.site(name), spec.worldbody.add_body(name=name)
        marker.add_geom(type=site.type, size=site.size, quat=site.quat, rgba=site.rgba)
        for axis in np.eye(3):
            marker.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, limited=False)
        site.rgba[3] = 0
    made = Visual.of(spec, robot.segments)
    return _VISUALS.setdefault((_digest(made.model), made.segments, made.geom_segment.tobytes()), made), markers


def _name(elements: Sequence[mujoco.MjsBody | mujoco.MjsJoint], stem: str) -> None:
    for index, element in enumerate(elements):
        element.name = element.name or f"{stem}{index}"


def _add_contact_sensor(spec: mujoco.MjSpec, robot: Robot, first: str, second: str) -> str:
    parts = _parts(spec) | dict(robot.parts)
    for name in (first, second):
        check_choice("name in `contacts`", name, parts)
    one, other = parts[first], parts[second]
    return spec.add_sensor(
        name=f"{first} touches {second}",
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=one.kind,
        objname=one.name,
        reftype=other.kind,
        refname=other.name,
        intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1],  # data, no reduction, one slot
    ).name


def _parts(spec: mujoco.MjSpec) -> dict[str, Part]:
    geoms: Mapping[str, Part] = {geom.name: Part(_GEOM, geom.name) for geom in spec.geoms if geom.name}
    return {**geoms, **{b.name: Part(_SUBTREE if b.bodies else _BODY, b.name) for b in spec.bodies[1:] if b.name}}


def _digest(model: mujoco.MjModel) -> bytes:
    saved = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, saved)
    return hashlib.sha256(saved.data).digest()
