"""What one ray hits, by the intersection functions of MJX's ray caster.

A ray tries only the geoms that culling.py has marked in its cell of a grid: a tile of the image, or for a shadow a cell
of the grid that faces the light.
"""

# A number that a kernel changes is declared as `int(0)`, or Warp takes it for a constant.
# ruff: noqa: UP018, RUF046
# mypy: disable-error-code="arg-type, call-arg, index, misc, operator"

import functools
from typing import Any

import mujoco
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering import meshes

ANYWHERE = -1
"""The tile of a ray that does not come straight from the camera."""

Projection = wp.types.matrix((3, 4), float)
"""Takes a point of the world, with a 1 appended, to a place in a grid, times a third number that is positive ahead."""

_TRIANGULATED = {mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_SDF, mujoco.mjtGeom.mjGEOM_HFIELD}
_TIE = 1.0e-6  # hits whose distances differ by less than this share are on one surface
_ALL = wp.constant(wp.uint32(0xFFFFFFFF))


@wp.struct
class Placed:
    """A `Shape` in one world."""

    centre: wp.vec3  # of its box
    radius: float
    geom: int
    kind: int
    tree: int
    mesh: int
    pos: wp.vec3
    turn: wp.mat33  # that of a tree is divided by its scale, which shrinks the ray in its place
    size: wp.vec3
    axes: wp.mat33  # the rows lead from the box's centre to its faces
    casts_shadow: bool


@wp.struct
class Geometry:
    """What rays and their shading read. The fields of MJX's model and data have their names there."""

    geom_type: wp.array[int]
    geom_size: wp.array2d[wp.vec3]
    geom_xpos: wp.array2d[wp.vec3]
    geom_xquat: wp.array2d[wp.quat]
    geom_scale: wp.array2d[float]
    cam_xpos: wp.array2d[wp.vec3]
    cam_xmat: wp.array2d[wp.mat33]
    znear: float
    zfar: float
    trees: wp.array[wp.uint64]
    placed: wp.array2d[Placed]  # by world and slot. Movers come first, and then what is nearer to the camera
    slots: wp.vec2i  # the range of those that are there
    marks: wp.array3d[wp.uint32]  # a bit for each slot, by world and cell. The tiles come first, then each light's grid
    tiles: int
    grid_side: int
    shadow_lights: wp.array2d[wp.vec4]  # by world: a position and 1, or the direction toward the light and 0
    shadow_grids: wp.array2d[Projection]
    dark: int  # a bit for each of these lights that is taken to reach nothing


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


@wp.func
def marked(g: Geometry, world: int, cell: int, word: int, slots: wp.vec2i) -> wp.uint32:
    """Return a bit for each of 32 slots that is in a range and marked in a cell."""
    bits = g.marks[world, cell, word] if cell >= 0 else _ALL
    below, above = wp.max(slots[0] - 32 * word, 0), wp.max(32 * word + 32 - slots[1], 0)
    return bits & (_ALL << wp.uint32(below)) & (_ALL >> wp.uint32(above))


@wp.func
def shadow_cell(g: Geometry, light: int, row: int, column: int) -> int:
    """Return the index in `marks` of a cell of a light's grid."""
    return g.tiles + (light * g.grid_side + row) * g.grid_side + column


@wp.func
def on_grid(g: Geometry, place: float) -> int:
    """Return the row or column of a light's grid that is nearest to a place, whatever number that is."""
    return wp.clamp(int(wp.clamp(place, 0.0, float(g.grid_side))), 0, g.grid_side - 1)


@functools.cache
def search(kinds: tuple[int, ...], first_hit: bool) -> wp.Function:
    """Return the search for the nearest hit among a range of slots, or for any, compiled for these kinds of geom."""
    ray_primitive = mjx_private.make_ray_primitive(kinds)
    triangles = not _TRIANGULATED.isdisjoint(map(mujoco.mjtGeom, kinds))

    @wp.func(inline=True)  # or each call would copy all of `g`
    def find(
        g: Geometry, world: int, cell: int, slots: wp.vec2i, origin: wp.vec3, direction: wp.vec3, reach: float
    ) -> Hit:
        hit = Hit(-1, reach, wp.vec3(), -1, -1, wp.vec3())
        for word in range(slots[0] >> 5, (slots[1] + 31) >> 5):
            bits = marked(g, world, cell, word, slots)
            while bits:
                slot = 32 * word + wp.bit_count(~bits & (bits - wp.uint32(1)))
                bits &= bits - wp.uint32(1)
                tie = _TIE * wp.max(hit.distance, 1.0)
                offset, radius = g.placed[world, slot].centre - origin, g.placed[world, slot].radius
                along = wp.dot(offset, direction)
                if along + radius < 0.0 or along - radius > hit.distance + tie:
                    continue
                if wp.length_sq(offset - along * direction) > radius * radius:
                    continue
                it = g.placed[world, slot]
                distance, normal, u, v, face = float(-1.0), wp.vec3(), float(0.0), float(0.0), int(-1)
                if it.tree < 0:
                    lead = wp.max(along - 2.0 * radius, 0.0)  # from afar, float32 loses a thin round shape
                    start = origin + lead * direction
                    distance, normal = ray_primitive(it.pos, it.turn, it.size, start, direction, it.kind)
                    # From inside, OpenGL shows nothing of a geom but its shadow.
                    if distance < 0.0 or (wp.static(not first_hit) and wp.dot(direction, normal) > 0.0):
                        continue
                    distance += lead
                elif wp.static(triangles):
                    distance, normal, u, v, face = meshes.cast(
                        g.trees, it.tree, it.pos, it.turn, origin, direction, hit.distance + tie, wp.static(first_hit)
                    )
                # As in OpenGL's depth test, the later geom wins a tie.
                if distance >= 0.0 and distance < hit.distance + wp.where(it.geom > hit.geom, tie, -tie):
                    hit = Hit(it.geom, distance, normal, it.mesh, face, wp.vec3(u, v, 1.0 - u - v))
                    if wp.static(first_hit):
                        return hit
        return hit

    return find


@functools.cache
def nearest(kinds: tuple[int, ...]) -> wp.Function:
    """Return the function that finds a ray's nearest hit. `tile` is that of the camera's ray, or `ANYWHERE`."""
    find = search(kinds, first_hit=False)

    @wp.func
    def nearest_hit(g: Geometry, world: int, tile: int, origin: wp.vec3, direction: wp.vec3, reach: float) -> Hit:
        return find(g, world, tile, g.slots, origin, direction, reach)

    return nearest_hit


@functools.cache
def blocked(kinds: tuple[int, ...]) -> wp.Function:
    """Return the function that says whether a range of slots casts the shadow of one of `shadow_lights` on a point."""
    find = search(kinds, first_hit=True)

    @wp.func
    def is_blocked(g: Geometry, world: int, slots: wp.vec2i, light: int, point: wp.vec3, reach: float) -> bool:
        if (g.dark >> wp.min(light, 31)) & 1:
            return True
        place = g.shadow_grids[world, light] @ wp.vec4(point[0], point[1], point[2], 1.0)
        place = place / place[2] if place[2] > 0.0 else wp.vec3()
        cell = shadow_cell(g, light, on_grid(g, place[1]), on_grid(g, place[0]))
        source = g.shadow_lights[world, light]
        toward = wp.vec3(source[0], source[1], source[2])
        if source[3] > 0.0:
            toward = wp.normalize(toward - point)
        return find(g, world, cell, slots, point, toward, reach).geom >= 0

    return is_blocked
