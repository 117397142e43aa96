import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import jaxenvs
from jaxenvs.rendering import DEPTH_OFFSET, Picture
from jaxenvs.transforms import (
    ActionChunk,
    AutoReset,
    Compose,
    FrameStack,
    Normalize,
    ObservationNoise,
    PointCloud,
    RenameKeys,
    ScaleImage,
)
from tests.helpers import pick, quick_jit
from tests.transforms.toy import Toy, idle, play

MASK = np.repeat([0, 1, 1, 2, 0], 6).reshape(5, 6).astype(np.uint8)


class Flat(Toy):
    """A pixel's point is (column, row, 2 + the clock), and for the camera "side" 10 further in x."""

    obs_type, cameras, depth, segmentation = "pixels", ("top", "side"), True, True
    segments = ("background", "wall", "stripe", "unseen")

    def draw(self, world, camera, size, depth):
        return Picture(jnp.uint8(self.pattern()), jnp.full(size, 2.0), jnp.asarray(MASK))

    def calibration(self, world, camera, size):
        intrinsics = np.float32([[2, 0, DEPTH_OFFSET[0]], [0, 2, DEPTH_OFFSET[1]], [0, 0, 1]])
        return intrinsics, jnp.eye(4).at[0, 3].set(10 * (camera == "side")).at[2, 3].set(world["clock"][0])


def cloud(*arguments, **options):
    env = PointCloud(*arguments, **options)(Flat())
    obs = pick(play(env, idle(1)).obs, 0)
    assert env.observation_space.contains(obs)
    return obs["point_cloud"]


def test_too_few_points_are_all_taken_and_repeated_with_their_colours():
    points = cloud(50, colors=True)
    seen = {(x + shift, y, 2) for x in range(6) for y in (1, 2, 3) for shift in (0, 10)}
    assert set(map(tuple, points[:, :3])) == seen
    assert_allclose(points[:, 3:] * 255, Flat().pattern()[np.int32(points[:, 1]), np.int32(points[:, 0]) % 10], 1e-6)


def test_points_are_spread_over_what_qualifies_and_none_gives_zeros():
    points = cloud(4, cameras="side", segments=["wall"], crop=[(11, -np.inf, 0), (14, np.inf, 9)])
    assert (points[:, 0] // 1 - [11, 13, 11, 13]).tolist() == [0, 1, 0, 1]
    assert points[:, 1].tolist() == [1, 1, 2, 2]
    assert not cloud(4, segments="unseen").any()


@pytest.mark.slow
def test_a_cloud_follows_its_world_through_chunks_stacks_and_resets():
    pipeline = Compose(PointCloud(2), FrameStack(2), ActionChunk(3), AutoReset(final_obs=True))
    steps = play(pipeline(Flat(episode_length=5)), np.ones((2, 3, 2)))
    assert (steps.obs["point_cloud"][:, :, 0, 2] - 2).tolist() == [[0, 0], [2, 3], [0, 0]]
    assert (steps.final_obs["point_cloud"][2, :, 0, 2] - 2).tolist() == [4, 5]


@pytest.mark.slow
def test_the_cubes_points_lie_on_the_cube_under_a_randomised_camera_and_size():
    options = {"obs_type": "pixels_state", "image_size": (90, 120), "depth": True, "segmentation": True}
    task = jaxenvs.make(
        "aloha_stack", cameras=["top", "angle"], randomize={"camera": True, "size": (0.6, 2)}, **options
    )
    env = Compose(PointCloud(500), RenameKeys({"point_cloud": "all"}), PointCloud(64, segments="red"))(task)
    reset = quick_jit(jax.vmap(lambda key: env.reset(key)[1]))
    first = jax.device_get(reset(jaxenvs.keys(range(3))))
    poses = task.named(first.obs)["red"]
    for points, pose, size in zip(first.obs["point_cloud"], poses, first.info["size_scale"], strict=True):
        local = Rotation.from_quat(pose[3:], scalar_first=True).inv().apply(points - pose[:3])
        assert len(np.unique(points, axis=0)) > 5
        assert_allclose(np.abs(local).max(axis=1), 0.02 * size, atol=1e-4)
    assert (first.obs["segmentation"]["top"] == 0).mean() > 0.2
    assert np.abs(first.obs["all"]).max() < 1.5
    assert np.mean(np.abs(first.obs["all"][..., 2]) < 1e-3) > 0.5  # the table


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: PointCloud(0), "count must be"),
        (lambda: PointCloud(10**6), "from 1 to 65536"),
        (lambda: PointCloud(segments=[]), "a list of names"),
        *((lambda bad=bad: PointCloud(crop=bad), "crop must be") for bad in (1, [[0] * 3] * 2, [[0] * 3, [1, 1]])),
        (lambda: PointCloud(crop=[[0] * 3, [1, 1, np.nan]]), "crop must be"),
        (lambda: PointCloud(cameras="wrist")(Flat()), "'wrist'. Choose from: top, side"),
        (lambda: PointCloud(segments="background")(Flat()), "Choose from: wall, stripe, unseen"),
        (lambda: PointCloud()(Flat(depth=False)), "depth=True"),
        (lambda: PointCloud()(Flat(segmentation=False)), "segmentation=True"),
        (lambda: Compose(PointCloud(), PointCloud())(Flat()), "already has"),
    ],
)
def test_bad_options_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(
    "later",
    [FrameStack(2), ScaleImage(), AutoReset(final_obs=True), Normalize({"depth/top": {"mean": 1, "std": 2}})],
    ids=lambda transform: transform.name,
)
def test_a_wrong_order_gives_the_right_one(later):
    Compose(ObservationNoise({"depth": 0.01}), PointCloud(colors=True), later)(Flat())
    with pytest.raises(ValueError, match=f"PointCloud must come before {later.name}"):
        Compose(later, PointCloud(colors=True))(Flat())
