"""The rules of xarm_stack, xarm_pick_place and xarm_sort, and the arm's handling of a user's objects."""

import functools
import itertools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import jaxenvs
from jaxenvs.robots.xarm import scripting
from jaxenvs.tasks.xarm.sort import IN_TRAY
from tests.helpers import BACKENDS, assert_same_bits

TABLE = jaxenvs.robots.Xarm.table_height
REST = TABLE + 0.02
WORLDS = 8
OPEN, CLOSE = np.float32([0, 0, 0, -1]), np.float32([0, 0, 0, 1])
GEOM = mujoco.mjtGeom


@functools.cache
def compiled(env):
    expert = jax.vmap(lambda obs: env.expert(None, obs, None)[1])
    return jax.jit(jax.vmap(env.reset)), jax.jit(jax.vmap(env.step)), jax.jit(expert)


def play(env, length, edit=lambda action, obs: action, spawns=None, start=None):
    """Return the last state and step of `WORLDS` worlds, and all steps stacked, under the expert's edited actions."""
    reset, step, expert = compiled(env)
    keys = jaxenvs.keys(range(WORLDS))
    if start is None:  # one compiled reset serves given starts and sampled ones
        start = reset(keys, spawns_of(env)[:WORLDS] if spawns is None else np.resize(spawns, (WORLDS, env.spawn_size)))
    (state, last), steps = start, []
    for _ in range(length):
        action = edit(np.array(expert(last.obs)), last.obs)
        state, last = step(state, np.broadcast_to(np.float32(action), (WORLDS, 4)))
        steps.append(last)
    return (state, last), jax.tree.map(lambda *leaves: np.stack(leaves), *steps)


@functools.cache
def spawns_of(env):
    return np.asarray(jax.jit(jax.vmap(env.draw_spawn))(jaxenvs.keys(range(1000))))


def poses(*positions):
    return np.float32([[*position, 1, 0, 0, 0] for position in positions]).ravel()


def never_letting_go(action, obs):
    action[:, 3] = np.where(obs["agent_pos"][:, 3] > 0.3, 1, action[:, 3])
    return action


def make(task, **options):
    return jaxenvs.make(task, backend="mujoco", **options)


def test_a_stack_counts_only_red_at_rest_on_blue_on_the_table():
    low, high = (1.55, 0.3, REST), (1.55, 0.3, REST + 0.04)
    cases = [
        (high, low),
        ((1.56, 0.31, REST + 0.04), low),
        (low, high),
        ((1.55, 0.34, REST), low),  # side by side
        ((1.55, 0.325, REST + 0.04), low),  # toppling
        ((1.55, 0.3, REST + 0.54), (1.55, 0.3, REST + 0.5)),  # falling together
        ((1.55, 0.3, REST + 0.2), low),
        ((2, 0.3, 0.06), (2, 0.3, 0.02)),  # on the floor
    ]
    _, steps = play(make("xarm_stack"), 2, lambda *_: OPEN, [poses(*case) for case in cases])
    assert steps.info["is_success"][1].tolist() == [True] * 2 + [False] * 6
    assert_same_bits(steps.reward, steps.terminated.astype(np.float32))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["xarm_stack", "xarm_sort"])
def test_a_cube_that_is_held_in_place_counts_only_once_it_is_released(task):
    env = make(task)
    held, steps = play(env, 30, never_letting_go)
    assert not steps.info["is_success"].any()
    released, steps = play(env, 3, lambda *_: OPEN, start=held)
    assert steps.info["is_success"][-1].all()
    progress = jax.jit(jax.vmap(env.progress))
    assert (progress(held[1].obs) + 0.1 < progress(released[1].obs)).all()


def test_only_the_named_cube_alone_in_the_tray_counts():
    first, second, third = (np.add(IN_TRAY, [x, 0, 0]) for x in (-0.045, 0, 0.045))
    out, away = (1.35, 0.2, REST), (1.55, 0.2, REST)
    cases = [
        (first, out, away, 0),
        (out, away, third, 2),
        (first, out, away, 1),
        (first, second, third, 1),
        (first, out, third, 0),
        (second, np.add(second, [0, 0, 0.04]), away, 0),  # with another on top
        (np.add(IN_TRAY, [0.076, 0, 0.02]), out, away, 0),  # on the rim
        (np.add(IN_TRAY, [0.103, 0, -0.004]), out, away, 0),  # against the outside
    ]
    env = make("xarm_sort")
    _, steps = play(env, 2, lambda *_: OPEN, [[*poses(*case[:3]), case[3]] for case in cases])
    assert steps.info["is_success"][1].tolist() == [True] * 2 + [False] * 6
    assert steps.info["instruction"][1].tolist() == [case[3] for case in cases]
    progress = jax.jit(jax.vmap(env.progress))(jax.tree.map(lambda leaf: leaf[1], steps.obs))
    assert progress[0] > 0.9 and (progress[2:] <= 0.5).all()


def test_the_instruction_names_the_cube_that_is_observed_as_chosen_and_ends_in_the_tray():
    env = make("xarm_sort")
    (_, last), _ = play(env, 30)
    seen = env.named(last.obs)
    assert set(last.info["instruction"].tolist()) == {0, 1, 2}
    np.testing.assert_array_equal(seen["choice"], np.eye(3)[last.info["instruction"]])
    for world, index in enumerate(last.info["instruction"]):
        color = env.instruction[index].split()[2]
        np.testing.assert_allclose(seen[color][world, :3], IN_TRAY, atol=0.01)


@pytest.mark.parametrize(("task", "count"), [("xarm_stack", 2), ("xarm_pick_place", 2), ("xarm_sort", 3)])
def test_starts_are_apart_and_in_every_order(task, count):
    spawns = spawns_of(make(task))
    places = np.stack([spawns[:, 7 * index :][:, :3] for index in range(count)])
    for one, other in itertools.combinations(places, 2):
        assert np.linalg.norm((one - other)[:, :2], axis=1).min() > 0.0699
        assert 0.4 < (one[:, 0] < other[:, 0]).mean() < 0.6
    np.testing.assert_allclose(np.linalg.norm(spawns[:, 3:7], axis=1), 1, atol=1e-6)
    if task == "xarm_pick_place":
        assert 0.4 < (places[1, :, 2] > REST + 0.04).mean() < 0.6
    if task == "xarm_sort":
        assert (IN_TRAY[1] - places[..., 1]).min() > 0.15


def test_scatter_refuses_more_than_fits():
    with pytest.raises(ValueError, match=r"4 places 0\.1 apart do not fit between x = 1\.3 and 1\.5"):
        scripting.scatter(jaxenvs.keys(0), 4, (1.3, 0, 0), (1.5, 1, 0), 0.1)


@pytest.mark.slow
def test_hindsight_rewards_are_those_that_the_other_goal_would_have_paid():
    env = make("xarm_pick_place")
    _, steps = play(env, 20)
    achieved, desired = steps.obs["achieved_goal"], steps.obs["desired_goal"]
    assert set(steps.reward.ravel()) == {-1, 0} and not steps.terminated.any()
    assert_same_bits(env.compute_reward(achieved, desired, steps.info), steps.reward)

    spawns, actions = spawns_of(env)[:WORLDS].copy(), []
    play(env, 20, lambda action, obs: actions.append(action) or action)
    spawns[:, 7:] = achieved[9]
    _, relabelled = play(env, 20, lambda *_: actions.pop(0), spawns)
    assert (relabelled.reward != steps.reward).any()
    assert_same_bits(env.compute_reward(achieved, achieved[9]), relabelled.reward)


def test_hindsight_rewards_agree_in_numpy_and_jax_at_the_boundary():
    env, random = make("xarm_pick_place"), np.random.default_rng(0)
    way = random.normal(size=(4, 500, 3))
    achieved = 0.03 * way / np.linalg.norm(way, axis=-1, keepdims=True)
    rewards = env.compute_reward(achieved, [0, 0, 0])
    assert isinstance(rewards, np.ndarray) and -0.9 < rewards.mean() < -0.1
    assert_same_bits(jax.jit(env.compute_reward)(achieved, jnp.zeros(3)), rewards)
    assert env.compute_reward([0, 0, 0.029], [0, 0, 0]) == 0 and env.compute_reward([0, 0, 0.031], [0, 0, 0]) == -1


def test_hindsight_rewards_refuse_what_they_cannot_give():
    with pytest.raises(ValueError, match='reward="reference"'):
        make("xarm_pick_place", reward="dense").compute_reward(np.zeros(3), np.zeros(3))
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 3\), got \(3, 5\)"):
        make("xarm_pick_place").compute_reward(np.zeros((3, 5)), np.zeros((3, 5)))


# Each has its half height, its width between the fingers, and its geom, with MuJoCo's default contacts.
THINGS = {
    "box": (0.02, 0.04, {"type": GEOM.mjGEOM_BOX, "size": [0.02] * 3, "mass": 0.02}),
    "ball": (0.02, 0.04, {"type": GEOM.mjGEOM_SPHERE, "size": [0.02] * 3}),
    "rod": (0.015, 0.03, {"type": GEOM.mjGEOM_CAPSULE, "size": [0.015, 0.03, 0], "quat": [1, 0, 1, 0]}),
    "can": (0.025, 0.04, {"type": GEOM.mjGEOM_CYLINDER, "size": [0.02, 0.025, 0]}),
}
PLACE = np.float32([1.5, 0.45, TABLE])


@functools.cache
def users_task(thing, backend):
    height, width, geom = THINGS[thing]

    class Move(jaxenvs.RobotTask):
        robot = jaxenvs.robots.Xarm()

        def build(self, spec):
            body = spec.worldbody.add_body(name="thing")
            body.add_joint(type=mujoco.mjtJoint.mjJNT_FREE)
            body.add_geom(**geom)

        def draw_spawn(self, key):
            return scripting.scatter(key, 1, (1.35, 0.15, TABLE + height), (1.55, 0.25, TABLE + height), 0)[0]

        def score(self, world, action):
            return self.grasps(world, "thing"), False

        def expert(self, carry, obs, key):
            place = jnp.asarray(PLACE + height * scripting.UP)
            return carry, scripting.pick_and_place(obs, self.named(obs)["thing"][:3], place, width)

    return Move(backend=backend)


HANDLED = [
    pytest.param(*case, marks=() if case == ("box", "mujoco") else pytest.mark.slow)
    for case in [*itertools.product(THINGS, ["mujoco"]), ("box", "mjx"), ("rod", "mjx")]
]


@pytest.mark.parametrize(("thing", "backend"), HANDLED)
def test_an_ordinary_object_is_picked_up_restored_held_and_set_down(thing, backend):
    env, resting = users_task(thing, backend), TABLE + THINGS[thing][0]
    (lifted, last), _ = play(env, 13)
    fresh, _ = compiled(env)[0](jaxenvs.keys(range(WORLDS)), spawns_of(env)[:WORLDS])
    restored = jax.jit(jax.vmap(lambda state, source: env.set_physics(state, *env.get_physics(source))))(fresh, lifted)
    held, steps = play(env, 25, lambda *_: CLOSE, start=(restored, last))
    position = steps.obs["environment_state"][..., :3]
    assert steps.reward.all() and (position[..., 2] > resting + 0.02).all()
    assert np.ptp(position[1:] - steps.obs["agent_pos"][1:, :, :3], axis=0).max() < 0.001
    _, steps = play(env, 16, start=held)
    assert (steps.reward.min(axis=0) == 0).all()
    # Read just after the release, since what is round rolls on.
    position = steps.obs["environment_state"][steps.reward.argmin(axis=0) + 1, np.arange(WORLDS), :3]
    np.testing.assert_allclose(position[:, :2], np.tile(PLACE[:2], (WORLDS, 1)), atol=0.015)
    np.testing.assert_allclose(position[:, 2], resting, atol=0.001)


def ramming(seed):
    """Return an edit that now and then swaps the expert's action for a full move, most often downwards."""
    random = np.random.default_rng(seed)

    def edit(action, obs):
        jolt = np.where(random.random(action.shape) < [0.5, 0.5, 0.8, 0.5], -1, 1)
        return np.where(random.random((len(action), 1)) < 0.35, jolt, action)

    return edit


@pytest.mark.parametrize(("thing", "backend"), HANDLED)
def test_ramming_an_ordinary_object_neither_faults_nor_buries_it(thing, backend):
    _, steps = play(users_task(thing, backend), 100, ramming(0))
    x, y, z = np.moveaxis(steps.obs["environment_state"][..., :3], -1, 0)
    over_table = (np.abs(x - 1.5) < 0.27) & (np.abs(y - 0.075) < 0.57) & (z > 0.3)
    assert steps.reward.any() and not steps.info["physics_fault"].any()
    assert z[over_table].min() > TABLE + THINGS[thing][1] / 2 - 0.01


@pytest.mark.parametrize("backend", [BACKENDS[0], pytest.param(BACKENDS[1], marks=pytest.mark.slow)])
def test_ramming_a_full_tray_does_not_fault(backend):
    spawn = [*poses(*(np.add(IN_TRAY, [x, 0.03, 0]) for x in (-0.045, 0, 0.045))), 1]
    _, steps = play(jaxenvs.make("xarm_sort", backend=backend), 60, ramming(1), spawn)
    assert (steps.obs["agent_pos"][..., 2].min(axis=0) < IN_TRAY[2] + 0.02).all()
    assert not steps.info["physics_fault"].any()


def test_a_users_joints_and_contact_parameters_are_left_as_given():
    robot = jaxenvs.robots.Xarm()
    spec = robot.load()
    door = spec.worldbody.add_body(pos=[1.5, 0, 0.7])
    door.add_joint(name="hinge")
    door.add_geom(name="sponge", size=[0.02] * 3, solimp=[0.5, 0.6, 0.01, 0.5, 2])
    robot.simplify(spec)
    assert spec.geom("sponge").solimp[:3].tolist() == [0.5, 0.6, 0.01]
    hinge = robot.compile(spec).model.joint("hinge")
    assert not (hinge.armature.any() or hinge.damping.any() or hinge.limited.any())
