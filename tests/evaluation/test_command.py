import csv
import json
import os
import signal
import threading

import pytest

import jaxenvs
from jaxenvs import cli
from tests.evaluation import toys
from tests.evaluation.toys import Walk, serving, walking
from tests.helpers import start_python

POLICIES = """
def still(obs):
    return obs["agent_pos"]

class Leap:
    def __call__(self, obs):
        return obs["agent_pos"] + [9, 0] * (obs["agent_pos"] < 2)
"""


@pytest.fixture(autouse=True)
def walk(scratch_registry, no_cache, tmp_path, monkeypatch):
    jaxenvs.register("walk")(Walk)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(POLICIES)


def evaluate(words):
    return cli.main(["eval", "walk", *words.split()])


def table(text):
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if "|" in line)
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_the_table_and_the_json_have_the_figures_and_a_row_per_seed(capsys, tmp_path):
    assert evaluate("--out results/walk.json --json") == 0
    out, err = capsys.readouterr()
    (row,) = table(out)
    assert (row["success"], row["95% interval"], row["reward >= 2"]) == ("70.0%", "56.2% to 80.9%", "90.0%")
    found = json.loads(out.splitlines()[-1])
    assert found == json.loads((tmp_path / "results/walk.json").read_text()) and "50/50" in err
    assert (found["complete"], found["success_rate"], found["stage_rates"]) == (True, 0.7, {"2": 0.9, "4": 0.7})
    assert [(row["seed"], row["success"]) for row in found["episodes"]] == [(s, s % 10 > 2) for s in range(1000, 1050)]
    assert [path.name for path in (tmp_path / "results").iterdir()] == ["walk.json"]


def test_policies_are_compared_seed_by_seed(capsys, tmp_path):
    assert evaluate("--policy expert --policy mine.py:Leap --episodes 3 --seed 1 --out both.csv --failures films") == 0
    out = capsys.readouterr().out
    assert [(row["policy"], row["won/lost"], row["p"]) for row in table(out)] == [
        ("expert", "", ""),
        ("mine.py:Leap", "1/1", "1"),
    ]
    assert "only mine.py:Leap succeeded: 1." in out and "only expert succeeded: 3." in out
    rows = list(csv.DictReader((tmp_path / "both.csv").read_text().splitlines()))
    assert [(row["policy"], row["seed"]) for row in rows if row["success"] == "True"] == [
        ("expert", "3"),
        ("mine.py:Leap", "1"),
    ]
    films = sorted(str(path.relative_to(tmp_path / "films")) for path in tmp_path.rglob("*.mp4"))
    assert films == [
        "0_expert/seed_1.mp4",
        "0_expert/seed_2.mp4",
        "1_mine_py_Leap/seed_2.mp4",
        "1_mine_py_Leap/seed_3.mp4",
    ]


@pytest.mark.slow
def test_the_robustness_table_has_each_option_and_then_all(capsys):
    assert evaluate("--episodes 10 --robustness") == 0
    found = [(row["randomize"], row["success"], row["won/lost"]) for row in table(capsys.readouterr().out)]
    assert found == [
        ("none", "70.0%", ""),
        ("mass", "40.0%", "0/3"),
        ("friction", "40.0%", "0/3"),
        ("all", "10.0%", "0/6"),
    ]


def test_set_reaches_the_task_in_eval_and_in_run(capsys):
    for command in ("eval walk --episodes 3", "run walk --num-envs 3"):
        assert cli.main([*command.split(), "--policy", "mine.py:still", "--set", "episode_length=2", "--json"]) == 0
        assert json.loads(capsys.readouterr().out.splitlines()[-1])["mean_length"] == 2


@pytest.mark.parametrize(("words", "file"), [("--out kept.json", "kept.json"), ("", "eval_walk_2.json")])
def test_the_finished_episodes_outlive_a_server(words, file, capfd, tmp_path):
    (tmp_path / "eval_walk_1.json").write_text("earlier")
    with serving(lambda request: None if request["state"][0] == 2 else walking(request)) as (url, _):
        assert evaluate(f"--policy {url} --policy-set api_key=sesame {words}") == 2
    err = capfd.readouterr().err
    assert f"The 2 episodes that had ended are in {file}" in err and "closed the connection" in err.splitlines()[-1]
    kept = json.loads(text := (tmp_path / file).read_text())
    assert [row["seed"] for row in kept["episodes"]] == [1000, 1001]
    assert not kept["complete"] and "success_rate" not in text and "sesame" not in text + err


@pytest.mark.slow
def test_the_finished_episodes_outlive_ctrl_c(tmp_path):
    over = threading.Event()

    def interrupting(request):
        if request["state"][0] != 2:
            return walking(request)
        os.kill(process.pid, signal.SIGINT)
        return over.wait() and None

    with serving(interrupting) as (url, _):
        command = "eval", f"{toys.__file__}:Walk", "--policy", url, "--out", "kept.csv"
        process = start_python(
            "-m", "jaxenvs", *command, cwd=tmp_path, JAX_COMPILATION_CACHE_DIR=str(tmp_path / "cache")
        )
        try:
            _, errors = process.communicate(timeout=300)
        finally:
            over.set()
            process.kill()
    assert process.returncode == 130 and errors.endswith("are in kept.csv.\n\nInterrupted.\n")
    assert [row["seed"] for row in csv.DictReader((tmp_path / "kept.csv").read_text().splitlines())] == ["1000", "1001"]
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--episodes 0", "--episodes must be an integer from 1"),
        ("--num-envs 0", "--num-envs must be an integer from 1"),
        ("--episodes 2000000000 --num-envs 2000000000", "--num-envs is 2000000000, which needs"),
        ("--seed -1", "A seed must be"),
        ("--out results.txt", "Choose from: .json, .csv"),
        ("--out earlier.csv", "earlier.csv exists. Choose another file, or add --overwrite"),
        ("--out earlier.csv --overwrite --policy expert --policy best", "Unknown policy 'best'"),
        ("--failures .", "has films already"),
        ("--policy mine.py:moving", "Choose from: still, Leap"),
        ("--policy expert --policy-set timeout=3", "has no settings"),
        ("--robustness wind", "mass, friction"),
        ("--set speed=2", "Unknown option 'speed'"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(words, message, capsys, tmp_path):
    for name in ("earlier.csv", "seed_1.mp4"):
        (tmp_path / name).write_text("earlier")
    assert evaluate(words) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (tmp_path / "earlier.csv").read_text() == (tmp_path / "seed_1.mp4").read_text() == "earlier"
