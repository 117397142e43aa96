"""The arithmetic around the engines gives each world the same bits in any batch. XLA's code differs most at 1."""

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs import transforms
from tests.helpers import assert_same_bits, pick


@pytest.mark.parametrize("task", jaxenvs.list_tasks())
def test_resets_policies_and_steps(task):
    bare, expert = jaxenvs.make(task, backend="mujoco"), jaxenvs.expert(task)
    env = transforms.Compose(transforms.RescaleAction(), transforms.AutoReset())(bare)

    def run(key):
        state, first = env.reset(key)
        played = jaxenvs.rollout(bare, expert, key, 100 if task.startswith("aloha") else 15)
        return first, env.step(state, env.action_space.sample(key)), played.actions, played.steps

    def start(key):
        state, first = bare.reset(key)
        return first, bare.step(state, expert(None, first.obs, key)[1])

    keys = jaxenvs.keys(range(4099))
    expected, one, five = jax.jit(jax.vmap(run))(keys[:35]), jax.jit(run), jax.jit(jax.vmap(run))
    for world in range(5):
        assert_same_bits(pick(one(keys[world]), ...), pick(expected, world))
    assert_same_bits(five(keys[30:35]), pick(expected, np.s_[30:35]))
    assert_same_bits(pick(jax.jit(jax.vmap(start))(keys), np.s_[:64]), jax.jit(jax.vmap(start))(keys[:64]))
