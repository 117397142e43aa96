import dataclasses
import json
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from brax.training.acme import running_statistics
from brax.training.agents.ppo.networks import make_inference_fn

import jaxenvs
from jaxenvs.training import checkpoint, load_policy, ppo, settings
from tests.helpers import FIXTURES, assert_same_bits, run_python

# Written once, by the first release. Never rewrite them: users have files like these.
FORMAT_1 = FIXTURES / "checkpoint_format_1"
ADAPTERS_1 = FIXTURES / "adapters_format_1.npz"
# Small random networks that release 0.2.0 saved, each beside some observations and the actions that it gave there.
RELEASED = FIXTURES / "released_policies"

with np.load(ADAPTERS_1) as file:
    TASKS_1 = sorted({name.partition("/")[0] for name in file})


@pytest.mark.slow
def test_a_checkpoint_of_format_1_plays_without_brax():
    code = f"""
import sys
sys.modules.update(brax=None, matplotlib=None)
from jaxenvs.cli import main
sys.exit(main(["run", "xarm_reach", "--policy", {str(FORMAT_1)!r}, "--num-envs", "16", "--json"]))
"""
    assert json.loads(run_python("-c", code).splitlines()[-1])["success_rate"] == 1


def test_a_checkpoint_of_format_1_gives_brax_the_policy_that_it_plays():
    saved, adapter = checkpoint.load(FORMAT_1), jaxenvs.make("xarm_reach").policy_adapter
    params = ppo._params(saved)
    assert_same_bits(ppo._arrays(params), saved.arrays)
    network = ppo._networks(settings.checked(saved.settings), 14, 3, running_statistics.normalize)

    def both(obs, key):
        output, _ = make_inference_fn(network)(params, deterministic=True)(adapter.features(obs), key)
        return adapter.action(obs, output), saved.policy()(None, obs, key)[1]

    state = saved.arrays["inputs/mean"] + np.random.default_rng(0).normal(0, 0.05, 14).astype(np.float32)
    np.testing.assert_allclose(*jax.jit(both)({"environment_state": state}, jax.random.key(0)), atol=1e-5)


@pytest.mark.parametrize("task", TASKS_1)
def test_weights_of_format_1_keep_their_meaning(task):
    with np.load(ADAPTERS_1) as file:
        stored = {name.removeprefix(f"{task}/"): file[name] for name in file if name.startswith(f"{task}/")}
    adapter = jaxenvs.make(task).policy_adapter
    obs = {name: stored[name] for name in ("agent_pos", "agent_vel", "environment_state")}
    features, action = jax.jit(lambda obs: (adapter.features(obs), adapter.action(obs, jnp.asarray(stored["output"]))))(
        obs
    )
    np.testing.assert_allclose(features, stored["features"], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(action, stored["action"], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("task", ["aloha_insertion", "xarm_lift", "pusht"])
def test_a_released_checkpoint_gives_the_actions_that_it_gave_and_has_the_present_settings(task):
    saved, obs = checkpoint.load(RELEASED / task), dict(np.load(RELEASED / task / "played.npz"))
    expected, policy = obs.pop("action"), load_policy(RELEASED / task, jaxenvs.make(task))
    np.testing.assert_allclose(jax.jit(jax.vmap(policy))(None, obs, None)[1], expected, rtol=1e-5, atol=1e-5)
    small = ["policy_layers=[4]", "value_layers=[4]"]
    assert settings.checked(saved.settings) == settings.checked(settings.of_task(jaxenvs.make(task), "cpu"), small)


@pytest.mark.parametrize(("control", "size"), [("ee", 16), ("ee_delta", 14)])
def test_a_policy_for_joints_never_drives_the_grippers(control, size, scratch_registry):
    with pytest.raises(ValueError, match=f"has control='{control}'"):
        load_policy(RELEASED / "aloha_insertion", jaxenvs.make("aloha_insertion", control=control))
    kind = jaxenvs.register("own")(type("Own", (type(jaxenvs.make("aloha_insertion")),), {"control": control}))
    adapter, space = kind().policy_adapter, kind().action_space
    assert adapter.outputs == size
    np.testing.assert_allclose(adapter.action(None, jnp.ones(size)), space.high, rtol=1e-6)
    with pytest.raises(ValueError, match="The task has changed"):
        dataclasses.replace(checkpoint.load(RELEASED / "aloha_insertion"), task="own").policy()


def test_a_save_that_is_stopped_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    old = checkpoint.load(FORMAT_1)
    old.save(tmp_path)

    def interrupt(descriptor):
        assert checkpoint.load(tmp_path).seed == old.seed  # what a kill at this moment would leave
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        dataclasses.replace(old, seed=5).save(tmp_path)
    found = checkpoint.load(tmp_path)
    assert (found.task, found.seed, found.settings, found.curve) == (old.task, old.seed, old.settings, old.curve)
    assert_same_bits(found.arrays, old.arrays)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.npz"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": json.dumps({"format": 3})}, r"format 3.*Upgrade"),
        ({"header": np.array({"format": 1})}, "allow_pickle=False"),
        ({"header": None}, "header"),
        ({"inputs/std": None}, "inputs/std"),
        ({"inputs/mean": np.zeros(9)}, r"are \(9, 3\), and xarm_reach now has \(14, 3\)"),
    ],
)
def test_a_strange_file_is_refused_with_the_cause(tmp_path, change, message):
    with np.load(FORMAT_1 / "checkpoint.npz") as file:
        arrays = {name: array for name, array in (dict(file) | change).items() if array is not None}
    np.savez(tmp_path / "checkpoint.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        load_policy(tmp_path)


def test_a_cut_file_is_refused(tmp_path):
    (tmp_path / "checkpoint.npz").write_bytes((FORMAT_1 / "checkpoint.npz").read_bytes()[:2000])
    with pytest.raises(ValueError, match="cannot be read as a checkpoint"):
        load_policy(tmp_path)
