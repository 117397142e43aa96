import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.rendering import sizes
from jaxenvs.spaces import Box, Dict
from jaxenvs.transforms import FrameStack
from tests.transforms.toy import KEY, Toy


def image(*size):
    return Box(0, 255, (*size, 3), np.uint8)


@pytest.mark.parametrize(
    ("task", "pixels"),
    [("aloha_insertion", Dict({"top": image(480, 640)})), ("xarm_lift", image(84, 84)), ("pusht", image(96, 96))],
)
def test_the_default_observations_are_the_references(task, pixels):
    agent_pos = jaxenvs.make(task).observation_space["agent_pos"]
    assert jaxenvs.make(task, obs_type="pixels").observation_space == Dict({"pixels": pixels})
    both = jaxenvs.make(task, obs_type="pixels_agent_pos").observation_space
    assert both == Dict({"pixels": pixels, "agent_pos": agent_pos})


def test_depth_is_nested_as_the_pixels_are():
    space = jaxenvs.make("xarm_lift", obs_type="pixels", image_size=5, depth=True).observation_space
    assert space == Dict({"pixels": image(5, 5), "depth": Box(-np.inf, np.inf, (5, 5))})


@pytest.mark.parametrize("obs_type", ["keypoints", "pixels"])
def test_measure_gives_the_state_observation_whatever_the_obs_type(obs_type):
    state, first = jaxenvs.make("pusht").reset(KEY)
    np.testing.assert_equal(*jax.device_get((jaxenvs.make("pusht", obs_type=obs_type).measure(state.world), first.obs)))


def test_equal_options_in_any_form_make_equal_hashable_and_picklable_tasks():
    forms = [([8, 8], ["angle"]), (8, "angle"), (np.array([8, 8]), ("angle", "angle"))]
    tasks = [jaxenvs.make("aloha_insertion", obs_type="pixels", image_size=s, cameras=c) for s, c in forms]
    assert tasks[0].observation_space["pixels"] == Dict({"angle": image(8, 8)})
    assert len({*tasks, pickle.loads(pickle.dumps(tasks[0]))}) == 1


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("aloha_insertion", {"cameras": ["side"]}, "Unknown camera 'side'. Choose from: top, angle, front_close"),
        ("aloha_insertion", {"cameras": 3}, "list of names from: top"),
        ("aloha_insertion", {"depth": True}, "depth needs the obs_type pixels"),
        ("aloha_insertion", {"obs_type": "pixels", "depth": "no"}, "depth must be True or False"),
        ("pusht", {"obs_type": "pixels", "depth": True}, "no depth"),
        *[("pusht", {"image_size": size}, "image_size must be") for size in (0, 5000, 9.5, True, "96", (3, 9, 9), ())],
    ],
)
def test_a_bad_option_is_named(task, options, message):
    with pytest.raises(ValueError, match=message):
        jaxenvs.make(task, **options)


def test_a_bad_call_of_render_is_named():
    env = jaxenvs.make("pusht")
    state, _ = env.reset(KEY)
    with pytest.raises(ValueError, match="Choose from: top"):
        env.render(state, camera="side")
    with pytest.raises(ValueError, match="size must be"):
        env.render(state, size=(0, 4))
    with pytest.raises(ValueError, match=r"Batch it with jax\.vmap"):
        env.render(jax.tree.map(lambda leaf: leaf[None], state))


def test_a_task_without_a_camera_runs_and_says_that_it_cannot_render():
    class Blind(Toy):
        camera_names = ()

    env = FrameStack(2)(Blind())
    state, _ = env.reset(KEY)
    with pytest.raises(NotImplementedError, match="Blind has no camera"):
        env.render(state)


@pytest.mark.parametrize(
    ("task", "options", "most"),
    [
        ("pusht", {}, 2**30 // (2 * 96 * 96 * 3)),
        ("aloha_insertion", {"cameras": ["top", "angle"], "depth": True}, 2**30 // (2 * 2 * 480 * 640 * 7)),
    ],
)
def test_a_batch_too_large_is_refused_with_the_size_that_fits(monkeypatch, task, options, most):
    monkeypatch.setattr(sizes, "device_memory", lambda: 2**30)
    reset = jax.vmap(jax.vmap(jaxenvs.make(task, obs_type="pixels", **options).reset))
    jax.eval_shape(reset, jax.ShapeDtypeStruct((1, most, 2), np.uint32))
    with pytest.raises(ValueError, match=f"at most {most} worlds"):
        jax.eval_shape(reset, jax.ShapeDtypeStruct((2, most // 2 + 1, 2), np.uint32))


@pytest.mark.slow
def test_pusht_draws_without_warp():
    code = "import jax, jaxenvs, sys; jaxenvs.make('pusht', obs_type='pixels').reset(jax.random.key(0))"
    subprocess.run([sys.executable, "-c", code + "; assert 'warp' not in sys.modules"], check=True)
