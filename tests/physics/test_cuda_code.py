"""What can be checked of the GPU's code without one: that it compiles, and that a step never waits for the host."""

import json

import jax
import numpy as np
import pytest

import jaxenvs
from jaxenvs._internal import machine
from jaxenvs.runners.hashes import fingerprint, hashed_env
from jaxenvs.tasks.xarm import base, starts
from jaxenvs.tasks.xarm.reach import Reach
from jaxenvs.transforms import AutoReset
from tests.helpers import MUJOCO_TASKS, run_python


@pytest.mark.parametrize("task", ["aloha_insertion", pytest.param("xarm_lift", marks=pytest.mark.slow)])
def test_a_step_is_two_calls_into_warp_and_none_to_the_host(task):
    env = AutoReset()(jaxenvs.make(task, backend="mjx", obs_type="pixels"))
    state, _ = jax.eval_shape(jax.vmap(env.reset), jaxenvs.keys(range(3)))
    traced = jax.jit(jax.vmap(env.step)).trace(state, np.zeros((3, *env.action_space.shape), np.float32))
    code = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert code.count("call_id") == 2 and "callback" not in code


@pytest.mark.slow
def test_every_step_is_a_lean_graph_with_the_on_chip_solver():
    graphs = json.loads(run_python("-m", "tests.physics.fake_h100", "count").splitlines()[-1])
    assert len(graphs) == 3 * len(MUJOCO_TASKS)
    for graph in graphs:
        assert 30 < graph["kernels"] <= 50 and graph["threads"] <= 2500, graph
        assert (graph["allocations"], graph["conditionals"], graph["on_chip_solves"]) == (0, 0, 1), graph


@pytest.mark.slow
def test_every_kernel_that_an_h100_would_launch_compiles_for_it(tmp_path):
    compiled = run_python("-m", "tests.physics.fake_h100", "compile", tmp_path).split()
    assert {"_solve_megakernel_onchip", "_kinematics_lanes", "_place_rows", "cast", "resolve_depth"} <= set(compiled)
    assert {"_mark", "_resize", "_move_cameras", "resolve_segments"} <= set(compiled)
    assert {"_sensor_touch", "_contact_match_builder", "_cfrc_ext_contact"} <= set(compiled)
    assert len(list(tmp_path.rglob("*.cubin"))) > 50


@pytest.mark.slow
def test_the_branches_that_a_gpu_takes_give_the_cpu_s_bits():
    code = """
import jax
from jaxenvs.runners import hashes
jax.lax.platform_dependent = lambda *arguments, cpu, default: default(*arguments)
print(hashes.fingerprint(hashes.hashed_env("xarm_reach", "mujoco")).hashes)
"""
    assert run_python("-c", code).splitlines()[-1] == str(fingerprint(hashed_env("xarm_reach", "mujoco")).hashes)


@pytest.mark.slow
def test_xarm_starts_can_be_settled_without_c_mujoco(monkeypatch):
    monkeypatch.setattr(starts, "_NODES", np.array([2, 2, 2], np.int32))
    usual = base._tabulate(Reach())
    monkeypatch.setattr(machine, "cpu_device", lambda: None)
    assert 0 < np.abs(base._tabulate(Reach()).qpos - usual.qpos).max() < 1e-3
