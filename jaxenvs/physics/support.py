"""What a model may not hold, on any engine or on MJX, by the names of the elements at fault."""

from collections.abc import Iterable, Iterator
from typing import Any

import mujoco
import numpy as np

from jaxenvs.physics import sensors

_ENABLE = mujoco.mjtEnableBit
_MOST_DENSE_DOFS = 60


def check(model: mujoco.MjModel) -> None:
    """Raise ValueError if the model needs a state that `PhysicsState` does not have."""
    problems = [
        *named(model, "sensor", sensors.of_type(model, "CLOCK"), "reads the clock"),
        *named(model, "sensor", model.sensor_historyadr >= 0, "has a delay or a history"),
        *named(model, "actuator", model.actuator_historyadr >= 0, "has a delay or a history"),
        *named(model, "plugin", model.plugin_statenum > 0, "has a state"),
        *named(model, "joint", model.jnt_plasticadr >= 0, "deforms plastically"),
        *named(model, "tendon", model.tendon_plasticadr >= 0, "deforms plastically"),
        *named(model, "flex", model.flex_plasticadr >= 0, "deforms plastically"),
        *_flags(_ENABLE, model.opt.enableflags & (_ENABLE.mjENBL_SLEEP | _ENABLE.mjENBL_IPC)),
    ]
    if problems:
        raise ValueError(
            f"This scene cannot be simulated: {'; '.join(problems)}. A world carries only its positions, velocities "
            "and activations from step to step."
        )


def check_mjx(model: mujoco.MjModel) -> None:
    """Raise ValueError if the model has something that only C MuJoCo simulates."""
    if problems := missing_from_mjx(model):
        raise ValueError(f'MJX cannot simulate this scene: {"; ".join(problems)}. Edit it, or use backend="mujoco".')


def missing_from_mjx(model: mujoco.MjModel) -> list[str]:
    """Return a phrase for each part of the model that MJX lacks."""
    from mujoco.mjx.third_party import mujoco_warp as mjw  # importing Warp takes a second

    from jaxenvs.native import mjx_private

    options = model.opt
    problems: list[str] = []
    for element in ("body", "geom", "actuator", "sensor"):  # for a geom, MJX would print an error and go on
        problems += named(model, element, getattr(model, f"{element}_plugin") >= 0, "uses a plugin")
    for element, values, known, kinds in (
        ("actuator", model.actuator_trntype, mjw.TrnType, mujoco.mjtTrn),
        ("actuator", model.actuator_biastype, mjw.BiasType, mujoco.mjtBias),
        ("equality", model.eq_type, mjx_private.EqType, mujoco.mjtEq),
    ):
        for value in np.setdiff1d(values, list(known)):
            problems += named(model, element, values == value, f"is of type {_word(kinds(value))}")

    distorted = (model.cam_projection == mujoco.mjtProjection.mjPROJ_PERSPECTIVE) & model.cam_distortion.any(axis=1)
    problems += named(model, "camera", distorted, "has lens distortion")
    problems += named(model, "flex", np.abs(model.flex_interp) == 2, "is quadratic")
    fisheyes = np.flatnonzero(model.cam_projection == mujoco.mjtProjection.mjPROJ_FISHEYE)
    seeing = sensors.of_type(model, "RANGEFINDER", "CAMPROJECTION")
    for kinds, ids in ((model.sensor_objtype, model.sensor_objid), (model.sensor_reftype, model.sensor_refid)):
        through_fisheye = (kinds == mujoco.mjtObj.mjOBJ_CAMERA) & np.isin(ids, fisheyes)
        problems += named(model, "sensor", seeing & through_fisheye, "uses a fisheye camera")
        of_site = sensors.measure_distance(model) & (kinds == mujoco.mjtObj.mjOBJ_SITE)
        problems += named(model, "sensor", of_site, "measures the distance of a site")

    if options.solver not in list(mjw.SolverType):
        problems.append(f"option solver is {_word(mujoco.mjtSolver(options.solver)).upper()}, not Newton or CG")
    if model.nv > _MOST_DENSE_DOFS and options.jacobian == mujoco.mjtJacobian.mjJAC_DENSE:
        problems.append(f"option jacobian is dense, with over {_MOST_DENSE_DOFS} degrees of freedom")
    problems += _flags(_ENABLE, options.enableflags & ~sum(mjw.EnableBit))
    problems += _flags(mujoco.mjtDisableBit, options.disableflags & ~sum(mjw.DisableBit))
    return list(dict.fromkeys(problems))


def named(model: mujoco.MjModel, element: str, which: np.ndarray, complaint: str) -> Iterator[str]:
    """Yield a phrase with the name of each element of a kind that the mask `which` selects."""
    """Yield a complaint, with the name, for each element of one kind that `which` marks."""
    for index in np.flatnonzero(which):
        name = mujoco.mj_id2name(model, mujoco.mju_str2Type(element), index)
        yield f"{element} {repr(name) if name else f'number {index}'} {complaint}"


def _flags(kinds: Any, bits: int) -> Iterable[str]:
    change = "enabled" if kinds is _ENABLE else "disabled"
    return [f"flag {_word(kinds(1 << bit))} is {change}" for bit in range(32) if bits >> bit & 1]


def _word(member: Any) -> str:
    return str(member.name).partition("_")[2].lower()
