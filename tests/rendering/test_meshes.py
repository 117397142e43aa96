"""A CPU's wide trees against MJX's, which a GPU walks."""

import numpy as np
import pytest
import warp as wp
from numpy.testing import assert_allclose

from jaxenvs.native import mjx_private
from jaxenvs.rendering import meshes, wide_trees
from tests.helpers import visual


@wp.kernel(enable_backward=False)
def both(trees: wp.array[wp.uint64], rays: wp.array2d[wp.vec3], first_hit: bool, out: wp.array3d[wp.vec3]):
    ray = wp.tid()
    pos, turn = wp.vec3(), 0.5 * wp.identity(3, dtype=float)  # twice as large
    distance, normal, u, v, face = meshes.cast(trees, 0, pos, turn, rays[ray, 0], rays[ray, 1], 1.0, first_hit)
    out[0, ray, 0] = wp.vec3(distance, u, v)
    out[0, ray, 1] = normal * float(face + 1)
    distance, normal, u, v, face = meshes.cast_binary(trees, 1, pos, turn, rays[ray, 0], rays[ray, 1], 1.0, first_hit)
    out[1, ray, 0] = wp.vec3(distance, u, v)
    out[1, ray, 1] = normal * float(face + 1)


def hits(ours, theirs, origins, directions, first_hit=False):
    rays, out = wp.array(np.stack([origins, directions], 1), dtype=wp.vec3), wp.zeros((2, len(origins), 2), wp.vec3)
    wp.launch(both, len(origins), [wp.array([ours, theirs], dtype=wp.uint64), rays, first_hit, out])
    return out.numpy().reshape(2, -1, 6)


@pytest.fixture(autouse=True)
def on_the_cpu():
    with wp.ScopedDevice("cpu"):
        yield


@pytest.mark.parametrize("first_hit", [False, True])
@pytest.mark.parametrize("geom", ["table", "vx300s_left/9_gripper_bar"])
def test_both_trees_give_the_same_hits_from_outside_and_inside_and_along_an_axis(geom, first_hit):
    model, random = visual("aloha_insertion").model, np.random.default_rng(0)
    index = model.geom(geom).dataid[0]
    ours, theirs = meshes.Tree(model, False, index), mjx_private.build_mesh_bvh(model, index)[0]
    targets = 2 * (np.array(ours.centre) + random.uniform(-1, 1, (3000, 3)) * np.array(ours.half_size))
    directions = np.r_[random.normal(size=(2700, 3)), np.tile(np.r_[np.eye(3), -np.eye(3)], (50, 1))]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    origins = targets - random.uniform(-0.1, 1.2, (3000, 1)) * directions
    wide, binary = hits(ours.id, theirs.id, origins, directions, first_hit)
    assert 0.2 < (binary[:, 0] >= 0).mean() < 0.9
    same = np.isclose(wide, binary, rtol=1e-4, atol=1e-3).all(axis=1)
    # Where two solids touch, MJX steps past the back of one and so misses the front of the other.
    stepped_past = (wide[:, 0] > 0) & ((binary[:, 0] < 0) | (binary[:, 0] > wide[:, 0]))
    assert same.mean() > 0.995 and (same | stepped_past).all()


@pytest.mark.parametrize("copies", [1, 9, 3000])
def test_a_tree_holds_a_lone_triangle_and_many_in_one_place(copies):
    triangles = np.tile(np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]]), (copies, 1, 1))
    ours = wp.array(wide_trees.build(triangles))
    theirs = wp.Mesh(wp.array(triangles[0], dtype=wp.vec3), wp.array([0, 1, 2], dtype=int))
    origins = [[0.2, 0.4, 0.5], [1.9, 1.9, 0.5], [np.nan] * 3]
    wide, _ = hits(ours.ptr, theirs.id, origins, [[0, 0, -1]] * 3)
    assert_allclose(wide[:, :3], [[0.5, 0.7, 0.1], [-1, 0, 0], [-1, 0, 0]], atol=1e-6)
