"""The tree of a mesh or a height field, and where a ray meets it, by MJX's functions."""

# mypy: disable-error-code="arg-type, index, misc, operator"

import mujoco
import numpy as np
import warp as wp

from jaxenvs.native import mjx_private

_LEAF_SIZE = 4  # half as many nodes as with MJX's 2, and so fewer cache misses


class Tree:
    """The tree of one of a model's meshes or height fields, on the current device.

    Attributes:
        mesh: Warp's, whose `id` is what `cast` finds it by.
        frame: Its axes in the geom's frame. MJX turns a mesh so that its triangles lie along them.
        centre, half_size: The box around it, along those axes.
    """

    def __init__(self, model: mujoco.MjModel, is_height_field: bool, index: int) -> None:
        if is_height_field:
            mesh, self.frame = mjx_private.build_hfield_bvh(model, index)[0], wp.mat33(np.eye(3))
        else:
            mesh, _, self.frame, _ = mjx_private.build_mesh_bvh(model, index, leaf_size=_LEAF_SIZE)
        points = mesh.points.numpy()
        low, high = points.min(axis=0), points.max(axis=0)
        self.centre, self.half_size = wp.vec3((low + high) / 2), wp.vec3((high - low) / 2)
        self.mesh = mesh


@wp.func
def longest_axis(vector: wp.vec3) -> int:
    """Return the index of the entry that is farthest from 0. On a CPU `wp.argmax` calls a library for each entry."""
    size = wp.abs(vector)
    return wp.where(size[2] > wp.max(size[0], size[1]), 2, wp.where(size[1] > size[0], 1, 0))


@wp.func
def cast(
    trees: wp.array[wp.uint64], tree: int, pos: wp.vec3, turn: wp.mat33, origin: wp.vec3, direction: wp.vec3,
    reach: float, first_hit: bool,
) -> tuple[float, wp.vec3, float, float, int]:  # fmt: skip
    """Return the nearest triangle that faces a ray: its distance or -1, normal, two corners' weights and index.

    With `first_hit` the distance is 0 if there is any triangle, facing either way, and the rest means nothing.
    """
    if first_hit:
        met = mjx_private.ray_mesh_any(trees, tree, pos, turn, origin, direction, reach)
        return wp.where(met, 0.0, -1.0), wp.vec3(), 0.0, 0.0, -1
    distance, normal, u, v, face, _tree = mjx_private.ray_mesh(trees, tree, pos, turn, origin, direction, reach, True)
    return distance, normal, u, v, face
