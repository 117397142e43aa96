import jax
import numpy as np
import pytest

import jaxenvs
from tests.helpers import BACKENDS, MUJOCO_TASKS


def play(env, policy, worlds, length):
    keys = jaxenvs.keys(range(7000, 7000 + worlds))
    return jax.jit(jax.vmap(lambda key: jaxenvs.rollout(env, policy, key, length)))(keys).steps


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("task", MUJOCO_TASKS)
def test_the_expert_succeeds(task, backend):
    env = jaxenvs.make(task, backend=backend)
    steps = play(env, jaxenvs.expert(task), 64 if backend == "mujoco" else 20, min(env.episode_length, 300))
    assert steps.info["is_success"].any(axis=1).mean() >= 0.95
    assert not steps.info["physics_fault"].any()
    np.testing.assert_array_equal(steps.terminated, steps.info["is_success"] & task.startswith("aloha"))


@pytest.mark.parametrize("task", MUJOCO_TASKS)
def test_doing_nothing_fails(task):
    env = jaxenvs.make(task, backend="mujoco")

    def hold(carry, obs, key):
        return carry, obs["agent_pos"] if env.absolute_actions else np.zeros(env.action_space.shape)

    assert not play(env, hold, 8, 50).info["is_success"].any()


def test_success_and_the_time_limit_can_fall_on_one_step():
    policy = jaxenvs.expert("xarm_reach")
    step = int(play(jaxenvs.make("xarm_reach"), policy, 1, 50).info["is_success"].argmax()) + 1
    steps = play(jaxenvs.make("xarm_reach", terminate_on_success=True, episode_length=step), policy, 1, step)
    assert steps.terminated[0].tolist() == steps.truncated[0].tolist() == [False] * (step - 1) + [True]
