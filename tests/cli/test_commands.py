import json
import os
import re
import shutil
import signal
from argparse import Namespace

import imageio_ffmpeg
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs import cli
from jaxenvs._internal import machine
from jaxenvs.cli import common, policies
from jaxenvs.rendering import Picture
from jaxenvs.runners import hashes
from jaxenvs.runners.inspection import state_shapes
from tests.helpers import FIXTURES, run_python, start_python
from tests.transforms.toy import Toy

pytestmark = pytest.mark.usefixtures("no_cache")


class Stroll(Toy):
    """A toy that can be filmed. Its expert succeeds on step 29."""

    step_seconds = 0.1
    episode_length = 40
    image_size = (6, 6)

    def draw(self, world, camera, size, depth):
        return Picture(jnp.full((*size, 3), 5 * world["clock"][0]).astype(jnp.uint8))

    def expert(self, carry, obs, key):
        return carry, jnp.append(0.32 * (obs["environment_state"] + 1), 0)


@pytest.fixture
def stroll(scratch_registry):
    jaxenvs.register("stroll")(Stroll)


def run(capsys, *arguments):
    assert cli.main(["run", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out.splitlines()[-1])


def test_list_names_every_task(capsys):
    assert cli.main(["list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == jaxenvs.list_tasks()


@pytest.mark.slow
def test_run_reports_what_a_rollout_gives(capsys):
    results = run(capsys, "aloha_insertion", "--num-envs", 3, "--seed", 5)
    env, policy = jaxenvs.make("aloha_insertion"), jaxenvs.expert("aloha_insertion")
    starts = jaxenvs.keys([5, 6, 7]), jaxenvs.reference_spawn("aloha_insertion", [5, 6, 7])
    steps = jax.vmap(lambda key, spawn: jaxenvs.rollout(env, policy, key, 250, spawn=spawn))(*starts).steps
    lengths = np.asarray(steps.done).argmax(axis=1) + 1
    assert results["success_rate"] == 1 and results["physics_faults"] == 0 and results["steps_per_second"] > 0
    assert results["mean_length"] == lengths.mean()
    assert results["mean_return"] == pytest.approx(
        np.mean([row[:n].sum() for row, n in zip(steps.reward, lengths, strict=True)])
    )


def test_a_random_policy_fails(capsys):
    results = run(capsys, "aloha_transfer_cube", "--policy", "random", "--num-envs", 1, "--backend", "mujoco")
    assert (results["success_rate"], results["mean_length"], results["backend"]) == (0, 400, "mujoco")


def test_a_config_takes_overrides_between_options(capsys, stroll):
    results = run(capsys, "env.action_repeat=2", "--config", "stroll", "rollout_batch_size=2", "env.image_size=16")
    assert (results["success_rate"], results["mean_length"], results["num_envs"], results["seed"]) == (1, 15, 2, 1337)


@pytest.mark.parametrize("name", ["-film.mp4", "film.gif"])
def test_a_video_marks_success(capsys, tmp_path, monkeypatch, name, stroll):
    monkeypatch.chdir(tmp_path)
    run(capsys, "stroll", "--num-envs", 3, f"--video={name}")
    reader = imageio_ffmpeg.read_frames(tmp_path / name)
    meta = next(reader)
    frames = np.array([np.frombuffer(frame, np.uint8).reshape(384, 384, 3) for frame in reader], int)
    assert meta["size"] == (384, 384) and meta["fps"] == 10 and len(frames) > 20
    corners = frames[:, [1, 1, 193, 193], [1, 193, 1, 193]]
    green = corners[..., 1] > corners[..., 0] + 80
    assert green[0].tolist() == [False] * 4 and green[-1].tolist() == [True, True, True, False]
    assert (frames[0, 20:170, 20:170] != frames[-1, 20:170, 20:170]).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "Give one task, or --config FILE. The tasks are: aloha_"),
        ("run lift", "Unknown task 'lift'. Choose from"),
        ("run pusht --num-envs 0", "--num-envs must be an integer from 1"),
        ("run pusht --num-envs 2000000000", "--num-envs is 2000000000, which needs"),
        ("run --config pusht env.from_pixels=false rollout_batch_size=2e9", "Use at most"),
        ("run pusht --seed -1", "A seed must be an integer from 0"),
        ("run pusht --policy best", "expert"),
        ("run pusht --video film.txt", "Unknown video format '.txt'. Choose from: .mp4, .gif"),
        ("run pusht --video nowhere/film.gif", "folder nowhere does not exist"),
        ("run --config pusht env.episode_lenght=3", "Unknown config field 'env.episode_lenght'"),
        ("run --config pusht env.episode_length=null", "might never end"),
        ("hashes lift", "Unknown task 'lift'"),
        ("hashes --file nowhere.json", "nowhere.json"),
    ],
)
def test_bad_input_gets_one_line(capsys, arguments, message):
    assert cli.main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(("variables", "advice"), [({}, ".[cuda]"), ({"JAX_PLATFORMS": "cpu"}, "unset JAX_PLATFORMS")])
def test_an_unused_gpu_is_pointed_out(capsys, tmp_path, monkeypatch, variables, advice):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: a stand-in'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr(machine, "on_nvidia_gpu", lambda: False)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)} | variables)
    common.start()
    assert advice in capsys.readouterr().err


@pytest.mark.slow
def test_hashes_are_stored_checked_and_missed(capsys, tmp_path, stroll):
    file = tmp_path / "rollout.json"
    command = ["hashes", "stroll", "--backend", "mujoco", "--file", str(file)]
    assert cli.main([*command, "--update"]) == cli.main(command) == 0
    assert "same bits" in capsys.readouterr().out
    stored = hashes.load(file)
    stored["stroll"]["mujoco"]["platforms"][hashes.platform_key()]["rewards"] = "0"
    for tasks, problem in [(stored, "the rewards hash differs"), ({}, "no entry for any platform")]:
        hashes.save(file, tasks)
        assert cli.main(command) == 1
        assert problem in capsys.readouterr().out


@pytest.mark.slow
def test_a_second_run_compiles_nothing(tmp_path):
    def entries():
        command = ["-m", "jaxenvs", "run", "xarm_reach", "--num-envs", 1, "--backend", "mjx", "--json"]
        results = json.loads(run_python(*command, JAX_COMPILATION_CACHE_DIR=str(tmp_path)).splitlines()[-1])
        assert (results["backend"], results["success_rate"]) == ("mjx", 1)
        return {path.name for path in tmp_path.iterdir()}

    first = entries()
    assert any("advance" in name for name in first) and entries() == first


def test_a_cache_entry_that_was_cut_short_is_written_anew(tmp_path):
    code = """
import pathlib, sys, warnings
import jax
import jax.numpy as jnp
from jaxenvs.cli import common

def entries():
    jax.clear_caches()
    jax.jit(lambda x: x + 1)(1.0)
    return {path: path.stat().st_size for path in pathlib.Path(sys.argv[1]).iterdir()}

warnings.simplefilter("error")
common.keep_compiled_code()
((entry, size),) = entries().items()
for kept in (size // 2, size // 2, 0):
    entry.write_bytes(entry.read_bytes()[:kept])
    assert entries()[entry] > 0.9 * size
"""
    run_python("-c", code, tmp_path, JAX_COMPILATION_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize("name", ["expert", "random"])
def test_a_trained_policy_with_a_built_in_name_is_not_taken_for_it(name, tmp_path, monkeypatch):
    def action(policy):
        played = policies.load(Namespace(policies=[[policy]] if policy else []), "xarm_reach").player(env).policy
        return jax.jit(played)(None, obs, key)[1].tolist()

    env, key = jaxenvs.make("xarm_reach"), jax.random.key(0)
    obs = jax.tree.map(lambda leaf: np.full(leaf.shape, 0.1, np.float32), state_shapes(env))
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()  # such as a dataset
    built_in, default = action(name), action("expert")
    shutil.copytree(FIXTURES / "checkpoint_format_1", tmp_path / name, dirs_exist_ok=True)
    with pytest.raises(ValueError, match=f"Write builtin:{name} or ./{name}"):
        action(name)
    assert action(f"./{name}") == action(str(FIXTURES / "checkpoint_format_1")) != built_in
    assert (action(f"builtin:{name}"), action(None)) == (built_in, default)


STEPPING = r" [1-9]\d*/400"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "sign"),
    [
        ("run aloha_insertion --policy random --num-envs 512 --backend mjx", "Warp's kernels"),
        ("run aloha_insertion --policy random --num-envs 16 --video film.mp4", STEPPING),
        ("hashes", "Platform"),
    ],
)
def test_an_interrupt_ends_a_command_cleanly(command, sign, tmp_path):
    (tmp_path / "film.mp4").write_text("earlier")
    cache = str(tmp_path / "cache")
    process = start_python("-m", "jaxenvs", *command.split(), cwd=tmp_path, JAX_COMPILATION_CACHE_DIR=cache)
    try:
        next(line for line in process.stderr if re.search(sign, line))
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 130 and errors.endswith("Interrupted.\n") and "Traceback" not in errors
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()} == {"film.mp4": "earlier"}


def test_an_interrupt_is_not_lost_where_python_ignores_errors():
    code = """
import gc, signal
from jaxenvs import cli
cli.listing.main = lambda args: gc.callbacks.append(lambda *_: signal.raise_signal(signal.SIGINT)) or gc.collect()
cli.main(["list"])
"""
    process = start_python("-c", code)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("\nInterrupted.\n", 130)


@pytest.mark.slow
def test_run_spreads_any_batch_over_the_devices(capsys, tmp_path):
    arguments = ["xarm_reach", "--num-envs", 3, "--backend", "mujoco"]
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    output = run_python("-m", "jaxenvs", "run", *arguments, "--json", "--video", tmp_path / "film.gif", **variables)
    assert json.loads(output.splitlines()[-1])["mean_return"] == pytest.approx(run(capsys, *arguments)["mean_return"])
