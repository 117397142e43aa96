import contextlib
import importlib
import json
import logging
import os
import shutil
import sys
import sysconfig
from pathlib import Path
from unittest import mock

import av
import numpy as np
from lerobot.datasets import LeRobotDataset

from benchmarks.lerobot_eval import OURS
from jaxenvs import cli
from jaxenvs.evaluation.policies import LoadedPolicy
from jaxenvs.runners.players import StatePlayer
from tests.helpers import ROOT, run_python

# The scripted policy is imported from this folder, since draccus installs a package named "tests" that hides ours.
HERE = str(Path(__file__).parent)


def run_here(module, *arguments):
    """Run a command in this process, which saves the import of LeRobot."""
    with (
        mock.patch.object(sys, "argv", [module, *map(str, arguments)]),
        mock.patch.object(sys, "path", [HERE, *sys.path]),
        mock.patch.object(logging.root, "handlers", []),  # LeRobot sets up logging for the whole process
        contextlib.ExitStack() as afterwards,
    ):
        afterwards.callback(logging.root.setLevel, logging.root.level)
        assert not (cli.main if module == "jaxenvs" else importlib.import_module(module).main)()


def evaluate(out, *arguments, apart=False):
    """Run lerobot-eval, as a process of its own if `apart`, and return what it reports of each episode."""
    arguments = *OURS, f"--output_dir={out}", f"--eval.use_async_envs={str(apart).lower()}", *arguments
    if apart:
        run_python(
            shutil.which("lerobot-eval", path=sysconfig.get_path("scripts")),
            *arguments,
            PYTHONPATH=f"{HERE}{os.pathsep}{ROOT}",
        )
    else:
        run_here("lerobot.scripts.lerobot_eval", *arguments)
    return json.loads((out / "eval_info.json").read_text())["per_task"][0]["metrics"]


def scripted(folder, actions):
    """Return the options of a policy that plays these actions, by batch, step and world."""
    np.save(folder / "script.npy", actions)
    counts = f"--eval.n_episodes={len(actions) * actions.shape[2]}", f"--eval.batch_size={actions.shape[2]}"
    return (
        "--policy.discover_packages_path=scripted",
        "--policy.type=scripted",
        f"--policy.script={folder / 'script.npy'}",
        *counts,
    )


def record(task, out, *arguments):
    return cli.main(["record", task, "--out", str(out), *map(str, arguments)])


def with_policy(monkeypatch, policy, length=3):
    """Return the options with which a command plays `policy(obs)` in short episodes."""
    loaded = LoadedPolicy("own", lambda env: StatePlayer(env, lambda carry, obs, key: (carry, policy(obs))))
    monkeypatch.setattr(cli.policies, "load", lambda *_, **__: loaded)
    return "--policy", "own", "--set", f"episode_length={length}"


def load(root, **options):
    return LeRobotDataset("local/test", root=root, **options)


def episodes_of(root):
    """Return each episode's columns, apart from its video."""
    table = load(root).hf_dataset.with_format("numpy")[:]
    masks = [table["episode_index"] == index for index in np.unique(table["episode_index"])]
    return [{name: column[mask] for name, column in table.items()} for mask in masks]


def video_of(path):
    """Return a video's rate and frames."""
    with av.open(str(path)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        return video.streams.video[0].base_rate, np.stack(frames)
