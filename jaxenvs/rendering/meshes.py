"""The tree of a mesh or a height field, and where a ray meets it: MJX's on a GPU, and a wide one on a CPU."""

# mypy: disable-error-code="arg-type, empty-body, index, misc, operator"

import functools

import mujoco
import numpy as np
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering import wide_trees


class Tree:
    """The tree of one of a model's meshes or height fields, on the current device.

    Attributes:
        id: What `cast` finds it by.
        frame: Its axes in the geom's frame. MJX turns a mesh so that its triangles lie along them.
        centre, half_size: The box around it, along those axes.
    """

    def __init__(self, model: mujoco.MjModel, is_height_field: bool, index: int) -> None:
        if is_height_field:
            mesh, self.frame = mjx_private.build_hfield_bvh(model, index)[0], wp.mat33(np.eye(3))
        else:
            mesh, _, self.frame, _ = mjx_private.build_mesh_bvh(model, index)
        points = mesh.points.numpy()
        low, high = points.min(axis=0), points.max(axis=0)
        self.centre, self.half_size = wp.vec3((low + high) / 2), wp.vec3((high - low) / 2)
        if wp.get_device().is_cuda:
            self.memory, self.id = mesh, mesh.id
        else:
            self.memory = _wide(points[mesh.indices.numpy()].tobytes())
            self.id = self.memory.ptr


@functools.lru_cache(maxsize=128)  # a robot's tasks share its meshes
def _wide(corners: bytes) -> wp.array:
    return wp.array(wide_trees.build(np.frombuffer(corners, np.float32).reshape(-1, 3, 3)), device="cpu")


@wp.func
def longest_axis(vector: wp.vec3) -> int:
    """Return the index of the entry that is farthest from 0. On a CPU `wp.argmax` calls a library for each entry."""
    size = wp.abs(vector)
    return wp.where(size[2] > wp.max(size[0], size[1]), 2, wp.where(size[1] > size[0], 1, 0))


@wp.func_native("#ifdef __CUDA_ARCH__\nreturn true;\n#else\nreturn false;\n#endif\n")
def _on_gpu() -> bool: ...


@wp.func
def cast_binary(
    trees: wp.array[wp.uint64], tree: int, pos: wp.vec3, turn: wp.mat33, origin: wp.vec3, direction: wp.vec3,
    reach: float, first_hit: bool,
) -> tuple[float, wp.vec3, float, float, int]:  # fmt: skip
    """Do what `cast` does, in MJX's tree."""
    if first_hit:
        met = mjx_private.ray_mesh_any(trees, tree, pos, turn, origin, direction, reach)
        return wp.where(met, 0.0, -1.0), wp.vec3(), 0.0, 0.0, -1
    distance, normal, u, v, face, _tree = mjx_private.ray_mesh(trees, tree, pos, turn, origin, direction, reach, True)
    return distance, normal, u, v, face


@wp.func
def cast(
    trees: wp.array[wp.uint64], tree: int, pos: wp.vec3, turn: wp.mat33, origin: wp.vec3, direction: wp.vec3,
    reach: float, first_hit: bool,
) -> tuple[float, wp.vec3, float, float, int]:  # fmt: skip
    """Return the nearest triangle that faces a ray: its distance or -1, normal, two corners' weights and index.

    With `first_hit` the distance is 0 if there is any triangle, facing either way, and the rest means nothing.
    """
    if _on_gpu():
        distance, normal, u, v, face = cast_binary(trees, tree, pos, turn, origin, direction, reach, first_hit)
        return distance, normal, u, v, face
    along = direction @ turn
    found = wide_trees.walk(trees[tree], (origin - pos) @ turn, along, longest_axis(along), reach, first_hit)
    if first_hit or found[0, 0] < 0.0:
        return found[0, 0], wp.vec3(), 0.0, 0.0, -1
    outward = wp.normalize(turn @ wp.vec3(found[1, 0], found[1, 1], found[1, 2]))
    return found[0, 0], outward, found[0, 1], found[0, 2], int(found[0, 3])
