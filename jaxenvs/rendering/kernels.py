"""The Warp kernels that choose which rays to cast, in the order in which they run.

Pixels go into queues, so that a GPU's threads all have work. A queue's order varies, but no pixel depends on it.
"""

import functools

import warp as wp
from mujoco.mjx.third_party.mujoco_warp._src import math, ray

from jaxenvs.rendering import rays
from jaxenvs.rendering.rays import Geometry, Lights

wp.set_module_options({"enable_backward": False})

# OpenGL's four samples, as offsets right and down from a pixel's corner.
_SAMPLE_X = wp.vec4(0.375, 0.875, 0.125, 0.625)
_SAMPLE_Y = wp.vec4(0.875, 0.625, 0.375, 0.125)

# A pixel is on an edge if it differs from a neighbour by more than this many levels in some channel.
_EDGE_CONTRAST = 12


@wp.struct
class Queue:
    """Pixels, as indices into the flattened `Film.colour`."""

    pixels: wp.array[int]
    length: wp.array[int]


@wp.struct
class Film:
    """The pixels of all worlds, by world, row and column. Only those in the `changed` tiles hold anything."""

    colour: wp.array3d[wp.vec4ub]
    depth: wp.array3d[float]
    changed: wp.array3d[bool]
    tile_shift: int  # a tile's side is 2 to this power


@wp.struct
class View:
    """A camera, and what it sees when all that moves is taken away. A camera that moves has no such backdrop."""

    camera: int
    pixel_size: float  # at depth 1
    has_backdrop: bool
    first_sample: wp.array2d[wp.vec4ub]
    colour: wp.array2d[wp.vec4ub]
    depth: wp.array2d[float]
    tile_depths: wp.array2d[wp.vec2]  # the nearest and the farthest surface in and around each tile


@wp.struct
class Movers:
    """The geoms that move, and the box around each in its own frame."""

    geom: wp.array[int]
    centre: wp.array[wp.vec3]
    half_size: wp.array[wp.vec3]


@wp.func
def _sight(film: Film, view: View, x: float, y: float) -> wp.vec3:
    """Return the point at depth 1, in the camera's frame, that a place in the image shows."""
    right, up = x - 0.5 * float(film.colour.shape[2]), 0.5 * float(film.colour.shape[1]) - y
    return wp.vec3(right * view.pixel_size, up * view.pixel_size, -1.0)


@wp.func
def _locate(film: Film, pixel: int) -> tuple[int, int, int]:
    row = pixel // film.colour.shape[2]
    return row // film.colour.shape[1], row % film.colour.shape[1], pixel % film.colour.shape[2]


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
            turn = math.quat_to_mat(g.geom_xquat[world, geom])
            box = movers.half_size[mover] + wp.vec3(margin)
            distance, _sides, _normal = ray.ray_box(
                offset + turn @ movers.centre[mover], turn, box, wp.vec3(), direction
            )
            if distance >= 0.0:
                return True
    return False


@wp.func
def _may_change(
    g: Geometry, lamps: Lights, movers: Movers, film: Film, view: View, world: int, row: int, column: int
) -> bool:
    """Return whether something that moves, or its shadow, may show in a tile or in the pixels next to it."""
    side = float(1 << film.tile_shift)
    eye = g.cam_xpos[world, view.camera]
    sight = g.cam_xmat[world, view.camera] @ _sight(film, view, (float(column) + 0.5) * side, (float(row) + 0.5) * side)
    spread = wp.sqrt(2.0) * (0.5 * side + 1.0) * view.pixel_size
    if _meets_mover(g, movers, world, eye, wp.normalize(sight), 0.0, spread):
        return True
    near, far = view.tile_depths[row, column][0], view.tile_depths[row, column][1]
    if near <= far:
        middle, radius = eye + 0.5 * (near + far) * sight, 0.5 * (far - near) * wp.length(sight) + spread * far
        for lamp in range(lamps.direction.shape[0]):
            if lamps.casts_shadow[lamp] and _meets_mover(g, movers, world, middle, -lamps.direction[lamp], radius, 0.0):
                return True
    return False


@wp.kernel
def choose_tiles(g: Geometry, lamps: Lights, movers: Movers, film: Film, view: View, queue: Queue) -> None:
    """Queue the pixels of each tile that may differ from the backdrop."""
    world, row, column = wp.tid()
    changed = not view.has_backdrop or _may_change(g, lamps, movers, film, view, world, row, column)
    film.changed[world, row, column] = changed
    if changed:
        height, width, side = film.colour.shape[1], film.colour.shape[2], 1 << film.tile_shift
        rows, columns = wp.min(side, height - row * side), wp.min(side, width - column * side)
        start = wp.atomic_add(queue.length, 0, rows * columns)
        corner = (world * height + row * side) * width + column * side
        for y in range(rows):
            for x in range(columns):
                queue.pixels[start + y * columns + x] = corner + y * width + x


@functools.cache
def cast(geom_types: tuple[int, ...], shadows: bool) -> wp.Kernel:
    """Return the kernel that casts the first sample of each queued pixel, or else blends in the other three."""
    trace = rays.tracer(geom_types, shadows)

    @wp.kernel(module="unique", enable_backward=False, module_options={"fast_math": True})
    def cast_samples(
        g: Geometry, lamps: Lights, film: Film, view: View, queue: Queue, first: bool, threads: int
    ) -> None:
        for entry in range(wp.tid(), queue.length[0], threads):
            world, y, x = _locate(film, queue.pixels[entry])
            total, begin, end = wp.vec3(), 0, 1
            if not first:
                known = film.colour[world, y, x]
                total, begin, end = wp.vec3(float(known[0]), float(known[1]), float(known[2])), 1, 4
            for sample in range(begin, end):
                sight = _sight(film, view, float(x) + _SAMPLE_X[sample], float(y) + _SAMPLE_Y[sample])
                colour, depth = trace(g, lamps, world, view.camera, sight)
                total += 255.0 * colour
                if first:
                    film.depth[world, y, x] = depth
            mean = total / float(end) + wp.vec3(0.5)
            film.colour[world, y, x] = wp.vec4ub(wp.uint8(mean[0]), wp.uint8(mean[1]), wp.uint8(mean[2]), wp.uint8(0))

    return cast_samples


@wp.func
def _is_changed(film: Film, world: int, y: int, x: int) -> bool:
    return film.changed[world, y >> film.tile_shift, x >> film.tile_shift]


@wp.func
def _first_sample(film: Film, view: View, world: int, y: int, x: int) -> wp.vec4i:
    row, column = wp.clamp(y, 0, film.colour.shape[1] - 1), wp.clamp(x, 0, film.colour.shape[2] - 1)
    if _is_changed(film, world, row, column):
        return wp.vec4i(film.colour[world, row, column])
    return wp.vec4i(view.first_sample[row, column])


@wp.kernel
def find_edges(film: Film, view: View, queue: Queue, edges: Queue, threads: int) -> None:
    """Queue the pixels that need more than one sample."""
    for entry in range(wp.tid(), queue.length[0], threads):
        world, y, x = _locate(film, queue.pixels[entry])
        own, contrast = _first_sample(film, view, world, y, x), wp.vec4i()
        for step in range(-1, 2, 2):
            contrast = wp.max(contrast, wp.abs(_first_sample(film, view, world, y + step, x) - own))
            contrast = wp.max(contrast, wp.abs(_first_sample(film, view, world, y, x + step) - own))
        if wp.max(contrast) > _EDGE_CONTRAST:
            edges.pixels[wp.atomic_add(edges.length, 0, 1)] = queue.pixels[entry]


@wp.kernel
def develop_colour(film: Film, view: View, rgb: wp.array4d[wp.uint8]) -> None:
    """Lay the changed tiles over the backdrop."""
    world, y, x = wp.tid()
    colour = film.colour[world, y, x] if _is_changed(film, world, y, x) else view.colour[y, x]
    for channel in range(3):
        rgb[world, y, x, channel] = colour[channel]


@wp.kernel
def develop_depth(film: Film, view: View, depth: wp.array3d[float]) -> None:
    """Lay the changed tiles' depths over the backdrop's."""
    world, y, x = wp.tid()
    depth[world, y, x] = film.depth[world, y, x] if _is_changed(film, world, y, x) else view.depth[y, x]
