"""What `demonstrations` does for any task. tests/tasks/test_demonstrators.py has what our own tasks show."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.runners.demonstrations import Demonstrating
from tests.helpers import assert_same_bits, pick, replay
from tests.transforms.toy import Toy

STRIDE = np.array([1, 0], np.float32)


class Walk(Toy):
    """From x between 0 and 1, its expert succeeds on the ninth step. It has no `step_seconds`, so 30 make one."""

    episode_length = 30

    def expert(self, carry, obs, key):
        return carry, obs["agent_pos"] + STRIDE


class ThereAndBack(Walk):
    """Its demonstrator walks on a line of its own, and has to come back."""

    step_seconds = 0.1
    demonstrator = jaxenvs.Demonstrator(
        lambda y, obs, key: (y, jnp.stack([10 - jnp.abs(obs["environment_state"][0] - 9), y])),
        begin=lambda obs, key: jax.random.uniform(key, (), jnp.float32),
        finished=lambda y, obs: (obs["environment_state"][0] > 9) & (obs["agent_pos"][0] < 5),
        linger=0.2,
    )


@functools.cache
def noisy(*seeds):
    return jaxenvs.demonstrations(ThereAndBack(), seeds, action_noise=[0, 0.1])


def test_by_default_the_expert_goes_on_for_half_a_second():
    demos = jaxenvs.demonstrations(Walk(obs_type="pixels"), range(3))
    assert isinstance(demos, jaxenvs.Rollout) and demos.success.all()
    assert demos.steps.info["is_success"].argmax(axis=1).tolist() == [8] * 3
    assert demos.length.tolist() == demos.mask.sum(axis=1).tolist() == [24] * 3
    np.testing.assert_array_equal(demos.steps.done, np.tile(np.arange(30) >= 23, (3, 1)))
    np.testing.assert_array_equal(demos.labels, demos.actions)
    assert demos.actions.max() == 10
    assert demos.obs["pixels"]["top"][0, :, 0, 0, 0].tolist() == list(range(30))


def test_a_demonstrator_has_a_style_and_says_when_the_job_is_done():
    demos = noisy(*range(32))
    assert demos.success.all() and (demos.length == 18).all()
    assert len(set(demos.labels[:, 0, 1])) == 32 and (np.ptp(demos.labels[..., 1], axis=1) == 0).all()


def test_an_unfinished_job_is_no_success():
    demos = jaxenvs.demonstrations(ThereAndBack(episode_length=12), [0])
    assert demos.steps.info["is_success"].any() and not demos.success[0]
    assert demos.length[0] == 12 and demos.steps.truncated[0, -1] and not demos.steps.terminated.any()


def test_a_fault_ends_the_episode_and_is_no_success():
    class Stumble(ThereAndBack):  # its own expert takes the place of the demonstrator that it inherits
        def expert(self, carry, obs, key):
            return carry, jnp.where(obs["environment_state"] == 10, jnp.inf, obs["agent_pos"] + STRIDE)

    demos = jaxenvs.demonstrations(Stumble(), [0])
    assert demos.length[0] == 11 and not demos.success[0] and demos.steps.info["physics_fault"][0, 10]


def test_noise_is_played_but_is_not_in_the_labels():
    demos = noisy(*range(32))
    noise = (demos.actions - demos.labels)[:, 5:]
    assert not noise[..., 0].any() and noise[..., 1].std() == pytest.approx(0.1, rel=0.15)
    assert np.corrcoef(noise[:, 1:, 1].ravel(), noise[:, :-1, 1].ravel())[0, 1] == pytest.approx(np.exp(-0.5), abs=0.1)
    assert_same_bits(replay(ThereAndBack(), demos.spawn, demos.actions)[1].obs, demos.steps.obs)


def test_a_seed_has_the_same_episode_in_any_batch_and_when_stepped():
    assert_same_bits(pick(noisy(7), 0), pick(noisy(*range(32)), 7))
    player = Demonstrating(ThereAndBack(), [0, 0.1])
    progress, actions = player.begin([7]), []
    while not progress.finished:
        progress = player.advance(progress)
        actions.append(progress.action[0])
    np.testing.assert_array_equal(actions, noisy(7).actions[noisy(7).mask])


@pytest.mark.parametrize(
    ("task", "arguments", "error", "message"),
    [
        (Walk(), {"seeds": 50}, ValueError, r"such as range\(50\)"),
        (Walk(), {"seeds": []}, ValueError, "one or more"),
        (Walk(), {"seeds": [-1]}, ValueError, "A seed must"),
        *((Walk(), {"action_noise": bad}, ValueError, "action_noise") for bad in (-1, np.nan, True, "1", [1, 2, 3])),
        (Walk(), {"obs_type": "pixels"}, TypeError, "already has its own"),
        (Walk(episode_length=2**31 - 1), {"seeds": range(1000)}, ValueError, "GiB of memory"),
        (Toy(), {}, ValueError, "Give it a method `expert"),
        (jaxenvs.transforms.ActionRepeat(2)(Walk()), {}, TypeError, "without transforms"),
        ("pusht", {"terminate_on_success": True}, ValueError, "past their first success"),
        ("pusht", {"noise": 1}, ValueError, "Unknown option 'noise'"),
    ],
)
def test_bad_arguments_are_refused(task, arguments, error, message):
    with pytest.raises(error, match=message):
        jaxenvs.demonstrations(task, **{"seeds": [0]} | arguments)
