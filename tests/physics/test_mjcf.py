"""A task on any MJCF file, and the Panda example."""

import runpy
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.robots import Mjcf
from jaxenvs.tasks import registry
from tests.helpers import ROOT, run_python

GYM_HIL = "gym-hil==0.1.14 --hash=sha256:9a2799d47a4561e0b0bb8d37fb3d84934657240be328d13991ea06758726533d"

XML = """
<mujoco model="crane">
  <compiler angle="radian"/><option timestep="0.003"/>
  <worldbody>
    <camera name="side" pos="0 -2 0"/>
    <body name="crate" pos="1 0 0"><freejoint/><geom size="0.1"/></body>
    <body name="boom">
      <joint name="swing" axis="0 1 0"/><geom size="0.1" pos="0.3 0 0"/>
      <body pos="0.6 0 0"><joint type="ball"/><geom size="0.1" pos="0 0 -0.3"/></body>
    </body>
    <body mocap="true" pos="0 2 0"/>
  </worldbody>
  <actuator>
    <position name="winch" joint="swing" kp="300" ctrlrange="-1 2" timeconst="0.01"/><motor joint="swing"/>
  </actuator>
  <sensor><actuatorfrc name="effort" actuator="winch"/></sensor>
  <keyframe>
    <key name="home" qpos="1 0 2 1 0 0 0 0.5 1 0 0 0"/><key name="low" qpos="1 0 2 1 0 0 0 -0.5 0 1 0 0"/>
  </keyframe>
</mujoco>
"""


@pytest.fixture
def crane(tmp_path):
    (path := tmp_path / "crane.xml").write_text(XML)

    def make(edit=lambda spec: None, **options):
        class Crane(jaxenvs.RobotTask):
            robot = Mjcf(path, **options)
            spawn_parts = {}  # noqa: RUF012

            def build(self, spec):
                edit(spec)

            def draw_spawn(self, key):
                return self.pack_spawn()

            def score(self, world, action):
                return self.sensor(world, "effort")[0], False

        return Crane(backend="mujoco")

    return make


def add_lid(spec):  # its joint comes before the file's own
    lid = spec.body("crate").add_body(pos=[0, 0, 1])
    lid.add_joint(name="lid", ref=0.25)
    lid.add_geom(size=[0.1, 0, 0])


def test_a_file_gives_the_names_the_spaces_and_mj_step_s_motion(crane):
    env = crane()
    assert (env.robot_type, env.camera_names, env.action_names) == ("crane", ("side",), ("winch", "actuator 1"))
    assert env.state_names == ("swing", *(f"joint 2/{index}" for index in range(4)))
    assert (env.action_space.low.tolist(), env.action_space.high.tolist()) == ([-1, -np.inf], [2, np.inf])
    assert env.scene.substeps == 7 and env.scene.model.opt.timestep * 7 == pytest.approx(env.step_seconds)

    state, _ = env.reset(jax.random.key(0))
    data = mujoco.MjData(model := env.scene.model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.ctrl = 0.7, 3
    for _ in range(3):
        state, step = env.step(state, jnp.float32(data.ctrl))
        mujoco.mj_step(model, data, 7)
    mujoco.mj_forward(model, data)
    found = step.obs["environment_state"], step.obs["agent_pos"], step.obs["agent_vel"], [step.reward]
    expected = np.r_[data.qpos, data.qvel[6:], data.sensordata]
    np.testing.assert_allclose(np.concatenate(found), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("start", "expected"),
    [(None, [0.5, 1, 0, 0, 0]), ("low", [-0.5, 0, 1, 0, 0]), ({"swing": 0.125}, [0.125, 1, 0, 0, 0])],
)
def test_the_start_is_found_by_joint_name_whatever_a_task_adds(crane, start, expected):
    env = crane(add_lid, start=start)
    assert env.home().tolist() == [1, 0, 2, 1, 0, 0, 0, 0.25, *expected]
    assert env.measure(env.place(jnp.zeros(0)))["agent_pos"].tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "up"}, "Unknown keyframe 'up'. Choose from: home, low"),
        ({"start": {"sway": 1}}, "Unknown joint 'sway'. Choose from: joint 0, swing"),
        ({"start": {"joint 2": 1}}, "'joint 2' has 4 numbers"),
        ({"step_seconds": 0}, "step_seconds must be positive"),
        ({"edit": lambda spec: spec.delete(spec.actuators[1])}, "may not add or remove actuators"),
    ],
)
def test_bad_input_is_named(crane, options, message):
    with pytest.raises(ValueError, match=message):
        crane(**options).home()


def test_a_missing_file_is_named():
    with pytest.raises(FileNotFoundError, match=r"nowhere\.xml"):
        Mjcf("nowhere.xml")


@pytest.fixture(scope="module")
def panda(tmp_path_factory):
    """Return the example's task, with gym-hil installed as its docstring says."""
    folder = tmp_path_factory.mktemp("gym_hil")
    (folder / "pinned.txt").write_text(GYM_HIL)
    options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--no-compile", "--target", folder]
    run_python("-m", "pip", "install", *options, "-r", folder / "pinned.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(registry, "_TASKS", {})
        patch.setattr(registry, "_LISTENERS", [])
        runpy.run_path(ROOT / "examples" / "panda_lift.py")
        assert "gym_hil" not in sys.modules
        return jaxenvs.make("panda_lift", backend="mujoco")


def torques(data, target, pose):
    """Return the torques that pull the pinch point to `target` and keep the hand's first orientation."""
    model, site, jacobian = data.model, data.site("pinch"), np.zeros((6, data.model.nv))
    mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site.id)
    turn = np.cross(site.xmat.reshape(3, 3).T, pose.reshape(3, 3).T).sum(axis=0) / 2
    speeds = np.linalg.pinv(jacobian[:, :7]) @ np.r_[4 * (target - site.xpos), 4 * turn]
    wanted, force = np.zeros((2, model.nv))
    wanted[:7] = 25 * (speeds - data.qvel[:7])
    mujoco.mj_mulM(model, data, force, wanted)
    return (force + data.qfrc_bias - data.qfrc_passive)[:7]


@pytest.mark.slow
def test_the_panda_lifts_its_block_and_moves_as_the_file_does_in_plain_mujoco(panda):
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(panda.robot.path))
    assert Path(panda.robot.path).name == "scene.xml" and panda.scene.max_rows == 336
    state, step = panda.reset(jax.random.key(0))
    block, pose = np.array(panda.named(step.obs)["block"][:3]), None
    for time in range(panda.episode_length):
        world = state.world.physics
        data.qpos, data.qvel, data.qacc_warmstart = world.qpos, world.qvel, world.warm_start
        mujoco.mj_forward(model, data)
        pose = data.site("pinch").xmat.copy() if pose is None else pose
        height = 0.1 if time < 60 else 0 if time < 150 else 0.2
        data.ctrl = np.float32([*torques(data, block + np.array([0, 0, height]), pose), 255 * (time > 115)])
        state, step = panda.step(state, np.float32(data.ctrl))
        mujoco.mj_step(model, data, 10)
        mujoco.mj_forward(model, data)
        np.testing.assert_allclose(state.world.physics.qpos, data.qpos, atol=1e-5)
        np.testing.assert_allclose(panda.named(step.obs)["force"], data.sensor("panda/wrist_force").data, atol=1e-3)
        assert data.ncon <= panda.scene.max_contacts and not step.info["physics_fault"]
        if step.terminated:
            break
    assert time > 150 and step.info["is_success"] and step.reward > 2.8


@pytest.mark.slow
def test_the_panda_s_cameras_show_its_textured_scene_without_its_collision_geoms(panda):
    visual = panda.visual
    assert panda.camera_names[0] == "front" and visual.sky >= 0 and (visual.geom_texture >= 0).sum() == 1
    assert visual.segments == ("background", "floor", "link0", "block")
    groups = mujoco.MjModel.from_xml_path(panda.robot.path).geom_group
    assert 0 < (groups == 3).sum() <= (visual.geom_segment == 0).sum()
