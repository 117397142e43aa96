"""The functions for one world, which `vmap` turns into one call into Warp for all worlds."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenvs.native.batching import merge_vmaps
from jaxenvs.rendering import inputs
from jaxenvs.rendering.appearance import Appearance
from jaxenvs.rendering.lenses import check_camera
from jaxenvs.rendering.sizes import Size, as_size
from jaxenvs.rendering.visual import Visual


class Picture(NamedTuple):
    """What a camera sees. The last two are there on request, and are both taken at `DEPTH_OFFSET` in each pixel.

    Attributes:
        rgb: uint8 colours, (height, width, 3).
        depth: float32 metres along the camera's axis, (height, width).
        segmentation: Indices into the visual's `segments`, (height, width). uint8 if that holds them, else int32.
    """

    rgb: jax.Array
    depth: jax.Array | None = None
    segmentation: jax.Array | None = None


def draw(
    visual: Visual,
    qpos: jax.Array,
    camera: str,
    size: Size,
    depth: bool = False,
    *,
    segmentation: bool = False,
    mocap_pos: jax.Array | None = None,
    mocap_quat: jax.Array | None = None,
    appearance: Appearance | None = None,
) -> Picture:
    """Return a camera's picture of one world. It has no side effects, so it is not rendered unless it is read.

    Mocap bodies are where the model has them, unless `mocap_pos` (nmocap, 3) or `mocap_quat` (nmocap, 4) is given.
    """
    check_camera(visual.model, camera)
    given = inputs.checked(visual, qpos, mocap_pos, mocap_quat, appearance)
    render = _function("pictures", visual, camera, as_size("size", size), tuple(given), bool(depth), bool(segmentation))
    return Picture(*_call(render, given))


def camera_matrices(
    visual: Visual,
    qpos: jax.Array,
    camera: str,
    size: Size,
    *,
    mocap_pos: jax.Array | None = None,
    mocap_quat: jax.Array | None = None,
    appearance: Appearance | None = None,
) -> tuple[jax.Array, jax.Array]:
    """Return the 3 x 3 intrinsics and the 4 x 4 camera-to-world pose of the picture that `draw` gives.

    They follow OpenCV: the camera's x points right, y down and z forward, and the top left pixel's centre is (0, 0).
    """
    check_camera(visual.model, camera)
    given = inputs.checked(visual, qpos, mocap_pos, mocap_quat, appearance)
    given = {name: value for name, value in given.items() if name not in inputs.COLOURING}
    intrinsics, pose = _call(_function("matrices", visual, camera, as_size("size", size), tuple(given)), given)
    return intrinsics, pose


def _call(function: Callable[[jax.Array], Any], given: dict[str, jax.Array]) -> Any:
    row = jax.lax.stop_gradient(jnp.concatenate([value.ravel() for value in given.values()]))
    return jax.tree.map(lambda results: results[0], function(row[None]))


@functools.cache
def _function(name: str, *arguments: Any) -> Callable[[jax.Array], Any]:
    from jaxenvs.rendering import calls  # importing Warp takes a second

    return merge_vmaps(jax.jit(getattr(calls, name)(*arguments)))
