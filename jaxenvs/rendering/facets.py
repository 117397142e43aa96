"""The triangle that OpenGL would have drawn at a hit. It lights only the corners, and blends between them.

That is why a table has no bright spot under the camera, and why a spot light is dim on a coarse floor.
"""

# mypy: disable-error-code="arg-type, attr-defined, call-arg, index, misc, operator"

import mujoco
import numpy as np
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering.meshes import longest_axis
from jaxenvs.rendering.rays import Hit
from jaxenvs.rendering.structs import table
from jaxenvs.rendering.visual import BOX, PLANE, Visual

_MOST_CELLS = 200  # along a side of a plane
_FAINTEST = 7.0  # a highlight below exp(-7) changes no pixel


@wp.struct
class Grid:
    """The cells into which MuJoCo divides a plane or the faces of a box."""

    cell: wp.vec3  # 0 for other geoms
    origin: wp.vec3
    half_size: wp.vec3
    stride: wp.vec3  # in which an infinite plane follows the camera


@wp.struct
class Surfaces:
    """The geoms' grids, and the model's meshes under MuJoCo's names."""

    grids: wp.array[Grid]
    mesh_vertadr: wp.array[int]
    mesh_vert: wp.array[wp.vec3]
    mesh_faceadr: wp.array[int]
    mesh_face: wp.array[wp.vec3i]
    mesh_normaladr: wp.array[int]
    mesh_normal: wp.array[wp.vec3]
    mesh_facenormal: wp.array[wp.vec3i]
    mesh_texcoordadr: wp.array[int]
    mesh_texcoord: wp.array[wp.vec2]
    mesh_facetexcoord: wp.array[wp.vec3i]


@wp.struct
class Facet:
    """A hit in its geom's frame. On a curved primitive, whose triangles are small, there are no corners."""

    point: wp.vec3
    normal: wp.vec3
    has_corners: bool
    weights: wp.vec3
    corners: wp.mat33  # as rows
    normals: wp.mat33


def build(visual: Visual) -> Surfaces:
    """Return a scene's surfaces on the current device."""
    model, surfaces = visual.model, Surfaces()
    for name, field in Surfaces.vars.items():
        if name.startswith("mesh_"):
            setattr(surfaces, name, wp.array(getattr(model, name), dtype=field.type.dtype))
    size, plane, box = model.geom_size, *((model.geom_type == kind)[:, None] for kind in (PLANE, BOX))
    span, infinite = 2.1 * model.vis.map.zfar * model.stat.extent, plane & (size <= 0)
    repeat = np.pad(model.mat_texrepeat, ((0, 1), (0, 1)))[model.geom_matid]
    stride = np.where(repeat > 0, 2 / np.maximum(repeat, mujoco.mjMINVAL), span / (_MOST_CELLS - 2))
    cell = np.where(infinite, (span + 2 * stride) / _MOST_CELLS, 2 * np.maximum(size[:, 2:], size / (_MOST_CELLS - 2)))
    surfaces.grids = table(
        Grid,
        model.ngeom,
        cell=plane * cell + box * 2 * size / model.vis.quality.numquads,
        origin=box * -size,
        half_size=np.where(infinite, mujoco.mjMAXVAL, size),
        stride=infinite * stride,
    )
    return surfaces


@wp.func
def find(surfaces: Surfaces, hit: Hit, point: wp.vec3, normal: wp.vec3, eye: wp.vec3, on_grid: bool) -> Facet:
    """Return the facet at a hit. The point, its normal and the camera's position are in the geom's frame.

    Without `on_grid`, a plane or a box gets no corners.
    """
    has_corners, weights = hit.mesh >= 0, wp.vec3(hit.weights)
    corners, normals = wp.mat33(), wp.matrix_from_rows(normal, normal, normal)
    if hit.mesh >= 0:
        face = surfaces.mesh_faceadr[hit.mesh] + hit.face
        vertex_ids, normal_ids = surfaces.mesh_face[face], surfaces.mesh_facenormal[face]
        for corner in range(3):
            corners[corner] = surfaces.mesh_vert[surfaces.mesh_vertadr[hit.mesh] + vertex_ids[corner]]
            own = surfaces.mesh_normal[surfaces.mesh_normaladr[hit.mesh] + normal_ids[corner]]
            normals[corner] = (
                own if surfaces.mesh_texcoordadr[hit.mesh] >= 0 else mjx_private.vertex_normal(own, normal)
            )
    elif on_grid and surfaces.grids[hit.geom].cell[0] > 0.0:
        grid, axis = surfaces.grids[hit.geom], longest_axis(normal)
        sides, shares, lowest = wp.mat33(), wp.vec2(), wp.vec3(point)
        for side in range(2):
            k = side + 1 if side >= axis else side
            origin = grid.origin[k]
            if grid.stride[k] > 0.0:
                origin = grid.stride[k] * wp.round(eye[k] / grid.stride[k])
            line = origin + grid.cell[k] * wp.floor((point[k] - origin) / grid.cell[k])
            lowest[k] = wp.max(line, -grid.half_size[k])
            sides[side, k] = wp.max(wp.min(line + grid.cell[k], grid.half_size[k]) - lowest[k], 1.0e-9)
            shares[side] = wp.clamp((point[k] - lowest[k]) / sides[side, k], 0.0, 1.0)
        if normal[0] - normal[1] + normal[2] < 0.0:  # three faces of a box have the other diagonal
            lowest += sides[0]
            sides[0] = -sides[0]
            shares[0] = 1.0 - shares[0]
        beyond = shares[0] + shares[1] - 1.0  # the diagonal that parts the cell's two triangles
        third = lowest + sides[0] + sides[1] if beyond > 0.0 else lowest
        has_corners, corners = True, wp.matrix_from_rows(lowest + sides[0], lowest + sides[1], third)
        weights = wp.vec3(shares[0] - wp.max(beyond, 0.0), shares[1] - wp.max(beyond, 0.0), wp.abs(beyond))
    return Facet(point, normal, has_corners, weights, corners, normals)


@wp.func
def highlights(to_eye: wp.mat33, normals: wp.mat33, beam: wp.vec3, shininess: float) -> wp.vec3:
    """Return the strength of a directional light's highlight at each corner."""
    strengths = wp.vec3()
    for corner in range(3):
        alignment = wp.dot(normals[corner], wp.normalize(to_eye[corner] - beam))
        if alignment > 0.0 and shininess * (1.0 - alignment) < _FAINTEST:
            strengths[corner] = wp.pow(alignment, shininess)
    return strengths
