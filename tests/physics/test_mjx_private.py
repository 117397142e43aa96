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
def probe(
    quat: wp.quat,
    matid: wp.array2d[int],
    rgba: wp.array2d[wp.vec4],
    materials: wp.array2d[wp.vec4],
    out: wp.array[wp.vec3],
):
    turn, up = mjx_private.quat_to_mat(quat), wp.vec3(0.0, 0.0, 1.0)
    for row in range(3):
        out[row] = turn[row]
    for ray in range(3):  # from outside, from inside, and past it
        origin = wp.vec3(wp.where(ray == 2, 5.0, 0.0), 0.0, wp.where(ray == 1, 2.0, 0.0))
        distance, _normal = ray_box(2.0 * up, turn, wp.vec3(0.3, 0.4, 0.5), origin, up, BOX)
        out[3][ray] = distance
    out[4] = mjx_private.vertex_normal(wp.vec3(0.28, 0.0, 0.96), up)
    out[5] = mjx_private.vertex_normal(wp.vec3(0.8, 0.0, 0.6), up)
    for geom in range(3):
        colour, material = mjx_private.geom_color(matid, rgba, materials, 0, geom)
        out[6 + geom] = wp.vec3(colour[0], colour[3], float(material))


def test_the_geometry_and_colour_functions():
    quat, turn, out = np.array([0.8, 0.2, -0.4, 0.4]), np.empty(9), wp.zeros(9, dtype=wp.vec3)
    mujoco.mju_quat2Mat(turn, quat)
    colours = [[[0.5, 0.5, 0.5, 1], [0.25, 0, 0, 1], [0.5, 0.5, 0.5, 1]]], [[[0.75, 0, 0, 0.5]]]
    arrays = wp.array([[0, 0, -1]], dtype=int), *(wp.array(rgba, dtype=wp.vec4) for rgba in colours)
    wp.launch(probe, 1, [wp.quat(*quat), *arrays, out])
    found, box = out.numpy(), ([0, 0, 2], turn, [0.3, 0.4, 0.5])
    starts = ([0, 0, 0], [0, 0, 2], [5, 0, 0])
    np.testing.assert_allclose(found[:3].ravel(), turn, atol=1e-6)
    distances = [mujoco.mju_rayGeom(*box, start, [0, 0, 1], mujoco.mjtGeom.mjGEOM_BOX) for start in starts]
    np.testing.assert_allclose(found[3], distances, atol=1e-6)
    np.testing.assert_allclose(found[4:6], [[0.28, 0, 0.96], [0, 0, 1]], atol=1e-6)  # a crease takes the face's normal
    np.testing.assert_allclose(found[6:], [[0.75, 0.5, 0], [0.25, 1, 0], [0.5, 1, -1]])


def test_the_material_constants_are_opengl_s_and_mujoco_s():
    material = mujoco.MjSpec().add_material()
    assert mjx_private.MAX_SHININESS == 128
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
        <light type="directional" dir="0.6 0 -0.8" diffuse=".7 .7 .7" specular=".4 .4 .4"/>
        <camera name="eye" pos="0 0 3" fovy="40"/>
        <geom type="box" size="5 5 0.1" pos="0 0 -0.1" rgba=".9 .6 .3 1"/>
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
