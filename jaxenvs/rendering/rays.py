"""What one ray hits, by the intersection functions of MJX's ray caster."""

from typing import Any

import warp as wp

from jaxenvs.native import mjx_private


@wp.struct
class Geometry:
    """The fields of the model, the data and the render context that rays read, under MJX's names."""

    geom_type: wp.array[int]
    geom_dataid: wp.array2d[int]
    geom_matid: wp.array2d[int]
    geom_size: wp.array2d[wp.vec3]
    geom_rgba: wp.array2d[wp.vec4]
    geom_xpos: wp.array2d[wp.vec3]
    geom_xquat: wp.array2d[wp.quat]
    cam_xpos: wp.array2d[wp.vec3]
    cam_xmat: wp.array2d[wp.mat33]
    mat_rgba: wp.array2d[wp.vec4]
    mat_specular: wp.array2d[float]
    mat_shininess: wp.array2d[float]
    mat_emission: wp.array2d[float]
    mesh_vertadr: wp.array[int]
    mesh_vert: wp.array[wp.vec3]
    mesh_face: wp.array[wp.vec3i]
    mesh_faceadr: wp.array[int]
    mesh_normaladr: wp.array[int]
    mesh_normal: wp.array[wp.vec3]
    mesh_facenormal: wp.array[wp.vec3i]
    mesh_bvh_id: wp.array[wp.uint64]
    mesh_bvh_rot: wp.array[wp.mat33]
    znear: float
    zfar: float
    # No scene has these, but the functions take them.
    hfield_bvh_id: wp.array[wp.uint64]
    flex_vertadr: wp.array[int]
    flex_edge: wp.array[wp.vec2i]
    flex_radius: wp.array[float]
    flex_rgba: wp.array[wp.vec4]
    flex_geom_flexid: wp.array[int]
    flex_geom_edgeid: wp.array[int]
    flex_bvh_id: wp.array[wp.uint64]
    flex_group_root: wp.array2d[int]
    flexvert_xpos: wp.array2d[wp.vec3]


@wp.struct
class Targets:
    """The geoms that a ray can hit: a render context's tree of boxes around them, under MJX's names."""

    bvh_id: wp.uint64
    bvh_ngeom: int
    group_root: wp.array[int]
    enabled_geom_ids: wp.array[int]


def gather(kind: Any, *sources: Any) -> Any:
    """Return a struct of this kind that shares each field with the first of the sources that has it."""
    gathered = kind()
    for name in kind.vars:
        setattr(gathered, name, next(getattr(source, name) for source in sources if hasattr(source, name)))
    return gathered


@wp.struct
class Hit:
    """Where a ray ends. `geom` is negative if nowhere, and `mesh` unless on the triangle `face` of a mesh."""

    geom: int
    distance: float
    normal: wp.vec3
    mesh: int
    face: int
    weights: wp.vec3  # of the triangle's corners


def caster(geom_types: tuple[int, ...], first_hit: bool) -> wp.Function:
    """Return MJX's search for the nearest hit, or for any, compiled for these kinds of geom alone."""
    cast_ray = mjx_private.make_cast_ray(geom_types, first_hit, has_reframed_meshes=True)

    @wp.func
    def cast(g: Geometry, targets: Targets, world: int, origin: wp.vec3, direction: wp.vec3, reach: float) -> Hit:
        geom, distance, normal, u, v, face, mesh = cast_ray(
            g.geom_type, g.geom_dataid, g.geom_matid, g.geom_size, g.geom_rgba, g.flex_vertadr, g.flex_edge,
            g.flex_radius, g.mat_rgba, g.geom_xpos, g.geom_xquat, g.flexvert_xpos, targets.bvh_id,
            targets.group_root[world], world, targets.bvh_ngeom, 0, targets.enabled_geom_ids, g.mesh_bvh_id,
            g.mesh_bvh_rot, g.hfield_bvh_id, g.flex_rgba, g.flex_geom_flexid, g.flex_geom_edgeid, g.flex_bvh_id,
            g.flex_group_root, origin, direction, reach, True,
        )  # fmt: skip
        return Hit(geom, distance, normal, mesh, face, wp.vec3(u, v, 1.0 - u - v))  # type: ignore[call-arg]

    return cast
