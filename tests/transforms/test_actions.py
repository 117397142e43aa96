import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxenvs.spaces import Box
from jaxenvs.transforms import (
    ActionRepeat,
    AutoReset,
    Compose,
    DeltaAction,
    EpisodeStats,
    FrameStack,
    MapAction,
    MapReward,
    Normalize,
    RescaleAction,
    SelectKeys,
)
from tests.transforms.toy import Toy, play


def test_rescale_action_maps_the_bounds_exactly_and_clips():
    env = RescaleAction()(Toy())
    assert env.action_space == Box(-1, 1, (2,))
    assert_array_equal(play(env, [[-1, 1], [0, 0.5], [3e38, -7]]).obs["agent_pos"][1:], [[0, 2], [5, 1], [10, -2]])
    env = RescaleAction(0, np.array([1, 4]))(Toy())
    assert_array_equal(play(env, [[0.5, 1]]).obs["agent_pos"][1], [5, -1])


def test_delta_action_adds_a_bounded_step_to_the_tasks_own_position():
    env = Compose(FrameStack(1), SelectKeys("agent_vel"), AutoReset(), DeltaAction([1, 0.5]))(Toy())
    assert env.action_space == Box([-1, -0.5], [1, 0.5])
    steps = play(env, [[0.5, -0.25], [5, 5]], spawn=[3, 0])
    assert_allclose(steps.obs["agent_vel"][:, 0] / 2, [[3, 0], [3.5, -0.25], [4.5, 0.25]])


def test_functions_of_actions_and_rewards():
    env = Compose(MapAction(lambda a: a.repeat(2), Box(0, 1, (1,))), MapReward(lambda r: r - 5))(Toy())
    steps = play(env, [[0.5], [3]])
    assert_array_equal(steps.obs["agent_pos"][1:], [[0.5, 0.5], [1, 1]])
    assert_array_equal(steps.reward, [0, -4, -3])


@pytest.mark.parametrize(
    "transform",
    [RescaleAction(), DeltaAction(1), Normalize({"action": {"mean": 1, "std": 0}}), MapAction(lambda a: 1.0 * (a > 0))],
    ids=lambda transform: transform.name,
)
def test_a_non_finite_action_is_flagged_and_leaves_no_trace(transform):
    env = Compose(transform, ActionRepeat(2), FrameStack(2), EpisodeStats())(Toy())
    steps = play(env, [[np.nan, 0], [0, np.inf], [-np.inf, 0], [0, 0]])
    assert_array_equal(steps.info["physics_fault"], [0, 1, 1, 1, 0])
    assert_array_equal(steps.truncated, [0, 1, 1, 1, 0])
    assert np.isfinite(steps.obs["agent_pos"]).all()
    assert_array_equal(steps.info["episode_return"], [0, 0, 0, 0, 3])
