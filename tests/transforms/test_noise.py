"""Noise on observations, and the masks that no transform may change."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxenvs
from jaxenvs.transforms import (
    AutoReset,
    ChannelsFirst,
    Compose,
    Flatten,
    FrameStack,
    Normalize,
    ObservationNoise,
    RenameKeys,
    RunningStats,
    ScaleImage,
    SelectKeys,
)
from tests.helpers import assert_same_bits, pick
from tests.transforms.toy import Toy, idle, play

LABELS = np.arange(30, dtype=np.uint8).reshape(5, 6) % 3
UNIT = {"mean": 1, "std": 2}


class Masked(Toy):
    obs_type = "pixels_agent_pos"
    cameras = ("top", "side")

    def look(self, world):
        return super().look(world) | {"segmentation": {"top": jnp.asarray(LABELS)}}


def test_noise_is_gaussian_by_entry_and_fresh_at_every_step():
    noise = ObservationNoise({"agent_pos": [0.1, 0.3], "pixels": 4, "pixels/side": 0})
    env = noise(Masked())
    assert env == pickle.loads(pickle.dumps(env))
    clean, noisy = (play(each, idle(150)).obs for each in (Masked(), env))
    errors = jax.tree.map(lambda a, b: np.float32(a) - b, noisy, clean)
    assert_allclose(errors["agent_pos"].std(axis=0), [0.1, 0.3], rtol=0.2)
    assert len(np.unique(errors["agent_pos"][:, 0])) == 151
    levels = errors["pixels"]["top"][clean["pixels"]["top"] > 20]
    assert abs(levels.mean()) < 0.1
    assert_allclose([levels.std(), np.mean(abs(levels) > 8)], [4, 0.034], rtol=0.15)
    assert not errors["pixels"]["side"].any()
    assert not errors["segmentation"]["top"].any()


def test_noise_is_clipped_to_the_space_and_never_wraps():
    env = ObservationNoise(1e6)(Masked())
    obs = pick(play(env, idle(1)).obs, 1)
    assert env.observation_space == Masked().observation_space
    assert env.observation_space.contains(obs)
    assert set(obs["pixels"]["top"].flat) == {0, 255}


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1], ids=["before_reset", "after_reset"])
def test_noise_is_each_worlds_own_in_any_batch_and_final_obs_has_it(order):
    env = Compose(*[ObservationNoise(0.5), AutoReset(final_obs=True)][::order])(Toy(episode_length=2))
    run = jax.jit(jax.vmap(lambda key: jaxenvs.rollout(env, lambda *_: (None, idle(1)[0]), key, 4).steps))
    steps = jax.device_get(run(jaxenvs.keys(range(19))))
    if order == 1:
        assert_same_bits(run(jaxenvs.keys([18])), pick(steps, [18]))
    assert len(np.unique(steps.final_obs["agent_pos"])) == 19 * 4 * 2
    assert_array_equal((steps.final_obs["agent_pos"] == steps.obs["agent_pos"]).all(axis=-1), ~steps.done)


def test_no_transform_changes_a_mask_under_any_name():
    stats = {"labels/top": UNIT, "pixels/top": UNIT}
    inner = [RenameKeys({"segmentation": "labels"}), ScaleImage(), ObservationNoise(0.5), Normalize(stats)]
    env = Compose(*inner, ChannelsFirst(), FrameStack(2))(Masked())
    obs = play(env, idle(1)).obs
    assert (obs["pixels"]["side"].min(), obs["pixels"]["side"].max()) == (0, 1)
    assert_array_equal(obs["labels"]["top"], np.tile(LABELS, (2, 2, 1, 1)), strict=True)
    obs = {"segmentation": {"top": LABELS}}
    assert_same_bits(RunningStats.like(obs).normalize(obs), obs)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        *(
            (lambda bad=bad: ObservationNoise(bad), "std must be a finite number from 0 up")
            for bad in (-1, np.nan, np.inf, True, "1", {}, [1, 2], (1, 2), {"agent_pos": -1}, {"agent_pos": [[1]]})
        ),
        (lambda: ObservationNoise({"pixel": 1}), "Choose from: agent_pos, pixels, segmentation, pixels/side"),
        (lambda: ObservationNoise({"agent_pos": [1, 2, 3]}), "does not fit 'agent_pos'"),
        (lambda: ObservationNoise({"pixels": 0.05}), "levels from 0 to 255"),
        (lambda: Compose(SelectKeys("pixels"), ObservationNoise(0.05)), "levels from 0 to 255"),
        (lambda: ObservationNoise({"segmentation": 1}), "labels of a segmentation"),
        (lambda: Compose(Flatten(), ObservationNoise(1)), "labels of a segmentation"),
        (lambda: Compose(Flatten(), Normalize({"state": UNIT})), "labels of a segmentation"),
        (lambda: Normalize({"segmentation/top": UNIT}, {"segmentation/top": "mean_std"}), "labels of a segmentation"),
    ],
)
def test_bad_noise_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()(Masked())
