"""What the demonstrations of ALOHA's and xArm's tasks show."""

import functools

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs.robots.aloha import LEFT, RIGHT, gripper_pose
from tests.helpers import pick

pytestmark = pytest.mark.slow

WORLDS = 50


@functools.cache
def played(task, action_noise=0.0):
    return jaxenvs.demonstrations(task, range(20 if action_noise else WORLDS), action_noise, backend="mujoco")


def at_the_end(demos):
    return pick(demos.steps, (np.arange(len(demos.length)), demos.length - 1))


def test_transfer_cube_shows_a_whole_hand_over():
    demos = played("aloha_transfer_cube")
    assert demos.success.all() and demos.length.max() < 400
    assert (demos.length > demos.steps.info["is_success"].argmax(axis=1) + 50).all()
    end = at_the_end(demos)
    joints, cube = end.obs["agent_pos"], end.obs["environment_state"][:, :3]
    left, right = (jax.vmap(gripper_pose, (None, 0))(*arm)[0] for arm in ((LEFT, joints), (RIGHT, joints[:, 7:])))
    assert (end.reward == 4).all() and cube[:, 2].min() > 0.15
    assert np.linalg.norm(left - cube, axis=1).max() < 0.015 and np.linalg.norm(right - cube, axis=1).min() > 0.08
    assert joints[:, 6].min() > 0.5 and joints[:, 6].max() < 0.65  # closed on the cube: on nothing it reads 0.1
    assert joints[:, 13].min() > 0.8


def test_each_episode_has_its_own_pace_grasp_and_meeting_point_and_every_joint_varies():
    demos = played("aloha_transfer_cube")
    first = pick(demos.steps.obs, (np.arange(WORLDS), demos.steps.info["is_success"].argmax(axis=1)))
    assert demos.length.std() > 10
    assert first["environment_state"][:, :3].std(axis=0).min() > 0.01
    assert np.delete(first["agent_pos"], [6, 13], axis=1).std(axis=0).min() > 0.05
    assert demos.labels[demos.mask].std(axis=0).min() > 0.1


def test_the_arms_move_smoothly():
    targets = np.delete(played("aloha_transfer_cube").labels, [6, 13], axis=2)
    assert np.abs(np.diff(targets, axis=1)).max() < 0.07 and np.abs(np.diff(targets, 2, axis=1)).max() < 0.025


@pytest.mark.parametrize(("task", "action_noise"), [("aloha_insertion", 0.01), ("xarm_sort", 0.05)])
def test_demonstrations_succeed_despite_noise(task, action_noise):
    demos = played(task, action_noise)
    assert demos.success.mean() >= 0.95
    assert demos.labels[demos.mask].std(axis=0).min() > 0.05


def test_xarm_lets_go_and_withdraws():
    demos = played("xarm_sort", 0.05)
    end = pick(at_the_end(demos), demos.success)
    assert end.info["is_success"].all()
    assert (np.abs(end.obs["agent_pos"][:, 2] - jaxenvs.robots.Xarm.table_height - 0.2) < 0.05).all()
