"""Masks, camera matrices, sampled looks and the transforms that go with them, through each interface."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from torchrl.envs.utils import check_env_specs

import jaxenvs
from jaxenvs.bridges import torchrl
from jaxenvs.bridges.brax import BraxEnv
from jaxenvs.bridges.gymnasium import gymnasium_id
from jaxenvs.bridges.torch import TorchEnv, to_numpy
from jaxenvs.transforms import ActionChunk, ActionDelay, Compose, FrameStack, ObservationNoise, PointCloud
from tests.bridges.helpers import GLIDE_ID, SOLVED, UNSOLVED, WORLDS, Glide, assert_close, pushes

pytestmark = pytest.mark.usefixtures("glide")

TASK, SIZE = "aloha_transfer_cube", (60, 80)
RANDOMIZE = {"color": True, "camera": {"top": {"position": [0.02, 0.05], "fov": True}}, "mass": [0.5, 2]}
OPTIONS = {"obs_type": "pixels_state", "depth": True, "segmentation": True, "randomize": RANDOMIZE, "backend": "mujoco"}
CLOUD = PointCloud(8, segments="cube")


def assert_the_cube_is_where_the_matrices_say(env, masks, cubes, clouds):
    worlds = to_numpy((masks, cubes, clouds, *env.camera_matrices()))
    for mask, cube, cloud, intrinsics, pose in zip(*worlds, strict=True):
        seen = intrinsics @ np.linalg.solve(pose, [*cube, 1])[:3]
        rows, columns = np.nonzero(mask == env.segments.index("cube"))
        np.testing.assert_allclose(seen[:2] / seen[2], [columns.mean(), rows.mean()], atol=1.5)
        assert np.abs(cloud - cube).max() < 0.025


def test_the_reference_s_ids_have_room_for_the_further_outputs():
    def shapes(task, **keywords):
        env = gym.make(gymnasium_id(task), image_size=(4, 6), **keywords)
        assert env.unwrapped.segments == jaxenvs.make(task).segments
        return jax.tree.map(np.shape, env.observation_space.sample())

    image, state = (4, 6, 3), {"agent_pos": (2,), "agent_vel": (2,), "environment_state": (3,)}
    assert shapes(TASK, segmentation=True) == {"pixels": {"top": image}, "segmentation": {"top": (4, 6)}}
    assert shapes("glide", obs_type="pixels_state") == {"pixels": image, **state}


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2])
def test_xarm_s_images_are_a_dict_only_for_several_cameras(count):
    cameras = jaxenvs.make("xarm_lift").camera_names[-count:]
    space = gym.make("jaxenvs/XarmLift-v0", obs_type="pixels", cameras=cameras).observation_space
    assert "wrist" in cameras
    assert space.shape == (84, 84, 3) if count == 1 else set(space) == set(cameras)


def test_brax_shows_each_camera_and_the_whole_state():
    task = jaxenvs.make(TASK, obs_type="pixels_state", image_size=4, randomize=RANDOMIZE)
    assert BraxEnv(task).observation_size == {"pixels/top": (4, 4, 3), "state": (35,)}


@pytest.mark.slow
@pytest.mark.filterwarnings("error", "ignore:.*(infinity|symmetric and normalized)")
def test_gymnasium_gives_each_seed_its_look_and_keeps_the_samples_of_an_ended_episode():
    keywords = OPTIONS | {"image_size": SIZE, "transform": CLOUD}
    single = gym.make(gymnasium_id(TASK), **keywords).unwrapped
    check_env(single, skip_render_check=True, skip_close_check=True)
    env = gym.make_vec(gymnasium_id(TASK), 2, max_episode_steps=1, autoreset_mode="SameStep", **keywords)
    obs, first = env.reset(seed=7)
    assert obs in env.observation_space
    assert_close(obs["environment_state"], jaxenvs.reference_spawn(TASK, [7, 8]))
    assert np.abs(np.subtract(*first["color"])).max() > 0.3
    assert_close(single.reset(seed=8)[0]["pixels"]["top"], obs["pixels"]["top"][1], atol=0)
    assert_close(single.camera_matrices(), jax.tree.map(lambda rows: rows[1], env.camera_matrices()))

    obs, *_, info = env.step(obs["agent_pos"])
    for name in ("color", "camera_shift", "mass_scale"):
        assert_close(info["final_info"][name], first[name], atol=0)
        assert (info[name] != first[name]).any()
    assert_close(single.reset()[1]["color"], info["color"][1], atol=0)
    cubes = obs["environment_state"][:, :3]
    assert_the_cube_is_where_the_matrices_say(env, obs["segmentation"]["top"], cubes, obs["point_cloud"])


@pytest.mark.slow
def test_a_config_gives_them_in_jax_and_in_torchrl():
    cfg = jaxenvs.load_config(TASK, ["rollout_batch_size=2", "env.image_size=[3,60,80]", "env.episode_length=2"])
    batch, env = (make(cfg, CLOUD, **OPTIONS) for make in (jaxenvs.make_env, torchrl.make_env))
    state, step = batch.reset()
    assert batch.observation_space.contains(step.obs)
    assert_close(env.reset()["observation"].to_dict(), step.obs)
    assert_close(env.camera_matrices(), batch.camera_matrices(state))
    check_env_specs(env)
    run = env.rollout(3, break_when_any_done=False)
    assert (run["next", "color"] == run["color"]).all()
    assert (run["color"][:, 1] == run["color"][:, 0]).all() and (run["color"][:, 2] != run["color"][:, 1]).any()
    obs = env.reset()["observation"]
    assert_the_cube_is_where_the_matrices_say(
        env, obs["segmentation", "top"], obs["state"][:, 28:31], obs["point_cloud"]
    )


@pytest.mark.slow
def test_a_reset_leaves_the_other_worlds_stacks_and_noise_alone():
    transform = Compose(ActionDelay(1), ActionChunk(2), ObservationNoise(1.0), FrameStack(2))
    env = gym.make_vec(GLIDE_ID, WORLDS, transform=transform, autoreset_mode="SameStep")
    obs, _ = env.reset(seed=0, options={"spawn": [UNSOLVED, SOLVED, SOLVED]})
    env.set_attr("success_threshold", [0.95, 0.95, 2])
    after, _, terminated, *_ = env.step(pushes(2).swapaxes(0, 1))
    assert terminated.tolist() == [False, True, False]
    assert_close(after[0, 0], obs[0, 1], atol=0)
    assert_close(env.envs[0].get_obs(), after[0], atol=0)
    assert_close(env.reset(options={"reset_mask": terminated})[0][0], after[0], atol=0)


@pytest.mark.slow
def test_a_sampled_goal_is_the_one_that_gymnasium_and_torch_report():
    env = gym.make(GLIDE_ID, randomize={"goal": True}).unwrapped
    assert_close(env.goal_pose, SOLVED[2:])
    goals = []
    for seed in (0, 1):
        obs, _ = env.reset(seed=seed)
        goals.append(env.goal_pose)
        assert_close(obs[5:], env.goal_pose)
    assert np.abs(np.subtract(*goals)).max() > 1
    obs, _ = TorchEnv(Glide(randomize={"goal": True}), 2).reset(seed=0)
    assert_close(obs["environment_state"][:, 3:], np.stack(goals))

    for _ in range(2):  # an assigned generator decides the goal as well as the start
        env.np_random = np.random.default_rng(5)
        env.reset()
        goals.append(env.goal_pose)
    assert_close(*goals[2:], atol=0)
