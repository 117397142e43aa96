"""However a recording stops, its finished episodes load, and it goes on to the same files."""

import functools
import itertools
import json
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
from lerobot.datasets import delete_episodes, merge_datasets

from jaxenvs._internal import files
from jaxenvs.bridges.lerobot import dataset, images
from jaxenvs.cli import record as command
from jaxenvs.training.checkpoint import Checkpoint
from tests.bridges import own_tasks
from tests.helpers import start_python
from tests.lerobot.helpers import episodes_of, load, record

# Three frames an episode. These seeds meet the second instruction after the first.
GO = functools.partial(record, "go_there")
THREE = "--episodes", 3, "--seed", 1000


pytestmark = pytest.mark.usefixtures("own_tasks_registered")


def contents(root):
    paths, read = [path for path in root.rglob("*") if path.is_file()], {".parquet": pq.read_table}
    return {path.relative_to(root): read.get(path.suffix, Path.read_bytes)(path) for path in paths}


def loaded_episodes(root):
    found = load(root)
    return [int(found[index]["episode_index"]) for index in range(len(found))][::3]


def test_a_kill_at_any_moment_leaves_a_dataset_that_loads_and_resumes_to_the_same_files(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "_DATA_BYTES", 300)  # two episodes a file
    monkeypatch.setattr(command, "_BATCH", 2)
    whole, kills, replace = tmp_path / "whole", [], Path.replace

    # Files change only by being put in place, so these copies are all that a kill can leave.
    def copying(draft, target):
        kills.append(shutil.copytree(whole, tmp_path / f"kill{len(kills)}"))
        return replace(draft, target)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", copying)
        assert GO(whole, *THREE) == 0
    assert len(list(whole.glob("data/*/*"))) == 2 and len(load(whole).meta.tasks) == 2
    counts = []
    for root in kills:
        counts.append(len(kept := loaded_episodes(root) if (root / "meta/info.json").exists() else []))
        assert kept == list(range(len(kept)))
        assert GO(root, *THREE, "--resume") == 0
        assert contents(root) == contents(whole)
    assert counts == [0] * 8 + [1] * 7 + [2] * 7
    assert loaded_episodes(kills[10]) == [0, 1, 2]  # and not the copy that was cached before

    twice = merge_datasets([load(whole)] * 2, "local/twice", output_dir=tmp_path / "twice")
    assert loaded_episodes(delete_episodes(twice, [0], output_dir=tmp_path / "fewer").root) == list(range(5))


def test_a_real_kill_offline_and_without_triton(tmp_path):
    code = """
import itertools, os, signal, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
from jaxenvs import cli
from jaxenvs.runners.recording import Recording
calls, adding = itertools.count(), Recording.adding
def killing(*arguments):
    assert "triton._C" not in sys.modules
    return signal.raise_signal(signal.SIGKILL) if next(calls) == 2 else adding(*arguments)
Recording.adding = killing
cli.main(["record", *sys.argv[1:]])
"""
    task, root = f"{own_tasks.__file__}:GoThere", tmp_path / "data"
    process = start_python("-c", code, task, "--out", root, *THREE, HF_HUB_OFFLINE="0")
    errors = process.communicate()[1]
    assert process.returncode == -signal.SIGKILL, errors
    assert loaded_episodes(root) == [0, 1]
    assert GO(root, *THREE, "--resume") == GO(tmp_path / "whole", *THREE) == 0
    assert contents(root) == contents(tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_an_interrupt_keeps_the_finished_episodes_and_no_litter(number, tmp_path, monkeypatch, request, capsys):
    # A shell starts its background jobs with SIGINT ignored, which the command would respect.
    request.addfinalizer(functools.partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    original, calls, handler = images.statistics, itertools.count(1), signal.getsignal(number)

    def interrupted(*arguments):
        if next(calls) == 2:
            signal.raise_signal(number)
        return original(*arguments)

    monkeypatch.setattr(images, "statistics", interrupted)
    assert GO(tmp_path / "data", *THREE) == 130
    assert "has the 2 episodes so far. Add --resume" in capsys.readouterr().err
    assert loaded_episodes(tmp_path / "data") == [0, 1]
    assert not any(map(files.is_litter, tmp_path.rglob("*")))
    assert signal.getsignal(number) == handler


def test_a_disk_that_fills_up_leaves_the_finished_episodes(tmp_path, monkeypatch, capsys):
    calls = itertools.count()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2**40 if next(calls) < 2 else 2**20))
    assert GO(tmp_path / "data", *THREE) == 2
    assert "has the 2 episodes so far" in capsys.readouterr().err
    assert loaded_episodes(tmp_path / "data") == [0, 1]


def test_a_finished_recording_grows_even_from_episodes_of_one_step(tmp_path):
    for count in (1, 1, 3):
        assert GO(tmp_path / "data", "--episodes", count, "--set", "episode_length=1", "--resume") == 0
    assert [episode["seed"].tolist() for episode in episodes_of(tmp_path / "data")] == [[0], [1], [2]]
    assert load(tmp_path / "data")[2]["observation.image"].shape == (3, 32, 32)


def test_what_cannot_be_resumed_is_refused_and_left_alone(tmp_path, capsys):
    root = tmp_path / "data"
    assert GO(root, *THREE) == 0

    def refused(message, *options):
        before = contents(tmp_path)
        assert GO(root, *THREE, *options) == 2
        assert message in capsys.readouterr().err and contents(tmp_path) == before

    refused("or add --resume")
    refused("with seed 1000, not 7", "--resume", "--seed", 7)
    refused("with policy demonstrator, not random", "--resume", "--policy", "random")
    refused("with action_noise [0.0], not [0.1]", "--resume", "--action-noise", 0.1)
    refused("with options", "--resume", "--image-size", 48)
    refused("already has 3 episodes", "--resume", "--episodes", 2)
    with files.exclusive(root / "meta/jaxenvs.json"):
        refused("Another command is writing", "--resume", "--episodes", 4)
    info = root / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"total_episodes": 4}))
    refused("has 4 episodes, but 3 were recorded", "--resume")
    (root / "meta/jaxenvs.json").write_text("[]")
    refused("is unreadable", "--resume")
    (root / "meta/jaxenvs.json").unlink()
    refused("has no meta/jaxenvs.json", "--resume")


def test_a_policy_s_folder_may_move_but_not_learn(tmp_path, capsys):
    def resumed(folder, bias, count):
        inputs = {"inputs/mean": np.zeros(2, np.float32), "inputs/std": np.ones(2, np.float32)}
        layer = {"policy/0/kernel": np.eye(2, dtype=np.float32), "policy/0/bias": np.full(2, bias, np.float32)}
        if not folder.exists():
            folder.mkdir()
            Checkpoint("go_there", 0, {}, arrays=inputs | layer).save(folder)
        return GO(tmp_path / "data", "--episodes", count, "--policy", folder, "--resume")

    assert resumed(tmp_path / "first", 0, 1) == resumed((tmp_path / "first").rename(tmp_path / "moved"), 0, 2) == 0
    assert resumed(tmp_path / "other", 1, 3) == 2
    assert "was recorded with policy of weights" in capsys.readouterr().err
