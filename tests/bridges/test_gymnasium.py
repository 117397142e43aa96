import multiprocessing
import os
import pickle
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import jaxenvs
import jaxenvs.bridges.gymnasium
from tests.bridges.helpers import GLIDE_ID, LENGTH, SOLVED, UNSOLVED, WORLDS, assert_close, pushes
from tests.helpers import slow_but

pytestmark = pytest.mark.usefixtures("glide")

PUSHT = "jaxenvs/PushT-v0"
RECORDED = np.load(Path(__file__).parents[1] / "fixtures" / "pusht.npz")

# The task, the episode length, and the shapes of the "state" observation.
IDS = {
    "AlohaTransferCube": (
        "aloha_transfer_cube",
        400,
        {"agent_pos": (14,), "agent_vel": (14,), "environment_state": (7,)},
    ),
    "AlohaInsertion": ("aloha_insertion", 400, {"agent_pos": (14,), "agent_vel": (14,), "environment_state": (14,)}),
    "XarmLift": ("xarm_lift", 50, (28,)),
    "XarmReach": ("xarm_reach", 50, (14,)),
    "XarmPush": ("xarm_push", 50, (35,)),
    "XarmPegInBox": ("xarm_peg_in_box", 50, (35,)),
    "PushT": ("pusht", 300, (5,)),
}


def make_vec(**keywords):
    return gym.make_vec(GLIDE_ID, WORLDS, max_episode_steps=LENGTH, **keywords)


def without_objects(result):
    """Return a result with its object array of final observations as a list, which is a tree."""
    *rest, info = result
    return *rest, {name: list(value) if name == "final_obs" else value for name, value in info.items()}


def test_every_task_has_an_id():
    registered = {spec.kwargs["task"] for spec in gym.registry.values() if spec.namespace == "jaxenvs"}
    assert registered == set(jaxenvs.list_tasks())


@pytest.mark.filterwarnings("error", "ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("name", slow_but(["AlohaInsertion", "XarmLift", "PushT"], "AlohaInsertion"))
def test_each_package_s_stand_in_passes_the_checker(name):
    env = gym.make(f"jaxenvs/{name}-v0", obs_type="state", **{} if name == "PushT" else {"backend": "mujoco"})
    check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)


@pytest.mark.parametrize("name", slow_but(IDS, "AlohaTransferCube", "AlohaInsertion", "XarmLift", "PushT"))
def test_each_id_has_its_reference_s_length_shapes_and_attributes(name):
    task, length, shapes = IDS[name]
    env = gym.make(f"jaxenvs/{name}-v0", obs_type="state", backend="mujoco")
    assert (env.unwrapped.task, env.spec.max_episode_steps) == (task.removeprefix("aloha_"), length)
    assert jax.tree.map(np.shape, env.observation_space.sample()) == shapes
    made = jaxenvs.make(task)
    state, package = jax.eval_shape(made.reset, jaxenvs.keys(0))[0], made.reference_package
    read = jax.eval_shape(lambda state: package.read(made, state, env.action_space.sample()), state)
    assert len(read) == len(package.readings)
    if task != "pusht":
        scene = jaxenvs.make(task).scene
        assert env.metadata["render_fps"] * scene.substeps * scene.model.opt.timestep == pytest.approx(1)


def test_a_seed_gives_the_start_that_gym_pusht_gave():
    env = gym.make(PUSHT)
    assert_close([env.reset(seed=seed)[0] for seed in range(5)], list(RECORDED["episode_spawn"][:5]))
    assert_close(make_vec().reset(seed=2)[0], RECORDED["episode_spawn"][2:5])
    assert_close(make_vec().reset(seed=[9, 0, 4])[0], RECORDED["episode_spawn"][[9, 0, 4]])


@pytest.mark.slow
def test_a_seed_gives_the_reference_start_of_aloha_and_xarm():
    obs, _ = gym.make("jaxenvs/AlohaInsertion-v0", obs_type="state", backend="mujoco").reset(seed=1000)
    assert_close(obs["environment_state"], jaxenvs.reference_spawn("aloha_insertion", 1000), atol=1e-6)
    obs, _ = gym.make("jaxenvs/XarmLift-v0", backend="mujoco").reset(seed=1000)
    assert_close(obs[6:8] + np.array([1.655, 0.3]), jaxenvs.reference_spawn("xarm_lift", 1000)[3:5])


def test_reset_to_state_and_info_are_gym_pushts():
    env = gym.make(PUSHT)
    obs, _ = env.reset(options={"reset_to_state": RECORDED["first_state"][0]})
    assert_close(obs, RECORDED["first_spawn"][0])
    info = env.step(RECORDED["first_action"][0])[4]
    names = ["pos_agent", "vel_agent", "block_pose", "goal_pose", "n_contacts"]
    assert_close({name: info[name] for name in names}, {name: RECORDED[f"first_{name}"][0] for name in names}, 0.05)
    assert set(info) == {*names, "coverage", "is_success", "physics_fault"}
    obs, _ = make_vec().reset(options={"reset_to_state": RECORDED["first_state"][:WORLDS]})
    assert_close(obs, RECORDED["first_spawn"][:WORLDS])


def test_a_spawn_reads_back_and_a_success_is_reported():
    env = gym.make(PUSHT, max_episode_steps=1)
    assert_close(env.reset(options={"spawn": SOLVED})[0], SOLVED)
    _, reward, terminated, truncated, info = env.step([60, 60])
    assert reward == 1
    assert terminated is truncated is info["is_success"] is True


@pytest.mark.slow
def test_keypoints_go_by_gym_pushts_name():
    env = gym.make(PUSHT, obs_type="environment_state_agent_pos")
    obs, _ = env.reset(options={"spawn": [60, 60, *RECORDED["still_pose"][0]]})
    assert_close(obs, {"agent_pos": np.array([60, 60]), "environment_state": RECORDED["still_keypoints"][0]})
    assert obs in env.observation_space


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_env_is_a_sync_vector_env_of_single_ones(mode):
    native, stock = (
        make_vec(autoreset_mode=mode),
        make_vec(vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}),
    )
    assert isinstance(native, jaxenvs.bridges.gymnasium.GymVectorEnv)
    assert (native.observation_space, native.action_space) == (stock.observation_space, stock.action_space)
    assert native.metadata == stock.metadata

    def agree(call):
        result = call(native)
        ours, theirs = without_objects(result), without_objects(call(stock))
        assert_close(ours, theirs, atol=0.01)
        assert jax.tree.map(np.result_type, ours) == jax.tree.map(np.result_type, theirs)
        for name in ("np_random_seed", "_elapsed_steps"):
            assert native.get_attr(name) == stock.get_attr(name)
        return result

    agree(lambda env: env.reset(seed=3))
    # World 1 succeeds at once, which puts its episodes out of step with the others'.
    agree(lambda env: env.reset(options={"reset_mask": np.array([False, True, False]), "spawn": SOLVED}))
    ends = np.zeros((2, WORLDS), int)
    for actions in [np.full((WORLDS, 2), 60), *pushes(2 * LENGTH + 1)]:
        flags = np.stack(agree(lambda env, actions=actions: env.step(actions))[2:4])
        ends += flags
        if mode is AutoresetMode.DISABLED and flags.any():
            agree(lambda env, flags=flags: env.reset(options={"reset_mask": flags.any(axis=0)}))
    assert ends[0].tolist() == [0, 1, 0]
    assert ends[1].all()
    agree(lambda env: env.reset(seed=[None, 8, None]))


def test_a_reset_cancels_the_pending_one_of_its_worlds_only():
    env = make_vec()
    env.reset(options={"spawn": SOLVED})
    assert env.step(np.full((WORLDS, 2), 60))[2].all()
    env.reset(options={"spawn": SOLVED, "reset_mask": np.array([True, False, False])})
    assert env.step(np.full((WORLDS, 2), 60))[2].tolist() == [True, False, False]


def test_finished_worlds_go_on_when_auto_reset_is_disabled():
    env = make_vec(autoreset_mode="Disabled")
    env.reset(options={"spawn": [SOLVED, UNSOLVED, UNSOLVED]})
    for _ in range(LENGTH + 1):
        obs, _, _, truncated, info = env.step(np.full((WORLDS, 2), 60))
    assert_close(obs, np.stack([SOLVED, UNSOLVED, UNSOLVED]))
    assert truncated.all()
    assert info["is_success"].tolist() == [True, False, False]


def test_call_and_get_attr_answer_for_each_world():
    env = make_vec(render_mode=None)
    assert env.call("_max_episode_steps") == (LENGTH,) * WORLDS
    assert env.get_attr("action_space") == (env.single_action_space,) * WORLDS
    assert env.call("render") == (None,) * WORLDS
    with pytest.raises(AttributeError, match="colour"):
        env.get_attr("colour")


@pytest.mark.parametrize(
    ("given", "limit"), [({}, 300), ({"max_episode_steps": None}, 300), ({"max_episode_steps": -1}, None)]
)
def test_the_time_limit_is_read_as_make_reads_it(given, limit):
    env = gym.make_vec(PUSHT, **given)
    assert env.get_attr("_max_episode_steps") == (env._max_episode_steps,) == (limit,)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episode_statistics_count_whole_episodes(mode):
    env = gym.wrappers.vector.RecordEpisodeStatistics(make_vec(autoreset_mode=mode))
    env.reset(seed=0)
    for actions in pushes(2 * LENGTH + 1):
        truncated = env.step(actions)[3]
        if mode is AutoresetMode.DISABLED and truncated.any():
            env.reset(options={"reset_mask": truncated})
    assert list(env.length_queue) == [LENGTH] * 2 * WORLDS


def test_observations_can_be_normalised():
    env = gym.wrappers.vector.NormalizeObservation(make_vec())
    assert env.reset(seed=0)[0].std(axis=0) == pytest.approx(1, abs=0.05)
    single = gym.wrappers.RecordEpisodeStatistics(
        gym.wrappers.NormalizeObservation(gym.make(PUSHT, max_episode_steps=1))
    )
    single.reset(seed=0)
    obs, *_, info = single.step([256, 256])
    assert np.abs(obs).max() < 2
    assert info["episode"]["l"] == 1


def test_results_can_be_edited_and_the_env_pickled():
    env = make_vec()
    env.reset(seed=0)
    copy = pickle.loads(pickle.dumps(env))
    for actions in pushes(LENGTH + 1):
        result = env.step(actions)
        assert_close(result, copy.step(actions), atol=0)
        for leaf in jax.tree.leaves(result):
            leaf[...] = 1


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: gym.make(PUSHT, obs_type="keypoints"), "Choose from: state, environment_state_agent_pos, pixels"),
        (lambda: gym.make(PUSHT, episode_length=5), "max_episode_steps in place of"),
        (lambda: gym.make(PUSHT, observation_width=0), "observation_width"),
        (lambda: gym.make(PUSHT, image_size=8, observation_width=9), "observation_width is given twice"),
        (lambda: make_vec(render_mode="ansi"), "Choose from: rgb_array, None"),
        (lambda: make_vec(autoreset_mode="same"), "Choose from: NextStep, SameStep, Disabled"),
        (lambda: gym.make_vec(PUSHT, max_episode_steps=0), "max_episode_steps"),
        (lambda: gym.make(PUSHT).reset(options={"state": SOLVED}), "Choose from: spawn, reset_to_state"),
        (lambda: gym.make(PUSHT).reset(options={"spawn": SOLVED, "reset_to_state": SOLVED}), "not both"),
        (lambda: gym.make(PUSHT).unwrapped.step([[1, 2]]), r"shape \(2,\), got \(1, 2\)"),
        (lambda: make_vec().reset(options={"reset_mask": np.arange(WORLDS)}), "3 bools"),
        (lambda: make_vec().call("reset"), "one by one"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse()


def test_an_unknown_keyword_lists_the_bridge_s_own():
    with pytest.raises(TypeError, match=r"keyword argument 'mass'. Choose from: obs_type, render_mode, .* backend"):
        gym.make(PUSHT, mass=0.5)
    assert gym.make_vec(PUSHT, 2, disable_env_checker=True).num_envs == 2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_is_refused_before_it_can_hang():
    def child():
        for use in (
            lambda: gym.make("jaxenvs/XarmPush-v0"),
            lambda: env.reset(options={"reset_to_state": SOLVED}),
            lambda: env.step([0, 0]),
            env.render,
        ):
            with pytest.raises(RuntimeError, match="does not survive a fork"):
                use()
        os._exit(7)

    env = gym.make(GLIDE_ID)
    env.reset(seed=0)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 7
