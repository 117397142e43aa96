import json
import shutil
import signal
import sys
import time

import pytest

import jaxenvs
from jaxenvs._internal import files
from jaxenvs.cli import main
from jaxenvs.training import checkpoint, settings
from tests.helpers import FIXTURES, start_python

pytestmark = pytest.mark.usefixtures("no_cache")


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURES / "checkpoint_format_1", tmp_path / "saved")


def results_of(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out.splitlines()[-1])


@pytest.mark.slow
def test_a_run_on_two_devices_learns_to_reach_is_interrupted_resumes_on_one_and_plays(tmp_path, capsys):
    out = tmp_path / "runs" / "reach"
    flags = {"JAX_NUM_CPU_DEVICES": "2", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    line = f"-m jaxenvs train xarm_reach steps=38.4e6 checkpoint_every=38400 test_episodes=32 --seed {2**40} --out"
    process = start_python(*line.split(), out, **flags)
    try:
        while not (out / "curve.png").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=600)[1]
    finally:
        process.kill()
    assert process.returncode == 130, errors
    assert "Traceback" not in errors
    before = checkpoint.load(out)

    steps = before.steps + 1280  # one update, which from fresh weights would reach nothing
    results = results_of(capsys, "train", "xarm_reach", f"steps={steps}", "--out", out, "--resume")
    assert (results["steps"], results["seed"]) == (steps, 2**40)
    assert results["success_rate"] >= 0.9
    after = checkpoint.load(out)
    assert after.curve[: len(before.curve)] == before.curve
    assert after.curve[-1].success_rate >= 0.9
    assert (out / "curve.png").read_bytes().startswith(b"\x89PNG")

    played = results_of(capsys, "run", "xarm_reach", "--policy", out, "--num-envs", results["episodes"])
    assert played["mean_return"] == results["mean_return"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train xarm_reach --out SAVED", "--resume or --overwrite"),
        ("train xarm_reach --out SAVED/checkpoint.npz --overwrite", "Not a directory"),
        ("train xarm_reach --out NEW --resume", "has no checkpoint.npz"),
        ("train pusht --out SAVED --resume", "trained on xarm_reach, not on pusht"),
        ("train xarm_reach --out SAVED --resume --seed 3", "begun with the seed 0"),
        ("train xarm_reach --out SAVED --resume policy_layers=[4]", "policy_layers cannot change"),
        ("train xarm_reach --out NEW --seed -1", "A seed must be"),
        ("train xarm_reach --out NEW stepz=1", "Choose from: steps,"),
        ("train xarm_reach --out NEW steps", "key=value"),
        ("train xarm_reach --out NEW steps=many", "Bad setting steps"),
        ("train xarm_reach --out NEW steps=0", "steps must be"),
        ("train xarm_reach --out NEW value_layers=[8", "Bad setting"),
        ("train xarm_reach --out NEW value_layers=[0]", "value_layers must be"),
        ("train xarm_reach --out NEW learning_rate=.nan", "learning_rate must be"),
        ("train xarm_reach --out NEW discount=1", "below 1"),
        ("train xarm_reach --out NEW num_envs=7", "multiple of minibatches"),
        ("train xarm_reach --out NEW num_envs=1e9", "num_envs is 1000000000, which needs"),
        ("train xarm_reach --out NEW unroll_length=2e9", "unroll_length is 2000000000, which needs"),
        ("train xarm_reach --out NEW curve_episodes=1e9", "curve_episodes is 1000000000, which needs"),
        ("train xarm_reach --out SAVED --resume test_episodes=1e9", "test_episodes is 1000000000, which needs"),
        ("train xarm_reach --out NEW value_layers=[1000000,1000000]", "weights in policy_layers and value_layers"),
        ("train xarm_reach --out NEW env=3", "Bad setting"),
        ("train xarm_reach --out NEW env.reward=rich", "Choose from: reference, dense"),
        ("train xarm_reach --out NEW env.obs_type=pixels", "state observation"),
        ("train xarm_reach --out NEW env.episode_length=null", "cannot be null"),
        ("train aloha_insertion --out NEW env.control=ee", "Give the option with --set"),
        ("train aloha_insertion --out NEW env.control=ee_delta", "has control='ee_delta', not 'joint'"),
        ("train xarm_reach --out NEW --set colour=true", "Unknown option 'colour'. Choose from: obs_type,"),
        ("train xarm_reach --out NEW --set reward=dense env.reward=reference", "reward is given twice"),
        ("train xarm_reach --out NEW env.reward=dense env.reward=reference", "reward is given twice"),
        ("train xarm_reach --out NEW --backend mjx env.backend=mujoco", "backend is given twice"),
        ("train xarm_reach --out NEW --set obs_type=pixels", "state observation"),
        # These get as far as the import, which `sys.modules` refuses here.
        ("train xarm_reach --out NEW", "pip install '.[brax]'"),
        ("train xarm_reach --out SAVED --overwrite", "pip install '.[brax]'"),
        ("run pusht --policy SAVED", "trained on xarm_reach, not on pusht"),
        ("run pusht --policy NEW", "Choose from: expert, demonstrator, random, a folder"),
    ],
)
def test_bad_input_names_its_cause_and_touches_nothing(saved, capsys, monkeypatch, line, message):
    monkeypatch.setitem(sys.modules, "jaxenvs.training.ppo", None)
    monkeypatch.delattr(jaxenvs.training, "ppo", raising=False)
    new, before = saved.with_name("new"), (saved / "checkpoint.npz").read_bytes()
    assert main([word.replace("SAVED", str(saved)).replace("NEW", str(new)) for word in line.split()]) == 2
    assert message in capsys.readouterr().err
    assert (saved / "checkpoint.npz").read_bytes() == before
    assert not new.exists()


@pytest.mark.slow
@pytest.mark.parametrize("option", [[], ["--overwrite"], ["--resume", "steps=1e9"]])
def test_a_second_run_is_refused_while_the_first_has_the_folder(saved, capsys, monkeypatch, option):
    out = saved if option else saved.with_name("new")
    command = ["train", "xarm_reach", "--out", str(out), *option]

    def learn(*arguments):
        assert main(command) == 2
        assert "Another command is writing" in capsys.readouterr().err
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxenvs.training.ppo.learn", learn)
    for _ in range(2):  # the folder is free again
        assert main(command) == 130
    assert [path.name for path in out.iterdir()] == ["checkpoint.npz"] * bool(option)


def test_a_run_that_ended_while_another_was_starting_is_not_overwritten(saved, capsys, monkeypatch):
    def exclusive(path):
        shutil.copy(saved / "checkpoint.npz", path)
        return usual(path)

    usual = files.exclusive
    monkeypatch.setattr(files, "exclusive", exclusive)
    assert main(["train", "xarm_reach", "--out", str(saved.with_name("new"))]) == 2
    assert "is not empty" in capsys.readouterr().err


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("task", jaxenvs.list_tasks())
def test_every_task_has_settings_that_come_out_even(task, device):
    chosen = settings.checked(settings.of_task(jaxenvs.make(task), device))
    assert jaxenvs.make(task, **chosen.env).reward == "dense"
    assert chosen.schedule(0) == (chosen.steps / chosen.checkpoint_every, chosen.checkpoint_every)


def test_each_class_changes_the_settings_of_its_bases():
    def of(changes, device="cpu"):
        kind = type("Own", (type(jaxenvs.make("aloha_transfer_cube")),), {"training_settings": changes})
        return settings.checked(settings.of_task(kind(), device))

    changes = {"steps": 1e3, "env": {"reward": "reference"}, "gpu": {"steps": 7}}
    assert (of(changes).steps, of(changes, "gpu").steps, of(changes).discount) == (1000, 7, 0.98)
    assert of(changes).env == {"reward": "reference", "episode_length": 100}
    for bad, message in [({"stepz": 1}, "Unknown name in training_settings 'stepz'"), ({"cpu": 1}, "must look like")]:
        with pytest.raises(ValueError, match=message):
            of(bad)
