import copy
import dataclasses

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.physics.scaling import scaled_fields
from jaxenvs.transforms import AutoReset
from tests.helpers import BACKENDS, assert_same_bits, pick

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
        np.testing.assert_allclose(fields[name][1:], getattr(model, name)[1:], rtol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("quantity", RANGES)
def test_a_world_moves_as_in_a_model_with_its_constants(quantity, backend):
    env = jaxenvs.make("xarm_lift", backend=backend, randomize={quantity: RANGES[quantity]})
    run = play(env, "xarm_lift", range(3), 22)
    model = copy.copy(env.scene.model)
    for name, values in scaled_fields(model, {quantity: run.first.info[f"{quantity}_scale"][2]}).items():
        getattr(model, name)[:] = values
    fixed, nominal = dataclasses.replace(env.scene, model=model), jaxenvs.make("xarm_lift", backend=backend)

    class Fixed(type(env)):
        scene = fixed

        def draw_world(self, key):
            return nominal.draw_world(key)

    ours = run.steps.obs["environment_state"][2]
    alike, plain = (play(other, "xarm_lift", [2], 22).steps.obs for other in (Fixed(backend=backend), nominal))
    assert (
        np.abs(ours - alike["environment_state"][0]).max() < 0.05 * np.abs(ours - plain["environment_state"][0]).max()
    )


def test_the_engines_agree_and_worlds_stay_independent():
    envs = [jaxenvs.make("aloha_transfer_cube", backend=backend, randomize=RANGES) for backend in BACKENDS]
    runs = [play(env, "aloha_transfer_cube", range(4), 120) for env in envs]
    np.testing.assert_allclose(*(run.steps.obs["environment_state"][..., :3] for run in runs), atol=0.003)
    for env, run in zip(envs, runs, strict=True):
        assert_same_bits(play(env, "aloha_transfer_cube", [3, 1], 120), pick(run, [3, 1]))


def test_each_reset_draws_within_the_ranges_and_keeps_the_start():
    run = play(AutoReset()(jaxenvs.make("xarm_reach", randomize=RANGES, episode_length=2)), "xarm_reach", range(50), 4)
    for name, (low, high) in RANGES.items():
        scales = np.asarray(run.steps.info[f"{name}_scale"])
        np.testing.assert_array_equal(scales[:, 0::2], scales[:, 1::2])
        assert len(np.unique(scales)) == 100
        np.testing.assert_allclose([scales.min(), scales.max()], [low, high], atol=0.1 * (high - low))
    plain = play(jaxenvs.make("xarm_reach"), "xarm_reach", range(50), 4)
    assert_same_bits(run.first.obs, plain.first.obs)
    assert set(plain.first.info) == {"is_success", "physics_fault"}


@pytest.mark.parametrize(
    ("task", "randomize", "message"),
    [
        ("xarm_lift", {"size": (1, 2)}, "Unknown quantity to randomize 'size'. Choose from: mass, friction, gain"),
        ("xarm_lift", {"mass": (0, 2)}, "must have 0 < low <= high"),
        ("xarm_lift", {"mass": 2}, "randomize must look like"),
        ("xarm_lift", True, "randomize must look like"),
        ("pusht", {"mass": (1, 2)}, "Unknown option 'randomize'"),
    ],
)
def test_bad_ranges_are_refused(task, randomize, message):
    with pytest.raises(ValueError, match=message):
        jaxenvs.make(task, randomize=randomize)
