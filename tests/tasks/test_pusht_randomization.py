"""PushT's sampled goal and colours, its masks, and its shapes in the viewer."""

import functools
import itertools

import gymnasium
import jax
import mujoco
import numpy as np
import pytest
from scipy.ndimage import binary_erosion

import jaxenvs
from jaxenvs.runners.demonstrations import Demonstrating
from jaxenvs.tasks.pusht import scene
from jaxenvs.tasks.pusht.coverage import coverage
from tests.helpers import assert_same_bits, pick

BOTH = {"color": True, "goal": True}
KEYS = jaxenvs.keys(range(128))
SIZE = 128
SEEN = {"obs_type": "pixels_state", "segmentation": True, "image_size": SIZE}
PLAIN, VARIED = jaxenvs.make("pusht", **SEEN), jaxenvs.make("pusht", **SEEN, randomize=BOTH)


@functools.cache
def starts(env):
    return jax.device_get(jax.jit(jax.vmap(env.reset))(KEYS))


def seen_from(pose, points):
    """Return points of the arena, as complex numbers, in the frame of each pose."""
    return (points - (pose[:, :2] @ [1, 1j])[:, None]) * np.exp(-1j * pose[:, 2:])


def outside(pose, points):
    """Return how far each point is outside the T at each pose. Inside it is negative."""
    local = seen_from(pose, points)
    bar, stem = (np.maximum(abs(local.real) - x, abs(local.imag - y) - z) for x, y, z in [(60, 15, 15), (15, 60, 60)])
    return np.minimum(bar, stem)


@pytest.mark.slow
def test_sampling_changes_no_start_and_is_shown():
    plain, varied = starts(PLAIN)[1], starts(VARIED)[1]
    pose, goal = np.split(varied.obs["environment_state"], 2, axis=1)
    assert_same_bits((varied.obs["agent_pos"], pose), (plain.obs["agent_pos"], plain.obs["environment_state"]))
    assert_same_bits(goal, varied.info["goal_pose"])
    assert VARIED.observation_space.contains(pick(varied.obs, 0))
    assert varied.info["color"].shape == (len(KEYS), len(VARIED.segments), 4)
    assert varied.info.keys() - plain.info.keys() == {"color", "goal_pose"}
    assert len(jax.tree.leaves(starts(VARIED)[0])) == len(jax.tree.leaves(starts(PLAIN)[0])) + 2


@pytest.mark.slow
def test_goals_are_spread_over_the_arena_with_room_for_the_agent():
    first = starts(jaxenvs.make("pusht", obs_type="keypoints", randomize={"goal": True}))[1]
    goal, corners = first.info["goal_pose"], first.obs["environment_state"][:, 16:]
    assert_same_bits(goal, starts(VARIED)[1].info["goal_pose"])
    np.testing.assert_allclose(
        seen_from(goal, corners.reshape(-1, 8, 2) @ [1, 1j]) - scene.CORNER_X - 1j * scene.CORNER_Y, 0, atol=1e-3
    )
    assert 7 + 30 < corners.min() < 70 and 440 < corners.max() < 504 - 30
    assert np.histogram(goal[:, 2], 4, (0, 2 * np.pi))[0].min() > len(KEYS) / 8


@pytest.mark.slow
def test_a_range_says_how_far_a_goal_is_from_the_usual_one():
    goals = jax.vmap(lambda share: scene.sample_goal(KEYS[0], (share, share)))(np.float32([0, 0.25, 1]))
    usual, near, far = jax.vmap(scene.centred)(goals)[:, :2]
    np.testing.assert_allclose(goals[0], scene.GOAL, rtol=1e-6)
    np.testing.assert_allclose(near - usual, (far - usual) / 4, atol=1e-3)


def test_coverage_is_the_share_of_a_sampled_goal_that_is_covered():
    goal = starts(VARIED)[1].info["goal_pose"][:16]
    pose = goal + np.float32(np.random.default_rng(0).normal(size=goal.shape) * [10, 10, 0.3])
    grid = (np.arange(0.5, 512)[:, None] + 1j * np.arange(0.5, 512)).ravel()
    counted = ((outside(goal, grid) < 0) & (outside(pose, grid) < 0)).sum(1) / 6300
    np.testing.assert_allclose(jax.jit(jax.vmap(coverage))(pose, goal), counted, atol=0.01)


@pytest.mark.parametrize("env", [PLAIN, VARIED], ids=["plain", "varied"])
def test_a_mask_names_what_is_on_top(env):
    first, places = pick(starts(env)[1], slice(16)), (np.arange(SIZE) + 0.5) * 512 / SIZE
    pose, grid = first.obs["environment_state"], (places + 1j * places[:, None]).ravel()
    distances = {
        "goal": outside(first.info.get("goal_pose", scene.GOAL[None]), grid),
        "block": outside(pose[:, :3], grid) - 2,  # its rim
        "agent": abs(grid - (first.obs["agent_pos"] @ [1, 1j])[:, None]) - 15,
        "wall": abs(np.maximum(abs(grid.real - 256), abs(grid.imag - 256)) - 250.5) - 2,
    }
    expected, sure = np.zeros((16, SIZE**2), np.uint8), True
    for name, distance in distances.items():
        expected = np.where(distance < 0, env.segments.index(name), expected)
        sure = sure & (abs(distance) > (0.5 if name == "wall" else 3))
    assert env.segments[0] == "background" and set(expected[sure]) == set(range(len(env.segments)))
    np.testing.assert_array_equal(first.obs["segmentation"].reshape(16, -1)[sure], expected[sure])


def commonest_colors(first, segment):
    """Return the colour that most of a segment's inside has in each world, or NaN where little of it shows."""
    masks = map(binary_erosion, first.obs["segmentation"] == VARIED.segments.index(segment))
    for image, mask in zip(first.obs["pixels"], masks, strict=True):
        packed, counts = np.unique(image[mask].astype(int) @ [65536, 256, 1], return_counts=True)
        yield (packed[counts.argmax()] >> np.array([16, 8, 0]) & 255) / 255 if mask.sum() > 20 else np.full(3, np.nan)


def test_images_have_the_colors_in_info_and_the_parts_stand_out():
    plain, varied, found = starts(PLAIN)[1], starts(VARIED)[1], []
    for segment in ("background", "goal", "block", "agent"):
        own = np.nanmedian([*commonest_colors(plain, segment)], axis=0)
        color, share = np.split(varied.info["color"][:, VARIED.segments.index(segment)], [3], axis=1)
        found.append(np.array([*commonest_colors(varied, segment)]))
        assert np.nanmax(abs(found[-1] - (own + share * (color - own)))) < 0.6 / 255
        assert share.max() <= 0.2 if segment == "goal" else np.nanstd(found[-1], axis=0).min() > 0.1
    assert min(np.nanmin(np.linalg.norm(a - b, axis=1)) for a, b in itertools.combinations(found, 2)) > 0.2


def test_the_viewers_shapes_lie_where_the_world_is():
    world = pick(starts(VARIED)[0].world, 0)
    display = VARIED.display(world)
    model, data = display.visual.model, mujoco.MjData(display.visual.model)
    data.qpos = display.qpos
    mujoco.mj_kinematics(model, data)
    assert display.visual.segments == VARIED.segments

    def centres(segment):
        return 1000 * data.geom_xpos[display.visual.geom_segment == VARIED.segments.index(segment)] @ [1, -1j, 0]

    middle = scene.WALL_MIDDLE * (1 + 1j)
    np.testing.assert_allclose(centres("agent") + middle, [world.agent_pos @ [1, 1j]], atol=1e-3)
    for segment, pose in (("block", world.block_pose), ("goal", world.goal_pose)):
        np.testing.assert_allclose(seen_from(pose[None], centres(segment) + middle), [[15j, 75j]], atol=1e-3)


@pytest.mark.parametrize(
    ("randomize", "message"),
    [
        ({"light": True}, "color, goal"),
        ({"color": {"cube": True}}, "background, wall, goal, block, agent"),
        ({"goal": (0, 2)}, "0 <= low <= high <= 1"),
    ],
)
def test_an_error_says_what_can_be_randomized(randomize, message):
    with pytest.raises(ValueError, match=message):
        jaxenvs.make("pusht", randomize=randomize)


def test_an_error_says_which_tasks_have_camera_matrices():
    with pytest.raises(NotImplementedError, match="ALOHA and xArm"):
        PLAIN.camera_matrices(pick(starts(PLAIN)[0], 0))


def test_everything_is_traced_under_the_strictest_settings_and_stays_in_32_bits():
    player = Demonstrating(VARIED)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"), jax.enable_x64():
        step = jax.eval_shape(lambda key: player.step(player.start(key)), KEYS[0])
    assert {leaf.dtype.itemsize for leaf in jax.tree.leaves((step.state, step.carry, step.step))} == {1, 4}


@pytest.mark.slow
def test_gymnasium_shows_the_sampled_goal():
    env = gymnasium.make("jaxenvs.bridges.gymnasium:jaxenvs/PushT-v0", randomize={"goal": True})
    obs, info = env.reset(seed=3)
    assert obs in env.observation_space and not np.allclose(obs[5:], scene.GOAL)
    np.testing.assert_array_equal([info["goal_pose"], env.unwrapped.goal_pose], [obs[5:]] * 2)


@pytest.mark.slow
def test_a_world_is_the_same_alone():
    assert_same_bits(VARIED.reset(KEYS[5]), pick(starts(VARIED), 5))


@pytest.mark.slow
def test_placing_the_block_keeps_what_was_sampled():
    state, first = pick(starts(VARIED), 0)
    placed = VARIED.set_physics(state, np.float32([20, 20, *first.info["goal_pose"]]), np.zeros(5))
    info = VARIED.describe(placed.world)
    assert info["coverage"] > 0.999
    assert_same_bits(info["color"], first.info["color"])


@pytest.mark.slow
def test_the_expert_and_the_dense_reward_follow_the_goal_and_the_physics_ignores_it():
    env, plain = jaxenvs.make("pusht", randomize=BOTH, reward="dense"), jaxenvs.make("pusht")
    run = jax.device_get(jax.jit(jax.vmap(lambda key: jaxenvs.rollout(env, env.expert, key, 100)))(KEYS[:32]))
    solved, (pose, goal) = run.steps.info["is_success"], np.split(run.steps.obs["environment_state"], 2, axis=-1)
    assert solved.any(1).mean() >= 0.95
    assert abs(pose - goal)[solved][:, :2].max() < 6
    assert jax.vmap(env.progress)(pick(run.steps.obs, solved)).min() > 0.85

    def replay(key, actions):
        return jax.lax.scan(plain.step, plain.reset(key)[0], actions)[1].obs["environment_state"]

    assert_same_bits(jax.jit(jax.vmap(replay))(KEYS[:32], run.actions), pose)
