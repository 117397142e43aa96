"""A batch of pictures as one call into Warp: kinematics, a refit of the ray caster's boxes, and the rays themselves.

A camera that stands still sees the same backdrop in every frame. That is drawn once, and then rays are cast only in
the tiles where something that moves, or its shadow, may show. There a pixel takes one sample, and up to four on an
edge. In a large image, four pixels of a smooth surface share one.
"""

import concurrent.futures
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import warp as wp
from mujoco.mjx.third_party import mujoco_warp as mjw
from numpy.lib.stride_tricks import sliding_window_view

from jaxenvs._internal.machine import usable_cores
from jaxenvs.native.warp_calls import ScratchCache, jax_function
from jaxenvs.native.warp_graphs import record, replaced, setting_up
from jaxenvs.rendering import kernels, rays
from jaxenvs.rendering.kernels import Canvas, Queue, View
from jaxenvs.rendering.rays import Geometry
from jaxenvs.rendering.shading import Palette, Shading
from jaxenvs.rendering.sizes import Size
from jaxenvs.rendering.visual import MOVING, STILL, Visual

_CACHED_BATCHES = 6

# A larger batch is drawn in parts. That bounds the scratch space, at 16 bytes a pixel, and still fills a GPU.
_MOST_PIXELS = 2**25
_MOST_WORLDS = 4096

# From this height on a pixel is finer than a robot's thin parts, so rays two pixels apart miss none of them.
_FINE_HEIGHT = 360

_GPU_THREADS = 2**19

# Warp runs a kernel on one CPU core, so there the rays are shared out. Fewer pixels than this are not worth a thread.
_LEAST_SHARE = 256
_CPU_THREADS = concurrent.futures.ThreadPoolExecutor(usable_cores(), "jaxenvs-rays")


def build(visual: Visual, camera: str, size: Size, depth: bool) -> Callable[[jax.Array], Any]:
    """Return the function from rows of `qpos` to their colours and, if asked for, their depths."""

    def draw(qpos: wp.array, *images: wp.array) -> None:
        count = len(qpos)
        parts = math.ceil(count / min(_MOST_WORLDS, _MOST_PIXELS // math.prod(size)))
        worlds = math.ceil(count / parts)
        used = _renderers(visual, size, worlds)
        for start in (*range(0, count - worlds, worlds), count - worlds):  # the last part may overlap
            used.draw(camera, *(array[start : start + worlds] for array in (qpos, *images)))

    def colours(qpos: wp.array2d[float], rgb: wp.array4d[wp.uint8]) -> None:
        draw(qpos, rgb)

    def colours_and_depths(qpos: wp.array2d[float], rgb: wp.array4d[wp.uint8], depths: wp.array3d[float]) -> None:
        draw(qpos, rgb, depths)

    call = jax_function(colours_and_depths, num_outputs=2) if depth else jax_function(colours, num_outputs=1)
    return lambda qpos: call(qpos, output_dims={"rgb": (len(qpos), *size, 3), "depths": (len(qpos), *size)})


class _Renderer:
    """Scratch space for drawing a fixed number of worlds at one size, by any camera. No picture carries over."""

    def __init__(self, visual: Visual, size: Size, count: int) -> None:
        model = visual.model
        self.visual, self.size, self.count = visual, size, count
        self.model, self.data = mjw.put_model(model), mjw.make_data(model, nworld=count, naconmax=0, njmax=0)
        self.whole, self.moving = (
            mjw.create_render_context(model, count, cam_active=[], use_textures=False, enabled_geom_groups=groups)
            for groups in ([STILL, MOVING], [MOVING])
        )
        self.geometry = rays.gather(Geometry, self.whole, self.data, self.model)
        self.everything, self.shading = rays.gather(rays.Targets, self.whole), Shading(visual, self.data)
        self.cast = kernels.cast(self.whole.geom_ray_types, self.shading.features)

        self.movers, moving = kernels.Movers(), np.flatnonzero(model.geom_group == MOVING)
        self.movers.geom = wp.array(moving, dtype=int)
        self.movers.centre = wp.array(model.geom_aabb[moving, :3], dtype=wp.vec3)
        self.movers.half_size = wp.array(model.geom_aabb[moving, 3:], dtype=wp.vec3)

        self.canvas = Canvas()
        self.canvas.cell, self.canvas.tile_shift = (2, 3) if size[0] >= _FINE_HEIGHT else (1, 2)
        self.tiles = tuple(math.ceil(side / 2**self.canvas.tile_shift) for side in size)
        self.canvas.colour = wp.empty((count, *size), dtype=wp.vec4ub)
        self.canvas.depth = wp.empty((count, *size), dtype=float)
        self.canvas.chosen = wp.empty((count, *self.tiles), dtype=bool)
        self.cells, self.pixels = Queue(), Queue()
        for queue in (self.cells, self.pixels):
            queue.entries, queue.length = wp.empty(self.canvas.colour.size, dtype=int), wp.zeros(1, dtype=int)
        self.on_gpu = wp.get_device().is_cuda
        self.threads = min(self.canvas.colour.size, _GPU_THREADS) if self.on_gpu else 1
        self.cameras: dict[str, tuple[View, Callable[[], None]]] = {}
        self.pose = record(self._pose)

    def draw(self, camera: str, qpos: wp.array, rgb: wp.array, depth: wp.array | None = None) -> None:
        if camera not in self.cameras:
            with setting_up():
                self.cameras[camera] = self._set_up(camera)
        view, trace = self.cameras[camera]
        wp.copy(self.data.qpos, qpos)
        self.pose()
        trace()
        wp.launch(kernels.resolve_colour, self.canvas.colour.shape, [self.canvas, view, rgb])
        if depth is not None:
            wp.launch(kernels.resolve_depth, self.canvas.colour.shape, [self.canvas, view, depth])

    def _set_up(self, camera: str) -> tuple[View, Callable[[], None]]:
        view, lens = View(), self.visual.model.camera(camera)
        view.camera, view.pixel_size = lens.id, 2 * math.tan(math.radians(lens.fovy[0]) / 2) / self.size[0]
        view.targets = self.everything
        if self.visual.is_still(camera) and self.shading.has_backdrop:
            self._paint_backdrop(view)

        def trace() -> None:
            self._sample(self.geometry, self.shading.palette, self.canvas, view, self.count, sample=0)
            if self.canvas.cell > 1:
                self._refine(kernels.fill_cells, view, blend=False)
            self._refine(kernels.find_edges, view, blend=True)

        return view, record(trace) if self.on_gpu else trace

    def _pose(self) -> None:
        mjw.kinematics(self.model, self.data)
        mjw.camlight(self.model, self.data)
        self.shading.update()
        for context in (self.whole, self.moving):
            mjw.refit_bvh(self.model, self.data, context)

    def _sample(
        self, geometry: Geometry, palette: Palette, canvas: Canvas, view: View, worlds: int, sample: int
    ) -> None:
        self.cells.length.zero_()
        inputs = [geometry, palette, self.movers, canvas, view, sample, self.cells]
        wp.launch(kernels.choose_tiles, (worlds, *self.tiles), inputs)
        self._cast(geometry, palette, view, self.cells, blend=False)

    def _refine(self, choose: wp.Kernel, view: View, blend: bool) -> None:
        self.pixels.length.zero_()
        wp.launch(choose, self.threads, [self.canvas, view, self.cells, self.pixels, self.threads])
        self._cast(self.geometry, self.shading.palette, view, self.pixels, blend)

    def _cast(self, geometry: Geometry, palette: Palette, view: View, queue: Queue, blend: bool) -> None:
        inputs = [geometry, self.everything, palette, self.canvas, view, queue, blend]
        if self.on_gpu:
            wp.launch(self.cast, self.threads, [*inputs, 0, self.threads], block_dim=kernels.CAST_BLOCK)
            return
        threads = min(usable_cores(), 1 + int(queue.length.numpy()[0]) // _LEAST_SHARE)
        # Launches can overlap because this kernel has no atomics and no tiles. With tiles on the stack, even a kernel
        # that has none would swap a static pointer to them and write through it.
        with replaced(wp.config, "enable_tiles_in_stack_memory", False):
            own, *others = [wp.launch(self.cast, 1, [*inputs, i, threads], record_cmd=True) for i in range(threads)]
        try:
            shares = _CPU_THREADS.map(wp.Launch.launch, others)
        except RuntimeError:  # Python is exiting, and has stopped its pools
            shares = map(wp.Launch.launch, others)
        own.launch()
        list(shares)

    def _paint_backdrop(self, view: View) -> None:
        model, empty = self.visual.model, rays.gather(Geometry, self.geometry)
        # Rays pass through a geom whose alpha is 0.
        empty.geom_rgba = wp.array((model.geom_rgba * (model.geom_group == STILL)[:, None])[None], dtype=wp.vec4)
        canvas = rays.gather(Canvas, self.canvas)
        canvas.cell = 1

        def samples(palette: Palette) -> tuple[np.ndarray, np.ndarray]:
            colours, depths = np.empty((4, *self.size, 4), np.uint8), np.empty((4, *self.size), np.float32)
            for sample in range(4):
                self._sample(empty, palette, canvas, view, worlds=1, sample=sample)
                colours[sample], depths[sample] = self.canvas.colour[0].numpy(), self.canvas.depth[0].numpy()
            return colours, depths

        lit, depth = samples(self.shading.palette)
        lit[..., 3] = 0
        if self.shading.palette.sun >= 0:
            view.shaded = wp.array(samples(self.shading.sunless())[0], dtype=wp.vec4ub)
        view.lit, view.depth = wp.array(lit, dtype=wp.vec4ub), wp.array(depth, dtype=float)
        view.colour = wp.array((lit.mean(axis=0) + 0.5).astype(np.uint8), dtype=wp.vec4ub)
        view.tile_depths = wp.array(self._tile_depths(depth[0]), dtype=wp.vec2)
        view.targets, view.has_backdrop = rays.gather(rays.Targets, self.moving), True

    def _tile_depths(self, depth: np.ndarray) -> np.ndarray:
        """Return the least and the greatest depth of a surface in each tile or in the pixels next to it."""
        side = 2**self.canvas.tile_shift
        around = sliding_window_view(np.pad(depth, (1, side), "edge"), (side + 2, side + 2))[::side, ::side]
        surface: dict[str, Any] = {"axis": (2, 3), "where": around < np.float32(self.whole.zfar)}
        return np.stack([around.min(**surface, initial=np.inf), around.max(**surface, initial=0)], axis=-1)


_renderers = ScratchCache(_Renderer, _CACHED_BATCHES)
