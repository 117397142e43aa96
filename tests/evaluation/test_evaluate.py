import collections

import imageio_ffmpeg
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import jaxenvs
from jaxenvs import transforms
from tests.evaluation.toys import RENDERED, Walk, stride, strides
from tests.helpers import FIXTURES

SEEDS = range(4)
STATE, PIXELS = Walk(), Walk(obs_type="pixels_agent_pos")


def assert_strode(results):
    assert results.success.tolist() == [False, False, False, True]
    assert results.max_reward.tolist() == [1, 2, 3, 4]
    assert results.returns.tolist() == [-9, -3, 3, 9]


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.step, self.dropout = torch.nn.Parameter(torch.tensor([1.0, 0])), torch.nn.Dropout(0.9)

    def forward(self, obs):
        return obs["agent_pos"] + self.dropout(self.step)


class Counter:
    """Remembers where it began."""

    def reset(self):
        self.target = None

    def __call__(self, obs):
        self.target = stride(obs if self.target is None else {"agent_pos": self.target})
        return self.target


def in_place(obs):
    obs["agent_pos"][:, 0] += 1
    return obs.pop("agent_pos")


STEP = torch.tensor([1.0, 0], requires_grad=True)
POLICIES = {
    "numpy": stride,
    "in place": in_place,
    "lists": lambda obs: stride(obs).tolist(),
    "chunks": strides,
    "jitted": jax.jit(stride),
    "jax's own methods": lambda obs: obs["agent_pos"].at[:, 0].add(1),
    "torch from numpy": lambda obs: torch.from_numpy(obs["agent_pos"]) + STEP,
    "torch's own methods": lambda obs: (obs["agent_pos"].float() + STEP).bfloat16(),
    "module": Network(),
    "method": Network().forward,
    "memory": Counter(),
    "a method's memory": Counter().__call__,
    "one world": jaxenvs.expert(STATE),
    "one world's chunks": lambda carry, obs, key: (carry, strides(obs)),
    "word": "expert",
}


@pytest.mark.parametrize("name", POLICIES)
def test_every_kind_of_policy_gets_the_same_scores(name):
    assert_strode(jaxenvs.evaluate(STATE, POLICIES[name], SEEDS, num_envs=3))


def test_a_module_is_left_in_its_mode_and_may_take_a_bare_vector():
    network = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout(0.9))
    network.load_state_dict({"0.weight": torch.eye(2), "0.bias": torch.tensor([1.0, 0])})
    network[0].eval()
    assert_strode(jaxenvs.evaluate(transforms.SelectKeys("agent_pos")(STATE), network, SEEDS))
    assert [part.training for part in network.modules()] == [True, False, True]


def test_a_policy_of_one_world_has_the_carry_and_the_keys_of_a_rollout():
    def policy(carry, obs, key):
        return carry + 1, jnp.array([carry, 0]) + jax.random.uniform(key)

    results = jaxenvs.evaluate(STATE, policy, [7, 2**40, 5], carry=1.0)
    run = jax.vmap(lambda key: jaxenvs.rollout(STATE, policy, key, 6, 1.0))(jaxenvs.keys([7, 2**40, 5]))
    np.testing.assert_array_equal(results.max_reward, run.steps.reward.max(axis=1))
    assert results.seeds.tolist() == [7, 2**40, 5]


def test_weights_that_change_between_evaluations_are_not_compiled_in():
    def policy(carry, obs, key):
        return carry, np.array([target, 0], np.float32)

    rates = []
    for target in (1, 9):  # noqa: B007
        rates.append(jaxenvs.evaluate(STATE, policy, range(3)).success_rate)
    assert rates == [0, 1]


def test_the_defaults_and_the_figures():
    results = jaxenvs.evaluate(STATE, stride)
    assert results.seeds.tolist() == list(range(1000, 1050))
    assert (results.success_rate, results.stage_rates) == (0.7, {2: 0.9, 4: 0.7})
    row = {"seed": 1008, "success": True, "max_reward": 4, "return": 4, "length": 1, "physics_fault": False}
    assert list(results.rows())[8] == row
    assert jaxenvs.evaluate(STATE, lambda obs: obs["agent_pos"], range(3)).max_reward.tolist() == [-5, -4, -3]
    assert jaxenvs.evaluate(STATE, lambda obs: obs["agent_pos"] * np.nan, range(3)).physics_fault.all()


def test_an_endless_task_is_cut():
    results = jaxenvs.evaluate(Walk(episode_length=None), lambda obs: np.zeros((1, 500, 2)), [0])
    assert results.length.tolist() == [1000]


def outcomes(success):
    return jaxenvs.Results(np.arange(len(success)), np.array(success), *np.zeros((4, len(success))))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(0, 12) | st.integers(0, 3000), min_size=4, max_size=4).filter(any))
def test_the_interval_and_the_paired_test_are_scipy_s(counts):
    ours, theirs = (
        outcomes(np.repeat([True, False, True, False], counts)),
        np.repeat([False, True, True, False], counts),
    )
    wilson = stats.binomtest(ours.success.sum(), len(ours)).proportion_ci(method="wilson")
    assert ours.interval == pytest.approx(tuple(wilson), abs=1e-12)
    assert ours.interval[0] <= ours.success_rate <= ours.interval[1]
    paired, (wins, losses) = ours.compare(outcomes(theirs)), counts[:2]
    assert (paired.wins, paired.losses) == (list(range(wins)), list(range(wins, wins + losses)))
    assert paired.p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1)


def test_only_the_same_seeds_are_compared():
    with pytest.raises(ValueError, match="same seeds"):
        outcomes([True]).compare(outcomes([True, False]))


def test_only_a_chunk_s_first_frame_is_rendered_and_none_for_worlds_that_have_ended():
    seen = []
    RENDERED.clear()
    results = jaxenvs.evaluate(PIXELS, lambda obs: seen.append(obs["pixels"]["top"]) or strides(obs), [0, 7, 3])
    assert results.length.tolist() == [6, 2, 6]
    assert RENDERED == [(0, 0), (0, 7), (0, 3), (4, 0), (4, 3)]
    assert [frames[:, 0, 0, 0].tolist() for frames in seen] == [[0, 0, 0], [4, 0, 4]]
    assert jaxenvs.evaluate(PIXELS, "expert", range(3)).length.tolist() == [6] * 3 and len(RENDERED) == 5


def test_a_large_batch_is_rendered_in_parts():
    RENDERED.clear()
    results = jaxenvs.evaluate(PIXELS, stride, [8] * 14 + [0, 1, 2, 3, 4])
    assert results.max_reward[14:].tolist() == [1, 2, 3, 4, 4]
    assert collections.Counter(step for step, _ in RENDERED) == {0: 21, 1: 6, 2: 6, 3: 6, 4: 6, 5: 6}


def test_a_frame_stack_shows_the_steps_just_before_a_chunk():
    seen = []

    def policy(obs):
        seen.append(obs["pixels"]["top"][0, :, 0, 0, 0].tolist())
        return strides({"agent_pos": obs["agent_pos"][:, -1]})

    RENDERED.clear()
    jaxenvs.evaluate(transforms.FrameStack(2)(PIXELS), policy, [0])
    assert seen == [[0, 0], [3, 4]] and RENDERED == [(0, 0), (3, 0), (4, 0)]


def test_a_transform_of_one_s_own_observes_every_step():
    class Ticking(transforms.Transform):
        def observe(self, env, state):
            state = state.replace(world=state.world | {"clock": state.world["clock"] + 10})
            return env.observe(state)

    RENDERED.clear()
    jaxenvs.evaluate(Ticking()(PIXELS), strides, [0])
    assert RENDERED == [(10, 0), (54, 0)]


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_error_has_the_episodes_that_had_ended(error):
    def policy(obs):
        if obs["agent_pos"][0, 0] == 2:
            raise error
        return stride(obs)

    with pytest.raises(error, match="the 4 of 6 episodes") as raised:
        jaxenvs.evaluate(STATE, policy, [5, 6, 7, 0, 8, 3], num_envs=3)
    assert raised.value.results.seeds.tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policy": lambda obs: np.zeros(2)}, r"shape \(3, 2\), or \(3, k, 2\) for a chunk, got the shape \(2,\)"),
        ({"policy": lambda obs: np.zeros((5, 3, 2))}, r"got the shape \(5, 3, 2\)"),
        ({"policy": lambda obs: np.zeros((3, 0, 2))}, r"got the shape \(3, 0, 2\)"),
        ({"policy": lambda obs: {"actions": stride(obs)}}, "got a dict"),
        ({"policy": lambda obs: (stride(obs), None)}, "got a tuple"),
        ({"policy": lambda obs: None}, "got a NoneType"),
        ({"policy": lambda obs: obs["pixels"]}, "pixels"),
        ({"policy": torch.nn.Linear(2, 2)}, "a dict of: agent_pos, agent_vel, environment_state"),
        ({"policy": lambda obs, key: None}, "is neither"),
        ({"policy": lambda carry, obs, key: stride(obs)}, "must return the pair"),
        ({"policy": "best"}, "Unknown policy 'best'. Choose from: expert"),
        ({"policy": FIXTURES}, "has no checkpoint.npz"),
        ({"policy": FIXTURES / "checkpoint_format_1"}, "The environment has"),
        ({"policy": "expert", "env": transforms.ActionChunk(2)(STATE)}, "a transform has changed them"),
        ({"arrays": "tensorflow"}, "Choose from: numpy, torch, jax"),
        ({"carry": 0}, "Unknown setting of the policy 'carry'. Choose from: arrays"),
        ({"seeds": 50}, "such as range"),
        ({"seeds": []}, "one or more seeds"),
        ({"seeds": range(-1, 2)}, "A seed must be"),
        ({"num_envs": 0}, "num_envs must be"),
        ({"env": None}, "env must be a task's name"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError, KeyError, FileNotFoundError), match=message):
        jaxenvs.evaluate(**{"env": STATE, "policy": stride, "seeds": range(3)} | arguments)


def frames_of(path):
    reader = imageio_ffmpeg.read_frames(path)
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader], int)


def test_only_the_first_failures_are_filmed(tmp_path):
    RENDERED.clear()
    jaxenvs.evaluate(STATE, stride, [5, 0, 6, 7, 11, 2], num_envs=3, failures=tmp_path / "films", max_films=2)
    assert sorted(path.name for path in (tmp_path / "films").iterdir()) == ["seed_0.mp4", "seed_11.mp4"]
    assert [(step, seed) for seed in (0, 1) for step in range(7)] == RENDERED
    np.testing.assert_allclose(frames_of(tmp_path / "films/seed_11.mp4")[:, 100, 100, 0], range(7), atol=1)


def test_a_rollout_or_any_states_can_be_filmed(tmp_path):
    def episode(spawn):
        return jaxenvs.rollout(STATE, jaxenvs.expert(STATE), jaxenvs.keys(0), 8, spawn=spawn, keep_states=True)

    run = jax.jit(jax.vmap(episode))(np.array([[7, 0], [0, 0]], np.float32))
    RENDERED.clear()
    jaxenvs.film(STATE, run, tmp_path / "both.mp4", size=32)
    frames = frames_of(tmp_path / "both.mp4")
    assert frames.shape == (7, 32, 64, 3) and RENDERED[-2:] == [(2, 7), (6, 0)]
    assert (frames[:, 1, [16, 48], 1] > 150).tolist() == [[False, False]] * 2 + [[True, False]] * 5

    jaxenvs.film(STATE, jax.tree.map(lambda leaf: leaf[0], run.states), tmp_path / "one.mp4", size=(31, 20))
    assert frames_of(tmp_path / "one.mp4").shape == (9, 32, 20, 3)
    with pytest.raises(ValueError, match="keep_states=True"):
        jaxenvs.film(STATE, run.replace(states=None), tmp_path / "none.mp4")
    with pytest.raises(ValueError, match=r"stacked as \[time\]"):
        jaxenvs.film(STATE, jax.tree.map(lambda leaf: leaf[0], run.state), tmp_path / "none.mp4")
