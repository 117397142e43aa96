import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxenvs
from jaxenvs.core import seeds
from tests.helpers import assert_same_bits, run_python
from tests.transforms.toy import Toy


def test_episodes_are_as_long_as_the_references():
    xarm = dict.fromkeys(["xarm_lift", "xarm_reach", "xarm_push", "xarm_peg_in_box"], 50)
    lengths = {"aloha_transfer_cube": 400, "aloha_insertion": 400, "pusht": 300} | xarm
    assert {task: jaxenvs.make(task).episode_length for task in lengths} == lengths


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("aloha", {}, "Unknown task 'aloha'. Choose from: .*aloha_insertion, .*pusht, .*xarm_lift"),
        ("xarm_lift", {"backend": "warp"}, "Unknown backend 'warp'. Choose from: auto, mjx, mujoco"),
        ("xarm_lift", {"obs_type": "keypoints"}, "Unknown obs_type 'keypoints'. Choose from: state"),
        ("pusht", {"length": 3}, "Unknown option 'length'. Choose from: obs_type, backend, episode_length"),
        ("pusht", {"episode_length": 0}, "episode_length must be an integer from 1"),
        ("pusht", {"episode_length": 2.5}, "episode_length must be an integer from 1"),
        ("pusht", {"deterministic": "false"}, "deterministic must be True or False"),
    ],
)
def test_make_says_what_is_valid(task, options, message):
    with pytest.raises(ValueError, match=message):
        jaxenvs.make(task, **options)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32 - 1), st.integers(1, 2**32 - 1))
def test_keys_are_jax_s_and_keep_the_high_bits(low, high):
    small, large = jax.random.key_data(jaxenvs.keys([low, low + (high << 32)]))
    np.testing.assert_array_equal(small, jax.random.key_data(jax.random.key(low)))
    assert large.tolist() == [high, low]


def test_keys_take_any_collection_of_seeds():
    expected = jax.random.key_data(jaxenvs.keys([0, 1, 2]))
    for keys in (
        *map(jaxenvs.keys, (range(3), np.arange(3), jnp.arange(3), iter([0, 1, 2]))),
        jax.jit(jaxenvs.keys)(jnp.arange(3)),
    ):
        np.testing.assert_array_equal(jax.random.key_data(keys), expected)
    assert jaxenvs.keys(5).shape == ()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from([np.int8, np.int32, np.uint32, np.int64, np.uint64]))
def test_traced_seeds_neither_wrap_nor_collide(number, dtype):
    for seed in (np.int64(number).astype(dtype), dtype(np.iinfo(dtype).max - 3)):
        with jax.enable_x64(np.dtype(dtype).itemsize == 8):
            traced = jax.jit(seeds.consecutive_keys, static_argnums=1)(seed, 6)
        expected = jaxenvs.keys([(int(seed) + world) % 2**64 for world in range(6)])
        np.testing.assert_array_equal(jax.random.key_data(traced), jax.random.key_data(expected))


def test_consecutive_seeds_cross_32_bits_and_stop_at_64():
    found, expected = seeds.consecutive_keys(2**32 - 2, 4), jaxenvs.keys(range(2**32 - 2, 2**32 + 2))
    np.testing.assert_array_equal(jax.random.key_data(found), jax.random.key_data(expected))
    with pytest.raises(ValueError, match=f"got {2**64}"):
        seeds.consecutive_keys(2**64 - 2, 3)


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, True, "1", None])
def test_a_seed_that_would_be_altered_is_refused(seed):
    with pytest.raises(ValueError, match="A seed must be an integer from 0"):
        jaxenvs.keys([0, seed])


def test_raw_keys_equal_typed_ones():
    env = jaxenvs.make("aloha_insertion")
    assert_same_bits(env.reset(jax.random.PRNGKey(3)), env.reset(jax.random.key(3)))


def test_rollout_threads_the_carry_and_takes_a_spawn():
    env, spawn = Toy(), np.array([5, 1], np.float32)
    run = jaxenvs.rollout(env, lambda n, obs, key: (n + 1, jnp.full(2, n)), jax.random.key(0), 3, 1.0, spawn)
    assert run.actions[:, 0].tolist() == [1, 2, 3]
    state, first = env.reset(jax.random.key(0), spawn)
    for action in run.actions:
        state, step = env.step(state, action)
    assert_same_bits((run.first, run.state, run.steps.obs["agent_pos"][-1]), (first, state, step.obs["agent_pos"]))


def test_rollout_keeps_every_state_on_request():
    env, key = Toy(), jax.random.key(0)
    run = jaxenvs.rollout(env, jaxenvs.random_policy(env), key, 3, keep_states=True)
    states = [env.reset(key)[0]]
    for action in run.actions:
        states.append(env.step(states[-1], action)[0])
    assert_same_bits(run.states, jax.tree.map(lambda *leaves: np.stack(leaves), *states))
    assert_same_bits(jaxenvs.rollout(env, jaxenvs.random_policy(env), key, 3), run.replace(states=None))


def test_a_policy_gets_a_fresh_key_at_every_step():
    env = Toy()
    run = jax.vmap(lambda key: jaxenvs.rollout(env, jaxenvs.random_policy(env), key, 5))(jaxenvs.keys(range(4)))
    assert len(np.unique(run.actions)) == 40


def test_importing_is_silent_and_touches_no_device():
    code = """
import sys, jaxenvs
from jax._src import xla_bridge
assert not xla_bridge.backends_are_initialized()
assert not {"warp", "torch", "brax", "gymnasium"} & sys.modules.keys()
"""
    assert run_python("-c", code) == ""
