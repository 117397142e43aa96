import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from tests.helpers import BACKENDS, MUJOCO_TASKS, NEW_TASKS, slow_but


def play(env, policy, worlds, length):
    keys = jaxenvs.keys(range(7000, 7000 + worlds))
    return jax.jit(jax.vmap(lambda key: jaxenvs.rollout(env, policy, key, length)))(keys).steps


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("task", MUJOCO_TASKS)
def test_the_expert_succeeds(task, backend):
    env = jaxenvs.make(task, backend=backend)
    steps = play(env, jaxenvs.expert(task), 64 if backend == "mujoco" else 4, min(env.episode_length, 320))
    assert steps.info["is_success"].any(axis=1).mean() >= 0.95
    assert not steps.info["physics_fault"].any()
    np.testing.assert_array_equal(steps.terminated, steps.info["is_success"] & env.terminate_on_success)


@pytest.mark.parametrize("task", slow_but(MUJOCO_TASKS, "aloha_stack"))
def test_doing_nothing_fails_and_so_do_random_actions_in_our_own_tasks(task):
    env = jaxenvs.make(task, backend="mujoco")

    def policy(wild, obs, key):
        still = obs["agent_pos"] if env.absolute_actions else np.zeros(env.action_space.shape)
        return wild, jnp.where(wild, env.action_space.sample(key), still)

    wild = np.arange(48 if task in NEW_TASKS else 8) >= 8
    length = env.episode_length if task in NEW_TASKS else 50
    run = jax.vmap(lambda key, wild: jaxenvs.rollout(env, policy, key, length, wild).steps.info["is_success"].any())
    solved = jax.jit(run)(jaxenvs.keys(range(len(wild))), wild)
    assert not solved[:8].any() and solved.sum() <= 1


@pytest.mark.slow
def test_success_and_the_time_limit_can_fall_on_one_step():
    policy = jaxenvs.expert("aloha_stack")
    step = int(play(jaxenvs.make("aloha_stack"), policy, 1, 400).info["is_success"].argmax()) + 1
    steps = play(jaxenvs.make("aloha_stack", episode_length=step), policy, 1, step)
    assert steps.terminated[0].tolist() == steps.truncated[0].tolist() == [False] * (step - 1) + [True]
