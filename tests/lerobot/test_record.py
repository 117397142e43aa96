import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset, delete_episodes, merge_datasets

import jaxenvs
from jaxenvs.cli import common
from jaxenvs.cli import record as command
from jaxenvs.runners.players import StatePlayer
from jaxenvs.training.checkpoint import Checkpoint, load_policy
from jaxenvs.transforms import Compose, Normalize, ScaleImage
from tests.helpers import FIXTURES, assert_same_bits, pick, replay, run_python
from tests.lerobot.helpers import episodes_of, load, record, with_policy

pytestmark = pytest.mark.usefixtures("own_tasks_registered")


def drawn_spawns(task, seeds):
    return np.asarray(jax.vmap(jaxenvs.make(task).draw_spawn)(jaxenvs.keys(seeds)))


def image_of(frame, name="observation.image"):
    return frame[name].permute(1, 2, 0).numpy() * 255


def test_the_default_is_the_demonstrations_with_what_was_played_beside_the_labels(tmp_path, capsys):
    options = "--seed", 999, "--action-noise", 5, "--save", "state", "--no-video", "--set", "episode_length=20"
    assert record("pusht", tmp_path / "data", "--episodes", 2, *options) == 0
    assert "seeds from 1000" in capsys.readouterr().err
    shown = jaxenvs.demonstrations("pusht", range(999, 1001), action_noise=5, episode_length=20)
    assert not load(tmp_path / "data").meta.camera_keys and not np.array_equal(shown.labels, shown.actions)
    expected = {
        "action": shown.labels,
        "played_action": shown.actions,
        "next.reward": shown.steps.reward,
        "next.done": shown.steps.done,
        "observation.state": shown.obs["agent_pos"],
        "observation.agent_vel": shown.obs["agent_vel"],
        "observation.environment_state": shown.obs["environment_state"],
    }
    for index, episode in enumerate(episodes_of(tmp_path / "data")):
        assert_same_bits({name: episode[name] for name in expected}, pick(expected, index))
        assert (episode["seed"][0], episode["spawn"][0].tolist()) == (999 + index, shown.spawn[index].tolist())


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        (
            {"task": "aloha_transfer_cube", "backend": "mujoco", "control": "ee", "randomize": {"friction": [0.5, 2]}},
            ["--control=ee", "--set=randomize.friction=[0.5, 2]"],
        ),
        ({"task": "pusht", "backend": "auto"}, ["--policy=expert"]),
        ({"task": "xarm_sort", "backend": "mujoco"}, ["--policy=expert"]),
        ({"task": "xarm_lift", "backend": "mjx"}, ["--policy=expert"]),
    ],
    ids=["aloha", "pusht", "xarm_sort", "xarm_lift"],
)
def test_each_episode_replays_bit_for_bit_by_itself(options, flags, tmp_path):
    root, task = tmp_path / "data", options["task"]
    assert record(task, root, "--episodes", 3, "--seed", 5, "--no-video", "--backend", options["backend"], *flags) == 0
    dataset = load(root)
    assert dataset.features["spawn"]["info"] == options
    env = jaxenvs.make(**options)
    assert dataset.features["action"]["names"] == {"motors": list(env.action_names)}
    # Compiled once, for episodes of any length.
    reset, step = jax.jit(env.reset), jax.jit(env.step)
    for episode in episodes_of(root):
        (state, first), steps = reset(jaxenvs.keys(episode["seed"][0]), episode["spawn"][0]), []
        for action in episode["action"]:
            state, result = step(state, action)
            steps.append(result)
        steps = jax.tree.map(lambda *rows: np.stack(rows), *steps)
        told = env.instruction[first.info["instruction"]] if "instruction" in first.info else env.instruction
        assert dataset[int(episode["index"][0])]["task"] == told
        states = np.vstack([first.obs["agent_pos"], steps.obs["agent_pos"][:-1]])
        found = [episode[name] for name in ("observation.state", "next.reward", "next.success")]
        assert_same_bits(found, [states, steps.reward, steps.info["is_success"]])
        assert np.flatnonzero(episode["next.done"]).tolist() == [len(states) - 1] and steps.done.any()
        np.testing.assert_allclose(episode["timestamp"], np.arange(len(states)) * env.step_seconds, atol=1e-5)


def test_a_released_version_s_dataset_loads_and_replays_but_is_not_resumed(tmp_path, capsys):
    # jaxenvs 0.3.0: record aloha_transfer_cube --episodes 1 --image-size 32 --backend mujoco
    root = shutil.copytree(FIXTURES / "released_dataset", tmp_path / "data")
    dataset, (episode,) = load(root), episodes_of(root)
    assert dataset[len(dataset) - 1]["observation.images.top"].shape == (3, 32, 32)
    env = jaxenvs.make(**dataset.features["spawn"]["info"])
    steps = pick(replay(env, episode["spawn"][:1], episode["action"][None])[1], 0)
    # Not to the bit, since that version's servos and collision shapes were others.
    np.testing.assert_allclose(steps.obs["agent_pos"][:-1], episode["observation.state"][1:], atol=0.025)
    assert steps.reward.max() == episode["next.reward"].max() == 4
    assert record("aloha_transfer_cube", root, "--episodes", 2, "--resume") == 2
    assert "cannot be resumed" in capsys.readouterr().err


def test_keypoints_are_saved_as_the_task_observes_them(tmp_path, monkeypatch):
    policy = with_policy(monkeypatch, lambda obs: obs["agent_pos"] + 20)
    assert record("pusht", tmp_path / "data", "--episodes", 1, "--save", "keypoints", "--no-video", *policy) == 0
    (episode,) = episodes_of(tmp_path / "data")
    first = jaxenvs.make("pusht", obs_type="keypoints").reset(jaxenvs.keys(0), episode["spawn"][0])[1]
    np.testing.assert_array_equal(episode["observation.environment_state"][0], first.obs["environment_state"])


def test_each_frame_shows_the_world_before_its_action_at_xarm_s_fractional_rate(tmp_path):
    assert record("xarm_lift", tmp_path / "data", "--episodes", 3, "--policy", "random") == 0
    dataset, episode = load(tmp_path / "data"), episodes_of(tmp_path / "data")[2]
    assert dataset.fps == 12.5
    env = jaxenvs.make("xarm_lift", obs_type="pixels")
    first, steps = pick(replay(env, episode["spawn"][:1], episode["action"][None]), 0)
    images = np.concatenate([first.obs["pixels"][None], steps.obs["pixels"][:-1]])
    errors = np.array([np.square(images - image_of(dataset[100 + step])).mean(axis=(1, 2, 3)) for step in range(50)])
    assert errors.argmin(axis=1).tolist() == list(range(50))
    assert errors.min(axis=1).max() < 10**2

    shorter = delete_episodes(dataset, [1], output_dir=tmp_path / "shorter")
    longer = merge_datasets([dataset, dataset], "local/longer", output_dir=tmp_path / "longer")
    for edited in (shorter, longer):
        np.testing.assert_array_equal(image_of(edited[len(edited) - 30]), image_of(dataset[120]))
        assert (edited.fps, edited.features["spawn"]) == (12.5, dataset.features["spawn"])


def test_a_trained_policy_is_recorded(tmp_path):
    inputs = {"inputs/mean": np.zeros(14, np.float32), "inputs/std": np.ones(14, np.float32)}
    layer = {"policy/0/kernel": np.eye(14, 6, dtype=np.float32), "policy/0/bias": np.zeros(6, np.float32)}
    Checkpoint("xarm_reach", 0, {}, arrays=inputs | layer).save(tmp_path)
    assert record("xarm_reach", tmp_path / "data", "--episodes", 1, "--no-video", "--policy", tmp_path) == 0
    (episode,) = episodes_of(tmp_path / "data")
    _, first = jaxenvs.make("xarm_reach").reset(jax.random.key(0), episode["spawn"][0])
    np.testing.assert_allclose(episode["action"][0], load_policy(tmp_path)(None, first.obs, None)[1], rtol=1e-5)


def test_each_camera_has_a_video_even_of_an_odd_size_and_exact_depths_and_masks(tmp_path, monkeypatch):
    policy = with_policy(monkeypatch, lambda obs: obs["agent_pos"])
    options = "--cameras", "top", "angle", "--image-size", 33, 45, "--save", "depth", "segmentation", *policy
    assert record("aloha_insertion", tmp_path / "data", "--episodes", 1, *options) == 0
    dataset = load(tmp_path / "data", depth_output_unit="m")
    frame = dataset[0]
    assert frame["task"] == "Insert the peg into the socket."
    seen = {"obs_type": "pixels", "cameras": ("top", "angle"), "depth": True, "segmentation": True}
    env = jaxenvs.make("aloha_insertion", image_size=(33, 45), **seen)
    obs = jax.device_get(env.reset(jaxenvs.keys(0), frame["spawn"].numpy())[1].obs)
    for camera in env.cameras:
        name = f"observation.images.{camera}"
        assert np.abs(image_of(frame, name) - obs["pixels"][camera]).mean() < 5
        np.testing.assert_array_equal(frame[f"{name}_depth"][0], obs["depth"][camera])
        np.testing.assert_array_equal(frame[f"{name}_mask"][0], obs["segmentation"][camera])
        assert dataset.features[f"{name}_mask"]["info"]["segments"] == list(env.segments)
        assert dataset.meta.stats[f"{name}_depth"]["mean"] == pytest.approx(np.mean(obs["depth"][camera]), rel=0.05)


def test_the_files_are_those_that_lerobot_s_writer_makes_of_the_same_frames(tmp_path, monkeypatch):
    assert (
        record(
            "pusht", tmp_path / "ours", "--episodes", 2, *with_policy(monkeypatch, lambda obs: obs["agent_pos"] + 20)
        )
        == 0
    )
    ours = load(tmp_path / "ours")
    features = {name: feature | {"info": {}} for name, feature in ours.features.items()}
    writer = LeRobotDataset.create("local/test", 10, features, root=tmp_path / "theirs", streaming_encoding=True)
    own = [name for name in features if not name.endswith(("index", "timestamp", "image"))]
    for frame in (ours[index] for index in range(len(ours))):
        given = {name: np.atleast_1d(frame[name].numpy()) for name in own}
        writer.add_frame(given | {"task": frame["task"], "observation.image": image_of(frame).round().astype(np.uint8)})
        if frame["next.done"]:
            writer.save_episode()
    writer.finalize()
    theirs = load(tmp_path / "theirs")
    assert_same_bits(episodes_of(ours.root), episodes_of(theirs.root))
    assert ours.features["observation.image"] == theirs.features["observation.image"]
    for name, column in theirs.meta.episodes[:].items():
        assert name.startswith("videos/") or ours.meta.episodes[name] == column
    assert ours.meta.episodes.features == theirs.meta.episodes.features
    for name, stats in ours.meta.stats.items():
        for kind in ("mean", "std") if name == "observation.image" else stats:
            np.testing.assert_allclose(stats[kind], theirs.meta.stats[name][kind], atol=0.02 * ("image" in name))


def test_normalize_takes_the_statistics_of_a_recording(tmp_path, monkeypatch):
    policy = with_policy(monkeypatch, lambda obs: obs["agent_pos"] + 20)
    assert record("pusht", tmp_path / "data", "--episodes", 2, *policy) == 0
    normalized = Compose(ScaleImage(), Normalize(tmp_path / "data/meta/stats.json"))
    env, episodes = normalized(jaxenvs.make("pusht", obs_type="pixels_agent_pos")), episodes_of(tmp_path / "data")
    obs = env.reset(jaxenvs.keys(0), episodes[0]["spawn"][0])[1].obs
    states = np.concatenate([episode["observation.state"] for episode in episodes])
    np.testing.assert_allclose(obs["agent_pos"], (states[0] - states.mean(0)) / states.std(0), rtol=1e-3)
    assert np.isfinite(obs["pixels"]).all()


def test_batches_are_bounded_and_their_seeds_run_on(tmp_path, monkeypatch):
    sizes, begin = [], StatePlayer.begin
    monkeypatch.setattr(StatePlayer, "begin", lambda *given: sizes.append(len(given[1])) or begin(*given))
    monkeypatch.setattr(command, "_BATCH", 2)
    policy = with_policy(monkeypatch, lambda obs: jnp.array([-50.0]))
    assert record("go_there", tmp_path / "data", "--episodes", 5, "--no-video", *policy) == 0
    found = episodes_of(tmp_path / "data")
    assert sizes == [2, 2, 2]
    np.testing.assert_array_equal([episode["spawn"][0] for episode in found], drawn_spawns("go_there", range(5)))
    assert found[0]["action"].tolist() == [-1] * 3


def test_successes_only_plays_on_and_counts_its_attempts(tmp_path, monkeypatch, capsys):
    env, expert = jaxenvs.make("xarm_reach"), jaxenvs.expert("xarm_reach")
    spawns = drawn_spawns("xarm_reach", range(24))
    runs = jax.jit(jax.vmap(lambda spawn: jaxenvs.rollout(env, expert, jax.random.key(0), 50, spawn=spawn)))(spawns)
    needed = np.asarray(runs.steps.info["is_success"]).argmax(axis=1) + 1
    length = int(np.sort(needed)[5])  # enough for the nearer goals alone
    winners = np.flatnonzero(needed <= length)[:6]
    assert winners[-1] > 5

    options = "--no-video", *with_policy(monkeypatch, lambda obs: expert(None, obs, None)[1], length=length)
    assert record("xarm_reach", tmp_path / "data", "--episodes", 6, "--successes-only", "--json", *options) == 0
    np.testing.assert_array_equal([episode["spawn"][0] for episode in episodes_of(tmp_path / "data")], spawns[winners])
    results = json.loads(capsys.readouterr().out.splitlines()[-1])
    counts = [results[name] for name in ("episodes", "successes", "frames", "attempts")]
    assert counts == [6, 6, 6 * length, winners[-1] + 1]


@pytest.mark.parametrize(
    ("action", "options", "cause"), [(0.0, ["--successes-only"], "failed"), (np.nan, [], "ended in a physics fault")]
)
def test_a_hopeless_policy_is_given_up_and_leaves_no_folder(action, options, cause, tmp_path, monkeypatch, capsys):
    policy = with_policy(monkeypatch, lambda obs: jnp.full(1, action))
    assert record("go_there", tmp_path / "data", "--episodes", 1, *options, *policy) == 2
    assert f"Gave up: 256 episodes of the policy in a row {cause}" in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


def test_a_folder_that_another_recording_made_meanwhile_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(common, "start", (tmp_path / "data").mkdir)
    assert record("go_there", tmp_path / "data", "--episodes", 1) == 2
    assert not any((tmp_path / "data").iterdir())


def test_an_existing_folder_is_left_alone(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert record("pusht", tmp_path, "--episodes", 1) == 2
    assert "is never overwritten" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("push", [], "Unknown task 'push'. Choose from: aloha_"),
        ("pusht", ["--episodes", 0], "--episodes must be an integer from 1"),
        ("pusht", ["--seed", -1], "A seed must be an integer from 0"),
        ("pusht", ["--policy", "clever"], "Unknown policy 'clever'. Choose from: expert"),
        ("pusht", ["--image-size", 64, 64, 3], "image_size must be an integer or (height, width)"),
        ("pusht", ["--image-size", 96, 16], "must be at least 32 pixels, got (96, 16)"),
        ("pusht", ["--action-noise", -1], "action_noise must be a number from 0 up"),
        ("pusht", ["--action-noise", 1, "--policy", "random"], "--action-noise disturbs demonstrations"),
        ("pusht", ["--save", "state", "keypoints"], "Save one of them"),
        ("pusht", ["--save", "depth"], "PushT is flat"),
        ("pusht", ["--set", "obs_type=keypoints"], "--save adds to those"),
        ("pusht", ["--like", "nowhere"], "nowhere is not a LeRobot dataset"),
        ("aloha_insertion", ["--save", "keypoints"], "Unknown obs_type 'keypoints'"),
        ("aloha_insertion", ["--cameras", "side"], "Unknown camera 'side'. Choose from: top, angle"),
    ],
)
def test_bad_input_says_what_is_valid_and_writes_nothing(task, options, message, tmp_path, capsys):
    assert record(task, tmp_path / "data", "--episodes", 1, *options) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_the_command_loads_without_lerobot_and_gives_the_install_command(tmp_path):
    code = """
import sys
sys.modules["lerobot"], sys.stderr = None, sys.stdout
from jaxenvs import cli
assert cli.main(["record", "pusht", "--episodes", "1", "--out", sys.argv[1]]) == 2
"""
    assert run_python("-c", code, tmp_path / "data").endswith("pip install '.[lerobot]'\n")
