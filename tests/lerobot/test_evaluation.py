import json

import draccus
import jax
import numpy as np
import pytest
from lerobot.envs import make_env as make_suites
from lerobot.envs import make_env_config, make_task_env

import jaxenvs
from jaxenvs.bridges.lerobot import JaxenvsConfig, conventions
from tests.helpers import replay
from tests.lerobot.helpers import evaluate, scripted, video_of

SMALL = {"observation_height": 48, "observation_width": 64}


@pytest.mark.parametrize("task", ["aloha_transfer_cube", "pusht", "xarm_lift"])
def test_lerobot_eval_counts_a_scripted_policy_s_successes_on_its_own_seeds(task, tmp_path):
    env, spawns = jaxenvs.make(task), jaxenvs.reference_spawn(task, range(1000, 1004))

    def play(spawn):
        return jaxenvs.rollout(env, jaxenvs.expert(task), jax.random.key(0), env.episode_length, spawn=spawn)

    run = jax.jit(jax.vmap(play))(spawns)
    actions = np.array(run.actions)
    actions[1] = run.first.obs["agent_pos"][1] if env.absolute_actions else 0  # this one stands still
    steps = replay(env, spawns, actions)[1]
    lengths = steps.done.argmax(axis=1) + 1

    found = evaluate(
        tmp_path / "eval",
        f"--env.task={task}",
        *(f"--env.{name}={side}" for name, side in SMALL.items()),
        *scripted(tmp_path, actions.reshape(2, 2, *actions.shape[1:]).swapaxes(1, 2)),
    )
    assert found["successes"] == [True, False, True, True]
    returns = [rewards[:length].sum() for rewards, length in zip(steps.reward, lengths, strict=True)]
    np.testing.assert_allclose(found["sum_rewards"], returns, rtol=1e-5)
    assert lengths[1] == env.episode_length
    for path, length in zip(found["video_paths"], lengths, strict=True):
        rate, frames = video_of(path)
        assert (rate, frames.shape) == (1 / env.step_seconds, (length, 48, 64, 3))


@pytest.mark.parametrize(
    ("task", "own", "image"),
    [
        ("aloha_transfer_cube", ("aloha", "AlohaTransferCube-v0"), {"observation.images.top": (480, 640, 3)}),
        ("aloha_insertion", ("aloha", "AlohaInsertion-v0"), {"observation.images.top": (480, 640, 3)}),
        ("pusht", ("pusht", "PushT-v0"), {"observation.image": (96, 96, 3)}),
    ],
)
def test_the_defaults_are_those_of_lerobot_s_own_config(task, own, image):
    own, env = make_env_config(own[0], task=own[1]), make_task_env(JaxenvsConfig(task=task))
    ours, settings = env.descriptor, own.sim_settings()
    assert (ours.max_episode_steps, ours.fps, ours.semantics) == (own.episode_length, own.fps, settings["semantics"])
    state = next(feature for feature in ours.features if feature.name == "observation.state")
    assert state.names == ours.action_feature.names == jaxenvs.make(task).state_names  # the public datasets'
    assert (ours.control_mode, ours.robot_type) == (settings["control_mode"], settings.get("robot_type", ""))
    obs, info = env.reset(seed=0)
    shapes = {name: rows.shape[1:] for name, rows in obs.items()}
    assert shapes == image | {"observation.state": (len(settings["state_names"]),)}
    assert info["task"] == (settings["kwargs"]["instruction"],)


@pytest.mark.parametrize(
    ("task", "size", "sentence"),
    [
        ("xarm_lift", 4, "Lift a 70 mm cube by 0.15 m."),
        ("xarm_reach", 3, "Bring the closed hand to a point above the table."),
        ("xarm_push", 3, "Push a 48 mm cube to a spot on the table with the closed hand."),
        ("xarm_peg_in_box", 3, "Lower a peg, which hangs from the closed hand, into an open box."),
    ],
)
def test_xarm_is_described_as_recorded_datasets_have_it(task, size, sentence):
    names, settings = ("motor_0", "motor_1", "motor_2", "motor_3"), conventions.settings(task, jaxenvs.make(task))
    assert (settings["state_names"], settings["action_names"]) == (names, names[:size])
    assert (settings["robot_type"], settings["semantics"]) == ("xarm", "xarm-delta-v1")
    assert jaxenvs.make(task).instruction == sentence


@pytest.mark.parametrize(("control", "size", "mode"), [("ee", 16, "eef_pose"), ("ee_delta", 14, "delta")])
def test_the_action_follows_the_control(control, size, mode):
    described = make_task_env(JaxenvsConfig(task="aloha_insertion", control=control, **SMALL)).descriptor
    assert (described.action_feature.shape, described.control_mode) == ((size,), mode)
    assert described.action_feature.names == jaxenvs.make("aloha_insertion", control=control).action_names


def test_keypoints_come_with_an_image_for_the_videos():
    config = JaxenvsConfig(task="pusht", obs_type="environment_state_agent_pos", **SMALL)
    keypoints, pixels = make_task_env(config, n_envs=2), make_task_env(JaxenvsConfig(task="pusht", **SMALL), n_envs=2)
    for env in (pixels, keypoints):
        env.reset(seed=3)
        obs, *_ = env.step(np.full((2, 2), 100))
    assert obs["observation.environment_state"].shape == (2, 16)
    np.testing.assert_array_equal(keypoints.render(), pixels.render())


def test_the_options_reach_the_environment():
    options = {"cameras": ["top", "angle"], "episode_length": 2, "instruction": "Wave.", "fps": 5}
    env = make_task_env(JaxenvsConfig(task="aloha_insertion", **options, **SMALL))
    obs, info = env.reset(seed=0)
    assert obs["observation.images.angle"].shape == obs["observation.images.top"].shape == (1, 48, 64, 3)
    assert (info["task"], env.metadata["render_fps"]) == (("Wave.",), 5)
    assert [env.step(obs["observation.state"])[3].item() for _ in range(2)] == [False, True]


def test_any_option_of_make_reaches_the_environment():
    options = {"segmentation": True, "depth": True, "obs_type": "pixels_state", "image_size": 24, "episode_length": 1}
    words = ["--task=aloha_insertion", "--randomize={color: {table: true}}", f"--options={json.dumps(options)}"]
    env = make_task_env(draccus.parse(JaxenvsConfig, args=words), n_envs=2)
    obs, _ = env.reset(seed=0)
    assert obs["observation.segmentation.top"].shape == obs["observation.depth.top"].shape == (2, 24, 24)
    assert obs["observation.environment_state"].shape == (2, 14)
    table = (obs["observation.segmentation.top"] == jaxenvs.make("aloha_insertion").segments.index("table")).all(0)
    assert np.abs(np.subtract(*obs["observation.images.top"][:, table].mean(1))).max() > 5
    assert env.step(obs["observation.state"])[3].all()


def test_several_tasks_are_suites_with_their_own_rates_and_instructions():
    suites = make_suites(JaxenvsConfig(task="xarm_reach,xarm_peg_in_box"))
    envs = [suite[0] for suite in suites.values()]
    assert [env.metadata["render_fps"] for env in envs] == [12.5, 25]
    assert [env.reset(seed=0)[1]["task"][0].split()[0] for env in envs] == ["Bring", "Lower"]


def test_a_physics_fault_is_reported_for_its_episode(monkeypatch):
    # The second block is so far away that its first step overflows.
    spawns = [[100, 100, 300, 300, 0], [100, 100, 3e38, 3e38, 0]]
    monkeypatch.setattr(type(jaxenvs.make("pusht")), "reference_spawn", lambda self, seed: spawns[seed])
    env = make_task_env(JaxenvsConfig(task="pusht"), n_envs=2)
    env.reset(seed=0)
    *_, truncated, info = env.step(np.full((2, 2), 100))
    assert truncated.tolist() == info["metrics"]["physics_fault"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": None}, "Unknown --env.task ''. Choose from: aloha_"),
        ({"task": "pusht,PushT-v0"}, "Unknown --env.task 'PushT-v0'. Choose from: aloha_"),
        ({"obs_type": "state"}, "Choose from: environment_state_agent_pos, pixels_agent_pos"),
        ({"task": "xarm_lift", "obs_type": "environment_state_agent_pos"}, r"from: pixels_agent_pos, pixels_state\."),
        ({"episode_length": -1}, "episode_length must be an integer from 1"),
        ({"observation_width": 0}, "observation_width must be an integer from 1"),
        ({"cameras": ["side"]}, "Unknown camera 'side'. Choose from: top"),
        ({"options": {"speed": 2}}, "Unknown option 'speed'. Choose from: obs_type"),
        ({"backend": "mjx", "options": {"backend": "mujoco"}}, "backend is given twice"),
        ({"observation_width": 9, "options": {"image_size": 8}}, "observation_width is given twice"),
        ({"task": "xarm_lift", "randomize": {"colour": True}}, "Unknown quantity to randomize 'colour'"),
        ({"backend": "warp"}, "Unknown backend 'warp'. Choose from: auto"),
    ],
)
def test_bad_options_say_what_is_valid(options, message):
    with pytest.raises(ValueError, match=message):
        make_suites(JaxenvsConfig(**{"task": "pusht"} | options))
