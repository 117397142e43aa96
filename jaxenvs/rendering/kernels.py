"""The Warp kernels that choose which rays to cast, in the order in which they run.

Pixels go into queues, so that a GPU's threads all have work. A queue's order varies, but no pixel depends on it.
"""

# A number that a kernel changes is declared as `int(0)`, or Warp takes it for a constant.
# ruff: noqa: UP018, RUF046
# Warp types a kernel itself: its stubs describe neither `wp.tid()` nor the indexing of vectors.
# mypy: disable-error-code="arg-type, call-arg, index, misc, operator"

import functools
from typing import Any

import warp as wp

from jaxenvs.rendering import culling, lenses, rays, shading
from jaxenvs.rendering.lights import shadow_reach
from jaxenvs.rendering.poses import zoomed
from jaxenvs.rendering.rays import Geometry, Projection
from jaxenvs.rendering.shading import Features, Palette

wp.set_module_options({"enable_backward": False})

CAST_BLOCK = 64
_OCCUPANCY = (CAST_BLOCK, 10)  # as MJX's own kernel has it for scenes with meshes

_SAMPLE_X, _SAMPLE_Y = (wp.vec4(*offsets) for offsets in zip(*lenses.SAMPLES, strict=True))

# Two samples lie across an edge if they differ by more than this many levels in some channel.
_EDGE_CONTRAST = 32

# A cell is plain if its corners are on one geom, and differ by no more than this many levels and this share of depth.
_PLAIN_CONTRAST = 6.0
_PLAIN_SLOPE = 0.01

_NORMAL_STEPS = 64.0  # normals that round alike are within a degree or so
_SMOOTH = 0.5  # the least cosine between neighbouring normals of a smooth surface


@wp.struct
class Queue:
    """Pixels. An entry is 16 times an index into the flattened `Canvas.samples`, plus a bit for each sample to cast."""

    entries: wp.array[int]
    length: wp.array[int]


@wp.struct
class Sample:
    """What a ray sees. Where that is nothing, `geom` is negative and the depth is the far plane's."""

    colour: wp.vec4ub  # the fourth channel says whether it differs from the backdrop
    depth: float
    geom: int
    facing: int  # its normal, rounded, in a byte for each axis


@wp.struct
class Canvas:
    """The pixels of all worlds, by world, row and column. Only those in the `chosen` tiles hold anything."""

    samples: wp.array3d[Sample]  # each pixel's first, into whose colour the others are blended last of all
    chosen: wp.array3d[bool]
    cell: int  # the side, 1 or 2, of the squares of pixels that first get one ray between them
    tile_shift: int  # a tile's side is 2 to this power
    skips_smooth: bool  # whether a change of colour on a smooth surface is no edge
    skips_flat: bool  # whether one sample will do within a flat surface


@wp.struct
class View:
    """A camera, and its backdrop: what it sees when all that moves is taken away. A camera that moves has none."""

    camera: int
    lens: wp.vec4
    camera_fov: wp.array[float]
    slots: wp.vec2i  # all that is not in the backdrop
    has_backdrop: bool
    samples: wp.array4d[Sample]  # by the set of lights whose shadow falls on it, and by sample, row and column
    colour: wp.array2d[wp.vec3ub]
    tile_depths: wp.array2d[wp.vec2]  # the nearest and the farthest surface in each tile


@wp.func
def _sight(lens: wp.vec4, x: float, y: float) -> wp.vec3:
    """Return the point at depth 1, in the camera's frame, that a place in the image shows."""
    return wp.vec3((x - lens[2]) / lens[0], (lens[3] - y) / lens[1], -1.0)


@wp.kernel
def project_tiles(g: Geometry, canvas: Canvas, view: View, grids: wp.array[Projection]) -> None:
    """Write the projection of each world onto the tiles of its image."""
    world = wp.tid()
    lens = (zoomed(view.lens, view.camera_fov[world]) + wp.vec4(0.0, 0.0, 0.5, 0.5)) / float(1 << canvas.tile_shift)
    inner = wp.mat33(lens[0], 0.0, -lens[2], 0.0, -lens[1], -lens[3], 0.0, 0.0, -1.0)
    axes = inner @ wp.transpose(g.cam_xmat[world, view.camera])
    grids[world] = culling.projection(axes, g.cam_xpos[world, view.camera])


@wp.func
def _entry(canvas: Canvas, world: int, y: int, x: int, samples: int) -> int:
    return 16 * ((world * canvas.samples.shape[1] + y) * canvas.samples.shape[2] + x) + samples


@wp.func
def _locate(canvas: Canvas, entry: int) -> tuple[int, int, int]:
    pixel = entry >> 4
    row = pixel // canvas.samples.shape[2]
    return row // canvas.samples.shape[1], row % canvas.samples.shape[1], pixel % canvas.samples.shape[2]


@wp.func
def _may_change(g: Geometry, canvas: Canvas, view: View, world: int, row: int, column: int) -> bool:
    """Return whether something that moves, or its shadow, may show in a tile or in the pixels next to it."""
    if culling.has_any(g, world, row * canvas.chosen.shape[2] + column, view.slots):
        return True
    near, far = view.tile_depths[row, column][0], view.tile_depths[row, column][1]
    if not g.shadow_lights.shape[1] or near > far:
        return False
    side = float(1 << canvas.tile_shift)
    sight = _sight(view.lens, (float(column) + 0.5) * side - 0.5, (float(row) + 0.5) * side - 0.5)
    spread = (0.5 * side + 1.0) * wp.length(wp.vec2(1.0 / view.lens[0], 1.0 / view.lens[1]))
    middle = g.cam_xpos[world, view.camera] + g.cam_xmat[world, view.camera] @ (0.5 * (near + far) * sight)
    return culling.may_shade(g, world, view.slots, middle, 0.5 * (far - near) * wp.length(sight) + spread * far)


@wp.kernel
def choose_tiles(g: Geometry, canvas: Canvas, view: View, sample: int, cells: Queue) -> None:
    """Queue one sample for the top left pixel of each cell, in the tiles that may differ from the backdrop.

    The queue has one tile of all worlds after another. Those mostly show the same triangles, which then stay cached.
    """
    row, column, world = wp.tid()
    chosen = not view.has_backdrop or _may_change(g, canvas, view, world, row, column)
    canvas.chosen[world, row, column] = chosen
    if chosen:
        height, width, side = canvas.samples.shape[1], canvas.samples.shape[2], 1 << canvas.tile_shift
        rows = (wp.min(side, height - row * side) + canvas.cell - 1) // canvas.cell
        columns = (wp.min(side, width - column * side) + canvas.cell - 1) // canvas.cell
        start = wp.atomic_add(cells.length, 0, rows * columns)
        for i in range(rows):
            for j in range(columns):
                y, x = row * side + i * canvas.cell, column * side + j * canvas.cell
                cells.entries[start + i * columns + j] = _entry(canvas, world, y, x, 1 << sample)


@wp.func
def _is_flat(canvas: Canvas, first: Sample, geom: int, facing: int) -> bool:
    """Return whether a sample may stand in for another on this geom and with this normal."""
    return canvas.skips_flat and first.geom == geom and first.facing == facing


def _options(features: Features) -> dict[str, Any]:
    """Return how `cast` is compiled. On a CPU, allowing for NaN in each `min` and `max` costs a sixth of a ray's time.

    A rich shader keeps that allowance, since it turns floats into the addresses of texels.
    """
    flags = "-march=native" if wp.config.cpu_compiler_flags is None else wp.config.cpu_compiler_flags
    flags += "" if features.rich else " -menable-no-nans"
    return {"fast_math": True, "optimization_level": 3, "cpu_compiler_flags": flags}


@functools.cache
def cast(kinds: tuple[int, ...], features: Features) -> wp.Kernel:
    """Return the kernel that casts the queued samples. With `blend`, a pixel's first stands in for all the others."""
    find, is_blocked = rays.search(kinds, first_hit=False), rays.blocked(kinds)
    shade, shadows = shading.shader(kinds, features), features.shadows

    @wp.func
    def look(
        g: Geometry, palette: Palette, canvas: Canvas, view: View, world: int, y: int, x: int, sample: int,
        first: Sample,
    ) -> Sample:  # fmt: skip
        lens, eye = zoomed(view.lens, view.camera_fov[world]), g.cam_xpos[world, view.camera]
        sight = _sight(lens, float(x) + _SAMPLE_X[sample], float(y) + _SAMPLE_Y[sample])
        far = view.samples[0, sample, y, x].depth if view.has_backdrop else g.zfar
        stretch = wp.length(sight)
        direction = g.cam_xmat[world, view.camera] @ sight / stretch
        origin = eye + g.znear * stretch * direction
        tile = (y >> canvas.tile_shift) * canvas.chosen.shape[2] + (x >> canvas.tile_shift)
        hit = find(g, world, tile, view.slots, origin, direction, (far - g.znear) * stretch)
        depth = far if hit.geom < 0 else g.znear + hit.distance / stretch
        if depth < far or not view.has_backdrop:
            rounded = wp.vec3i(_NORMAL_STEPS * hit.normal + wp.vec3(128.5))
            facing = rounded[0] | rounded[1] << 8 | rounded[2] << 16
            if first.colour[3] and _is_flat(canvas, first, hit.geom, facing):
                return first
            centre = _sight(lens, float(x), float(y))
            across, up = centre + wp.vec3(1.0 / lens[0], 0.0, 0.0), centre + wp.vec3(0.0, 1.0 / lens[1], 0.0)
            sights = wp.matrix_from_rows(centre, across, up)
            colour = 255.0 * shade(g, palette, world, view.camera, tile, sights, origin, direction, hit)
            levels = wp.vec4ub(wp.vec4(colour[0], colour[1], colour[2], 255.0) + wp.vec4(0.5))
            return Sample(levels, depth, hit.geom, facing)
        dark = int(0)
        if wp.static(shadows):
            for light in range(g.shadow_lights.shape[1] if far < g.zfar else 0):
                point = eye + far * stretch * direction
                reach = shadow_reach(palette.lights, world, light, point, g.znear)
                if reach > 0.0 and is_blocked(g, world, view.slots, light, point, reach):
                    dark |= 1 << light
        return view.samples[dark, sample, y, x]

    @wp.kernel(module="unique", enable_backward=False, module_options=_options(features), launch_bounds=_OCCUPANCY)
    def cast_samples(
        g: Geometry, palette: Palette, canvas: Canvas, view: View, queue: Queue, blend: bool, first_thread: int,
        threads: int,
    ) -> None:  # fmt: skip
        for index in range(first_thread + wp.tid(), queue.length[0], threads):
            world, y, x = _locate(canvas, queue.entries[index])
            first = canvas.samples[world, y, x] if blend else Sample()
            mean, waiting = wp.vec4(first.colour), queue.entries[index] & 15
            while waiting:  # not a loop over all four, in which a GPU's threads would wait for each other's samples
                sample = wp.bit_count(~waiting & (waiting - 1))
                waiting &= waiting - 1
                seen = look(g, palette, canvas, view, world, y, x, sample, first)
                if blend:
                    mean += 0.25 * (wp.vec4(seen.colour) - wp.vec4(first.colour))
                else:
                    canvas.samples[world, y, x] = seen
            if blend:
                canvas.samples[world, y, x].colour = wp.vec4ub(mean + wp.vec4(0.5))

    return cast_samples


@wp.func
def _is_chosen(canvas: Canvas, world: int, y: int, x: int) -> bool:
    return canvas.chosen[world, y >> canvas.tile_shift, x >> canvas.tile_shift]


@wp.func
def _first(canvas: Canvas, view: View, world: int, y: int, x: int) -> Sample:
    return canvas.samples[world, y, x] if _is_chosen(canvas, world, y, x) else view.samples[0, 0, y, x]


@wp.func
def _fill_plain_cell(canvas: Canvas, view: View, world: int, y: int, x: int) -> bool:
    """Fill a cell of side 2 from its corners, if they show one smooth surface or only the backdrop."""
    if y + 2 >= canvas.samples.shape[1] or x + 2 >= canvas.samples.shape[2]:
        return False
    colours, depths, lowest, highest = wp.mat44(), wp.vec4(), wp.vec4(255.0), wp.vec4()
    first, smooth = canvas.samples[world, y, x], bool(True)
    for corner in range(4):
        seen = _first(canvas, view, world, y + (corner & 2), x + 2 * (corner & 1))
        colours[corner] = wp.vec4(seen.colour)
        depths[corner] = seen.depth
        smooth = smooth and seen.geom == first.geom
        lowest, highest = wp.min(lowest, colours[corner]), wp.max(highest, colours[corner])
    smooth = smooth and wp.max(highest - lowest) <= _PLAIN_CONTRAST
    if highest[3] > 0.0 and not (smooth and wp.max(depths) <= (1.0 + _PLAIN_SLOPE) * wp.min(depths)):
        return False
    for pixel in range(1, 4):
        row, column = y + (pixel >> 1), x + (pixel & 1)
        if highest[3] > 0.0:
            down, right = 0.5 * float(pixel >> 1), 0.5 * float(pixel & 1)
            weights = wp.vec4((1.0 - down) * (1.0 - right), (1.0 - down) * right, down * (1.0 - right), down * right)
            colour = wp.vec4ub(weights @ colours + wp.vec4(0.5))
            canvas.samples[world, row, column] = Sample(colour, wp.dot(weights, depths), first.geom, first.facing)
        else:
            canvas.samples[world, row, column] = view.samples[0, 0, row, column]
    return True


@wp.kernel
def fill_cells(canvas: Canvas, view: View, cells: Queue, rest: Queue, threads: int) -> None:
    """Fill the plain cells, and queue the other three pixels of those that are not."""
    for index in range(wp.tid(), cells.length[0], threads):
        world, y, x = _locate(canvas, cells.entries[index])
        if not _fill_plain_cell(canvas, view, world, y, x):
            rows, columns = wp.min(2, canvas.samples.shape[1] - y), wp.min(2, canvas.samples.shape[2] - x)
            start = wp.atomic_add(rest.length, 0, rows * columns - 1)
            for pixel in range(1, rows * columns):
                rest.entries[start + pixel - 1] = _entry(canvas, world, y + pixel // columns, x + pixel % columns, 1)


@wp.func
def _normal(seen: Sample) -> wp.vec3:
    rounded = wp.vec3i(seen.facing & 255, (seen.facing >> 8) & 255, seen.facing >> 16)
    return (wp.vec3(rounded) - wp.vec3(128.0)) / _NORMAL_STEPS


@wp.func
def _crosses_edge(canvas: Canvas, view: View, own: Sample, world: int, y: int, x: int) -> bool:
    """Return whether there is an edge between a pixel and this neighbour of it, other than the backdrop's own."""
    if y < 0 or x < 0 or x >= canvas.samples.shape[2]:
        return False
    other = _first(canvas, view, world, y, x)
    if not (own.colour[3] | other.colour[3]) or _is_flat(canvas, own, other.geom, other.facing):
        return False
    if canvas.skips_smooth and own.geom == other.geom and wp.dot(_normal(own), _normal(other)) > _SMOOTH:
        return False
    contrast = wp.abs(wp.vec4i(other.colour) - wp.vec4i(own.colour))
    return wp.max(contrast[0], wp.max(contrast[1], contrast[2])) > _EDGE_CONTRAST


@wp.kernel
def find_edges(canvas: Canvas, view: View, cells: Queue, edges: Queue, threads: int) -> None:
    """Queue those of a pixel's other samples that an edge may part from its first, which is low and to the left."""
    for index in range(wp.tid(), cells.length[0], threads):
        world, top, left = _locate(canvas, cells.entries[index])
        for y in range(top, wp.min(top + canvas.cell, canvas.samples.shape[1])):
            for x in range(left, wp.min(left + canvas.cell, canvas.samples.shape[2])):
                own = canvas.samples[world, y, x]
                samples = 0b1110 if _crosses_edge(canvas, view, own, world, y - 1, x) else 0
                samples |= 0b0100 if _crosses_edge(canvas, view, own, world, y, x - 1) else 0
                samples |= 0b1010 if _crosses_edge(canvas, view, own, world, y, x + 1) else 0
                if samples:
                    edges.entries[wp.atomic_add(edges.length, 0, 1)] = _entry(canvas, world, y, x, samples)


# In the last three, `lanes` threads share each row of pixels.


@wp.kernel
def resolve_colour(canvas: Canvas, view: View, lanes: int, rgb: wp.array3d[wp.vec3ub]) -> None:
    """Lay the pixels that differ over the backdrop."""
    world, y, lane = wp.tid()
    for x in range(lane, rgb.shape[2], lanes):
        colour = canvas.samples[world, y, x].colour if _is_chosen(canvas, world, y, x) else wp.vec4ub()
        rgb[world, y, x] = wp.vec3ub(colour[0], colour[1], colour[2]) if colour[3] else view.colour[y, x]


@wp.kernel
def resolve_depth(canvas: Canvas, view: View, lanes: int, depth: wp.array3d[float]) -> None:
    """Lay the chosen tiles' depths over the backdrop's."""
    world, y, lane = wp.tid()
    for x in range(lane, depth.shape[2], lanes):
        depth[world, y, x] = _first(canvas, view, world, y, x).depth


@wp.kernel
def resolve_segments(
    canvas: Canvas, view: View, lanes: int, geom_segment: wp.array[int], segments: wp.array3d[Any]
) -> None:
    """Lay the chosen tiles' segments over the backdrop's."""
    world, y, lane = wp.tid()
    for x in range(lane, segments.shape[2], lanes):
        geom = _first(canvas, view, world, y, x).geom
        segments[world, y, x] = segments.dtype(geom_segment[geom] if geom >= 0 else 0)


for _index in (wp.uint8, wp.int32):  # declared now, or the module would be compiled again for each
    wp.overload(resolve_segments, {"segments": wp.array3d[_index]})
