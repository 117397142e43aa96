"""`jaxenvs.evaluate` gets from a checkpoint what `lerobot-eval` does, from fewer frames."""

import json
import random
import types

import numpy as np
import pytest
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.diffusion import modeling_diffusion

import jaxenvs
from benchmarks.lerobot_eval import random_checkpoint
from jaxenvs import cli
from jaxenvs.bridges.lerobot.policy import LeRobotPlayer
from jaxenvs.evaluation import policies
from tests.lerobot.helpers import episodes_of, evaluate, record

SIZE, STEPS = (32, 48), 10
ACT = {"dim_model": 16, "n_heads": 2, "dim_feedforward": 16, "n_encoder_layers": 1, "use_vae": False}
ACT |= {"chunk_size": 4, "n_action_steps": 4}
DIFFUSION = {"n_obs_steps": 2, "horizon": 8, "n_action_steps": 4, "down_dims": (8,), "diffusion_step_embed_dim": 8}

# xArm's reward is a distance, so it shows any change in the actions.
TASK = "xarm_reach"


class Scheduler:
    """One noisy step, in place of the schedulers of diffusers, which is not among the extra's packages."""

    timesteps = (0,)

    def __init__(self, name, **settings):
        self.config = types.SimpleNamespace(**settings)

    def set_timesteps(self, count):
        pass

    def step(self, output, time, sample, generator=None):
        return types.SimpleNamespace(prev_sample=output + 0.1 * (sample + torch.randn_like(sample)))


@pytest.fixture(scope="module")
def act(tmp_path_factory):
    return random_checkpoint(jaxenvs.make(TASK, image_size=SIZE), tmp_path_factory.mktemp("act"), **ACT)


@pytest.fixture
def diffusion(tmp_path, monkeypatch):
    monkeypatch.setattr(modeling_diffusion, "require_package", lambda *_, **__: None)
    monkeypatch.setattr(modeling_diffusion, "_make_noise_scheduler", Scheduler)
    return random_checkpoint(jaxenvs.make(TASK, image_size=SIZE), tmp_path / "diffusion", "diffusion", **DIFFUSION)


@pytest.fixture
def shown(monkeypatch):
    """The step and the shapes of each observation that is made for a checkpoint."""
    found, usual = [], LeRobotPlayer.act

    def act(self, progress, obs):
        if obs is not None:
            entries = {**obs.get("pixels", {}), **obs}
            shapes = {name: rows.shape[1:] for name, rows in entries.items() if name != "pixels"}
            found.append((int(progress.score.length[0]), shapes))
        return usual(self, progress, obs)

    monkeypatch.setattr(LeRobotPlayer, "act", act)
    return found


@pytest.mark.parametrize(
    ("kind", "settings", "steps"),
    [
        ("act", {}, [0, 4, 8]),
        ("act", {"temporal_ensemble_coeff": 0.01, "n_action_steps": 1}, list(range(STEPS))),
        ("diffusion", {}, [0, 3, 4, 7, 8]),
    ],
)
def test_the_episodes_are_those_of_lerobot_eval(kind, settings, steps, request, shown, tmp_path, no_cache):
    folder = request.getfixturevalue(kind)
    theirs = evaluate(
        tmp_path / "eval",
        f"--policy.path={folder}",
        *(f"--policy.{name}={value}" for name, value in settings.items()),
        *(f"--env.task={TASK}", f"--env.episode_length={STEPS}", "--eval.n_episodes=3", "--eval.batch_size=2"),
        *(f"--env.observation_height={SIZE[0]}", f"--env.observation_width={SIZE[1]}"),
    )
    words = [TASK, f"--policy={folder}", *(f"--policy-set={name}={value}" for name, value in settings.items())]
    words += [f"--set=episode_length={STEPS}", "--episodes=3", "--num-envs=2", f"--out={tmp_path / 'ours.json'}"]
    assert cli.main(["eval", *words]) == 0
    ours = json.loads((tmp_path / "ours.json").read_text())["episodes"]
    assert [row["success"] for row in ours] == theirs["successes"]
    assert [row["max_reward"] for row in ours] == theirs["max_rewards"]
    np.testing.assert_allclose([row["return"] for row in ours], theirs["sum_rewards"], rtol=3e-7)  # another order
    assert [step for step, _ in shown] == steps * 2


def test_a_checkpoint_s_noise_is_its_own(diffusion):
    env = jaxenvs.make(TASK, episode_length=STEPS)
    before = random.getstate(), torch.get_rng_state().tolist()
    first = jaxenvs.evaluate(env, diffusion, range(2))
    assert (random.getstate(), torch.get_rng_state().tolist()) == before
    torch.rand(1)
    np.testing.assert_array_equal(jaxenvs.evaluate(env, diffusion, range(2)).returns, first.returns)


def test_a_checkpoint_is_shown_the_cameras_and_the_state_that_it_names(shown, tmp_path):
    inputs = {
        "observation.images.angle": PolicyFeature(FeatureType.VISUAL, (3, *SIZE)),
        "observation.state": PolicyFeature(FeatureType.STATE, (14,)),
        "observation.environment_state": PolicyFeature(FeatureType.ENV, (7,)),
    }
    env = jaxenvs.make("aloha_transfer_cube", episode_length=2)
    random_checkpoint(env, tmp_path / "checkpoints/last/pretrained_model", input_features=inputs, **ACT)
    assert jaxenvs.evaluate(env, tmp_path, [0]).length.tolist() == [2]
    assert shown == [(0, {"angle": (*SIZE, 3), "agent_pos": (14,), "environment_state": (7,)})]


@pytest.mark.parametrize(("size", "entry"), [(16, "environment_state"), (3, "environment_state"), (7, "state")])
def test_pusht_s_state_is_told_from_its_keypoints_by_its_size(size, entry, tmp_path):
    env, inputs = jaxenvs.make("pusht"), {"observation.environment_state": PolicyFeature(FeatureType.ENV, (size,))}
    folder = random_checkpoint(env, tmp_path, input_features=inputs, **ACT)
    space = policies.load(folder, "pusht", 0, {}).player(env).shown.observation_space
    assert (list(space), space[entry].shape) == ([entry], (size,))


def test_a_checkpoint_that_does_not_fit_is_refused(act, tmp_path):
    (tmp_path / "config.json").write_text((act / "config.json").read_text())
    (tmp_path / "model.safetensors").write_text("cut short")
    for task, policy, settings, message in [
        ("pusht", act, {}, r"gives actions of shape \(3,\), and the task takes \(2,\)"),
        (TASK, act, {"steps": 3}, "Unknown setting of the policy 'steps'. Choose from: .*n_action_steps"),
        (TASK, act, {"n_action_steps": 9}, "chunk size is the upper bound"),
        (TASK, act, {"rename_map": {"side": "observation.image"}}, "reads side, and the task has: .*observation.image"),
        (TASK, tmp_path, {}, "cannot be loaded as a LeRobot checkpoint"),
        (TASK, ACTPolicy.from_pretrained(act), {}, "Give the folder"),
    ]:
        with pytest.raises(ValueError, match=message):
            jaxenvs.evaluate(task, policy, **settings)


def test_a_checkpoint_is_recorded_and_resumed_with_the_same_noise(diffusion, shown, tmp_path, monkeypatch):
    monkeypatch.setattr(cli.record, "_BATCH", 2)
    options = "--policy", diffusion, "--set", "episode_length=6", "--image-size", 64, "--no-video", "--resume"
    for folder, count in (("whole", 3), ("parts", 2), ("parts", 3)):
        assert record(TASK, tmp_path / folder, "--episodes", count, *options) == 0
    whole, parts = ([episode["action"] for episode in episodes_of(tmp_path / name)] for name in ("whole", "parts"))
    np.testing.assert_array_equal(parts, whole)
    assert len(np.unique(whole)) == np.size(whole) == 3 * 6 * 3
    assert {shapes["camera0"] for _, shapes in shown} == {(*SIZE, 3)}  # its own size, not the dataset's
