"""The geoms that stand in for sites and tendons, since the ray caster knows only geoms."""

import itertools
from typing import NamedTuple

import mujoco
import numpy as np

_SAGGING_PIECES = 16
_SITE = int(mujoco.mjtWrap.mjWRAP_SITE)


class Strand(NamedTuple):
    """A piece of a tendon between two sites. It sags if they are closer than `length`."""

    geom: int
    first_site: int
    second_site: int
    start: float  # as shares of the way between the sites
    end: float
    length: float


def add_site(spec: mujoco.MjSpec, model: mujoco.MjModel, index: int, site: mujoco.MjsSite) -> None:
    """Add a geom like a site, with the size and the pose that it has in the compiled model."""
    twin = _add_geom(site.parent, site, site.type, np.maximum(model.site_size[index], 1e-9))
    twin.name, twin.meshname = "" if spec.geom(site.name) else site.name, site.meshname
    twin.pos, twin.quat = model.site_pos[index], model.site_quat[index]
    twin.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def add_tendon(
    spec: mujoco.MjSpec, model: mujoco.MjModel, index: int, tendon: mujoco.MjsTendon, body: str
) -> list[tuple[mujoco.MjsGeom, Strand]]:
    """Add a body with a capsule for each strand of a tendon, whose `geom` is known only once they are compiled."""
    path = model.tendon_adr[index] + np.arange(model.tendon_num[index])
    length = _hanging_length(model, index)
    shares = np.linspace(0, 1, 1 + (_SAGGING_PIECES if length else 1))
    holder, size = spec.worldbody.add_body(name=body), np.array([tendon.width, tendon.width, 0])
    spans = zip(itertools.pairwise(model.wrap_objid[path]), itertools.pairwise(model.wrap_type[path]), strict=True)
    return [
        (_add_geom(holder, tendon, mujoco.mjtGeom.mjGEOM_CAPSULE, size), Strand(-1, *sites, start, end, length))
        for sites, kinds in spans
        if kinds == (_SITE, _SITE)  # a pulley starts a new branch
        for start, end in itertools.pairwise(shares)
    ]


def _hanging_length(model: mujoco.MjModel, tendon: int) -> float:
    """Return the length of a tendon that MuJoCo shows as a slack string, and 0 for any other."""
    pulled = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON) & (model.actuator_trnid[:, 0] == tendon)
    braked = (model.tendon_damping, model.tendon_dampingpoly, model.tendon_frictionloss)
    heavy = model.opt.gravity.any() and not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY
    if model.tendon_num[tendon] != 2 or not heavy or pulled.any() or any(x[tendon].any() for x in braked):
        return 0.0
    if model.tendon_stiffness[tendon] or model.tendon_stiffnesspoly[tendon].any():
        shortest, longest = model.tendon_lengthspring[tendon]
    else:
        shortest, longest = model.tendon_range[tendon] * model.tendon_limited[tendon]
    return float(longest) if shortest == 0 else 0.0


def _add_geom(
    body: mujoco.MjsBody, like: mujoco.MjsSite | mujoco.MjsTendon, kind: mujoco.mjtGeom, size: np.ndarray
) -> mujoco.MjsGeom:
    """Add a geom without mass or contacts, which takes nothing that shows from the scene's default classes."""
    geom = body.add_geom(type=kind, size=size, rgba=like.rgba, group=0, mass=0, contype=0, conaffinity=0)
    geom.material, geom.meshname, geom.castshadow, geom.fromto[0] = like.material, "", True, np.nan
    return geom
