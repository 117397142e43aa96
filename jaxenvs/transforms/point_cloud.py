"""Depth images as points in the world."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import rendering, spaces
from jaxenvs._internal.checks import check_choice, check_count, check_flag
from jaxenvs.arithmetic import numpy_promotion, product
from jaxenvs.core import Env, Observation, State
from jaxenvs.transforms.base import Transform, applied, out_of_order
from jaxenvs.transforms.normalize import normalized_keys
from jaxenvs.transforms.trees import MASK, as_space, boxes

_MOST_POINTS = 2**16  # whose square a uint32 holds

# Depth beyond this share of the far plane is the background's, also under noise.
_BACKGROUND = 0.9

_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclasses.dataclass(frozen=True)
class PointCloud(Transform):
    """Adds "point_cloud" to the observation: `count` of the points that "depth" shows, in metres in the world frame.

    The points are spread evenly over the pixels that qualify, which those of the background never do. With too few,
    all are taken and some are repeated. With none, the cloud is all zeros.

    Attributes:
        count: The number of points.
        cameras: One or several of the task's `cameras`. By default all of them.
        segments: Only the points of these of `env.segments`. It needs `segmentation=True`.
        crop: Only the points in this box: its lowest and its highest corner.
        colors: Whether each point's x, y and z are followed by its red, green and blue, from 0 to 1.
    """

    may_follow_reset: ClassVar[bool] = True

    count: int = 1024
    _: dataclasses.KW_ONLY
    cameras: str | Sequence[str] | None = None
    segments: str | Sequence[str] | None = None
    crop: Any = None
    colors: bool = False

    def __post_init__(self) -> None:
        check_count("count", self.count)
        if self.count > _MOST_POINTS:
            raise ValueError(f"count must be from 1 to {_MOST_POINTS}, got {self.count}.")
        check_flag("colors", self.colors)
        for field in ("cameras", "segments"):
            if (given := getattr(self, field)) is not None:
                names = [given] if isinstance(given, str) else given
                if not isinstance(names, Sequence) or not names:
                    raise ValueError(f"{field} must be a name, a list of names, or None for all. Got {given!r}.")
                object.__setattr__(self, field, tuple(dict.fromkeys(names)))
        if self.crop is not None:
            object.__setattr__(self, "crop", _corners(self.crop))

    def observation_space(self, env: Env) -> spaces.Dict:
        task: Any = env.unwrapped
        if not getattr(task, "depth", False):
            raise ValueError("PointCloud needs a task that is made with a pixel `obs_type` and depth=True.")
        for camera in self.cameras or ():
            check_choice("camera among the task's `cameras`", camera, task.cameras)
        for segment in self.segments or ():
            check_choice("segment", segment, env.segments[1:])
        if MASK in self._inputs(task) and not task.segmentation:
            raise ValueError("PointCloud needs a task that is made with segmentation=True, to tell segments apart.")
        self._check_order(env)
        if "point_cloud" in env.observation_space:
            raise ValueError('The observation already has "point_cloud". Rename it with RenameKeys first.')
        low, high = np.array([[-np.inf, np.inf]] * 3 + [[0, 1]] * 3 * self.colors).T
        return as_space(boxes(env.observation_space) | {"point_cloud": spaces.Box(low, high, (self.count, len(low)))})

    def _inputs(self, task: Any) -> list[str]:
        """Return the entries that it reads. Only a mask tells the background of a task without a `visual`."""
        return ["depth", *[MASK] * bool(self.segments or not hasattr(task, "visual")), *["pixels"] * self.colors]

    def _check_order(self, env: Any) -> None:
        names = self._inputs(env.unwrapped)
        for transform in reversed(applied(env)):
            inner, outer = boxes(env.env.observation_space), boxes(env.observation_space)
            if any(inner.get(name) != outer.get(name) or name in normalized_keys(transform) for name in names):
                raise out_of_order("PointCloud", transform.name, f"since it reads {' and '.join(names)} as rendered")
            if getattr(transform, "final_obs", False):
                raise out_of_order("PointCloud", transform.name, "or `final_obs` would have no cloud")
            env = env.env

    def observe(self, env: Env, state: State) -> tuple[State, Observation]:
        state, obs = env.observe(state)
        task: Any = env.unwrapped
        cameras = self.cameras or task.cameras
        images = {
            name: jnp.stack([obs[name][camera] for camera in cameras]) if task.pixels_by_camera else obs[name][None]
            for name in self._inputs(task)
        }
        matrices = map(jnp.stack, zip(*(env.camera_matrices(state, camera) for camera in cameras), strict=True))
        return state, obs | {"point_cloud": self._cloud(task, images, *matrices)}

    @numpy_promotion()
    def _cloud(self, task: Any, images: dict[str, jax.Array], intrinsics: jax.Array, poses: jax.Array) -> jax.Array:
        depth = images["depth"]
        if MASK in images:
            wanted = [task.segments.index(name) for name in self.segments or task.segments[1:]]
            kept = jnp.isin(images[MASK], np.array(wanted, np.int32))
        else:
            model = task.visual.model
            kept = depth < np.float32(_BACKGROUND * model.vis.map.zfar * model.stat.extent)
        kept &= depth > 0
        if self.crop:
            _, rows, columns = np.indices(depth.shape, np.int32, sparse=True)
            every = _lifted(intrinsics[:, None, None], poses[:, None, None], depth, rows, columns)
            for values, low, high in zip(every, *np.array(self.crop, np.float32), strict=True):
                kept &= (values >= low) & (values <= high)

        camera, row, column = chosen = jnp.unravel_index(_spread(kept.ravel(), self.count), depth.shape)
        cloud = jnp.stack(_lifted(intrinsics[camera], poses[camera], depth[chosen], row, column), axis=1)
        if self.colors:
            cloud = jnp.concatenate([cloud, product(images["pixels"][chosen], np.float32(1 / 255))], axis=1)
        return jnp.where(kept.any(), cloud, 0)


def _corners(crop: Any) -> tuple[tuple[float, ...], ...]:
    shaped = np.array(crop, object).shape == (2, 3) and np.asarray(crop).dtype.kind in "iuf"
    if not (shaped and all(low < high for low, high in zip(*crop, strict=True))):
        raise ValueError(f"crop must be a lowest (x, y, z) and a highest one above it, got {crop!r}.")
    return tuple(tuple(map(float, corner)) for corner in crop)


def _lifted(intrinsics: jax.Array, pose: jax.Array, depth: jax.Array, row: Any, column: Any) -> list[jax.Array]:
    """Return the world's x, y and z of the points that pixels show. The arguments broadcast."""
    sample = column + np.float32(rendering.DEPTH_OFFSET[0]), row + np.float32(rendering.DEPTH_OFFSET[1])
    slopes = (product(jnp.float32(sample[i]) - intrinsics[..., i, 2], 1 / intrinsics[..., i, i]) for i in (0, 1))
    local = [*(product(slope, depth) for slope in slopes), depth]
    return [sum((product(pose[..., i, j], local[j]) for j in range(3)), pose[..., i, 3]) for i in range(3)]


def _spread(kept: jax.Array, count: int) -> jax.Array:
    """Return the indices of `count` of the flags that are set: one from each of that many equal runs of them."""
    before = jnp.cumsum(kept, dtype=jnp.uint32)
    whole, rest = divmod(before[-1], np.uint32(count))
    runs = np.arange(count + 1, dtype=np.uint32)
    ends = runs * whole + runs * rest // np.uint32(count)
    # The place within a run varies, or the points could line up in the image's columns.
    places = product(np.float32(np.arange(count) * _GOLDEN % 1), jnp.diff(ends).astype(jnp.float32))
    found = jnp.searchsorted(before, ends[:-1] + places.astype(jnp.uint32), side="right", method="scan_unrolled")
    return jnp.minimum(found, len(kept) - 1)
