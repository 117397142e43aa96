import json
import shutil
import sysconfig
from pathlib import Path

import av
import numpy as np
from lerobot.datasets import LeRobotDataset

from benchmarks.lerobot_eval import OURS
from jaxenvs import cli
from tests.helpers import run_python


def evaluate(out, *arguments):
    """Run the real lerobot-eval, and return what it reports of each episode."""
    command = shutil.which("lerobot-eval", path=sysconfig.get_path("scripts"))
    # The scripted policy is imported from this folder, since draccus installs a package named "tests" that hides ours.
    run_python(command, *OURS, f"--output_dir={out}", *arguments, PYTHONPATH=str(Path(__file__).parent))
    return json.loads((out / "eval_info.json").read_text())["per_task"][0]["metrics"]


def record(task, out, *arguments):
    return cli.main(["record", task, "--out", str(out), *map(str, arguments)])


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
