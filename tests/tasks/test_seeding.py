"""An integer seed is the reference's start, wherever it is given."""

import gymnasium as gym
import jax
import numpy as np
import pytest

import jaxenvs
import jaxenvs.bridges.gymnasium
from jaxenvs.bridges import torchrl
from jaxenvs.bridges.torch import TorchEnv
from jaxenvs.runners.players import StatePlayer
from jaxenvs.tasks.seeding import consecutive_starts
from tests.helpers import FIXTURES, REFERENCE_TASKS, assert_same_bits

WORLDS = 3


def config(task, seed):
    return jaxenvs.load_config(task, ["env.from_pixels=false", f"rollout_batch_size={WORLDS}", f"seed={seed}"])


@pytest.mark.slow
def test_every_way_in_gives_the_starts_that_gym_pusht_gave():
    env, venv = jaxenvs.make("pusht"), jaxenvs.make_env(config("pusht", 5))
    played = StatePlayer(env, jaxenvs.random_policy(env), observes=True).begin(range(5, 8)).step.obs
    starts = {
        "make_env": venv.reset()[1].obs["state"],
        "make_env in jit": jax.jit(venv.reset)()[1].obs["state"],
        "a traced seed": jax.jit(venv.reset)(5)[1].obs["state"],
        "a batch of seeds": jax.vmap(venv.reset)(np.array([9, 5]))[1].obs["state"][1],
        "torchrl": torchrl.make_env(config("pusht", 5)).reset()["observation", "state"].cpu(),
        "gymnasium": gym.make_vec("jaxenvs/PushT-v0", WORLDS).reset(seed=5)[0],
        "torch": TorchEnv(env, WORLDS).reset(seed=5)[0]["environment_state"].cpu(),
        "run": played["environment_state"],
    }
    recorded = np.load(FIXTURES / "pusht.npz")["episode_spawn"][5:8]
    for way, found in starts.items():
        np.testing.assert_allclose(found, recorded[:, -found.shape[1] :], atol=1e-4, err_msg=way)


@pytest.mark.slow
@pytest.mark.parametrize("task", REFERENCE_TASKS)
def test_a_seed_has_the_same_bits_as_reference_spawn_even_when_traced(task):
    def spawns(first):
        return consecutive_starts(jaxenvs.make(task), first, 64)[1]

    expected = jaxenvs.reference_spawn(task, range(1000, 1064))
    assert_same_bits([spawns(1000), jax.jit(spawns)(1000)], [expected, expected])


def test_a_seed_that_the_reference_does_not_take_has_its_keys_start():
    env = jaxenvs.make("aloha_transfer_cube")
    expected = [jaxenvs.reference_spawn("aloha_transfer_cube", 2**32 - 1), env.draw_spawn(jaxenvs.keys(2**32))]
    traced = jax.jit(lambda first: consecutive_starts(env, first, 2))(np.uint32(2**32 - 1))
    for _, spawns in (consecutive_starts(env, 2**32 - 1, 2), traced):
        np.testing.assert_array_equal(spawns, expected)
