"""The geoms that stand in for sites, tendons and skins, since the ray caster knows only geoms."""

import itertools
from typing import Any, NamedTuple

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


def add_skin(spec: mujoco.MjSpec, model: mujoco.MjModel, index: int, skin: mujoco.MjsSkin) -> None:
    """Add a rigid mesh to each bone of a skin, with the faces at the vertices that it moves most. They overlap."""
    count = model.skin_vertnum[index]
    vertices = model.skin_vert[model.skin_vertadr[index] :][:count]
    faces = model.skin_face[model.skin_faceadr[index] :][: model.skin_facenum[index]]
    normals, (first, second, third) = np.zeros_like(vertices), vertices[faces.T]
    np.add.at(normals, faces, np.cross(second - first, third - first)[:, None])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    vertices = vertices + model.skin_inflate[index] * normals

    bones = model.skin_boneadr[index] + np.arange(model.skin_bonenum[index])
    weights = np.zeros((len(bones), count))
    for row, bone in zip(weights, bones, strict=True):
        part = model.skin_bonevertadr[bone] + np.arange(model.skin_bonevertnum[bone])
        row[model.skin_bonevertid[part]] = model.skin_bonevertweight[part]
    carried = (weights == weights.max(axis=0))[:, faces].any(axis=2)
    for bone, own in zip(bones[carried.any(axis=1)], carried[carried.any(axis=1)], strict=True):
        used, corners = np.unique(faces[own], return_inverse=True)
        used, turn = np.append(used, used[0]), np.empty((3, 3))  # a mesh needs four vertices
        mujoco.mju_quat2Mat(turn.reshape(9), model.skin_bonebindquat[bone].astype(float))
        mesh = spec.add_mesh(name=f"skin {index} bone {bone}", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
        mesh.scale, mesh.uservert = np.ones(3), ((vertices[used] - model.skin_bonebindpos[bone]) @ turn).ravel()
        mesh.usernormal, mesh.userface = (normals[used] @ turn).ravel(), corners.ravel()
        if model.skin_texcoordadr[index] >= 0:
            mesh.usertexcoord = model.skin_texcoord[model.skin_texcoordadr[index] + used].ravel()
        body = spec.body(model.body(model.skin_bonebodyid[bone]).name)
        _add_geom(body, skin, mujoco.mjtGeom.mjGEOM_MESH, np.zeros(3)).meshname = mesh.name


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


def _add_geom(body: mujoco.MjsBody, like: Any, kind: mujoco.mjtGeom, size: np.ndarray) -> mujoco.MjsGeom:
    """Add a geom without mass or contacts, which takes nothing that shows from the scene's default classes."""
    geom = body.add_geom(type=kind, size=size, rgba=like.rgba, group=0, mass=0, contype=0, conaffinity=0)
    geom.material, geom.meshname, geom.castshadow, geom.fromto[0] = like.material, "", True, np.nan
    return geom
