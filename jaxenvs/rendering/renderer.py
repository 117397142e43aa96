"""A batch of pictures in Warp: the poses, the geoms that each ray may hit, and the rays themselves.

A camera that stands still sees the same backdrop in every frame. That is rendered once, and then rays are cast only in
the tiles where something that moves, or its shadow, may show. There a pixel takes one sample, and up to four on an
edge. In a large image, four pixels of a smooth surface share one.
"""

import concurrent.futures
import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp
from numpy.lib.stride_tricks import sliding_window_view

from jaxenvs._internal.machine import usable_cores
from jaxenvs.native.warp_calls import ScratchCache
from jaxenvs.native.warp_graphs import record, replaced, setting_up
from jaxenvs.rendering import kernels, rays
from jaxenvs.rendering.culling import Culling
from jaxenvs.rendering.inputs import AIMING, COLOURING
from jaxenvs.rendering.kernels import Canvas, Queue, Sample, View
from jaxenvs.rendering.lenses import intrinsics
from jaxenvs.rendering.poses import Poses
from jaxenvs.rendering.rays import Geometry
from jaxenvs.rendering.shading import Shading
from jaxenvs.rendering.shapes import Shapes
from jaxenvs.rendering.sizes import Size
from jaxenvs.rendering.visual import Visual

# From this height on a pixel is finer than a robot's thin parts, so rays two pixels apart miss none of them.
_FINE_HEIGHT = 360

# A backdrop has four samples a pixel for each set of lights whose shadow may fall on it. Beyond these there is none.
_MOST_BACKDROP_SHADOWS = 2
_MOST_BACKDROP_SAMPLES = 2**24

_GPU_THREADS = 2**19

# Warp runs a kernel on one CPU core, so there the rays are shared out. Fewer pixels than this are not worth a thread.
_LEAST_SHARE = 2048
_CPU_THREADS = concurrent.futures.ThreadPoolExecutor(usable_cores(), "jaxenvs-rays")

_shapes = ScratchCache(Shapes, capacity=6)


class Renderer:
    """Scratch space for rendering a fixed number of worlds at one size, by any camera. No picture carries over."""

    def __init__(self, visual: Visual, size: Size, count: int, given: tuple[str, ...]) -> None:
        self.visual, self.size, self.count, self.given = visual, size, count, given
        self.shapes, self.poses = _shapes(visual), Poses(visual, count, given)
        self.shading = Shading(visual, self.poses.data, given)
        self.poses.targets |= {name: getattr(self.shading.palette, name) for name in COLOURING}
        self.cast = kernels.cast(self.shapes.kinds, self.shading.features)

        self.canvas = Canvas()
        self.canvas.cell, self.canvas.tile_shift, self.tiles = _tiling(size)
        if self.shading.features.rich:  # a texture may have detail between rays that are two pixels apart
            self.canvas.cell = 1
        else:  # patterns smooth their own edges, and would otherwise put one in most pixels
            self.canvas.skips_smooth = "texture" in given
            self.canvas.skips_flat = "texture" in given or not self.shading.features.shadows
        self.canvas.samples = wp.empty((count, *size), dtype=Sample)
        self.canvas.chosen = wp.empty((count, *self.tiles), dtype=bool)
        self.cells, self.pixels = Queue(), Queue()
        for queue, side in ((self.cells, self.canvas.cell), (self.pixels, 1)):
            most = max(count * math.prod(math.ceil(pixels / side) for pixels in size), math.prod(size))
            queue.entries, queue.length = wp.empty(most, dtype=int), wp.zeros(1, dtype=int)

        self.lights = self.shading.shadow_lights.shape[1]
        self.culling = Culling(self.shapes, count, self.tiles, self.lights)
        model, poses = visual.model, self.poses
        rest = types.SimpleNamespace(
            znear=model.vis.map.znear * model.stat.extent,
            zfar=model.vis.map.zfar * model.stat.extent,
        )
        sources = rest, self.culling, self.shapes, self.shading, poses, poses.data, poses.model
        self.geometry = rays.gather(Geometry, *sources)
        self.geom_segment = wp.array(visual.geom_segment, dtype=int)
        self.on_gpu = wp.get_device().is_cuda
        self.threads = min(self.canvas.samples.size, _GPU_THREADS) if self.on_gpu else 1
        self.cameras: dict[str, tuple[View, list[Callable[[], None]]]] = {}

    @staticmethod
    def world_bytes(visual: Visual, size: Size) -> int:
        """Return about how much scratch space one world takes."""
        pixel = wp.types.type_size_in_bytes(Sample) + 8  # and its place in both queues
        lights = int(visual.model.light_castshadow.sum())
        return pixel * math.prod(size) + Culling.world_bytes(visual, _tiling(size)[2], lights)

    def draw(
        self, camera: str, rows: wp.array, rgb: wp.array, depth: wp.array | None, segments: wp.array | None
    ) -> None:
        """Write a camera's pictures of the worlds of these rows."""
        self.poses.put(rows)
        if camera not in self.cameras:
            with setting_up():
                self.cameras[camera] = self._set_up(camera)
        view, stages = self.cameras[camera]
        for stage in stages:
            stage()
        lanes = self.size[1] if self.on_gpu else 1
        dim, inputs = (self.count, self.size[0], lanes), [self.canvas, view, lanes]
        wp.launch(kernels.resolve_colour, dim, [*inputs, rgb])
        if depth is not None:
            wp.launch(kernels.resolve_depth, dim, [*inputs, depth])
        if segments is not None:
            wp.launch(kernels.resolve_segments, dim, [*inputs, self.geom_segment, segments])

    def _set_up(self, camera: str) -> tuple[View, list[Callable[[], None]]]:
        """Return a camera's view, and the stages of a frame."""
        model, view = self.visual.model, View()
        view.camera, view.lens = model.camera(camera).id, wp.vec4(*intrinsics(model, camera, self.size))
        view.camera_fov, view.slots = self.poses.camera_fov, self.geometry.slots
        alike = self.visual.is_still(camera) and {*AIMING, *COLOURING}.isdisjoint(self.given)
        samples = 4 * math.prod(self.size) * 2**self.lights
        if alike and self.lights <= _MOST_BACKDROP_SHADOWS and samples <= _MOST_BACKDROP_SAMPLES:
            self._paint_backdrop(view)

        def begin() -> None:
            self._pose(self.geometry, view)
            self._choose(self.canvas, view, self.count, sample=0)

        rounds = [(begin, self.cells, False)]
        if self.canvas.cell > 1:
            rounds.append((functools.partial(self._refine, kernels.fill_cells, view), self.pixels, False))
        rounds.append((functools.partial(self._refine, kernels.find_edges, view), self.pixels, True))
        stages = []
        for choose, queue, blend in rounds:  # on a CPU the rays are cast by several threads, which a graph cannot hold
            stages += [choose if self.on_gpu else record(choose), self._caster(self.geometry, view, queue, blend)]
            if not self.on_gpu:
                stages[-1]()
        return view, [record(*stages)] if self.on_gpu else stages

    def _pose(self, geometry: Geometry, view: View) -> None:
        self.poses.update()
        self.shading.update()
        wp.launch(kernels.project_tiles, self.count, [self.geometry, self.canvas, view, self.culling.camera_grids])
        self.culling.update(geometry, view.camera, margin=bool(view.has_backdrop) / 2**self.canvas.tile_shift)

    def _choose(self, canvas: Canvas, view: View, worlds: int, sample: int) -> None:
        self.cells.length.zero_()
        wp.launch(kernels.choose_tiles, (*self.tiles, worlds), [self.geometry, canvas, view, sample, self.cells])

    def _refine(self, choose: wp.Kernel, view: View) -> None:
        self.pixels.length.zero_()
        wp.launch(choose, self.threads, [self.canvas, view, self.cells, self.pixels, self.threads])

    def _caster(self, geometry: Geometry, view: View, queue: Queue, blend: bool) -> Callable[[], None]:
        """Return the function that casts a queue's rays."""
        inputs = [geometry, self.shading.palette, self.canvas, view, queue, blend]
        if self.on_gpu:
            return lambda: wp.launch(self.cast, self.threads, [*inputs, 0, self.threads], block_dim=kernels.CAST_BLOCK)

        @functools.cache
        def launches(threads: int) -> list[wp.Launch]:
            # They can overlap because this kernel has no atomics and no tiles. With tiles on the stack, even a kernel
            # that has none would swap a static pointer to them and write through it.
            with replaced(wp.config, "enable_tiles_in_stack_memory", False):
                return [wp.launch(self.cast, 1, [*inputs, i, threads], record_cmd=True) for i in range(threads)]

        length = queue.length.numpy()  # a view

        def cast() -> None:
            own, *others = launches(min(usable_cores(), 1 + int(length[0]) // _LEAST_SHARE))
            try:
                shares = _CPU_THREADS.map(wp.Launch.launch, others)
            except RuntimeError:  # Python is exiting, and has stopped its pools
                shares = map(wp.Launch.launch, others)
            own.launch()
            list(shares)

        return cast

    def _paint_backdrop(self, view: View) -> None:
        empty, canvas = rays.gather(Geometry, self.geometry), rays.gather(Canvas, self.canvas)
        view.slots = empty.slots = wp.vec2i(self.shapes.movers, self.geometry.slots[1])
        canvas.cell = 1
        self._pose(empty, view)
        samples: Any = np.empty((2**self.lights, 4, *self.size), self.canvas.samples.dtype.numpy_dtype())
        for empty.dark, sample in np.ndindex(samples.shape[:2]):
            self._choose(canvas, view, worlds=1, sample=sample)
            self._caster(empty, view, self.cells, blend=False)()
            samples[empty.dark, sample] = self.canvas.samples[0].numpy()
        samples["colour"][0, ..., 3] = 0
        view.samples = wp.array(samples, dtype=Sample)
        view.colour = wp.array((samples["colour"][0, ..., :3].mean(axis=0) + 0.5).astype(np.uint8), dtype=wp.vec3ub)
        view.tile_depths = wp.array(self._tile_depths(samples["depth"][0, 0]), dtype=wp.vec2)
        view.slots, view.has_backdrop = wp.vec2i(0, self.shapes.movers), True

    def _tile_depths(self, depth: np.ndarray) -> np.ndarray:
        """Return the least and the greatest depth of a surface in each tile or in the pixels next to it."""
        side = 2**self.canvas.tile_shift
        around = sliding_window_view(np.pad(depth, (1, side), "edge"), (side + 2, side + 2))[::side, ::side]
        surface: dict[str, Any] = {"axis": (2, 3), "where": around < np.float32(self.geometry.zfar)}
        return np.stack([around.min(**surface, initial=np.inf), around.max(**surface, initial=0)], axis=-1)


def _tiling(size: Size) -> tuple[int, int, Size]:
    """Return `Canvas.cell`, `Canvas.tile_shift`, and the number of rows and columns of tiles."""
    cell, shift = (2, 3) if size[0] >= _FINE_HEIGHT else (1, 2)
    return cell, shift, (math.ceil(size[0] / 2**shift), math.ceil(size[1] / 2**shift))
