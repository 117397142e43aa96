"""Each private name of MJX's that we use still means what we take it to. MuJoCo itself is the judge."""

import types

import mujoco
import numpy as np
import pytest
import warp as wp
from mujoco.mjx.third_party import mujoco_warp as mjw

import jaxenvs
from jaxenvs import physics, rendering
from jaxenvs.native import mjx_private
from jaxenvs.physics import engine_mjx
from tests.helpers import ROOT, assert_same_bits


def test_no_other_file_imports_them():
    files = [path.name for path in (ROOT / "jaxenvs").rglob("*.py") if "mujoco_warp._src" in path.read_text()]
    assert files == ["mjx_private.py"]


BOX = int(mujoco.mjtGeom.mjGEOM_BOX)
ray_box = mjx_private.make_ray_primitive((BOX,))


@wp.kernel(enable_backward=False)
def probe(quat: wp.quat, out: wp.array[wp.vec3]):
    turn, up = mjx_private.quat_to_mat(quat), wp.vec3(0.0, 0.0, 1.0)
    for row in range(3):
        out[row] = turn[row]
    for ray in range(3):  # from outside, from inside, and past it
        origin = wp.vec3(wp.where(ray == 2, 5.0, 0.0), 0.0, wp.where(ray == 1, 2.0, 0.0))
        distance, _normal = ray_box(2.0 * up, turn, wp.vec3(0.3, 0.4, 0.5), origin, up, BOX)
        out[3][ray] = distance
    out[4] = mjx_private.vertex_normal(wp.vec3(0.28, 0.0, 0.96), up)
    out[5] = mjx_private.vertex_normal(wp.vec3(0.8, 0.0, 0.6), up)
    for side in range(2):  # from its front, and from behind
        way = (2.0 * float(side) - 1.0) * up
        distance, _normal = mjx_private.ray_plane(wp.vec3(), wp.identity(3, dtype=float), wp.vec3(), -2.0 * way, way)
        out[6][side] = distance
    out[7] = mjx_private.quat_to_mat(mjx_private.quat_z2vec(wp.vec3(3.0, 0.0, 4.0))) @ up


def test_the_geometry_functions():
    quat, turn, out = np.array([0.8, 0.2, -0.4, 0.4]), np.empty(9), wp.zeros(8, dtype=wp.vec3)
    mujoco.mju_quat2Mat(turn, quat)
    wp.launch(probe, 1, [wp.quat(*quat), out])
    found, box = out.numpy(), ([0, 0, 2], turn, [0.3, 0.4, 0.5])
    starts = ([0, 0, 0], [0, 0, 2], [5, 0, 0])
    np.testing.assert_allclose(found[:3].ravel(), turn, atol=1e-6)
    distances = [mujoco.mju_rayGeom(*box, start, [0, 0, 1], mujoco.mjtGeom.mjGEOM_BOX) for start in starts]
    np.testing.assert_allclose(found[3], distances, atol=1e-6)
    np.testing.assert_allclose(found[4:6], [[0.28, 0, 0.96], [0, 0, 1]], atol=1e-6)  # a crease takes the face's normal
    np.testing.assert_allclose(found[6:], [[2, -1, 0], [0.6, 0, 0.8]], atol=1e-6)


@wp.kernel(enable_backward=False)
def probe_textures(
    sky: wp.Texture2D, zero: wp.array[int], face: wp.array[wp.vec3i], uvs: wp.array[wp.vec2], out: wp.array[wp.vec2]
):
    size, repeat, up = wp.vec3(2.0, 4.0, 1.0), wp.vec2(3.0, 5.0), wp.vec3(0.0, 0.0, 1.0)
    top, side = wp.vec3(1.0, 2.0, 1.0), wp.vec3(0.0, 2.0, 2.0)
    for kind in range(7):
        if kind == 0:
            uv, offset, repeats = mjx_private.texture_plane(top, size, repeat, True)
        elif kind == 1:
            uv, offset, repeats = mjx_private.texture_box(top, up, size, repeat, False)
        elif kind == 2:
            uv, offset, repeats = mjx_private.texture_hfield(top, size, repeat, False)
        elif kind == 3:
            uv, offset, repeats = mjx_private.texture_ellipsoid(side, size, repeat, False, True)
        elif kind == 4:
            uv, offset, repeats = mjx_private.texture_capsule(side, size, repeat, False)
        elif kind == 5:
            uv, offset, repeats = mjx_private.texture_cylinder(side, wp.vec3(0.0, 1.0, 0.0), size, repeat, False)
        else:
            uv, offset, repeats = mjx_private.texture_mesh(
                zero, top, size, repeat, False, 0, 0, 0.5, 0.25, face, uvs, zero
            )
        out[kind] = wp.cw_mul(uv, repeats) + offset
    for axis in range(3):
        way = wp.identity(3, dtype=float)[axis]
        out[7 + axis] = wp.vec2(
            mjx_private.sample_skybox(sky, 1.0, way)[0], mjx_private.sample_skybox(sky, 1.0, -way)[0]
        )


@pytest.mark.slow
def test_the_texture_functions():
    """Their meaning is held here, and their agreement with MuJoCo by tests/rendering/test_scenes.py."""
    spec, faces = mujoco.MjSpec(), np.arange(6, dtype=np.uint8).repeat(4).reshape(6, 1, 4)
    spec.add_texture(
        name="t", type=mujoco.mjtTexture.mjTEXTURE_2D, width=1, height=6, nchannel=4
    ).data = faces.tobytes()
    np.testing.assert_array_equal(mjx_private.texture_pixels(spec.compile(), 0), faces)
    mesh = wp.zeros(1, dtype=int), wp.array([[0, 1, 2]], dtype=wp.vec3i), wp.array(np.eye(3, 2), dtype=wp.vec2)
    sky, out = wp.Texture2D(faces), wp.zeros(10, dtype=wp.vec2)
    wp.launch(probe_textures, 1, [sky, *mesh, out])
    coordinates = [[1.5, 1], *[[0.75, 0.25]] * 2, *[[0.25, 0.25]] * 3, [0.5, 0.25]]
    np.testing.assert_allclose(out.numpy()[:7] / [3, 5], coordinates, atol=1e-6)
    np.testing.assert_allclose(255 * out.numpy()[7:], [[0, 1], [5, 4], [2, 3]], atol=0.01)


def test_the_material_constants_are_opengl_s_and_mujoco_s():
    material = mujoco.MjSpec().add_material()
    assert mjx_private.MAX_SHININESS == 128
    assert mjx_private.UNLIT_AMBIENT == 0.3  # as in the scene "no_light" of tests/rendering/scenes.py
    assert (material.specular, 128 * material.shininess) == (
        mjx_private.DEFAULT_SPECULAR,
        mjx_private.DEFAULT_SHININESS,
    )


@pytest.mark.slow
def test_the_ray_caster_and_the_lighting():
    """Depths are `mj_ray`'s, and colours are Blinn-Phong's with hard shadows."""
    spec = mujoco.MjSpec.from_string("""
    <mujoco>
      <visual><headlight ambient=".2 .2 .2" diffuse="0 0 0" specular="0 0 0"/></visual>
      <worldbody>
        <light type="directional" pos="-3 0 4" dir="0.6 0 -0.8" diffuse=".7 .7 .7" specular=".4 .4 .4"/>
        <camera name="eye" pos="0 0 3" fovy="40"/>
        <geom type="cylinder" size="5 0.1" pos="0 0 -0.1" rgba=".9 .6 .3 1"/>
        <body pos="-0.3 0 0.7"><freejoint/><geom size="0.4" rgba=".9 .6 .3 1"/></body>
      </worldbody>
    </mujoco>""")
    visual, side, beam = rendering.Visual.of(spec), 64, np.array([0.6, 0, -0.8])
    picture, data = rendering.draw(visual, visual.model.qpos0, "eye", (side, side), True), mujoco.MjData(visual.model)
    mujoco.mj_forward(visual.model, data)
    eye, geom, normal = data.cam_xpos[0], np.zeros(1, np.int32), np.zeros(3)
    depths, reds = np.zeros((2, side, side))
    for y, x in np.ndindex(side, side):
        sight = np.r_[np.tan(np.radians(20)) * (np.array([x + 0.375, side - y - 0.875]) * 2 / side - 1), -1]
        depths[y, x] = mujoco.mj_ray(visual.model, data, eye, sight, None, True, -1, geom, normal)
        point = eye + depths[y, x] * sight + 1e-4 * normal
        lit = mujoco.mj_ray(visual.model, data, point, -beam, None, True, -1, geom) < 0
        halfway = -beam - sight / np.linalg.norm(sight)
        gloss = 0.4 * 0.5 * max(normal @ halfway / np.linalg.norm(halfway), 0) ** 64
        reds[y, x] = 255 * (0.9 * 0.2 + lit * (0.9 * 0.7 * max(-beam @ normal, 0) + gloss))
    error = np.abs(picture.rgb[..., 0] - reds)
    np.testing.assert_allclose(picture.depth, depths, rtol=1e-3)
    assert (error < 1).mean() > 0.95  # edges are smoothed
    assert np.median(error[reds < 47]) < 1 and np.median(error[reds > 215]) < 1  # the shadow, and the highlight


def one_step(scene, idle, monkeypatch):
    """Return the result of two substeps from a random state, and the kernels that were launched."""
    launch, launched = wp.launch, set()
    with monkeypatch.context() as patch:
        patch.setattr(wp, "launch", lambda kernel, *a, **k: (launched.add(kernel), launch(kernel, *a, **k)))
        batch = engine_mjx.Batch(scene, (), True, 2)
        batch.idle = idle
        rows = np.random.default_rng(0).normal(scene.idle_row, 0.05, (2, len(scene.idle_row)))
        batch.put(wp.array(rows, dtype=float))
        for stage in (batch.begin, batch.substep, batch.substep):
            stage()
    batch.finish()
    return types.SimpleNamespace(
        result=(batch.state.numpy(), batch.data.sensordata.numpy()), kernels=set(map(mjx_private.kernel_name, launched))
    )


ARM = """
<mujoco>
  <worldbody>
    <site name="anchor" pos="0.3 0 0"/>
    <body {body}>
      <joint name="j" axis="0 1 0" {joint}/><geom size="0.1" pos="0.3 0 0"/><site name="tip" pos="0.3 0 0"/>
    </body>
  </worldbody>
  <actuator><motor gear="100 0 100" {motor}/></actuator>
  {more}
</mujoco>
"""
PLAIN = {"body": "", "joint": "", "motor": 'joint="j"', "more": ""}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["aloha_transfer_cube", "xarm_lift"])
def test_the_idle_kernels_exist_and_change_no_bit(task, monkeypatch):
    scene = jaxenvs.make(task).scene
    idle = mjx_private.idle_kernels(scene.model)
    lean, whole = one_step(scene, idle, monkeypatch), one_step(scene, set(), monkeypatch)
    assert len(idle) >= 6 and whole.kernels - lean.kernels == idle
    assert_same_bits(lean.result, whole.result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "kernel"),
    [
        ({"body": 'gravcomp="1"'}, "_gravity_force"),
        ({"joint": 'stiffness="50"'}, "_spring_damper_dof_passive"),
        ({"joint": 'damping="5"'}, "_spring_damper_dof_passive"),
        ({"motor": 'joint="j" damping="0.01"'}, "_spring_damper_dof_passive"),
        ({"joint": 'actuatorfrcrange="-0.01 0.01"'}, "_qfrc_actuator_gravcomp_limits"),
        ({"motor": 'site="tip"'}, "_site_local_to_global"),
        ({"more": '<equality><connect site1="anchor" site2="tip"/></equality>'}, "_site_local_to_global"),
    ],
)
def test_a_kernel_is_kept_in_a_scene_that_needs_it(change, kernel, monkeypatch):
    scene = physics.Scene(mujoco.MjModel.from_xml_string(ARM.format(**PLAIN | change)), 2, 4, 16)
    lean, whole, wrong = (
        one_step(scene, idle, monkeypatch) for idle in (mjx_private.idle_kernels(scene.model), set(), {kernel})
    )
    assert_same_bits(lean.result, whole.result)
    assert not np.array_equal(wrong.result[0], whole.result[0])


@pytest.mark.slow
def test_mjx_calls_the_control_callback_between_the_rows_and_the_solver():
    scene = jaxenvs.make("xarm_lift").scene
    batch, seen = engine_mjx.Batch(scene, (), False, 1), []
    batch.model.callback.control = lambda _, data: seen.append((data.nefc.numpy()[0], data.solver_niter.numpy()[0]))
    mjw.forward(batch.model, batch.data)
    assert seen == [(batch.data.nefc.numpy()[0], 0)] and seen[0][0] > 0 < batch.data.solver_niter.numpy()[0]
