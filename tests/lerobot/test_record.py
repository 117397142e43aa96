import functools
import itertools
import json
import shutil
import signal
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset, LeRobotDatasetMetadata, delete_episodes, merge_datasets

import jaxenvs
from jaxenvs.bridges.lerobot import episodes
from jaxenvs.cli import common, policies
from jaxenvs.runners.players import StatePlayer
from jaxenvs.training.checkpoint import Checkpoint, load_policy
from jaxenvs.transforms import Compose, Normalize, ScaleImage
from tests.helpers import assert_same_bits, pick, replay, run_python
from tests.lerobot.helpers import episodes_of, load, record


def with_policy(monkeypatch, policy, length=3):
    """Have the command play `policy(obs)` in short episodes."""

    def player(env):
        return StatePlayer(jaxenvs.replaced(env, episode_length=length), lambda carry, obs, key: (carry, policy(obs)))

    monkeypatch.setattr(policies, "load", lambda *_: policies.LoadedPolicy("test", player))


def drawn_spawns(task, seeds):
    return np.asarray(jax.vmap(jaxenvs.make(task).draw_spawn)(jaxenvs.keys(seeds)))


def image_of(frame, name="observation.image"):
    return frame[name].permute(1, 2, 0).numpy() * 255


@pytest.mark.parametrize(
    "options",
    [
        {"task": "aloha_transfer_cube", "backend": "mujoco", "control": "ee"},
        {"task": "pusht", "backend": "auto"},
        {"task": "xarm_sort", "backend": "mujoco"},
        {"task": "xarm_lift", "backend": "mjx"},
    ],
    ids=lambda options: "-".join(options.values()),
)
def test_each_episode_replays_bit_for_bit_by_itself(options, tmp_path):
    root, task = tmp_path / "data", options["task"]
    flags = [f"--{name}={value}" for name, value in options.items() if name != "task"]
    assert record(task, root, "--episodes", 3, "--seed", 5, "--image-size", 32, *flags) == 0
    dataset = load(root)
    assert dataset.features["spawn"]["info"] == options
    env = jaxenvs.make(**options)
    assert dataset.features["action"]["names"] == list(env.action_names)
    # Compiled once, for episodes of any length.
    reset, step = jax.jit(env.reset), jax.jit(env.step)
    for episode, spawn in zip(episodes_of(root), drawn_spawns(task, range(5, 8)), strict=True):
        np.testing.assert_array_equal(episode["spawn"][0], spawn)
        (state, first), steps = reset(jax.random.key(0), spawn), []
        for action in episode["action"]:
            state, result = step(state, action)
            steps.append(result)
        steps = jax.tree.map(lambda *rows: np.stack(rows), *steps)
        told = env.instruction[first.info["instruction"]] if "instruction" in first.info else env.instruction
        assert dataset[int(episode["index"][0])]["task"] == told
        states = np.vstack([first.obs["agent_pos"], steps.obs["agent_pos"][:-1]])
        found = [episode[name] for name in ("observation.state", "next.reward", "next.success", "next.done")]
        assert_same_bits(found, [states, steps.reward, steps.info["is_success"], steps.done])
        np.testing.assert_allclose(episode["timestamp"], np.arange(len(states)) * env.step_seconds, atol=1e-5)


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
    assert record("xarm_reach", tmp_path / "data", "--episodes", 1, "--policy", tmp_path) == 0
    (episode,) = episodes_of(tmp_path / "data")
    _, first = jaxenvs.make("xarm_reach").reset(jax.random.key(0), episode["spawn"][0])
    np.testing.assert_allclose(episode["action"][0], load_policy(tmp_path)(None, first.obs, None)[1], rtol=1e-5)


def test_each_camera_has_a_video_even_of_an_odd_size(tmp_path, monkeypatch):
    with_policy(monkeypatch, lambda obs: obs["agent_pos"])
    options = "--episodes", 1, "--cameras", "top", "angle", "--image-size", 33, 45
    assert record("aloha_insertion", tmp_path / "data", *options) == 0
    frame = load(tmp_path / "data")[2]
    top, angle = (image_of(frame, f"observation.images.{camera}") for camera in ("top", "angle"))
    assert top.shape == angle.shape == (33, 45, 3) and not np.array_equal(top, angle)
    assert frame["task"] == "Insert the peg into the socket."


def test_normalize_takes_the_statistics_of_a_recording(tmp_path, monkeypatch):
    with_policy(monkeypatch, lambda obs: obs["agent_pos"] + 20)
    assert record("pusht", tmp_path / "data", "--episodes", 2) == 0
    normalized = Compose(ScaleImage(), Normalize(tmp_path / "data/meta/stats.json"))
    env, episodes = normalized(jaxenvs.make("pusht", obs_type="pixels_agent_pos")), episodes_of(tmp_path / "data")
    obs = env.reset(jaxenvs.keys(0), episodes[0]["spawn"][0])[1].obs
    states = np.concatenate([episode["observation.state"] for episode in episodes])
    np.testing.assert_allclose(obs["agent_pos"], (states[0] - states.mean(0)) / states.std(0), rtol=1e-3)
    assert np.isfinite(obs["pixels"]).all()


def test_batches_are_bounded_and_their_seeds_run_on(tmp_path, monkeypatch):
    sizes, begin = [], StatePlayer.begin
    monkeypatch.setattr(StatePlayer, "begin", lambda *given: sizes.append(len(given[1])) or begin(*given))
    monkeypatch.setattr(episodes, "_BATCH", 2)
    with_policy(monkeypatch, lambda obs: jnp.array([-50.0, 600.0]))
    assert record("pusht", tmp_path / "data", "--episodes", 5) == 0
    found = episodes_of(tmp_path / "data")
    assert sizes == [2, 2, 2]
    np.testing.assert_array_equal([episode["spawn"][0] for episode in found], drawn_spawns("pusht", range(5)))
    assert found[0]["action"].tolist() == [[0, 512]] * 3


def test_successes_only_plays_on_and_counts_its_attempts(tmp_path, monkeypatch, capsys):
    env, expert = jaxenvs.make("xarm_reach"), jaxenvs.expert("xarm_reach")
    spawns = drawn_spawns("xarm_reach", range(24))
    runs = jax.jit(jax.vmap(lambda spawn: jaxenvs.rollout(env, expert, jax.random.key(0), 50, spawn=spawn)))(spawns)
    needed = np.asarray(runs.steps.info["is_success"]).argmax(axis=1) + 1
    length = int(np.sort(needed)[5])  # enough for the nearer goals alone
    winners = np.flatnonzero(needed <= length)[:6]
    assert winners[-1] > 5

    with_policy(monkeypatch, lambda obs: expert(None, obs, None)[1], length=length)
    assert record("xarm_reach", tmp_path / "data", "--episodes", 6, "--successes-only", "--json") == 0
    np.testing.assert_array_equal([episode["spawn"][0] for episode in episodes_of(tmp_path / "data")], spawns[winners])
    results = json.loads(capsys.readouterr().out.splitlines()[-1])
    counts = [results[name] for name in ("episodes", "successes", "frames", "attempts")]
    assert counts == [6, 6, 6 * length, winners[-1] + 1]


@pytest.mark.parametrize(
    ("action", "options", "cause"), [(0.0, ["--successes-only"], "failed"), (np.nan, [], "ended in a physics fault")]
)
def test_a_hopeless_policy_is_given_up_and_leaves_no_folder(action, options, cause, tmp_path, monkeypatch, capsys):
    with_policy(monkeypatch, lambda obs: jnp.full(2, action))
    assert record("pusht", tmp_path / "data", "--episodes", 1, *options) == 2
    assert f"Gave up: 256 episodes of the policy in a row {cause}" in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
@pytest.mark.parametrize(
    ("owner", "method", "call"),
    [(LeRobotDataset, "add_frame", 8), (LeRobotDatasetMetadata, "save_episode", 2)],
    ids=["within the third episode", "between the second episode's files"],
)
def test_an_interrupt_keeps_the_finished_episodes(owner, method, call, number, tmp_path, monkeypatch, request):
    # A shell starts its background jobs with SIGINT ignored, which the command would respect.
    request.addfinalizer(functools.partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    original, calls, handler = getattr(owner, method), itertools.count(1), signal.getsignal(number)

    def interrupted(*arguments):
        if next(calls) == call:
            signal.raise_signal(number)
        return original(*arguments)

    monkeypatch.setattr(owner, method, interrupted)
    with_policy(monkeypatch, lambda obs: obs["agent_pos"] + 20)
    assert record("pusht", tmp_path / "data", "--episodes", 5) == 130
    dataset = load(tmp_path / "data")
    assert [dataset[index]["episode_index"] for index in range(len(dataset))] == [0, 0, 0, 1, 1, 1]
    assert sorted(path.name for path in (tmp_path / "data").iterdir()) == ["data", "meta", "videos"]
    assert signal.getsignal(number) == handler


def test_a_disk_that_fills_up_leaves_the_finished_episodes(tmp_path, monkeypatch, capsys):
    calls = itertools.count()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2**40 if next(calls) < 7 else 2**20))
    with_policy(monkeypatch, lambda obs: obs["agent_pos"] + 20)
    assert record("pusht", tmp_path / "data", "--episodes", 5) == 2
    assert "It has the 2 episodes so far" in capsys.readouterr().err
    assert len(load(tmp_path / "data")) == 6


def test_a_folder_that_another_recording_made_meanwhile_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(common, "start", (tmp_path / "data").mkdir)
    assert record("pusht", tmp_path / "data", "--episodes", 1) == 2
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
        ("aloha_insertion", ["--control", "ee", "--policy", "."], "Leave --control out"),
        ("aloha_insertion", ["--cameras", "side"], "Unknown camera 'side'. Choose from: top, angle"),
    ],
)
def test_bad_input_says_what_is_valid_and_writes_nothing(task, options, message, tmp_path, capsys):
    assert record(task, tmp_path / "data", "--episodes", 1, *options) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_recording_opens_no_connection_and_leaves_triton_unloaded(tmp_path):
    code = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
from jaxenvs import cli
assert cli.main(["record", "pusht", "--episodes", "1", "--out", sys.argv[1]]) == 0
assert "triton._C" not in sys.modules
"""
    run_python("-c", code, tmp_path / "data", HF_HUB_OFFLINE="0")
    assert load(tmp_path / "data").num_episodes == 1


def test_the_command_loads_without_lerobot_and_gives_the_install_command(tmp_path):
    code = """
import sys
sys.modules["lerobot"], sys.stderr = None, sys.stdout
from jaxenvs import cli
assert cli.main(["record", "pusht", "--episodes", "1", "--out", sys.argv[1]]) == 2
"""
    assert run_python("-c", code, tmp_path / "data").endswith("pip install '.[lerobot]'\n")
