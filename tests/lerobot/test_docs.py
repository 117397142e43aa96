import csv
import importlib
import re
import shlex
from pathlib import Path

import pytest

from benchmarks.lerobot_eval import SMALL_ACT
from jaxenvs import cli
from tests.helpers import ROOT
from tests.lerobot.helpers import run_here


@pytest.mark.parametrize("page", ["lerobot.md", "datasets.md"])
def test_a_page_s_recordings_and_python_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / page).read_text()
    for command in re.findall(r"^jaxenvs (.*)", text, re.MULTILINE):
        assert cli.main(shlex.split(command)) == 0
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    """The commands of docs/imitation.md without their programs' names, to be run in a folder that has the examples."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/imitation.md").read_text(), re.MULTILINE | re.DOTALL)
    return [shlex.split(line)[1:] for line in "".join(blocks).replace("\\\n", "").splitlines()]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_tutorial_clones_a_policy_that_succeeds(tutorial, tmp_path, monkeypatch, capsys):
    record, (script, *training), evaluation = tutorial[:3]
    monkeypatch.syspath_prepend(ROOT / "examples")
    assert cli.main(record) == 0 and script == "examples/clone.py"
    importlib.import_module("clone").main(training)
    assert cli.main(evaluation) == 0
    assert "| 95% interval" in capsys.readouterr().out
    rows = rows_of("results.csv")
    assert len(rows) == 150 and sum(row["success"] == "True" for row in rows[:50]) >= 0.7 * 50
    assert list(tmp_path.glob("failures/*/seed_*.mp4"))
    assert cli.main([word for word in evaluation if "path=" not in word and word != "--policy-set"][:4]) == 2
    assert "missing a required argument: 'path'" in capsys.readouterr().err


def test_the_tutorial_trains_and_evaluates_act(tutorial):
    record, training, evaluation = tutorial[3:]
    short = ["--episodes=2", "--set=episode_length=12"]
    small = [f"--policy.{name}={value}" for name, value in SMALL_ACT.items() if name != "push_to_hub"]
    assert cli.main([*record, *short, "--image-size", "48", "64"]) == 0
    run_here("lerobot.scripts.lerobot_train", *training, *small, "--steps=1", "--batch_size=2", "--num_workers=0")
    assert cli.main([*evaluation, *short]) == 0
    assert [row["randomize"] for row in rows_of("act.csv")] == ["none", "none", "color", "color", "camera", "camera"]
