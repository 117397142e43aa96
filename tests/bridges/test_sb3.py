import functools

import gymnasium as gym
import jax
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO, SAC, HerReplayBuffer
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

from jaxenvs.bridges.sb3 import SB3VecEnv
from jaxenvs.transforms import RescaleAction
from tests.bridges.helpers import GLIDE_ID, LENGTH, SOLVED, UNSOLVED, WORLDS, Glide, assert_close, pushes
from tests.bridges.own_tasks import Bare, PointGoal, registered


class TwoViews(Glide):
    camera_names = ("front", "back")


@pytest.fixture(scope="module", autouse=True)
def tasks():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with registered(glide=Glide, bare=Bare, point_goal=PointGoal, two_views=TwoViews):
        yield
    torch.set_num_threads(threads)


def test_it_is_a_dummy_vec_env_of_single_ones():
    ours = SB3VecEnv(GLIDE_ID, WORLDS, episode_length=LENGTH)
    stock = DummyVecEnv([functools.partial(gym.make, GLIDE_ID, max_episode_steps=LENGTH)] * WORLDS)
    for name in ("observation_space", "action_space", "metadata", "render_mode"):
        assert getattr(ours, name) == getattr(stock, name)

    def agree(call):
        results = [(call(env), env.reset_infos) for env in (ours, stock)]
        assert_close(*results, atol=0.01)
        assert jax.tree.map(np.result_type, results[0]) == jax.tree.map(np.result_type, results[1])
        return results[0][0]

    for env in (ours, stock):
        env.seed(3)
        env.set_options([{}, {"spawn": SOLVED}, {"reset_to_state": UNSOLVED}])
    agree(lambda env: env.reset())
    ends = []
    for actions in [np.full((WORLDS, 2), 60), *pushes(LENGTH + 1)]:
        *_, dones, infos = agree(lambda env, actions=actions: env.step(actions))
        ends += [(world, infos[world]["TimeLimit.truncated"]) for world in np.flatnonzero(dones)]
    assert ends == [(1, False), (0, True), (2, True), (1, True)]
    agree(lambda env: env.reset())  # the seeds and the options are used once
    agree(lambda env: env.get_attr("np_random_seed", [2, 0]))


def test_attributes_are_read_and_assigned_by_world():
    env = SB3VecEnv("glide", WORLDS)
    env.set_attr("success_threshold", 0.5, indices=1)
    env.set_attr("visualization_width", 8)
    env.set_attr("visualization_height", 6)
    assert env.get_attr("success_threshold") == pytest.approx([0.95, 0.5, 0.95])
    assert (env.has_attr("block_cog"), env.has_attr("colour")) == (True, False)
    assert env.env_is_wrapped(Monitor, [0, 2]) == [False, False]
    obs = env.reset()
    assert_close(env.env_method("get_obs", indices=[2]), [obs[2]], atol=0)
    assert env.render().shape == (2 * 6, 2 * 8, 3)
    with pytest.raises(ValueError, match="All worlds share"):
        env.set_attr("damping", 0.5, indices=0)
    with pytest.raises(RuntimeError, match="step_async"):
        env.step_wait()
    with pytest.raises(ValueError, match="max_episode_steps is given twice"):
        SB3VecEnv("glide", episode_length=3, max_episode_steps=4)


@pytest.mark.slow
def test_ppo_learns_under_the_stock_wrappers():
    env = VecNormalize(VecMonitor(SB3VecEnv("bare", 16, max_episode_steps=4)))
    model = PPO("MultiInputPolicy", env, n_steps=16, n_epochs=4, learning_rate=0.003, gamma=0.5, seed=0, device="cpu")
    before = evaluate_policy(model, env, 64)[0]
    model.learn(8 * 16 * 16)
    assert {episode["l"] for episode in model.ep_info_buffer} == {4}
    assert evaluate_policy(model, env, 64)[0] > before / 2


@pytest.mark.slow
def test_ppo_takes_stacked_images_by_camera():
    options = {"obs_type": "pixels_agent_pos", "image_size": 36, "cameras": ["front", "back"], "max_episode_steps": 3}
    env = VecFrameStack(SB3VecEnv("two_views", 2, transform=RescaleAction(), **options), 2)
    model = PPO("MultiInputPolicy", env, n_steps=4, batch_size=8, n_epochs=1, seed=0, device="cpu").learn(8)
    assert {name: space.shape for name, space in model.observation_space.items()} == {
        "agent_pos": (4,),
        "pixels/back": (6, 36, 36),
        "pixels/front": (6, 36, 36),
    }
    assert model.rollout_buffer.observations["pixels/back"].std() > 10


@pytest.mark.slow
def test_sac_replays_in_hindsight_with_the_task_s_reward():
    replay = {"replay_buffer_class": HerReplayBuffer, "replay_buffer_kwargs": {"copy_info_dict": True}}
    small = {"buffer_size": 100, "learning_starts": 12, "batch_size": 8, "policy_kwargs": {"net_arch": [8]}}
    model = SAC("MultiInputPolicy", SB3VecEnv("point_goal", 2, scale=3), seed=0, device="cpu", **replay, **small)
    batch = model.learn(20).replay_buffer.sample(40)
    reached, goal = (batch.next_observations[name] for name in ("achieved_goal", "desired_goal"))
    assert_close(batch.rewards, -3 * (reached - goal).abs() - reached.abs())
    assert (reached == goal).any()
    assert not batch.dones.any()  # time-outs are not terminations
