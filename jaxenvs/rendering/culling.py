"""Which geoms a ray may hit: the outline of each one's box, marked on the image's tiles and on a grid for each shadow.

This takes the place of a tree of the whole scene, which would be refitted for each frame and walked by each ray.
"""

# A number that a kernel changes is declared as `int(0)`, or Warp takes it for a constant.
# ruff: noqa: UP018, RUF046
# mypy: disable-error-code="arg-type, call-arg, index, misc, operator, valid-type"

import math

import mujoco
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering import rays
from jaxenvs.rendering.rays import Geometry, Placed, Projection
from jaxenvs.rendering.shapes import Shape, Shapes, shown
from jaxenvs.rendering.sizes import Size
from jaxenvs.rendering.visual import Visual

wp.set_module_options({"enable_backward": False})

_PLANE, _SPHERE, _CAPSULE, _CYLINDER = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "SPHERE", "CAPSULE", "CYLINDER")
)
_ENDLESS = 1.0e12
_SLACK = 1.0e-3  # a box grows by this share of its longest side, for rounding
_SHADOW_MARGIN = 0.01  # in cells, likewise
_GPU_BANDS = 16  # the threads that share the rows of one outline

_Lines = wp.types.matrix((12, 3), float)


class Culling:
    """Scratch space for the fields of a `Geometry` that say which geoms a ray may hit."""

    def __init__(self, shapes: Shapes, count: int, tiles: Size, lights: int) -> None:
        self.shapes, self.rows_and_columns, self.dark = shapes.shapes, wp.vec2i(*tiles), 0
        self.tiles, self.grid_side, self.slots = math.prod(tiles), _grid_side(tiles), wp.vec2i(0, len(self.shapes))
        self.placed = wp.zeros((count, len(self.shapes)), dtype=Placed)
        self.marks = wp.zeros((count, *_marks(len(self.shapes), tiles, lights)), dtype=wp.uint32)
        self.camera_grids = wp.zeros(count, dtype=Projection)
        self.shadow_grids = wp.zeros((count, lights), dtype=Projection)

    @staticmethod
    def world_bytes(visual: Visual, tiles: Size, lights: int) -> int:
        """Return the scratch space that one world takes."""
        geoms = len(shown(visual))
        return 4 * math.prod(_marks(geoms, tiles, lights)) + geoms * wp.types.type_size_in_bytes(Placed)

    def update(self, g: Geometry, camera: int, margin: float) -> None:
        """Follow the poses and `camera_grids`. A tile is also marked by what comes within `margin` tiles of it."""
        bands = _GPU_BANDS if wp.get_device().is_cuda else 1
        self.marks.zero_()
        wp.launch(_place, self.placed.shape, [g, self.shapes, camera])
        wp.launch(_fit_grids, self.shadow_grids.shape, [g])
        dim = (*self.placed.shape, 1 + self.shadow_grids.shape[1], bands)
        wp.launch(_mark, dim, [g, self.camera_grids, self.rows_and_columns, margin, bands])


def _grid_side(tiles: Size) -> int:
    """Return the cells along a side of a light's grid, which is worth more of them the more rays there are."""
    return min(max(2 * math.isqrt(math.prod(tiles)), 16), 128)


def _marks(geoms: int, tiles: Size, lights: int) -> tuple[int, int]:
    return math.prod(tiles) + lights * _grid_side(tiles) ** 2, math.ceil(max(geoms, 1) / 32)


@wp.func
def _extent(kind: int, size: wp.vec3) -> wp.vec3:
    """Return the half sides of the box around a primitive."""
    if kind == _PLANE:
        return wp.vec3(wp.where(size[0] > 0.0, size[0], _ENDLESS), wp.where(size[1] > 0.0, size[1], _ENDLESS), 0.0)
    if kind == _SPHERE:
        return wp.vec3(size[0])
    if kind == _CAPSULE:
        return wp.vec3(size[0], size[0], size[1] + size[0])
    if kind == _CYLINDER:
        return wp.vec3(size[0], size[0], size[1])
    return size


@wp.func
def _remoteness(g: Geometry, world: int, camera: int, geom: int) -> float:
    found = wp.length_sq(g.geom_xpos[world, geom] - g.cam_xpos[world, camera])
    return wp.where(found >= 0.0, found, 0.0)  # a NaN would give two shapes one slot


@wp.kernel
def _place(g: Geometry, shapes: wp.array[Shape], camera: int) -> None:
    """Put each shape in its slot. A ray that has hit a near one can then pass over those behind it."""
    world, index = wp.tid()
    shape = shapes[index]
    slot, own = int(0), _remoteness(g, world, camera, shape.geom)
    for rival in range(shapes.shape[0]):
        if shapes[rival].moves == shape.moves:
            other = _remoteness(g, world, camera, shapes[rival].geom)
            slot += wp.where(other < own or (other == own and rival < index), 1, 0)
        else:
            slot += wp.where(shape.moves, 0, 1)

    scale, pos = g.geom_scale[world, shape.geom], g.geom_xpos[world, shape.geom]
    size = scale * g.geom_size[world % g.geom_size.shape[0], shape.geom]
    turn = mjx_private.quat_to_mat(g.geom_xquat[world, shape.geom]) @ shape.frame
    half_size = _extent(shape.kind, size) if shape.tree < 0 else scale * shape.half_size
    half_size += wp.vec3(_SLACK * wp.max(half_size))
    g.placed[world, slot] = Placed(
        pos + scale * (turn @ shape.centre), wp.length(half_size), shape.geom, shape.kind, shape.tree, shape.mesh, pos,
        turn if shape.tree < 0 else turn / scale, size, wp.diag(half_size) @ wp.transpose(turn), shape.casts_shadow,
    )  # fmt: skip


@wp.func
def projection(axes: wp.mat33, eye: wp.vec3) -> Projection:
    """Return the projection that multiplies a point's offset from an eye by a matrix."""
    return wp.matrix_from_cols(axes[:, 0], axes[:, 1], axes[:, 2], -(axes @ eye))


@wp.func
def _project(grid: Projection, vector: wp.vec3, weight: float) -> wp.vec3:
    return grid @ wp.vec4(vector[0], vector[1], vector[2], weight)


@wp.func
def _span(grid: Projection, centre: wp.vec3, radius: float) -> tuple[bool, wp.vec2, wp.vec2]:
    """Return whether a ball is well ahead of a grid's viewpoint, and if so the corners of a rectangle around it."""
    place, reach = _project(grid, centre, 1.0), wp.vec3()
    ahead = wp.vec3(grid[2, 0], grid[2, 1], grid[2, 2])
    nearest = place[2] - radius * wp.length(ahead)
    middle = wp.vec2(place[0], place[1]) / place[2]
    for axis in range(2):
        reach[axis] = wp.length(wp.vec3(grid[axis, 0], grid[axis, 1], grid[axis, 2]) - middle[axis] * ahead)
    half = wp.vec2(reach[0], reach[1]) * (radius / nearest)
    return nearest > 0.2 * wp.abs(place[2]), middle - half, middle + half


@wp.func
def _is_on_grid(grid: Projection, it: Placed) -> bool:
    """Return whether a light's grid is fitted around a shape. Any other is marked in all of its cells."""
    bounded, _low, _high = _span(grid, it.centre, it.radius)
    return bounded and it.kind != _PLANE


@wp.kernel
def _fit_grids(g: Geometry) -> None:
    """Face each light's grid toward what casts shadows, and stretch it over that but for a rim of one cell."""
    world, light = wp.tid()
    source = g.shadow_lights[world, light]
    eye, mean, casters = wp.vec3(source[0], source[1], source[2]), wp.vec3(), float(0.0)
    for slot in range(g.slots[0], g.slots[1]):
        if g.placed[world, slot].casts_shadow:
            mean += g.placed[world, slot].centre
            casters += 1.0
    forward = mean - casters * eye if source[3] > 0.0 else -eye
    forward = wp.normalize(forward) if wp.length(forward) > 1.0e-6 else wp.vec3(0.0, 0.0, -1.0)
    up = wp.where(wp.abs(forward[2]) < 0.9, wp.vec3(0.0, 0.0, 1.0), wp.vec3(0.0, 1.0, 0.0))
    right = wp.normalize(wp.cross(forward, up))
    grid = projection(wp.matrix_from_rows(right, wp.cross(forward, right), source[3] * forward), source[3] * eye)
    grid[2, 3] += 1.0 - source[3]

    lowest, highest = wp.vec2(_ENDLESS), wp.vec2(-_ENDLESS)
    for slot in range(g.slots[0], g.slots[1]):
        it = g.placed[world, slot]
        if it.casts_shadow and _is_on_grid(grid, it):
            _bounded, low, high = _span(grid, it.centre, it.radius)
            lowest, highest = wp.min(lowest, low), wp.max(highest, high)
    for axis in range(2):
        if highest[axis] > lowest[axis]:
            cells = float(g.grid_side - 2) / (highest[axis] - lowest[axis])
            grid[axis] = cells * grid[axis] + (1.0 - cells * lowest[axis]) * grid[2]
    g.shadow_grids[world, light] = grid


@wp.func
def _outline(grid: Projection, it: Placed) -> tuple[_Lines, int]:
    """Return the lines through those edges of a box that have all of it on one side, and their number.

    At a place (x, y) within the outline, each line's product with (x, y, 1) is positive. That holds too for a box that
    reaches behind the viewpoint.
    """
    centre, axes, lines, count = _project(grid, it.centre, 1.0), wp.mat33(), _Lines(), int(0)
    for axis in range(3):
        axes[axis] = _project(grid, it.axes[axis], 0.0)
    for edge in range(12):
        first = float((edge & 2) - 1) * axes[(edge // 4 + 1) % 3]
        second = float(2 * (edge & 1) - 1) * axes[(edge // 4 + 2) % 3]
        line = wp.cross(centre + first + second, axes[edge // 4])
        side, spread = wp.dot(line, centre), wp.abs(axes @ line)
        if wp.abs(side) > (1.0 - 0.1 * _SLACK) * (spread[0] + spread[1] + spread[2]):
            lines[count] = wp.sign(side) * line
            count += 1
    return lines, count


@wp.kernel
def _mark(g: Geometry, camera_grids: wp.array[Projection], tiles: wp.vec2i, tile_margin: float, bands: int) -> None:
    """Set a slot's bit in the cells that its outline touches. The first view is the camera's, the rest are lights'."""
    world, slot, view, band = wp.tid()
    it = g.placed[world, slot]
    if view and not it.casts_shadow:
        return
    grid = g.shadow_grids[world, view - 1] if view else camera_grids[world]
    first, sides = wp.where(view, rays.shadow_cell(g, view - 1, 0, 0), 0), wp.where(view, wp.vec2i(g.grid_side), tiles)
    rows, columns, margin = sides[0], sides[1], wp.where(view, _SHADOW_MARGIN, tile_margin)
    outlined = _is_on_grid(grid, it) if view else it.radius < _ENDLESS
    lines, count = _outline(grid, it)
    top, bottom, bit = int(0), int(rows), wp.uint32(1) << wp.uint32(slot & 31)
    bounded, low, high = _span(grid, it.centre, it.radius)
    if bounded and outlined:
        top = int(wp.clamp(low[1] - margin, 0.0, float(rows)))
        bottom = int(wp.clamp(high[1] + margin + 1.0, 0.0, float(rows)))
    for row in range(wp.max(top, 0) + band, wp.min(bottom, rows), bands):
        left, right = float(0.0), float(columns)
        for index in range(wp.where(outlined, count, 0)):
            line = lines[index]
            rest = line[1] * (float(row) + 0.5) + wp.abs(line[1]) * (0.5 + margin) + line[2]
            if line[0] > 0.0:
                left = wp.max(left, -rest / line[0] - margin)
            elif line[0] < 0.0:
                right = wp.min(right, -rest / line[0] + margin)
            elif rest < 0.0:
                right = -1.0
        if left <= right:
            for column in range(wp.max(int(left), 0), wp.min(int(right) + 1, columns)):
                wp.atomic_or(g.marks, world, first + row * columns + column, slot >> 5, bit)


@wp.func
def has_any(g: Geometry, world: int, cell: int, slots: wp.vec2i) -> bool:
    """Return whether any of a range of slots is marked in a cell."""
    for word in range(slots[0] >> 5, (slots[1] + 31) >> 5):  # noqa: SIM110
        if rays.marked(g, world, cell, word, slots):
            return True
    return False


@wp.func
def may_shade(g: Geometry, world: int, slots: wp.vec2i, centre: wp.vec3, radius: float) -> bool:
    """Return whether a range of slots may cast a shadow on any point of a ball."""
    for light in range(g.shadow_grids.shape[1]):
        bounded, low, high = _span(g.shadow_grids[world, light], centre, radius)
        if not bounded:
            return True
        for row in range(rays.on_grid(g, low[1]), rays.on_grid(g, high[1]) + 1):
            for column in range(rays.on_grid(g, low[0]), rays.on_grid(g, high[0]) + 1):
                if has_any(g, world, rays.shadow_cell(g, light, row, column), slots):
                    return True
    return False
