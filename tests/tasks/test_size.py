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
    """Return each object's lowest corner, their deepest overlap with anything, and the peg's knot from the hand."""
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


@pytest.mark.slow
@pytest.mark.parametrize("task", [task for task in MUJOCO_TASKS if task != "xarm_reach"])
def test_sampled_starts_rest_as_they_do_at_the_usual_size(task):
    env = jaxenvs.make(task, backend="mujoco", randomize=WIDE)
    model, standing = env.scene.model, slice(1 if task == "xarm_peg_in_box" else None)

    def start(key):
        usual = env.draw_world(key)
        physics = env.vary(usual, key).physics
        return usual.physics.qpos, physics.qpos, scaled_fields(model, physics.scales)

    starts = jax.device_get(quick_jit(jax.vmap(start))(jaxenvs.keys(range(100))))
    for index in range(100):
        usual, qpos, fields = pick(starts, index)
        (bottoms, overlap, held), expected = inspect(model, qpos, fields), inspect(model, usual, {})
        assert_allclose(bottoms[standing], expected[0][standing], atol=2e-5)
        assert (bottoms >= bottoms[standing].min(initial=9)).all()
        assert overlap <= expected[1] + 2e-5
        assert_allclose(held, expected[2], atol=2e-5)


@pytest.mark.slow
def test_the_references_starts_settle_as_in_a_scene_that_is_built_at_that_size():
    class Usual(type(jaxenvs.make("xarm_push"))):
        def build(self, spec):
            super().build(spec)
            spec.joint("object_joint0").armature = 0  # MJCF has one number for what scales as a mass and as an inertia

    class Built(Usual):
        def build(self, spec):
            super().build(spec)
            spec.geom("cube").size *= 1.4

    env = Usual(backend="mujoco", randomize={"size": (1.4, 1.4)})
    spawns = jaxenvs.reference_spawn("xarm_push", range(40))
    raised = spawns + np.float32(0.4 * 0.024) * np.eye(9, dtype=np.float32)[5]
    ours = quick_jit(jax.vmap(lambda spawn: env.reset(jaxenvs.keys(0), spawn)[0].world))(spawns)
    built = quick_jit(jax.vmap(Built(backend="mujoco").begin))(raised)
    cubes = np.asarray(jax.vmap(lambda world: env.position(world, "cube"))(built))
    assert np.abs(cubes - spawns[:, 3:6])[:, :2].max() > 0.005  # the settling fingers push some aside
    assert_allclose(ours.physics.qpos, built.physics.qpos, atol=1e-3)


@pytest.mark.slow
def test_a_given_stack_stands_and_succeeds_at_any_size():
    env, blue = jaxenvs.make("xarm_stack", backend="mujoco", randomize=WIDE), (1.5, 0.3, 0.5625)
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
