"""Options of `make` on command lines, in configs and in checkpoints."""

import argparse
import dataclasses
import json
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import yaml

import jaxenvs
from jaxenvs import load_config, make_env
from jaxenvs.cli import common, main
from jaxenvs.training import checkpoint, load_policy, policy_options
from tests.transforms.toy import Toy

pytestmark = pytest.mark.usefixtures("scratch_registry", "no_cache")


def options_of(line, **flags):
    parser = argparse.ArgumentParser()
    common.add_options(parser)
    common.add_backend(parser)
    return common.options(parser.parse_args(line.split()), **flags)


def test_set_reads_yaml_and_nests_dotted_names():
    line = "--set randomize.color.cube=true --set randomize.mass=[5e-1,2] --backend mjx --set a=null"
    assert options_of(line, control=None, cameras=("top",)) == {
        "randomize": {"color": {"cube": True}, "mass": [0.5, 2]},
        "a": None,
        "backend": "mjx",
        "cameras": ("top",),
    }
    assert options_of("--set cameras=[top] --set cameras=[top]", cameras=("top",)) == {"cameras": ["top"]}
    assert options_of("") == {}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--set depth", "NAME=VALUE"),
        ("--set depth=", "NAME=VALUE"),
        ("--set randomize.=true", "NAME=VALUE"),
        ("--set cameras=[top", "cameras, which is not valid YAML"),
        ("--set task=pusht", "task is not an option"),
        ("--set control=joint", "control is given twice, as 'ee' and 'joint'"),
        ("--backend mjx --set backend=mujoco", "backend is given twice"),
        ("--set randomize.mass=[1,2] --set randomize.mass=[1,3]", "randomize.mass is given twice"),
        ("--set randomize.color=true --set randomize.color.cube=true", "randomize.color is given twice"),
    ],
)
def test_a_bad_or_contradictory_option_is_named(line, message):
    with pytest.raises(ValueError, match=message):
        options_of(line, control="ee")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tuned(Toy):
    gains: dict = dataclasses.field(default_factory=dict)


@pytest.fixture
def tuned():
    jaxenvs.register("tuned")(Tuned)
    return dataclasses.asdict(load_config("tuned", ["env.image_size=4", "env.episode_length=9"]))


def test_a_configs_options_are_joined_with_overrides_and_keywords(tuned, tmp_path):
    tuned["env"]["options"] = {"gains": {"a": (1, 2)}}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(tuned))
    nested = SimpleNamespace(**tuned["env"] | {"options": SimpleNamespace(gains={"a": np.array([1, 2])})})
    for cfg in (tuned, tmp_path / "a.yaml", SimpleNamespace(**tuned | {"env": nested})):
        config = load_config(cfg, ["env.options.gains.b=true"])
        task = make_env(config, gains={"c": 3, "a": (1, 2)}, image_size=4, episode_length=9).env.unwrapped
        assert task.gains == {"a": (1, 2), "b": True, "c": 3}


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        (["env.options.gain=1"], {}, "Unknown option in env.options 'gain'. Choose from: .*gains"),
        ([], {"gain": 1}, "Unknown option 'gain'. Choose from: .*gains"),
        (["env.options=3"], {}, "env.options"),
        (["env.options.gains.a=1", "env.options.gains.a=2"], {}, "gains.a is given twice"),
        (["env.options.gains.a=1"], {"gains": {"a": 2}}, "gains.a is given twice"),
        (["env.options.episode_length=5"], {}, "env.episode_length is 9"),
        ([], {"image_size": 5}, r"env.image_size is \[3, 4, 4\]"),
        ([], {"obs_type": "state"}, "needs env.from_pixels=False"),
        ([], {"obs_type": "pixels"}, "env.pixels_only=True"),
    ],
)
def test_an_option_that_a_config_cannot_take_is_named(tuned, overrides, options, message):
    with pytest.raises(ValueError, match=message):
        make_env(load_config(tuned, overrides), **options)


def test_an_option_in_the_wrong_place_is_pointed_out(tuned):
    tuned["env"] |= {"gains": {"a": 1}, "fps": 10}
    with pytest.warns(UserWarning, match=r"env\.gains is ignored.*env\.options\.gains") as caught:
        load_config(tuned, ["seed=1"])
    assert len(caught) == 1


class Beads(jaxenvs.Task):
    episode_length, spawn_size = 2, 1

    def __init__(self, count=1, prize=0.0, **options):
        super().__init__(**options)
        self.action_space, self.prize = jaxenvs.spaces.Box(0, 4, (count,)), prize

    def draw_spawn(self, key):
        return jnp.zeros(1)

    def begin(self, spawn):
        return spawn

    def measure(self, world):
        return {"beads": jnp.tile(world, 5)}

    def simulate(self, world, action):
        return jaxenvs.Transition(action[:1], jnp.float32(self.prize), jnp.bool(False))


def test_a_checkpoint_remembers_the_options_that_its_policy_needs(tmp_path, monkeypatch, capsys):
    def learn(env, run, folder):
        trained.append(env)
        arrays = {"inputs/mean": np.zeros(5), "inputs/std": np.ones(5)}
        arrays |= {"policy/0/kernel": np.zeros((5, 6)), "policy/0/bias": np.zeros(6)}
        dataclasses.replace(run, arrays=arrays, curve=(checkpoint.Point(1, 0, 0, 0),)).save(folder)

    def train(line):
        status = main(["train", "beads", "test_episodes=2", "--out", str(tmp_path), "--json", *line.split()])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out.splitlines()[-1])["mean_return"]

    trained = []
    jaxenvs.register("beads")(Beads)
    monkeypatch.setattr("jaxenvs.cli.train._train", learn)
    assert train("--set count=3 --set prize=5 --set episode_length=3 --backend mujoco") == 15
    assert policy_options(tmp_path) == {"count": 3, "prize": 5}
    assert train("--resume --set prize=2 env.episode_length=7") == 6
    assert trained == [Beads(3, 5, episode_length=3, backend="mujoco"), Beads(3, 2, episode_length=7)]
    assert "has other actions" in train("--resume --set count=2")
    assert main(["run", "beads", "--policy", str(tmp_path), "--num-envs", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["mean_return"] == 4

    env = jaxenvs.make("beads", **policy_options(tmp_path))
    action = load_policy(tmp_path, env)(None, env.reset(jax.random.key(0))[1].obs, None)[1]
    np.testing.assert_array_equal(action, [2, 2, 2])
    with pytest.raises(ValueError, match=r"trained with the options \{'count': 3, 'prize': 2}"):
        load_policy(tmp_path, jaxenvs.make("beads"))


@pytest.mark.slow
def test_hashes_are_kept_apart_by_options(tmp_path, monkeypatch, capsys):
    jaxenvs.register("beads")(Beads)
    monkeypatch.chdir(tmp_path)
    command = ["hashes", "beads", "--set", "backend=mujoco", "--set"]
    assert [main([*command, *words]) for words in (["prize=1", "--update"], ["prize=1"], ["prize=2"])] == [0, 0, 1]
    assert "no entry" in capsys.readouterr().out
    assert main([*command, "prize=2", "--update"]) == 0
    one, other = json.loads((tmp_path / "rollout_hashes.json").read_text())["tasks"]["beads"].values()
    assert one["trajectory"] == other["trajectory"] and one["platforms"] != other["platforms"]


def test_of_what_was_randomized_a_policy_needs_only_what_it_observes():
    saved = checkpoint.Checkpoint(
        "pusht", 0, {}, options={"randomize": {"goal": True, "color": True}, "reward": "dense"}
    )
    assert saved.policy_options == {"randomize": {"goal": True}}
    assert saved.options_with({"randomize": {"color": [0, 1]}}) == {"randomize": {"goal": True, "color": [0, 1]}}
    with pytest.raises(ValueError, match="another state observation"):
        saved.options_with({"randomize": {"goal": False}})
