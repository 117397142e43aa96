"""What is built on the tasks traces under JAX's strictest promotion rules."""

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.bridges.brax import BraxEnv
from jaxenvs.bridges.gymnasium import GymVectorEnv
from jaxenvs.runners.players import StatePlayer
from jaxenvs.training.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def strict():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        yield


def test_make_env_with_a_traced_seed_and_another_block():
    venv = jaxenvs.make_env("pusht", block_cog=(1, 2), damping=0.5, reward="dense")
    _, step = jax.eval_shape(lambda seed: venv.step(venv.reset(seed)[0], np.zeros((1, 2), np.float32)), 0)
    assert step.obs["image"].shape == (1, 3, 96, 96)


def test_a_saved_policy_is_evaluated():
    shapes = {"inputs/mean": 13, "inputs/std": 13, "policy/0/kernel": (13, 4), "policy/0/bias": 4}
    saved = Checkpoint("pusht", 0, {}, arrays={name: np.ones(shape, np.float32) for name, shape in shapes.items()})
    player = StatePlayer(jaxenvs.make("pusht"), saved.policy())
    progress = jax.eval_shape(lambda: player.advance(player.begin(range(1))))
    assert progress.action.shape == (1, 2)


def test_brax():
    env = BraxEnv(jaxenvs.make("pusht", obs_type="pixels_agent_pos"))
    state = jax.eval_shape(lambda key: env.step(env.reset(key), np.zeros(2, np.float32)), jaxenvs.keys(0))
    assert state.obs["state"].shape == (2,)


@pytest.mark.slow
def test_gymnasium():
    env = GymVectorEnv("pusht", 2, obs_type="environment_state_agent_pos")
    env.reset(seed=0)
    assert env.step(np.zeros((2, 2)))[0] in env.observation_space
