"""PushT's demonstrations: smooth, successful and varied."""

import functools

import jax
import numpy as np
import pytest

from jaxenvs import demonstrations
from tests.helpers import assert_same_bits

pytestmark = pytest.mark.slow

EPISODES = 64


@functools.cache
def shown(episodes=EPISODES):
    return demonstrations("pusht", range(episodes))


def at_end(values, demos, before=0):
    return values[np.arange(len(values)), demos.length - 1 - before]


def assert_smooth_and_successful(demos):
    moves = np.diff(demos.labels, axis=1)
    assert np.median(np.linalg.norm(moves, axis=-1)[demos.mask[:, 1:]]) < 20
    assert ((moves[:, 1:] * moves[:, :-1]).sum(-1) < 0)[demos.mask[:, 2:]].mean() < 0.15
    assert demos.success.mean() >= 0.9


def test_the_target_makes_short_moves_seldom_reverses_and_solves_the_task():
    assert_smooth_and_successful(shown())


def test_an_episode_ends_with_the_block_in_place_and_the_agent_at_rest_away_from_it():
    demos = shown()
    solved, place = demos.steps.info["is_success"], demos.steps.obs["agent_pos"]
    assert at_end(solved, demos)[demos.success].all()
    assert np.linalg.norm(at_end(demos.steps.obs["agent_vel"], demos), axis=-1)[demos.success].max() < 15
    last_push = np.linalg.norm(np.diff(demos.steps.obs["environment_state"], axis=1), axis=-1).cumsum(1).argmax(1) + 1
    retreat = np.linalg.norm(at_end(place, demos) - place[np.arange(EPISODES), last_push], axis=-1)
    assert retreat[demos.success].min() > 15


def test_each_episode_has_a_pace_of_its_own():
    paces = np.linalg.norm(np.diff(shown().labels, axis=1), axis=-1).max(1)
    assert paces.std() > 2 and paces.max() < 30


def test_a_seed_gives_the_same_episode_alone():
    alone, among = shown(1), shown()
    assert_same_bits((alone.labels, alone.steps), jax.tree.map(lambda leaf: leaf[:1], (among.labels, among.steps)))


def test_the_demonstrator_recovers_from_action_noise_and_follows_a_sampled_goal():
    assert_smooth_and_successful(demonstrations("pusht", range(EPISODES), action_noise=5, randomize={"goal": True}))
