"""ALOHA against episodes of the real gym-aloha, recorded by tests/recorders/aloha.py."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from tests.helpers import BACKENDS, FIXTURES, replay

TASKS = ("aloha_transfer_cube", "aloha_insertion")
ARM_JOINTS = np.r_[0:6, 7:13]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("task", TASKS)
def test_follows_the_reference(task, backend):
    reference = np.load(FIXTURES / f"{task}.npz")
    first, steps = replay(jaxenvs.make(task, backend=backend), reference["spawn"], reference["action"])
    names = ("agent_pos", "agent_vel", "environment_state")
    np.testing.assert_allclose(np.hstack([first.obs[name] for name in names]), reference["state"][:, 0], atol=1e-6)
    error = np.abs(np.dstack([steps.obs[name][:, 9::10] for name in names]) - reference["state"][:, 1:])
    live = np.cumsum(reference["reward"] == 4, axis=1) - (reference["reward"] == 4) == 0  # up to the episode's end
    error[~live[:, 9::10]] = 0
    expert, aimed = reference["kind"] == "expert", reference["kind"] != "random"
    positions = np.r_[28:31, 35:38] if task == "aloha_insertion" else np.r_[28:31]

    assert not steps.info["physics_fault"].any()
    assert np.median(error[expert][..., ARM_JOINTS].max((1, 2))) < 0.01
    assert np.median(error[expert][..., [6, 13]].max((1, 2))) < 0.05
    assert np.median(error[expert][..., 14:28].mean((1, 2))) < 0.02
    assert np.median(error[expert][..., positions].max((1, 2))) < 0.002
    assert np.median(error[~aimed][..., ARM_JOINTS].max(2).mean(1)) < 0.06
    assert (steps.reward == reference["reward"])[expert][live[expert]].mean() > 0.95
    np.testing.assert_array_equal(steps.reward[expert].max(1), 4)
    assert (steps.info["is_success"].any(1) == (reference["reward"] == 4).any(1))[aimed].mean() > 0.85


@pytest.mark.parametrize("task", TASKS)
def test_reference_spawns_are_the_reference_s(task):
    reference = np.load(FIXTURES / f"{task}.npz")
    np.testing.assert_array_equal(jaxenvs.reference_spawn(task, reference["seed"]), np.float32(reference["spawn"]))


@pytest.mark.parametrize("task", TASKS)
def test_drawn_spawns_cover_the_reference_s_range(task):
    drawn = jax.vmap(jaxenvs.make(task).draw_spawn)(jaxenvs.keys(range(1000)))
    quantiles = [np.quantile(s, [0, 0.5, 1], axis=0) for s in (drawn, jaxenvs.reference_spawn(task, range(1000)))]
    np.testing.assert_allclose(*quantiles, atol=0.015)


@pytest.mark.parametrize(
    ("task", "touching", "reward"),
    [
        ("aloha_transfer_cube", "cube/table", 0),
        ("aloha_transfer_cube", "cube/right cube/table", 1),
        ("aloha_transfer_cube", "cube/right", 2),
        ("aloha_transfer_cube", "cube/left cube/right cube/table", 3),
        ("aloha_transfer_cube", "cube/left", 4),
        ("aloha_insertion", "peg/right", 0),
        ("aloha_insertion", "peg/right socket/left pin/left", 0),
        ("aloha_insertion", "peg/right socket/left peg/table", 1),
        ("aloha_insertion", "peg/right socket/left socket/table socket/peg", 1),
        ("aloha_insertion", "peg/right socket/left", 2),
        ("aloha_insertion", "socket/peg", 3),
        ("aloha_insertion", "socket/peg pin/peg socket/table", 4),
    ],
)
def test_the_reward_rule(task, touching, reward):
    env = jaxenvs.make(task)
    world = env.draw_world(jax.random.key(0))
    sensors = np.array([env.scene.model.sensor(name).adr[0] for name in touching.split()])
    stages = env.stages(world.replace(sensordata=world.sensordata.at[sensors].set(1)))
    assert max([0] + [number for number, holds in enumerate(stages, 1) if holds]) == reward


@pytest.mark.parametrize("task", TASKS)
def test_bang_bang_actions_do_not_blow_up(task):
    env = jaxenvs.make(task, backend="mujoco")
    high = np.random.default_rng(0).random((32, 40, 14)).repeat(5, axis=1) < 0.5
    actions = jnp.where(high, env.action_space.high, env.action_space.low)
    _, steps = replay(env, jaxenvs.reference_spawn(task, range(32)), actions)
    assert not steps.info["physics_fault"].any()


@pytest.mark.parametrize("backend", BACKENDS)
def test_arms_meet_the_table_and_each_other(backend):
    reach_down, reach_across = [0, 1.0, 0.3, 0, 0.3, 0, 1], [0, 0.4, -0.5, 0, 0.1, 0, 1]
    env, rest = jaxenvs.make("aloha_transfer_cube", backend=backend), [0, -0.96, 1.16, 0, -0.3, 0, 1]
    goals = np.array([reach_down + rest, reach_across + rest, reach_across * 2])
    actions = np.linspace(np.array(rest * 2), goals, 60, axis=1).repeat(2, axis=1)
    _, steps = replay(env, np.tile([0, 0.8, 0.02, 1, 0, 0, 0], (3, 1)), actions)
    down, alone, both = np.abs(steps.obs["agent_pos"][:, -1] - goals)[:, :6].max(1)
    assert alone < 0.05 and down > 0.2 and both > 0.2
