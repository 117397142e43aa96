"""A batch of pictures as one call into Warp: kinematics, a refit of the ray caster's boxes, and the rays themselves.

A camera that stands still sees the same backdrop in every frame. That is drawn once, and then rays are cast only in
the tiles where something that moves, or its shadow, may show. There each pixel takes one sample, and four on an edge.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import warp as wp
from mujoco.mjx.third_party import mujoco_warp as mjw
from numpy.lib.stride_tricks import sliding_window_view

from jaxenvs.physics.warp_calls import ScratchCache, jax_function, record
from jaxenvs.rendering import kernels, rays
from jaxenvs.rendering.sizes import Size
from jaxenvs.rendering.visual import Visual

_CACHED_BATCHES = 6

# A larger batch is drawn in parts. That bounds the scratch space, at 16 bytes a pixel, and still fills a GPU.
_MOST_PIXELS = 2**25
_MOST_WORLDS = 4096

_GPU_THREADS = 2**19


def build(visual: Visual, camera: str, size: Size, depth: bool) -> Callable[[jax.Array], Any]:
    """Return the function from rows of `qpos` to their colours and, if asked for, their depths."""

    def draw(qpos: wp.array, *images: wp.array) -> None:
        count = len(qpos)
        parts = math.ceil(count / min(_MOST_WORLDS, _MOST_PIXELS // math.prod(size)))
        worlds = math.ceil(count / parts)
        studio = _studios(visual, size, worlds)
        for start in (*range(0, count - worlds, worlds), count - worlds):  # the last part may overlap
            studio.draw(camera, *(array[start : start + worlds] for array in (qpos, *images)))

    def colours(qpos: wp.array2d[float], rgb: wp.array4d[wp.uint8]) -> None:
        draw(qpos, rgb)

    def colours_and_depths(qpos: wp.array2d[float], rgb: wp.array4d[wp.uint8], depths: wp.array3d[float]) -> None:
        draw(qpos, rgb, depths)

    call = jax_function(colours_and_depths, num_outputs=2) if depth else jax_function(colours, num_outputs=1)
    return lambda qpos: call(qpos, output_dims={"rgb": (len(qpos), *size, 3), "depths": (len(qpos), *size)})


class _Studio:
    """Scratch space for drawing a fixed number of worlds at one size, by any camera. No picture carries over."""

    def __init__(self, visual: Visual, size: Size, count: int) -> None:
        model = visual.model
        self.visual, self.size, self.count = visual, size, count
        self.model, self.data = mjw.put_model(model), mjw.make_data(model, nworld=count, naconmax=0, njmax=0)
        self.context = mjw.create_render_context(model, count, cam_active=[], use_textures=False)
        self.geometry, self.lights = rays.geometry(self.model, self.data, self.context), rays.lights(model)
        self.cast = kernels.cast(self.context.geom_ray_types, bool(self.lights.casts_shadow.numpy().any()))

        self.movers, moving = kernels.Movers(), visual.moving_geoms
        self.movers.geom = wp.array(moving, dtype=int)
        self.movers.centre = wp.array(model.geom_aabb[moving, :3], dtype=wp.vec3)
        self.movers.half_size = wp.array(model.geom_aabb[moving, 3:], dtype=wp.vec3)

        self.film = kernels.Film()
        self.film.tile_shift = 3 if size[0] > 240 else 2
        self.tiles = tuple(math.ceil(side / 2**self.film.tile_shift) for side in size)
        self.film.colour = wp.empty((count, *size), dtype=wp.vec4ub)
        self.film.depth = wp.empty((count, *size), dtype=float)
        self.film.changed = wp.empty((count, *self.tiles), dtype=bool)
        self.pixels, self.edges = kernels.Queue(), kernels.Queue()
        for queue in (self.pixels, self.edges):
            queue.pixels, queue.length = wp.empty(self.film.colour.size, dtype=int), wp.zeros(1, dtype=int)
        self.threads = min(self.film.colour.size, _GPU_THREADS) if wp.get_device().is_cuda else 1
        self.cameras: dict[str, tuple[kernels.View, wp.Graph]] = {}

    def draw(self, camera: str, qpos: wp.array, rgb: wp.array, depth: wp.array | None = None) -> None:
        if camera not in self.cameras:
            self.cameras[camera] = self._set_up(camera)
        view, graph = self.cameras[camera]
        wp.copy(self.data.qpos, qpos)
        wp.capture_launch(graph)
        wp.launch(kernels.develop_colour, self.film.colour.shape, [self.film, view, rgb])
        if depth is not None:
            wp.launch(kernels.develop_depth, self.film.colour.shape, [self.film, view, depth])

    def _set_up(self, camera: str) -> tuple[kernels.View, wp.Graph]:
        view, lens = kernels.View(), self.visual.model.camera(camera)
        view.camera, view.pixel_size = lens.id, 2 * math.tan(math.radians(lens.fovy[0]) / 2) / self.size[0]
        if self.visual.is_still(camera):
            self._paint_backdrop(view)

        def expose() -> None:
            self._pose()
            self._sample(self.geometry, view, self.count)
            self._refine(self.geometry, view)

        return view, record(expose)

    def _pose(self) -> None:
        mjw.kinematics(self.model, self.data)
        mjw.camlight(self.model, self.data)
        mjw.refit_bvh(self.model, self.data, self.context)

    def _sample(self, geometry: rays.Geometry, view: kernels.View, worlds: int) -> None:
        self.pixels.length.zero_()
        scene = [geometry, self.lights]
        wp.launch(kernels.choose_tiles, (worlds, *self.tiles), [*scene, self.movers, self.film, view, self.pixels])
        self._cast(geometry, view, self.pixels, first=True)

    def _refine(self, geometry: rays.Geometry, view: kernels.View) -> None:
        self.edges.length.zero_()
        wp.launch(kernels.find_edges, self.threads, [self.film, view, self.pixels, self.edges, self.threads])
        self._cast(geometry, view, self.edges, first=False)

    def _cast(self, geometry: rays.Geometry, view: kernels.View, queue: kernels.Queue, first: bool) -> None:
        inputs = [geometry, self.lights, self.film, view, queue, first, self.threads]
        wp.launch(self.cast, self.threads, inputs, block_dim=self.model.block_dim.render)

    def _paint_backdrop(self, view: kernels.View) -> None:
        colours = self.visual.model.geom_rgba.copy()
        colours[self.visual.moving_geoms] = 0  # rays pass through a geom whose alpha is 0
        empty = rays.geometry(self.model, self.data, self.context)
        empty.geom_rgba = wp.array(colours[None], dtype=wp.vec4)
        self._pose()
        self._sample(empty, view, worlds=1)
        view.first_sample, view.depth = wp.clone(self.film.colour[0]), wp.clone(self.film.depth[0])
        self._refine(empty, view)
        view.colour = wp.clone(self.film.colour[0])
        view.tile_depths = wp.array(self._tile_depths(view.depth.numpy()), dtype=wp.vec2)
        view.has_backdrop = True

    def _tile_depths(self, depth: np.ndarray) -> np.ndarray:
        """Return the least and the greatest depth of a surface within two pixels of each tile."""
        side = 2**self.film.tile_shift
        padded = np.pad(depth, (2, side + 1), "edge")
        around = sliding_window_view(padded, (side + 4, side + 4))[::side, ::side]
        surface: dict[str, Any] = {"axis": (2, 3), "where": around < np.float32(self.context.zfar)}
        return np.stack([around.min(**surface, initial=np.inf), around.max(**surface, initial=0)], axis=-1)


_studios = ScratchCache(_Studio, _CACHED_BATCHES)
