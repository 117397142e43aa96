"""A user's task goes through every command and a config, with no other edit."""

import json
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenvs
import jaxenvs.bridges
from jaxenvs import cli
from jaxenvs.runners import hashes
from jaxenvs.tasks import registry
from jaxenvs.training import load_policy, settings
from jaxenvs.training.adapting import adapted
from tests.helpers import FIXTURES

pytestmark = pytest.mark.usefixtures("no_cache", "scratch_registry")

BEAD, ENDLESS, TOUCH = (f"my_tasks.py:{name}" for name in ("SlideBead", "Endless", "Touch"))
SMALL = "num_envs=16 minibatches=2 unroll_length=8 policy_layers=[8] value_layers=[8] curve_episodes=2 test_episodes=8"


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("own_tasks.py"), tmp_path / "my_tasks.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_tasks", None)


@pytest.fixture
def results(capsys):
    def results(line):
        assert cli.main([*line.split(), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return results


@pytest.fixture
def refusal(capsys):
    def refusal(line):
        assert cli.main(line.split()) == 2
        return capsys.readouterr().err.splitlines()[-1]

    return refusal


def test_list(capsys):
    assert cli.main(["list", BEAD, "my_tasks:Touch"]) == 0
    assert capsys.readouterr().out.splitlines() == ["slide_bead", f"{'touch_ball':21}Touch the ball with the left arm."]
    assert cli.main(["list"]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == "slide_bead"


def test_run_plays_random_actions_in_episodes_that_end(results, refusal):
    found = results(f"run {ENDLESS} --num-envs 2")
    assert [found[name] for name in ("task", "policy", "backend", "mean_length")] == ["endless", "random", "jax", 1000]
    assert "no `expert` method" in refusal(f"run {BEAD} --policy expert")
    assert "Give it `camera_names`" in refusal(f"run {BEAD} --video film.mp4")
    assert results(f"run {TOUCH} --num-envs 2 --backend mujoco")["mean_length"] == 3


def test_configs(results, refusal):
    assert "file.py:Class" in refusal("run --config pusht env.name=endless")
    assert results(f"run {ENDLESS} --config endless env.episode_length=4 env.action_repeat=2")["mean_length"] == 4
    assert "Add env.name=endless" in refusal(f"run {ENDLESS} --config pusht")
    assert "Set env.from_pixels=false" in refusal("run --config pusht env.name=endless")
    state = jaxenvs.make_env("endless").reset(3)[1].obs["state"]
    assert state.tolist() == [[*jaxenvs.make("endless").draw_spawn(jaxenvs.keys(3)), 1, 0, 0, 1]]
    space = jaxenvs.make_env("touch_ball").observation_space
    assert (space["image"]["top"].shape, space["state"].shape) == ((1, 3, 480, 640), (1, 14))


@pytest.mark.parametrize("command", ["run --config a.yaml", "hashes --file a.json", "train pusht --resume --out ."])
def test_a_file_cannot_have_code_imported(command, refusal):
    Path("a.yaml").write_text((FIXTURES.parents[1] / "configs/pusht.yaml").read_text().replace("pusht", BEAD))
    hashes.save(Path("a.json"), {BEAD: {}})
    np.savez("checkpoint.npz", header=json.dumps({"format": 1, "task": BEAD, "seed": 0, "settings": {}, "curve": []}))
    assert BEAD in refusal(command)
    with pytest.raises(ValueError, match=r"No task is registered as .*@jaxenvs.register"):
        load_policy(".")
    assert "my_tasks" not in sys.modules


@pytest.mark.slow
def test_train_learns_resumes_and_plays(results):
    learnt = results(f"train {BEAD} --out bead steps=12800 checkpoint_every=12800 learning_rate=0.01 {SMALL}")
    assert learnt["success_rate"] == 1
    resumed = results(f"train {BEAD} --out bead --resume steps=12928 learning_rate=1e-5")  # one small update
    assert (resumed["steps"], resumed["success_rate"]) == (12928, 1)
    assert results(f"run {BEAD} --policy bead --num-envs 8")["mean_return"] == resumed["mean_return"]


def test_a_task_on_a_robot_gets_the_robots_adapter_and_settings():
    task = jaxenvs.make(registry.resolve(TOUCH), backend="mujoco")
    chosen = settings.checked(settings.of_task(task, "cpu"))
    assert (chosen.discount, chosen.env, adapted(task).action_space.shape) == (0.98, {}, (12,))
    state, step = task.reset(jaxenvs.keys(0))
    features = task.policy_adapter.features(step.obs)
    assert features[35:37].tolist() == task.spawned(state.world)["wish"].tolist()
    gaps = [task.position(state.world, "ball") - task.gripper(state.world, arm) for arm in task.robot.arms]
    np.testing.assert_allclose(features[-12:-6], np.hstack(gaps), atol=1e-3)

    class Blind(type(task)):
        def measure(self, world):
            return {"wish": world.spawn[3:]}

    assert adapted(Blind()).action_space.shape == (14,)

    class OnXarm(type(task)):
        robot = jaxenvs.robots.Xarm()

    seen = adapted(OnXarm())
    assert (seen.observation_space["state"].shape, seen.action_space.shape) == ((4 + 4 + 9 + 6,), (4,))


def test_training_refuses_an_option_that_changes_what_the_policy_sees(refusal):
    @jaxenvs.register("wide")
    class Wide(type(jaxenvs.make(registry.resolve(BEAD)))):
        def __init__(self, width=1, **options):
            super().__init__(**options)
            self.width = width

        def measure(self, world):
            return {"bead": world.repeat(self.width)}

    assert "the task has another state observation" in refusal("train wide --out wide env.width=2")


def test_record_asks_for_a_policy_if_the_task_has_no_expert(refusal, monkeypatch):
    """tests/lerobot records such tasks."""
    monkeypatch.setitem(sys.modules, "triton", sys.modules.get("triton"))
    assert "--policy random" in refusal(f"record {BEAD} --episodes 2 --out data")
    assert not Path("data").exists()


def test_hashes_go_to_a_file_of_the_users(capsys, refusal, monkeypatch, tmp_path):
    monkeypatch.setattr(hashes, "FILE", shutil.copy(hashes.FILE, tmp_path / "packages.json"))
    before = hashes.FILE.read_bytes()
    assert "Add --update" in refusal(f"hashes {BEAD}")
    assert cli.main(["hashes", BEAD, "--update"]) == cli.main(["hashes", "--file", "rollout_hashes.json"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["slide_bead", "mjx", "same", "bits"]
    assert hashes.FILE.read_bytes() == before

    monkeypatch.setattr(hashes, "task_fingerprint", lambda *case: hashes.Fingerprint({}, []))
    assert cli.main(["hashes", "--update"]) == 0
    assert hashes.load(hashes.FILE).keys() == set(jaxenvs.list_tasks()) - {"slide_bead", "touch_ball"}


def test_the_plain_adapter_spans_the_actions_and_needs_their_bounds():
    task = jaxenvs.make(registry.resolve(BEAD))
    assert jax.vmap(task.policy_adapter.action)(None, np.float32([[-1], [0], [1]])).tolist() == [[0], [2], [4]]

    class Unbounded(type(task)):
        action_space = jaxenvs.spaces.Box(0, np.inf, (1,))

    with pytest.raises(ValueError, match="bounded `action_space` or a `policy_adapter`"):
        adapted(Unbounded())
