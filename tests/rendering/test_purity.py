"""An image is a function of its own world alone, and is drawn only as often as it is read."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import warp as wp
from numpy.testing import assert_array_equal

import jaxenvs
from jaxenvs.rendering import calls, renderer
from jaxenvs.transforms import ActionRepeat, AutoReset, Compose, DeltaAction, FrameStack
from tests.helpers import slow_but, with_physics

OPTIONS = {"obs_type": "pixels_agent_pos", "image_size": (21, 30), "backend": "mujoco"}
TASKS = ["aloha_insertion", "xarm_push", "pusht"]
KEY = jax.random.PRNGKey(0)


@functools.cache
def six_worlds(task):
    """Return an env, six different states, and the image of each, drawn alone."""
    env, keys = jaxenvs.make(task, **OPTIONS), jaxenvs.keys(range(6))
    states = jax.jit(jax.vmap(lambda key: jaxenvs.rollout(env, jaxenvs.random_policy(env), key, 3).state))(keys)
    images = np.stack([env.render(part(states, world)) for world in range(6)])
    assert len(np.unique(images, axis=0)) == 6
    return env, states, images


def part(tree, index):
    return jax.tree.map(lambda leaf: leaf[index], tree)


@pytest.fixture
def drawn(monkeypatch):
    """Return the list of the cameras that the ray caster is called for."""
    cameras, draw = [], renderer.Renderer.draw
    monkeypatch.setattr(renderer.Renderer, "draw", lambda *args: (cameras.append(args[1]), draw(*args)))
    return cameras


@pytest.mark.parametrize("task", slow_but(TASKS, TASKS[0]))
def test_an_image_is_the_same_in_any_batch_and_under_scan(task):
    env, states, images = six_worlds(task)
    grid = np.arange(6)[::-1].reshape(2, 3)
    assert_array_equal(jax.vmap(jax.vmap(env.render))(part(states, grid)), images[grid])
    assert_array_equal(jax.lax.map(env.render, states), images)


def test_a_batch_drawn_in_overlapping_parts_is_the_same(monkeypatch, drawn):
    env, states, images = six_worlds("aloha_insertion")
    drawn.clear()
    monkeypatch.setattr(calls, "_MOST_WORLDS", 2)
    assert_array_equal(jax.vmap(env.render)(part(states, slice(5))), images[:5])
    assert len(drawn) == 3


def test_a_broken_world_spoils_no_other():
    env, states, images = six_worlds("aloha_insertion")
    qpos = states.world.physics.qpos.at[0].set(jnp.nan).at[1].set(1e30)
    assert_array_equal(jax.vmap(env.render)(with_physics(states, qpos=qpos))[2:], images[2:])


def test_two_renders_in_one_jit_are_both_right():
    env, states, images = six_worlds("aloha_insertion")
    both = jax.jit(lambda states: [env.render(part(states, world)) for world in (0, 1)])(states)
    assert_array_equal(both, images[:2])


@pytest.mark.parametrize("task", TASKS)
def test_render_shows_the_observation_through_transforms_and_for_any_obs_type(task):
    env = Compose(FrameStack(2), AutoReset())(jaxenvs.make(task, **OPTIONS))
    state, first = env.reset(KEY)
    assert env.observation_space.contains(first.obs)
    (frames,) = jax.tree.leaves(first.obs["pixels"])
    assert_array_equal(env.render(state), frames[-1])
    assert_array_equal(jaxenvs.make(task).render(env.task_state(state), size=(21, 30)), frames[-1])


def test_each_camera_is_drawn_once_per_agent_step_and_only_if_it_is_read(drawn):
    task = jaxenvs.make("aloha_insertion", cameras=["top", "left_wrist"], **OPTIONS)
    env = Compose(DeltaAction(0.1), ActionRepeat(3), AutoReset())(task)

    def cameras_drawn_for(read):
        drawn.clear()
        run = jax.vmap(lambda key: read(jaxenvs.rollout(env, jaxenvs.random_policy(env), key, 4).steps.obs))
        jax.block_until_ready(jax.jit(run)(jaxenvs.keys(range(6))))
        return drawn

    assert cameras_drawn_for(lambda obs: obs["agent_pos"]) == []
    assert cameras_drawn_for(lambda obs: obs["pixels"]["left_wrist"]) == ["left_wrist"] * 4


def test_scratch_space_is_freed_and_made_again(monkeypatch):
    env, states, images = six_worlds("aloha_insertion")
    monkeypatch.setattr(calls, "_renderers", calls.ScratchCache(renderer.Renderer, capacity=1))
    for count in (6, 1, 6):
        assert_array_equal(jax.vmap(env.render)(part(states, slice(count))), images[:count])
    assert len(calls._renderers.by_device[wp.get_device().alias]) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("task", TASKS)
def test_a_large_batch_repeats_the_images_of_a_small_one(task):
    env, states, _ = six_worlds(task)
    render, tiling = jax.jit(jax.vmap(functools.partial(env.render, size=360))), np.arange(1000) % 6
    assert (render(part(states, tiling)) == render(states)[tiling]).all()
