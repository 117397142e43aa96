"""Depths, masks and camera matrices, against each other and against MuJoCo's `mj_ray`."""

import functools

import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from jaxenvs import rendering
from jaxenvs.rendering import DEPTH_OFFSET, Appearance, Visual, calls
from tests.helpers import assert_same_bits, pick

SIZE = (45, 60)

# It has the kinds of geom and of light that ALOHA has, and so shares its kernel.
SCENE = """
<mujoco>
  <statistic extent="2"/>
  <asset><mesh name="wedge" vertex="0 0 0  .2 0 0  0 .15 0  .05 .05 .2" scale="{s} {s} {s}"/></asset>
  <worldbody>
    <light type="directional" pos="0 0 2" dir="0.3 0.2 -1"/>
    <camera name="still" pos="0 -1 1" euler="45 0 0" fovy="50"/>
    <camera name="lens" pos="0 -1 1" euler="45 0 0" resolution="8 5" sensorsize="4 2" focal="3 2.5" principal=".3 -.2"/>
    <camera name="plan" pos="0 0 2" projection="orthographic"/>
    <geom name="table" type="box" size=".6 .5 .02" pos="0 0 -.02"/>
    <body name="toy" pos="-.2 0 .2" euler="10 20 30">
      <freejoint/>
      <geom type="box" size="{a} {b} {b}" pos="{b} 0 0" rgba="1 0 0 1"/>
      <body pos="{a} 0 {a}"><joint axis="0 1 0" pos="{b} 0 0"/><geom type="mesh" mesh="wedge" pos="0 {b} 0"/></body>
    </body>
    <body name="arm" pos=".3 -.5 .5">
      <joint axis="0 0 1"/>
      <geom type="box" size=".02 .1 .02" pos="0 .1 -.1"/>
      <camera name="wrist" euler="50 0 20" fovy="80"/>
      <camera name="chase" mode="targetbodycom" target="toy" pos="0 -.3 .3"/>
    </body>
    <body name="ghost" mocap="true" pos=".3 .2 .1"><geom type="box" size=".1 .05 .08" rgba="0 1 0 1"/></body>
  </worldbody>
</mujoco>"""
MOCAP = {"mocap_pos": np.array([[0.1, -0.2, 0.15]]), "mocap_quat": np.array([[0.8, 0.2, -0.4, 0.4]])}
LOOK = Appearance(
    camera_shift=np.array([0.1, -0.05, 0.08]), camera_turn=np.array([0.05, 0.1, -0.3]), camera_fov=1.2, size=1.4
)


def spec(size=1):
    return mujoco.MjSpec.from_string(SCENE.format(s=size, a=0.1 * size, b=0.05 * size))


@functools.cache
def visual():
    return Visual.of(spec())


def poses(count):
    return np.random.default_rng(0).normal(visual().model.qpos0, [0.03] * 3 + [0.3] * 6, (count, 9))


def edited(camera):
    """Return the visual with the changes of `LOOK` and `MOCAP` made to its model."""
    scene = spec(LOOK.size)
    lens, turn = scene.camera(camera), Rotation.from_quat(visual().model.camera(camera).quat, scalar_first=True)
    lens.pos = lens.pos + turn.apply(LOOK.camera_shift)
    lens.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    lens.quat = (turn * Rotation.from_rotvec(LOOK.camera_turn)).as_quat(scalar_first=True)
    lens.fovy = 2 * np.degrees(np.arctan(LOOK.camera_fov * np.tan(np.radians(lens.fovy / 2))))
    scene.body("ghost").pos, scene.body("ghost").quat = (value[0] for value in MOCAP.values())
    return Visual.of(scene)


def observe(seen, qpos, camera, size=SIZE, **options):
    picture = rendering.draw(seen, qpos, camera, size, True, segmentation=True, **options)
    return picture, rendering.camera_matrices(seen, qpos, camera, size, **options)


def posed(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    return data


def assert_mujoco_sees_it(seen, qpos, picture, matrices, stride=1, rtol=1e-4):
    """Cast MuJoCo's rays where the matrices say that the depths were taken."""
    model, (picture, (intrinsics, pose)) = seen.model, jax.device_get((picture, matrices))
    data, geom, depths, segments = posed(model, qpos), np.zeros(1, np.int32), [], []
    rays = pose[:3, :3] @ np.linalg.inv(np.float64(intrinsics))
    for y, x in list(np.ndindex(picture.depth.shape))[::stride]:
        sight = rays @ [x + DEPTH_OFFSET[0], y + DEPTH_OFFSET[1], 1]
        distance = mujoco.mj_ray(model, data, np.float64(pose[:3, 3]), sight, None, True, -1, geom)
        depths.append(distance if distance >= 0 else model.vis.map.zfar * model.stat.extent)
        segments.append(seen.geom_segment[geom[0]] if distance >= 0 else 0)
    assert len(set(segments)) >= 4
    assert (picture.segmentation.ravel()[::stride] == segments).mean() > 0.999
    assert np.isclose(picture.depth.ravel()[::stride], depths, rtol=rtol).mean() > 0.999


@pytest.mark.parametrize("camera", ["still", "lens", "wrist", "chase"])
def test_depths_masks_and_matrices_are_mujoco_s(camera):
    (qpos,), model = poses(1), visual().model
    picture, (intrinsics, pose) = observe(visual(), qpos, camera)
    assert picture.segmentation.dtype == np.uint8
    assert_mujoco_sees_it(visual(), qpos, picture, (intrinsics, pose))
    lens = posed(model, qpos).camera(camera)
    assert_allclose(pose, [*np.c_[lens.xmat.reshape(3, 3) * [1, -1, -1], lens.xpos], [0, 0, 0, 1]], atol=1e-5)


def test_the_intrinsics_are_opencv_s():
    still, lens = (rendering.camera_matrices(visual(), poses(1)[0], camera, SIZE)[0] for camera in ("still", "lens"))
    focal = 22.5 / np.tan(np.radians(25))
    assert_allclose(still, [[focal, 0, 29.5], [0, focal, 22], [0, 0, 1]], rtol=1e-6)
    # Where MuJoCo's OpenGL renderer shows a point that is straight ahead.
    assert_allclose(lens, [[45, 0, 29.5 - 4.5], [0, 56.25, 22 + 4.5], [0, 0, 1]], rtol=1e-6)


@pytest.mark.parametrize("camera", ["still", "wrist"])
def test_an_appearance_and_mocap_poses_equal_the_same_edit_of_the_model(camera):
    (qpos,), other = poses(1), edited(camera)
    ours, matrices = observe(visual(), qpos, camera, appearance=LOOK, **MOCAP)
    assert_mujoco_sees_it(other, qpos, ours, matrices)
    theirs, expected = observe(other, qpos, camera)
    for found, wanted in zip(matrices, expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
    assert (np.abs(np.int32(ours.rgb) - theirs.rgb) <= 1).mean() > 0.98  # a backdrop smooths every edge


def test_shared_rays_do_not_mix_segments_even_on_a_backdrop_with_resized_objects():
    (qpos,), look = poses(1), Appearance(size=0.6)
    found = observe(visual(), qpos, "still", (361, 403), appearance=look)
    assert_mujoco_sees_it(Visual.of(spec(0.6)), qpos, *found, stride=7, rtol=1e-3)


def test_each_world_has_its_own_inputs_and_the_same_bits_in_any_batch(monkeypatch):
    def world(qpos, share):
        look, mocap = jax.tree.map(lambda value: np.float32(value) * share, (LOOK, MOCAP))
        return observe(visual(), qpos, "wrist", appearance=look, **mocap)

    qpos, shares = poses(4), np.float32([1, 0.5, 0.75, 1.25])
    alone = [jax.device_get(world(*row)) for row in zip(qpos, shares, strict=True)]
    monkeypatch.setattr(calls, "_MOST_WORLDS", 3)
    together = jax.jit(jax.vmap(jax.vmap(world)))(qpos.reshape(2, 2, -1), shares.reshape(2, 2))
    for index, place in enumerate(np.ndindex(2, 2)):
        assert_same_bits(pick(together, place), alone[index])


def test_scratch_space_is_bounded_in_bytes(monkeypatch):
    size, made = (200, 300), []
    monkeypatch.setattr(calls, "_MOST_BYTES", 2**22)
    monkeypatch.setattr(
        calls, "_renderers", calls.ScratchCache(lambda *key: made.append(calls.Renderer(*key)) or made[-1], 6)
    )
    jax.block_until_ready(jax.vmap(lambda qpos: rendering.draw(visual(), qpos, "wrist", size))(poses(7)))
    (used,) = made
    arrays = used.canvas.samples, used.cells.entries, used.pixels.entries, used.culling.marks, used.culling.placed
    assert 2**21 < sum(array.capacity for array in arrays) <= 2**22


def test_depth_and_masks_are_left_out_unless_asked_for_and_change_no_colour():
    plain = rendering.draw(visual(), poses(1)[0], "still", SIZE)
    assert plain.depth is plain.segmentation is None
    assert_array_equal(plain.rgb, observe(visual(), poses(1)[0], "still")[0].rgb)


@pytest.mark.slow
def test_a_scene_without_joints_may_have_more_segments_than_a_byte_holds():
    scene = spec()
    for name in ("toy", "arm"):
        scene.delete(scene.body(name))
    for place in np.ndindex(20, 15):
        scene.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.02] * 3, pos=[*(np.divide(place, 20) - 0.4), 0.03]
        )
    seen = Visual.of(scene)
    picture, matrices = observe(seen, np.zeros(0), "still")
    assert picture.segmentation.dtype == np.int32 and picture.segmentation.max() > 255
    assert_mujoco_sees_it(seen, np.zeros(0), picture, matrices)


@pytest.mark.parametrize("function", [rendering.draw, rendering.camera_matrices])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"qpos": np.zeros(8)}, r"qpos must have the shape \(9,\), got \(8,\)"),
        ({"qpos": np.zeros((2, 9))}, "batch the call with jax.vmap"),
        ({"camera": "side"}, "Unknown camera 'side'. Choose from: still, lens"),
        ({"camera": "plan"}, "'plan' is orthographic"),
        ({"size": (0, 4)}, "size must be"),
        ({"mocap_pos": np.zeros(3)}, r"mocap_pos must have the shape \(1, 3\)"),
        ({"appearance": Appearance(color=np.zeros((2, 4)))}, r"\(5, 4\), a row for each of background, table, toy"),
        ({"appearance": {"size": 2}}, "must be a jaxenvs.rendering.Appearance"),
    ],
)
def test_a_bad_call_says_what_is_valid(function, change, message):
    with pytest.raises(ValueError, match=message):
        function(visual(), **{"qpos": np.zeros(9), "camera": "still", "size": SIZE} | change)
