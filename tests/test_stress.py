"""Quick, seeded versions of `benchmarks.stress`, and the other rough uses that a process meets."""

import concurrent.futures
import gc
import weakref

import jax
import mujoco
import numpy as np
import pytest

import jaxenvs
from benchmarks import stress, workloads
from jaxenvs.runners.worlds import Worlds
from jaxenvs.transforms import AutoReset, StepCounter
from tests.helpers import BACKENDS, CASES, SLOW_MJX, assert_same_bits, pick, slow_but, start_python, with_physics
from tests.transforms.toy import Toy

# MJX differs in its buffers, so it gets the most crowded scene of each kind of robot.
CROWDED = ("aloha_insertion", "xarm_peg_in_box", "xarm_sort")
WILD = [(task, backend) for task, backend in CASES if backend != "mjx" or task in CROWDED]


@pytest.mark.parametrize(("task", "backend"), slow_but(WILD, ("aloha_insertion", "mujoco")))
def test_wild_actions_break_nothing(task, backend):
    episodes = 1 if backend == "mjx" else 12
    for kind in stress.KINDS:
        found = stress.mishaps(task, backend, kind, 0, episodes)
        if task == "xarm_peg_in_box":
            del found["buried"]  # a hand that is held down keeps its peg in the table, on the untouched scene too
        assert not any(found.values()), kind


def test_the_count_of_sunk_objects_knows_the_top_from_an_edge():
    paths = [
        [(0, 0.1), (0, -0.3), (0, -0.7)],
        [(0, 0.1), (0, -0.02), (0, -0.02)],
        [(0, 0.1), (0, -0.02), (0, 0.1)],
        [(0.7, 0.1), (0.7, -0.7), (0, -0.8)],
    ]
    found = stress.sinking(stress.TABLES["aloha"], np.insert(paths, 1, 0.6, axis=-1)[:, :, None])
    assert (found["through"].tolist(), found["buried"].tolist()) == ([1, 0, 0, 0], [0, 1, 0, 0])


@pytest.mark.parametrize("backend", SLOW_MJX)
def test_objects_that_are_hurled_at_the_table_come_back_up(backend):
    env, speeds = jaxenvs.make("aloha_insertion", backend=backend), np.linspace(10, 30, 5)

    def heights(key, speed):
        state, first = env.reset(key)
        qvel = state.world.physics.qvel.at[np.array([18, 24])].set(-speed)
        state = with_physics(state, qvel=qvel)
        steps = jax.lax.scan(lambda state, _: env.step(state, first.obs["agent_pos"]), state, length=15)[1]
        return steps.obs["environment_state"][-1, np.array([2, 9])]

    assert (jax.jit(jax.vmap(heights))(jaxenvs.keys(range(5)), speeds) > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize(("task", "least"), [("aloha_insertion", 35), ("xarm_peg_in_box", 15)])
def test_a_pile_in_every_world_at_once_fits_mjx_s_buffers(task, least):
    env, (spawn, actions) = jaxenvs.make(task, backend="mujoco"), workloads.record(task, "sloppy", range(12))

    def episode(spawn, actions):
        start = env.reset(jaxenvs.keys(0), spawn)[0]
        return jax.lax.scan(lambda state, action: (env.step(state, action)[0], (state, action)), start, actions)[1]

    def contacts(qpos):
        data.qpos = qpos
        mujoco.mj_fwdPosition(env.scene.model, data)
        return data.ncon

    states, actions = jax.tree.map(np.concatenate, jax.device_get(jax.jit(jax.vmap(episode))(spawn, actions)))
    data = mujoco.MjData(env.scene.model)
    counts = [contacts(qpos) for qpos in states.world.physics.qpos]
    pile = pick((states, actions), np.full(32, np.argmax(counts)))
    assert max(counts) >= least
    assert not jax.jit(jax.vmap(jaxenvs.make(task, backend="mjx").step))(*pile)[1].info["physics_fault"].any()


def test_hundreds_of_equal_envs_compile_once(caplog):
    def play():
        env = AutoReset()(jaxenvs.make("aloha_transfer_cube", episode_length=321))
        state, first = env.reset(jaxenvs.keys(0))
        return env.step(state, first.obs["agent_pos"])[1].obs

    with jax.log_compiles():
        expected = play()
        compiled = caplog.text.count("Compiling")
        results = [play() for _ in range(200)]
    assert caplog.text.count("Compiling") == compiled > 0
    assert_same_bits(results[-1], expected)


@pytest.mark.slow
def test_dropped_envs_are_freed_and_live_ones_keep_their_code(caplog):
    def stepped(length):
        worlds = Worlds(StepCounter(length)(Toy()), 2)
        worlds.reset(0)
        worlds.step(np.zeros((2, 2)))
        return worlds

    live, dropped = stepped(1000), weakref.ref(stepped(1001).env)
    for length in range(1002, 1042):
        jax.eval_shape(StepCounter(length)(Toy()).start, jaxenvs.keys(0), None)
    gc.collect()
    assert dropped() is None
    with jax.log_compiles():
        assert live.step(np.zeros((2, 2))).info["step_count"].tolist() == [2, 2]
    assert "Compiling" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_step_and_draw_their_own_envs(backend):
    def play(job):
        task, seed = job
        env = jaxenvs.make(task, backend=backend, obs_type="pixels_agent_pos", image_size=84)
        keys, step = jaxenvs.keys(range(seed, seed + 2)), jax.jit(jax.vmap(env.step))
        state, _ = jax.vmap(env.reset)(keys)
        for _ in range(10):
            state, last = jax.device_get(step(state, jax.vmap(env.action_space.sample)(keys)))
        return state, last

    jobs = [("xarm_lift", 0), ("aloha_transfer_cube", 0), ("xarm_lift", 2), ("pusht", 0)]
    with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
        assert_same_bits(list(pool.map(play, jobs)), list(map(play, jobs)))


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_stepping_holds_on_to_nothing(backend):
    worlds = Worlds(jaxenvs.make("aloha_transfer_cube", backend=backend, obs_type="pixels", image_size=8), 1)

    def held(steps):
        for _ in range(steps):
            jax.block_until_ready(worlds.step(np.zeros((1, 14))))
        gc.collect()
        return np.array([len(gc.get_objects()), len(jax.live_arrays())])

    worlds.reset(0)
    before = held(20)
    assert (held(300) - before < 100).all()


@pytest.mark.slow
def test_a_program_that_ends_on_unread_results_exits_quietly():
    code = """
import jax, jaxenvs
env = jaxenvs.make("aloha_transfer_cube", backend="mjx", obs_type="pixels", image_size=(120, 160))
state, _ = env.reset(jaxenvs.keys(0))
step = jax.jit(env.step)
for _ in range(10):
    state, _ = step(state, env.action_space.low)
del state, _
"""
    process = start_python("-c", code)
    try:
        assert "Traceback" not in "".join(process.communicate(timeout=300)) and process.returncode == 0
    finally:
        process.kill()
