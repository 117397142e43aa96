"""The renderer's calls from JAX into Warp. Each takes the worlds' rows, and works through a large batch in parts."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import warp as wp

from jaxenvs.native.warp_calls import ScratchCache, jax_function
from jaxenvs.rendering.lenses import intrinsics
from jaxenvs.rendering.poses import Poses
from jaxenvs.rendering.renderer import Renderer
from jaxenvs.rendering.sizes import Size
from jaxenvs.rendering.visual import Visual

_CACHED_BATCHES = 6

# These bound the scratch space of a part, which still fills a GPU.
_MOST_BYTES = 2**29
_MOST_WORLDS = 4096

_renderers, _poses = ScratchCache(Renderer, _CACHED_BATCHES), ScratchCache(Poses, _CACHED_BATCHES)


def pictures(
    visual: Visual, camera: str, size: Size, given: tuple[str, ...], depth: bool, segmentation: bool
) -> Callable[[jax.Array], Any]:
    """Return the function from rows to their colours, depths and segments. What is not asked for is None."""
    index = wp.uint8 if len(visual.segments) <= 256 else wp.int32
    fitting = max(1, _MOST_BYTES // Renderer.world_bytes(visual, size))

    def render(
        rows: wp.array2d[float],
        rgb: wp.array3d[wp.vec3ub],
        depths: wp.array3d[float],
        segments: wp.array3d[index],
    ) -> None:
        arrays = rows, rgb, depths if depth else None, segments if segmentation else None
        for part in _parts(arrays, min(fitting, _MOST_WORLDS)):
            _renderers(visual, size, len(part[0]), given).draw(camera, *part)

    call = jax_function(render, num_outputs=3)

    def batch(rows: jax.Array) -> Any:
        whole, unused = (len(rows), *size), (1, 1, 1)
        dims = {"rgb": whole, "depths": whole if depth else unused, "segments": whole if segmentation else unused}
        rgb, depths, segments = call(_padded(rows), output_dims=dims)
        return rgb, depths if depth else None, segments if segmentation else None

    return batch


def matrices(visual: Visual, camera: str, size: Size, given: tuple[str, ...]) -> Callable[[jax.Array], Any]:
    """Return the function from rows to their intrinsics and their camera-to-world poses."""
    index, lens = visual.model.camera(camera).id, wp.vec4(*intrinsics(visual.model, camera, size))

    def locate(rows: wp.array2d[float], inner: wp.array[wp.mat33], outer: wp.array[wp.mat44]) -> None:
        for part in _parts((rows, inner, outer), _MOST_WORLDS):
            _poses(visual, len(part[0]), given).matrices(index, lens, *part)

    call = jax_function(locate, num_outputs=2)
    return lambda rows: tuple(call(_padded(rows), output_dims=len(rows)))


def _parts(arrays: Sequence[Any], most: int) -> Iterator[Sequence[Any]]:
    """Yield the slices of a batch's arrays, of which some may be None. All have one length, so the last may overlap."""
    count = len(arrays[0])
    worlds = math.ceil(count / math.ceil(count / most))
    for start in (*range(0, count - worlds, worlds), count - worlds):
        yield [array if array is None or worlds == count else array[start : start + worlds] for array in arrays]


def _padded(rows: jax.Array) -> jax.Array:
    """Return rows that are not empty even if a scene has no joint, which Warp could neither slice nor copy."""
    return rows if rows.shape[1] else jnp.zeros((len(rows), 1), rows.dtype)
