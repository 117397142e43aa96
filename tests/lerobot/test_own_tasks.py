"""A user's task is evaluated and recorded, whatever it leaves unsaid."""

import json

import jax
import numpy as np
import pytest
from lerobot.envs import make_task_env

import jaxenvs
from jaxenvs.bridges.lerobot import JaxenvsConfig
from tests.bridges import own_tasks
from tests.bridges.own_tasks import Bare, GoThere, registered
from tests.lerobot.helpers import episodes_of, evaluate, load, record, scripted, video_of

pytestmark = pytest.mark.usefixtures("own_tasks_registered")


def sentences(seeds):
    spawns = jax.vmap(GoThere().draw_spawn)(jaxenvs.keys(seeds))
    told = ["Go right." if target > 0 else "Go left." for target in spawns[:, 1]]
    assert len(set(told)) == 2
    return told


def test_the_real_command_takes_a_file_and_tells_the_policy_each_episode_s_instruction(tmp_path):
    policy = scripted(tmp_path, np.zeros((2, 3, 4, 1), np.float32))
    found = evaluate(tmp_path / "eval", f"--env.task={own_tasks.__file__}:GoThere", *policy, apart=True)
    batches = [sentences(range(first, first + 4)) for first in (1000, 1004)]
    told = [json.loads(line) for line in (tmp_path / "told.jsonl").read_text().splitlines()]
    assert told == [batch for batch in batches for _ in range(3)]
    bright = [video_of(path)[1].mean() > 125 for path in found["video_paths"]]
    assert bright == [sentence == "Go right." for batch in batches for sentence in batch]


def test_instructions_are_per_world_in_lerobot_s_own_process_unless_one_is_given():
    env, fixed = (make_task_env(JaxenvsConfig(task="go_there", instruction=told), n_envs=4) for told in (None, "Wave."))
    assert env.reset(seed=1000)[1]["task"] == env.call("task_description") == tuple(sentences(range(1000, 1004)))
    assert fixed.reset(seed=1000)[1]["task"] == ("Wave.",) * 4


def test_a_task_without_a_camera_or_agent_pos_is_evaluated_on_its_state(tmp_path):
    env = make_task_env(JaxenvsConfig(task="bare"), n_envs=2)
    obs, info = env.reset(seed=0)
    for name in ("observation.state", "observation.environment_state"):
        np.testing.assert_array_equal(obs[name], jax.vmap(Bare().draw_spawn)(jaxenvs.keys([0, 1])))
    assert (info["task"], env.descriptor.fps) == (("bare", "bare"), 30)
    policy = scripted(tmp_path, np.ones((1, 14, 2, 1), np.float32))
    assert evaluate(tmp_path / "eval", "--env.task=bare", "--env.episode_length=14", *policy)["successes"] == [True] * 2


def test_each_recorded_episode_has_its_instruction(tmp_path):
    assert record("go_there", tmp_path / "data", "--episodes", 4, "--seed", 1000) == 0
    dataset, told = load(tmp_path / "data"), sentences(range(1000, 1004))
    assert [dataset[index]["task"] for index in range(12)] == [sentence for sentence in told for _ in range(3)]
    bright = [bool(dataset[index]["observation.image"].mean() > 0.5) for index in range(0, 12, 3)]
    assert bright == [sentence == "Go right." for sentence in told]
    assert dataset.fps == pytest.approx(100 / 3)


def test_a_task_without_a_camera_is_recorded_as_states(tmp_path):
    assert record("point_goal", tmp_path / "data", "--episodes", 2, "--policy", "random") == 0
    dataset, episode = load(tmp_path / "data"), episodes_of(tmp_path / "data")[1]
    assert (dataset.meta.camera_keys, dataset.fps, dataset[0]["task"]) == ([], 30, "point goal")
    point, target = episode["spawn"][0]
    assert episode["observation.state"][0] == point
    assert episode["observation.environment_state"][0].tolist() == [point, point, point, target, target]


def test_names_that_do_not_fit_are_refused():
    with registered(misnamed=type("Misnamed", (Bare,), {"action_names": ("x", "y")})):
        config = JaxenvsConfig(task="misnamed")
        with pytest.raises(ValueError, match=r"Misnamed.action_names has 2 names for the shape \(1,\)"):
            make_task_env(config)


def test_a_class_that_a_config_or_a_dataset_names_is_not_imported(tmp_path):
    (tmp_path / "named.py").write_text("raise AssertionError('imported')")
    word = f"{tmp_path / 'named.py'}:Task"
    for read in (lambda: make_task_env(JaxenvsConfig(task=word)), lambda: jaxenvs.make(task=word, backend="auto")):
        with pytest.raises(ValueError, match="Unknown"):
            read()
