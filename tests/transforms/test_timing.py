"""Chunks and delays of actions."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxenvs
from jaxenvs.spaces import Box
from jaxenvs.transforms import (
    ActionChunk,
    ActionDelay,
    ActionRepeat,
    AutoReset,
    Compose,
    DeltaAction,
    FrameStack,
    MapAction,
    Normalize,
    ObservationNoise,
    RescaleAction,
)
from tests.helpers import assert_same_bits, pick, quick_jit
from tests.transforms.toy import KEY, Toy, idle, play

ACTIONS = np.stack([np.arange(1, 7), np.linspace(-1, 1, 6)], axis=1).astype(np.float32)
SPAWN = np.float32([7, 1.5])


def test_a_chunk_is_its_single_steps_and_stops_at_an_end():
    inner = FrameStack(2)(Toy(succeed_at=5))
    env = ActionChunk(3)(inner)
    assert env.action_space == Box([0, -2], [10, 2], (3, 2))
    single, chunked = play(inner, ACTIONS), play(env, ACTIONS.reshape(2, 3, 2))
    assert_same_bits(chunked.obs, pick(single.obs, [0, 3, 5]))
    assert chunked.reward.tolist() == [0, 1 + 2 + 3, 4 + 5]
    assert chunked.terminated.tolist() == [False, False, True]


@pytest.mark.slow
def test_a_chunk_renders_one_frame_and_none_of_it_reaches_the_next_episode():
    calls = []

    class Counted(Toy):
        def draw(self, world, camera, size, depth):
            clock = jax.pure_callback(lambda clock: calls.append(1) or clock, world["clock"], world["clock"])
            return super().draw({"clock": clock}, camera, size, depth)

    pipeline = Compose(ActionDelay(1), ObservationNoise({"pixels": 1}), ActionChunk(3), AutoReset())
    steps = play(pipeline(Counted(obs_type="pixels_agent_pos", episode_length=4)), ACTIONS.reshape(2, 3, 2))
    assert len(calls) == 3
    assert_array_equal(steps.obs["agent_pos"][1], ACTIONS[1])
    assert (steps.obs["agent_pos"][2] < 1).all()


@pytest.mark.parametrize("delay", [0, 2])
def test_delayed_actions_arrive_in_order_after_the_robot_has_held_still(delay):
    steps = play(ActionDelay(delay)(Toy()), ACTIONS, spawn=SPAWN)
    assert_array_equal(steps.obs["agent_pos"], [*[SPAWN] * (delay + 1), *ACTIONS][:7])
    assert (steps.info["action_delay"] == delay).all()


def test_a_delay_is_sampled_for_each_episode_and_no_action_outlives_its_own():
    env = Compose(ActionDelay((1, 3)), AutoReset())(Toy(episode_length=5))
    run = quick_jit(jax.vmap(lambda key: jaxenvs.rollout(env, lambda *_: (None, SPAWN), key, 10)))
    steps = jax.device_get(run(jaxenvs.keys(range(30))).steps)
    delays = np.reshape(steps.info["action_delay"], (60, 5))
    assert set(delays[:, 0]) == {1, 2, 3}
    assert (delays == delays[:, :1]).all()
    assert (delays[::2] != delays[1::2]).any()
    arrived = np.reshape(steps.obs["agent_pos"][..., 0] == 7, (60, 5))
    assert_array_equal(arrived.argmax(axis=1), delays[:, 0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "inner",
    [
        Compose(DeltaAction(1), ActionRepeat(2)),
        Compose(Normalize({"action": {"mean": [1, 0], "std": [2, 4]}}), ActionChunk(2), RescaleAction()),
    ],
    ids=["increments", "rescaled_chunks"],
)
def test_a_delay_holds_still_through_other_transforms_of_actions(inner):
    env = Compose(inner, ActionDelay(1))(Toy())
    positions = play(env, np.full((2, *env.action_space.shape), -0.5), spawn=SPAWN).obs["agent_pos"]
    assert_allclose(positions[1], SPAWN, atol=1e-5)
    assert (abs(positions[2] - SPAWN) > 0.1).all()


def test_a_delay_flags_a_bad_action_at_once_and_drops_its_queue_when_the_physics_is_set():
    env = ActionDelay(1)(Toy())
    assert play(env, idle(3) * [[1], [np.nan], [1]]).info["physics_fault"].tolist() == [False, False, True, False]

    def moved():
        state = env.set_physics(env.step(env.reset(KEY)[0], ACTIONS[0])[0], SPAWN, np.zeros(1))
        return env.step(state, ACTIONS[1])[1].obs["agent_pos"]

    assert_array_equal(quick_jit(moved)(), SPAWN)


@pytest.mark.slow
def test_alohas_grippers_hold_their_poses_during_a_delay():
    env = ActionDelay(10)(jaxenvs.make("aloha_transfer_cube", control="ee", backend="mujoco"))
    joints = play(env, [env.action_space.high] * 13).obs["agent_pos"]
    assert abs(joints[:11] - joints[0]).max() < 0.03 < abs(joints[13] - joints[10]).max()


@pytest.mark.slow
def test_a_files_position_servos_hold_still_during_a_delay(tmp_path):
    (tmp_path / "arm.xml").write_text("""
    <mujoco>
      <worldbody>
        <body><joint name="a" type="slide" axis="1 0 0"/><geom size="0.1"/></body>
        <body pos="0 1 0"><joint name="b" type="slide" axis="1 0 0"/><geom size="0.1"/></body>
      </worldbody>
      <actuator><motor joint="a"/><position joint="b" kp="50" gear="2"/></actuator>
    </mujoco>""")

    class Idle(jaxenvs.RobotTask):
        robot = jaxenvs.robots.Mjcf(tmp_path / "arm.xml", start={"a": 0.2, "b": 0.3})

        def draw_spawn(self, key):
            return self.pack_spawn()

        def score(self, world, action):
            return 0, False

    joints = play(ActionDelay(2)(Idle(backend="mujoco")), 9 * idle(3)).obs["agent_pos"]
    assert_allclose(joints[:3], [[0.2, 0.3]] * 3, atol=1e-6)
    assert (joints[3] > joints[2] + 1e-4).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ActionChunk(0), "k must be an integer"),
        *((lambda bad=bad: ActionDelay(bad), "0 <= low <= high") for bad in (-1, 1.5, True, (3, 1), (), "12", None)),
        (lambda: Compose(ActionDelay(1), ActionDelay(1))(Toy()), "once"),
        (lambda: Compose(MapAction(abs), ActionDelay(1))(Toy()), "ActionDelay must come before MapAction"),
        (lambda: Compose(AutoReset(), ActionDelay(1))(Toy()), "ActionDelay must come before AutoReset"),
        (lambda: Compose(AutoReset(), ActionChunk(2))(Toy()), "ActionChunk must come before AutoReset"),
        (lambda: Compose(ActionChunk(2), DeltaAction(1))(Toy()), "DeltaAction must come before ActionChunk"),
    ],
)
def test_bad_arguments_and_orders_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
