"""Starts and rules under `randomize={"size": ...}`."""

import copy

import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxenvs
from jaxenvs.physics.resizing import resized_bodies
from jaxenvs.physics.scaling import scaled_fields
from jaxenvs.transforms import StartPool
from tests.helpers import MUJOCO_TASKS, pick, quick_jit

WIDE = {"size": (0.6, 1.5)}


def inspect(model, qpos, fields):
    """Return each object's lowest corner, its deepest overlap with anything, and how far it is from where it is held."""
    model = copy.copy(model)
    for name, values in fields.items():
        getattr(model, name)[:] = values
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    free, roots = resized_bodies(model)[model.geom_bodyid], model.body_rootid[model.geom_bodyid]
    bottoms = data.geom_xpos[:, 2] - (np.abs(data.geom_xmat[:, 6:]) * model.geom_size).sum(axis=1)
    boxes = free & (model.geom_type == mujoco.mjtGeom.mjGEOM_BOX)
    lowest = [bottoms[boxes & (roots == root)].min() for root in np.unique(roots[free])]
    solid = free & (model.geom_rbound > 0.005)  # the peg's cord is squeezed into the pads
    overlap = max([0, *(-contact.dist for contact in data.contact if solid[contact.geom].any())])
    held = data.body("B1").xpos - data.body("right_hand").xpos if "B1" in str(model.names) else np.zeros(3)
    return np.array(lowest), overlap, held


def check_starts(env, start, arguments, tolerance):
    """Hold `start(argument) -> (a world at the usual size, the same start resized)` against C MuJoCo's geometry."""
    model = env.scene.model

    def both(argument):
        usual, world = start(argument)
        return usual.physics.qpos, world.physics.qpos, scaled_fields(model, world.physics.scales)

    results = jax.device_get(quick_jit(jax.vmap(both))(arguments))
    for index in range(len(arguments)):
        usual, qpos, fields = pick(results, index)
        (bottoms, overlap, held), expected = inspect(model, qpos, fields), inspect(model, usual, {})
        standing = slice(1) if "peg" in env.layout.objects and "box" in env.layout.objects else slice(None)
        assert_allclose(bottoms[standing], expected[0][standing], atol=tolerance)
        assert (bottoms >= bottoms[standing].min(initial=9) - tolerance).all()
        assert overlap <= expected[1] + tolerance
        assert_allclose(held, expected[2], atol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("task", MUJOCO_TASKS)
def test_sampled_starts_rest_as_they_do_at_the_usual_size(task):
    env = jaxenvs.make(task, backend="mujoco", randomize=WIDE)

    def start(key):
        world = env.draw_world(key)
        return world, env.vary(world, key)

    check_starts(env, start, jaxenvs.keys(range(100)), 2e-5)


@pytest.mark.slow
def test_the_references_starts_settle_at_their_own_size():
    env = jaxenvs.make("xarm_push", backend="mujoco", randomize={"size": (1.3, 1.5)})
    spawns = jaxenvs.reference_spawn("xarm_push", range(60))

    def start(index):
        spawn = jax.numpy.asarray(spawns)[index]
        return env.begin(spawn), env.reset(jax.random.key(index), spawn)[0].world

    # In some the settling fingers come down on the cube, which may then still be tumbling.
    check_starts(env, start, np.arange(60), 3e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "blue"), [("aloha_stack", (0.1, 0.5, 0.02)), ("xarm_stack", (1.5, 0.3, 0.5625))])
def test_a_given_stack_stands_and_succeeds_at_any_size(task, blue):
    env = jaxenvs.make(task, backend="mujoco", randomize=WIDE)
    spawn = env.pack_spawn(red=np.add(blue, (0.012, 0, 0.04)), blue=blue)

    def hold(key):
        still = env.holding_action(env.reset(key, spawn)[0])
        return jaxenvs.rollout(env, lambda *_: (None, still), key, 8, spawn=spawn)

    run = jax.device_get(quick_jit(jax.vmap(hold))(jaxenvs.keys(range(12))))
    sizes, cubes = run.first.info["size_scale"], env.named(pick(run.steps.obs, np.s_[:, -1]))
    assert sizes.min() < 0.8 < 1.3 < sizes.max()
    assert run.steps.info["is_success"][:, -1].all()
    assert_allclose((cubes["red"] - cubes["blue"])[:, :3], np.outer(sizes, (0.012, 0, 0.04)), atol=1e-3)


@pytest.mark.slow
def test_the_expert_stacks_cubes_of_any_size():
    env = jaxenvs.make("aloha_stack", backend="mujoco", randomize={"size": (0.75, 1.25)})
    run = quick_jit(jax.vmap(lambda key: jaxenvs.rollout(env, jaxenvs.expert(env), key, 400)))(jaxenvs.keys(range(6)))
    assert np.ptp(run.first.info["size_scale"]) > 0.3
    assert run.steps.info["is_success"].any(axis=1).all()


def rest(env, size):
    world = env.place(np.float32(getattr(env, "spawn_centre", np.zeros(env.spawn_size))))
    return world.replace(physics=world.physics.replace(scales={"size": np.float32(size)}))


@pytest.mark.parametrize(
    ("task", "part", "half"),
    [("xarm_lift", "target", 0.035), ("xarm_push", "goal", 0.024), ("xarm_pick_place", "goal", 0.02)],
)
def test_a_goal_rises_with_the_centre_of_its_cube(task, part, half):
    env = jaxenvs.make(task, backend="mujoco", randomize=WIDE)
    usual, larger = quick_jit(lambda: [env.state_parts(rest(env, size))[part].ravel() for size in (1, 1.5)])()
    assert_allclose((larger - usual)[::-1], [half / 2, 0, 0][: len(usual)], atol=1e-6)


def test_sizes_that_cannot_start_well_are_refused():
    with pytest.raises(ValueError, match=r"room for sizes up to 1\.5"):
        jaxenvs.make("xarm_peg_in_box", randomize={"size": (1, 2)})
    with pytest.raises(ValueError, match='Leave "size" out'):
        StartPool(np.zeros((1, 30)), np.zeros((1, 28)))(jaxenvs.make("aloha_stack", randomize={"size": True}))
