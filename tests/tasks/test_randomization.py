import copy
import dataclasses

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs import physics
from jaxenvs.physics.scaling import scaled_fields
from jaxenvs.transforms import AutoReset
from tests.helpers import BACKENDS, MUJOCO_TASKS, SLOW_MJX, assert_same_bits, pick

RANGES = {"mass": (0.5, 2), "friction": (0.3, 1.2), "gain": (0.7, 1.3)}


def play(env, task, seeds, length):
    return jax.jit(jax.vmap(lambda key: jaxenvs.rollout(env, jaxenvs.expert(task), key, length)))(jaxenvs.keys(seeds))


@pytest.mark.parametrize("task", ["aloha_insertion", "xarm_lift"])
def test_derived_constants_are_those_of_mujoco(task):
    model = copy.copy(jaxenvs.make(task).scene.model)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    fields = scaled_fields(model, {"mass": np.float32(3)})
    robot = model.body_mass[:8].copy()
    for name in ("body_mass", "body_inertia", "dof_armature"):
        getattr(model, name)[:] = fields[name]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    np.testing.assert_allclose(model.body_mass[:8], robot, rtol=1e-6)
    for name in ("body_subtreemass", "body_invweight0", "dof_invweight0", "dof_M0"):
        np.testing.assert_allclose(fields[name], getattr(model, name), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("quantity", RANGES)
def test_a_world_moves_as_in_a_model_with_its_constants(quantity, backend):
    env = jaxenvs.make("xarm_lift", backend=backend, randomize={quantity: RANGES[quantity]})
    run = play(env, "xarm_lift", range(3), 22)
    model = copy.copy(env.scene.model)
    for name, values in scaled_fields(model, {quantity: run.first.info[f"{quantity}_scale"][2]}).items():
        getattr(model, name)[:] = values
    fixed, nominal = dataclasses.replace(env.scene, model=model), jaxenvs.make("xarm_lift", backend=backend)

    class Rigged(jaxenvs.robots.Xarm):
        def compile(self, spec):
            return fixed

    class Fixed(type(env)):
        robot = Rigged(file="lift.xml")
        sensed_starts = True

        def draw_world(self, key):
            return nominal.draw_world(key)

    ours = run.steps.obs["environment_state"][2]
    alike, plain = (play(other, "xarm_lift", [2], 22).steps.obs for other in (Fixed(backend=backend), nominal))
    assert (
        np.abs(ours - alike["environment_state"][0]).max() < 0.05 * np.abs(ours - plain["environment_state"][0]).max()
    )


@pytest.mark.slow
def test_the_engines_agree_and_worlds_stay_independent():
    envs = [jaxenvs.make("aloha_transfer_cube", backend=backend, randomize=RANGES) for backend in BACKENDS]
    runs = [play(env, "aloha_transfer_cube", range(4), 120) for env in envs]
    np.testing.assert_allclose(*(run.steps.obs["environment_state"][..., :3] for run in runs), atol=0.003)
    for env, run in zip(envs, runs, strict=True):
        assert_same_bits(play(env, "aloha_transfer_cube", [3], 120), pick(run, [3]))


@pytest.mark.slow
def test_each_reset_draws_within_the_ranges_and_keeps_the_start():
    run = play(
        AutoReset()(jaxenvs.make("aloha_stack", randomize=RANGES, episode_length=2)), "aloha_stack", range(50), 4
    )
    for name, (low, high) in RANGES.items():
        scales = np.asarray(run.steps.info[f"{name}_scale"])
        np.testing.assert_array_equal(scales[:, 0::2], scales[:, 1::2])
        assert len(np.unique(scales)) == 100
        np.testing.assert_allclose([scales.min(), scales.max()], [low, high], atol=0.1 * (high - low))
    plain = play(jaxenvs.make("aloha_stack"), "aloha_stack", range(50), 4)
    assert_same_bits(run.first.obs, plain.first.obs)
    assert set(plain.first.info) == {"is_success", "physics_fault"}


@pytest.mark.parametrize(
    ("task", "randomize", "message"),
    [
        ("xarm_lift", {"mass": (0, 2)}, "with 0 < low <= high"),
        ("xarm_lift", True, "randomize must look like"),
        ("pusht", {"mass": (1, 2)}, "quantity to randomize.* 'mass'"),
    ],
)
def test_bad_ranges_are_refused(task, randomize, message):
    with pytest.raises(ValueError, match=message):
        jaxenvs.make(task, randomize=randomize)


MOTOR = '<actuator><motor joint="arm"/></actuator>'
MOCAP = """
<worldbody><body mocap="true"><site name="lead"/></body></worldbody>
<equality><weld site1="lead" site2="arm"/></equality>
"""


def sliding_box(joint="<freejoint/>", extra=""):
    """A box on a floor that it touches through an explicit pair alone."""
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <default><geom contype="0" conaffinity="0"/></default>
      <worldbody>
        <geom name="floor" type="plane" size="2 2 0.1"/>
        <body pos="0 0 0.02">{joint}<geom name="box" type="box" size="0.1 0.1 0.02"/><site name="box"/></body>
        <body pos="1 0 1"><joint name="arm" type="slide" axis="1 0 0"/><geom size="0.1"/><site name="arm"/></body>
      </worldbody>
      <contact><pair geom1="floor" geom2="box" friction="0.4 0.4"/></contact>
      {extra}
    </mujoco>""")


@pytest.mark.parametrize("backend", SLOW_MJX)
def test_friction_scales_explicit_pairs(backend):
    scene = physics.Scene(sliding_box(), substeps=100, max_contacts=8, max_rows=32)

    def slide(scale):
        state = physics.PhysicsState.at_rest(scene, scene.model.qpos0)
        state = state.replace(qvel=state.qvel.at[0].set(2), scales={"friction": scale})
        return physics.step(scene, state, physics.Controls(np.zeros(0)), backend=backend)[0].qvel[0]

    scales = np.float32([0.25, 0.5, 1])
    np.testing.assert_allclose(2 - jax.jit(jax.vmap(slide))(scales), 0.4 * scales * 9.81 * 0.2, rtol=0.1)


@pytest.mark.parametrize("drive", [MOTOR, MOCAP], ids=["motor", "mocap"])
def test_mass_scales_an_object_on_slides_but_not_what_is_driven(drive):
    model = sliding_box('<joint type="slide"/>', drive)
    np.testing.assert_allclose(scaled_fields(model, {"mass": 3.0})["body_mass"][1:3], model.body_mass[1:3] * [3, 1])


@pytest.mark.parametrize("task", MUJOCO_TASKS)
def test_mass_leaves_the_robots_alone(task):
    model = jaxenvs.make(task).scene.model
    scaled = scaled_fields(model, {"mass": 3.0})["body_mass"] > 2 * model.body_mass
    assert set(model.body_rootid[scaled]) == set(model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])


def test_mass_scales_the_loose_share_of_a_tendons_weight():
    tendon = '<tendon><spatial><site site="box"/><site site="arm"/></spatial></tendon>'
    model = sliding_box(extra=tendon + MOTOR)
    fields = scaled_fields(model, {"mass": np.float32(3)})
    model.body_mass[:], model.body_inertia[:] = fields["body_mass"], fields["body_inertia"]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    np.testing.assert_allclose(fields["tendon_invweight0"], model.tendon_invweight0, rtol=1e-5)


@pytest.mark.parametrize(
    ("quantity", "parts", "message"),
    [
        ("friction", {"extra": '<option><flag override="enable"/></option>'}, "override"),
        ("gain", {}, "no actuator"),
        ("gain", {"extra": '<actuator><general joint="arm" gaintype="user"/></actuator>'}, "plain servos"),
    ],
)
def test_a_factor_that_would_not_take_effect_is_refused(quantity, parts, message):
    with pytest.raises(ValueError, match=f"Cannot randomize {quantity}: .*{message}"):
        scaled_fields(sliding_box(**parts), {quantity: np.float32(2)})
