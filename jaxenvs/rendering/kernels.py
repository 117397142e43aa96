"""The Warp kernels that choose which rays to cast, in the order in which they run.

Pixels go into queues, so that a GPU's threads all have work. A queue's order varies, but no pixel depends on it.
"""

# Warp types a kernel itself: its stubs describe neither `wp.tid()` nor the indexing of vectors.
# mypy: disable-error-code="arg-type, index, misc, operator"

import functools

import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering import rays, shading
from jaxenvs.rendering.rays import Geometry, Targets
from jaxenvs.rendering.shading import Features, Palette

wp.set_module_options({"enable_backward": False})

CAST_BLOCK = 64
_OCCUPANCY = (CAST_BLOCK, 10)  # as MJX's own kernel has it for scenes with meshes

# OpenGL's four samples, as offsets right and down from a pixel's corner.
_SAMPLE_X = wp.vec4(0.375, 0.875, 0.125, 0.625)
_SAMPLE_Y = wp.vec4(0.875, 0.625, 0.375, 0.125)

# Two samples lie across an edge if they differ by more than this many levels in some channel.
_EDGE_CONTRAST = 32.0

# A cell is plain if its corners differ by no more than this many levels, and this share of their depth.
_PLAIN_CONTRAST = 6.0
_PLAIN_SLOPE = 0.01


@wp.struct
class Queue:
    """Pixels. An entry is 16 times an index into the flattened `Canvas.colour`, plus a bit for each sample to cast."""

    entries: wp.array[int]
    length: wp.array[int]


@wp.struct
class Canvas:
    """The pixels of all worlds, by world, row and column. Only those in the `chosen` tiles hold anything."""

    colour: wp.array3d[wp.vec4ub]  # the fourth channel says whether the pixel differs from the backdrop
    depth: wp.array3d[float]
    chosen: wp.array3d[bool]
    cell: int  # the side, 1 or 2, of the squares of pixels that first get one ray between them
    tile_shift: int  # a tile's side is 2 to this power


@wp.struct
class View:
    """A camera, and its backdrop: what it sees when all that moves is taken away. A camera that moves has none."""

    camera: int
    pixel_size: float  # at depth 1
    targets: Targets  # all that is not in the backdrop
    has_backdrop: bool
    colour: wp.array2d[wp.vec4ub]
    # By sample, row and column.
    lit: wp.array3d[wp.vec4ub]
    shaded: wp.array3d[wp.vec4ub]
    depth: wp.array3d[float]
    tile_depths: wp.array2d[wp.vec2]  # the nearest and the farthest surface in each tile


@wp.struct
class Movers:
    """The geoms that move, and the box around each in its own frame."""

    geom: wp.array[int]
    centre: wp.array[wp.vec3]
    half_size: wp.array[wp.vec3]


@wp.func
def _sight(canvas: Canvas, view: View, x: float, y: float) -> wp.vec3:
    """Return the point at depth 1, in the camera's frame, that a place in the image shows."""
    right, up = x - 0.5 * float(canvas.colour.shape[2]), 0.5 * float(canvas.colour.shape[1]) - y
    return wp.vec3(right * view.pixel_size, up * view.pixel_size, -1.0)


@wp.func
def _entry(canvas: Canvas, world: int, y: int, x: int, samples: int) -> int:
    return 16 * ((world * canvas.colour.shape[1] + y) * canvas.colour.shape[2] + x) + samples


@wp.func
def _locate(canvas: Canvas, entry: int) -> tuple[int, int, int]:
    pixel = entry >> 4
    row = pixel // canvas.colour.shape[2]
    return row // canvas.colour.shape[1], row % canvas.colour.shape[1], pixel % canvas.colour.shape[2]


@wp.func
def _meets_mover(
    g: Geometry, movers: Movers, world: int, origin: wp.vec3, direction: wp.vec3, radius: float, spread: float
) -> bool:
    """Return whether a beam, whose radius grows by `spread` a metre, may touch something that moves."""
    for mover in range(movers.geom.shape[0]):
        geom = movers.geom[mover]
        offset = g.geom_xpos[world, geom] - origin
        reach = wp.length(movers.centre[mover]) + wp.length(movers.half_size[mover])
        margin = radius + spread * (wp.length(offset) + reach)
        if wp.length_sq(wp.cross(offset, direction)) < (reach + margin) * (reach + margin):
            turn = mjx_private.quat_to_mat(g.geom_xquat[world, geom])
            box = movers.half_size[mover] + wp.vec3(margin)
            distance, _sides, _normal = mjx_private.ray_box(
                offset + turn @ movers.centre[mover], turn, box, wp.vec3(), direction
            )
            if distance >= 0.0:
                return True
    return False


@wp.func
def _may_change(
    g: Geometry, palette: Palette, movers: Movers, canvas: Canvas, view: View, world: int, row: int, column: int
) -> bool:
    """Return whether something that moves, or its shadow, may show in a tile or in the pixels next to it."""
    side = float(1 << canvas.tile_shift)
    eye = g.cam_xpos[world, view.camera]
    sight = g.cam_xmat[world, view.camera] @ _sight(
        canvas, view, (float(column) + 0.5) * side, (float(row) + 0.5) * side
    )
    spread = wp.sqrt(2.0) * (0.5 * side + 1.0) * view.pixel_size
    if _meets_mover(g, movers, world, eye, wp.normalize(sight), 0.0, spread):
        return True
    near, far = view.tile_depths[row, column][0], view.tile_depths[row, column][1]
    if palette.sun < 0 or near > far:
        return False
    middle, radius = eye + 0.5 * (near + far) * sight, 0.5 * (far - near) * wp.length(sight) + spread * far
    return _meets_mover(g, movers, world, middle, -palette.direction[world, palette.sun], radius, 0.0)


@wp.kernel
def choose_tiles(
    g: Geometry, palette: Palette, movers: Movers, canvas: Canvas, view: View, sample: int, cells: Queue
) -> None:
    """Queue one sample for the top left pixel of each cell, in the tiles that may differ from the backdrop."""
    world, row, column = wp.tid()
    chosen = not view.has_backdrop or _may_change(g, palette, movers, canvas, view, world, row, column)
    canvas.chosen[world, row, column] = chosen
    if chosen:
        height, width, side = canvas.colour.shape[1], canvas.colour.shape[2], 1 << canvas.tile_shift
        rows = (wp.min(side, height - row * side) + canvas.cell - 1) // canvas.cell
        columns = (wp.min(side, width - column * side) + canvas.cell - 1) // canvas.cell
        start = wp.atomic_add(cells.length, 0, rows * columns)
        for i in range(rows):
            for j in range(columns):
                y, x = row * side + i * canvas.cell, column * side + j * canvas.cell
                cells.entries[start + i * columns + j] = _entry(canvas, world, y, x, 1 << sample)


@functools.cache
def cast(geom_types: tuple[int, ...], features: Features) -> wp.Kernel:
    """Return the kernel that casts the queued samples. With `blend`, a pixel's first stands in for all the others."""
    nearest_hit, any_hit = (rays.caster(geom_types, first_hit) for first_hit in (False, True))
    shade, shadows = shading.shader(geom_types, features), features.shadows

    @wp.func
    def look(
        g: Geometry,
        everything: Targets,
        palette: Palette,
        canvas: Canvas,
        view: View,
        world: int,
        y: int,
        x: int,
        sample: int,
    ) -> tuple[wp.vec4, float]:
        """Return a sample, as in `Canvas.colour`, and its depth."""
        sight = _sight(canvas, view, float(x) + _SAMPLE_X[sample], float(y) + _SAMPLE_Y[sample])
        far = view.depth[sample, y, x] if view.has_backdrop else g.zfar
        stretch = wp.length(sight)
        direction = g.cam_xmat[world, view.camera] @ sight / stretch
        origin = g.cam_xpos[world, view.camera] + g.znear * stretch * direction
        hit = nearest_hit(g, view.targets, world, origin, direction, (far - g.znear) * stretch)
        depth = far if hit.geom < 0 else g.znear + hit.distance / stretch
        if depth < far or not view.has_backdrop:
            colour = shade(g, everything, palette, world, view.camera, view.pixel_size, origin, direction, hit)
            return 255.0 * wp.vec4(colour[0], colour[1], colour[2], 1.0), depth
        if wp.static(shadows) and far < g.zfar:
            point = g.cam_xpos[world, view.camera] + g.cam_xmat[world, view.camera] @ (far * sight)
            if any_hit(g, view.targets, world, point, -palette.direction[world, palette.sun], g.zfar).geom >= 0:
                return wp.vec4(view.shaded[sample, y, x]), far
        return wp.vec4(view.lit[sample, y, x]), far

    @wp.kernel(module="unique", enable_backward=False, module_options={"fast_math": True}, launch_bounds=_OCCUPANCY)
    def cast_samples(
        g: Geometry, everything: Targets, palette: Palette, canvas: Canvas, view: View, queue: Queue, blend: bool,
        first_thread: int, threads: int,
    ) -> None:  # fmt: skip
        for index in range(first_thread + wp.tid(), queue.length[0], threads):
            world, y, x = _locate(canvas, queue.entries[index])
            first = wp.vec4(canvas.colour[world, y, x]) if blend else wp.vec4()
            mean, waiting = wp.vec4(first), queue.entries[index] & 15
            while waiting:  # not a loop over all four, in which a GPU's threads would wait for each other's samples
                sample = 0 if waiting & 1 else 1 if waiting & 2 else 2 if waiting & 4 else 3
                waiting -= 1 << sample
                colour, depth = look(g, everything, palette, canvas, view, world, y, x, sample)
                if blend:
                    mean += 0.25 * (colour - first)
                else:
                    mean = colour
                    canvas.depth[world, y, x] = depth
            canvas.colour[world, y, x] = wp.vec4ub(mean + wp.vec4(0.5))

    return cast_samples


@wp.func
def _is_chosen(canvas: Canvas, world: int, y: int, x: int) -> bool:
    return canvas.chosen[world, y >> canvas.tile_shift, x >> canvas.tile_shift]


@wp.func
def _colour(canvas: Canvas, view: View, world: int, y: int, x: int) -> wp.vec4:
    return wp.vec4(canvas.colour[world, y, x] if _is_chosen(canvas, world, y, x) else view.lit[0, y, x])


@wp.func
def _depth(canvas: Canvas, view: View, world: int, y: int, x: int) -> float:
    return canvas.depth[world, y, x] if _is_chosen(canvas, world, y, x) else view.depth[0, y, x]


@wp.func
def _fill_plain_cell(canvas: Canvas, view: View, world: int, y: int, x: int) -> bool:
    """Fill a cell of side 2 from its corners, if they show one smooth surface or only the backdrop."""
    if y + 2 >= canvas.colour.shape[1] or x + 2 >= canvas.colour.shape[2]:
        return False
    colours, depths, lowest, highest = wp.mat44(), wp.vec4(), wp.vec4(255.0), wp.vec4()
    for corner in range(4):
        colours[corner] = _colour(canvas, view, world, y + (corner & 2), x + 2 * (corner & 1))
        depths[corner] = _depth(canvas, view, world, y + (corner & 2), x + 2 * (corner & 1))
        lowest, highest = wp.min(lowest, colours[corner]), wp.max(highest, colours[corner])
    smooth = wp.max(highest - lowest) <= _PLAIN_CONTRAST and wp.max(depths) <= (1.0 + _PLAIN_SLOPE) * wp.min(depths)
    if highest[3] > 0.0 and not smooth:
        return False
    for pixel in range(1, 4):
        row, column = y + (pixel >> 1), x + (pixel & 1)
        if highest[3] > 0.0:
            down, right = 0.5 * float(pixel >> 1), 0.5 * float(pixel & 1)
            weights = wp.vec4((1.0 - down) * (1.0 - right), (1.0 - down) * right, down * (1.0 - right), down * right)
            canvas.colour[world, row, column] = wp.vec4ub(weights @ colours + wp.vec4(0.5))
            canvas.depth[world, row, column] = wp.dot(weights, depths)
        else:
            canvas.colour[world, row, column] = view.lit[0, row, column]
            canvas.depth[world, row, column] = view.depth[0, row, column]
    return True


@wp.kernel
def fill_cells(canvas: Canvas, view: View, cells: Queue, rest: Queue, threads: int) -> None:
    """Fill the plain cells, and queue the other three pixels of those that are not."""
    for index in range(wp.tid(), cells.length[0], threads):
        world, y, x = _locate(canvas, cells.entries[index])
        if not _fill_plain_cell(canvas, view, world, y, x):
            rows, columns = wp.min(2, canvas.colour.shape[1] - y), wp.min(2, canvas.colour.shape[2] - x)
            start = wp.atomic_add(rest.length, 0, rows * columns - 1)
            for pixel in range(1, rows * columns):
                rest.entries[start + pixel - 1] = _entry(canvas, world, y + pixel // columns, x + pixel % columns, 1)


@wp.func
def _crosses_edge(canvas: Canvas, view: View, own: wp.vec4, world: int, y: int, x: int) -> bool:
    """Return whether there is an edge between a pixel and this neighbour of it, other than the backdrop's own."""
    if y < 0 or x < 0 or x >= canvas.colour.shape[2]:
        return False
    other = _colour(canvas, view, world, y, x)
    contrast = wp.abs(other - own)
    return own[3] + other[3] > 0.0 and wp.max(contrast[0], wp.max(contrast[1], contrast[2])) > _EDGE_CONTRAST


@wp.kernel
def find_edges(canvas: Canvas, view: View, cells: Queue, edges: Queue, threads: int) -> None:
    """Queue those of a pixel's other samples that an edge may part from its first, which is low and to the left."""
    for index in range(wp.tid(), cells.length[0], threads):
        world, top, left = _locate(canvas, cells.entries[index])
        for y in range(top, wp.min(top + canvas.cell, canvas.colour.shape[1])):
            for x in range(left, wp.min(left + canvas.cell, canvas.colour.shape[2])):
                own = wp.vec4(canvas.colour[world, y, x])
                samples = 0b1110 if _crosses_edge(canvas, view, own, world, y - 1, x) else 0
                samples |= 0b0100 if _crosses_edge(canvas, view, own, world, y, x - 1) else 0
                samples |= 0b1010 if _crosses_edge(canvas, view, own, world, y, x + 1) else 0
                if samples:
                    edges.entries[wp.atomic_add(edges.length, 0, 1)] = _entry(canvas, world, y, x, samples)


@wp.kernel
def resolve_colour(canvas: Canvas, view: View, rgb: wp.array4d[wp.uint8]) -> None:
    """Lay the pixels that differ over the backdrop."""
    world, y, x = wp.tid()
    colour = canvas.colour[world, y, x] if _is_chosen(canvas, world, y, x) else wp.vec4ub()
    if not colour[3]:
        colour = view.colour[y, x]
    for channel in range(3):
        rgb[world, y, x, channel] = colour[channel]


@wp.kernel
def resolve_depth(canvas: Canvas, view: View, depth: wp.array3d[float]) -> None:
    """Lay the chosen tiles' depths over the backdrop's."""
    world, y, x = wp.tid()
    depth[world, y, x] = _depth(canvas, view, world, y, x)
