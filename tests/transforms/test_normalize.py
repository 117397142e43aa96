import json
import pickle

import chex
import jax
import numpy as np
import pytest
from flax import serialization
from numpy.testing import assert_allclose, assert_array_equal

from jaxenvs.spaces import Box
from jaxenvs.transforms import ChannelsFirst, Compose, Flatten, FrameStack, Normalize, RunningStats, ScaleImage
from tests.transforms.toy import KEY, Toy, play

LEROBOT = {
    "observation.state": {"mean": [1, 0], "std": [2, 4], "min": [0, -2], "max": [8, 2], "count": [9]},
    "observation.images.top": {"mean": [[[0.1]], [[0.2]], [[0.3]]], "std": [[[0.5]], [[0.25]], [[0.1]]]},
    "action": {"mean": [4, 0], "std": [2, 0.5], "min": [2, -1], "max": [6, 1], "count": [9]},
    "next.done": {"min": [False], "max": [True]},
    "timestamp": {},
    "episode_index": {},
    "spawn": {"mean": [1, 2, 3], "std": [1, 1, 0]},
}


def test_observations_go_forward_and_actions_back():
    env = Normalize(LEROBOT)(Toy())
    assert env.action_space == Box([-2, -4], [3, 4])
    obs = play(env, [[0.5, 2]]).obs
    assert_allclose(obs["agent_vel"][1] / 2, [5, 1])
    assert_allclose(obs["agent_pos"][1], [2, 0.25])


def test_a_dict_of_modes_picks_the_keys():
    env = Normalize(LEROBOT, {"observation.state": "min_max"})(Toy())
    assert_allclose(play(env, [[0, 2], [6, 0]]).obs["agent_pos"][1:], [[-1, 1], [0.5, 0]])
    env = Normalize(LEROBOT, {"action": "min_max"})(Toy())
    assert_allclose(play(env, [[-1, 1], [0.5, 0]]).obs["agent_pos"][1:], [[2, 1], [5, 0]])


@pytest.mark.parametrize("mode", ["mean_std", "min_max"])
def test_a_constant_dimension_is_centred_and_its_action_held(mode):
    entry = {"mean": [5, 1], "std": [1e-7, 0], "min": [5, 1], "max": [5, 1]}
    steps = play(Normalize({"agent_pos": entry, "action": entry}, mode)(Toy()), [[-1, 1]], spawn=[7, 1])
    assert_array_equal(steps.obs["agent_pos"], [[2, 0], [0, 0]])


@pytest.mark.parametrize(("layout", "axis"), [(Compose(), 2), (ChannelsFirst(), 0)], ids=["last", "first"])
def test_image_statistics_apply_per_channel_in_either_layout(layout, axis):
    toy = Toy(obs_type="pixels")
    env = Compose(FrameStack(3), ScaleImage(), layout, Normalize(LEROBOT))(toy)
    expected = (toy.pattern() / 255 - [0.1, 0.2, 0.3]) / [0.5, 0.25, 0.1]
    obs = env.reset(KEY)[1].obs
    assert_allclose(obs["pixels"]["top"][0], np.moveaxis(expected, 2, axis), atol=1e-5)
    assert env.observation_space.contains(obs)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_as_its_dict(tmp_path, encoding):
    path = tmp_path / "stats.json"
    path.write_text(json.dumps(LEROBOT, indent=1).replace("0.25", '"0.25"'), encoding, newline="\r\n")
    assert Normalize(path) == Normalize(str(path)) == Normalize(LEROBOT)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Normalize(LEROBOT, "z"), "mean_std, min_max"),
        (lambda: Normalize(LEROBOT, "min_max"), "'observation.images.top' have no 'min'"),
        (lambda: Normalize(LEROBOT, {"acton": "min_max"}), "Unknown key of the statistics 'acton'"),
        (lambda: Normalize(LEROBOT, {"observation.images.top": "mean_std"}), "match no observation"),
        (lambda: Normalize({**LEROBOT, "observation.stat": LEROBOT["action"]}), "'observation.stat' match no"),
        (lambda: Normalize({}), "got none"),
        (lambda: Normalize(__file__), "not valid JSON"),
        (lambda: Normalize({"action": {"mean": [0, 0, 0], "std": 1}}), r"\(3,\) do not fit 'action'"),
        (lambda: Normalize({"action": {"mean": [0, 0], "std": [1, 1, 1]}}), "differ in shape"),
        (lambda: Normalize({"action": {"mean": [0, None], "std": 1}}), "mean of 'action' must be finite"),
        (lambda: Normalize({"action": {"mean": "1,5", "std": 1}}), "mean of 'action' must be an array"),
        (lambda: Normalize({"action": {"mean": 0, "std": -1}}), "negative std"),
        (lambda: Compose(Flatten(["agent_pos"]), Normalize(LEROBOT)), "before a Flatten"),
    ],
)
def test_bad_statistics_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()(Toy())


def test_running_statistics_match_numpy_and_trace_once():
    data = np.random.default_rng(0).normal([1000, 0, 5], [1, 3, 0], (20, 4, 8, 3)) + np.arange(20)[
        :, None, None, None
    ] * [0, 1, 0]
    update = jax.jit(chex.assert_max_traces(lambda stats, batch: stats.update({"x": batch}), n=1))
    stats = RunningStats.like({"x": data[0, 0, 0]})
    assert_array_equal(stats.normalize({"x": np.ones(3)})["x"], 1)
    for batch in data:
        stats = update(stats, batch)
    rows = data.reshape(-1, 3)
    expected = (rows - rows.mean(0)) / [*rows.std(0)[:2], 1]
    assert_allclose(stats.normalize({"x": rows})["x"], expected, atol=2e-3)
    assert stats.update({"x": rows[:0]}).count == len(rows)
    with pytest.raises(ValueError, match="must end in"):
        stats.update({"x": rows.T})


@pytest.mark.parametrize("count", [2**24, 2**31])
def test_running_statistics_keep_up_with_single_samples_after_very_many(count):
    data = np.random.default_rng(0).normal([1003, 0], [2, 1], (2**17, 2)).astype(np.float32)
    before = RunningStats(np.float32(count), np.float32([1000, 0]), np.float32([1, 1]))
    after = jax.lax.scan(lambda stats, row: (stats.update(row), None), before, data)[0]
    share, rows = len(data) / (count + len(data)), data.astype(np.float64)
    shift = rows.mean(0) - before.mean
    assert float(after.count) == count + len(data)
    assert_allclose(after.mean, before.mean + share * shift, rtol=1e-7, atol=1e-9)
    assert_allclose(after.variance, 1 + share * (rows.var(0) - 1 + (1 - share) * shift**2), rtol=3e-7)


def test_running_statistics_merge_in_either_order_and_with_empty_ones():
    data = np.random.default_rng(0).normal(np.arange(100)[:, None], 1, (100, 2))
    empty = RunningStats.like(data[0])
    few, many = empty.update(data[:10]), empty.update(data[10:])
    for merged in (few.merge(many), many.merge(few), empty.merge(empty).merge(few).merge(empty).merge(many)):
        assert merged.count == 100
        assert_allclose([merged.mean, merged.variance], [data.mean(0), data.var(0)], rtol=1e-5)


def test_stored_running_statistics_are_read_with_or_without_their_rounding():
    stats = RunningStats.like({"x": np.zeros(2)}).update({"x": np.float32([[1, 2], [3, 6]])})
    three = {"count": stats.count, "mean": stats.mean, "variance": stats.variance}
    pickled = object.__new__(RunningStats)
    vars(pickled).update(three)
    for restored in (
        *(serialization.from_bytes(stats, serialization.to_bytes(stored)) for stored in (stats, three)),
        pickle.loads(pickle.dumps(pickled)),
    ):
        chex.assert_trees_all_equal(restored, stats)


def test_the_further_columns_of_a_recording_are_matched_or_skipped():
    names = ["observation.agent_vel", "observation.images.top_mask", "seed", "played_action"]
    env = Normalize({name: {"mean": 1, "std": 2} for name in names})(Toy())
    assert env == Normalize({"agent_vel": {"mean": 1, "std": 2}})(Toy())
