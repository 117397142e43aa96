"""What can be checked of the GPU's code without one: that it compiles, and that a step never waits for the host."""

import jax
import numpy as np
import pytest
import warp as wp

import jaxenvs
from jaxenvs import machine
from jaxenvs.hashes import fingerprint, hashed_env
from jaxenvs.physics import thinning
from jaxenvs.rendering import kernels
from jaxenvs.tasks.xarm import base, starts
from jaxenvs.tasks.xarm.task import Reach
from jaxenvs.tasks.xarm.visual import visual
from jaxenvs.transforms import AutoReset
from tests.helpers import run_python


@pytest.mark.parametrize("task", ["aloha_insertion", "xarm_lift"])
def test_a_step_is_two_calls_into_warp_and_none_to_the_host(task):
    env = AutoReset()(jaxenvs.make(task, backend="mjx", obs_type="pixels"))
    state, _ = jax.eval_shape(jax.vmap(env.reset), jaxenvs.keys(range(3)))
    traced = jax.jit(jax.vmap(env.step)).trace(state, np.zeros((3, *env.action_space.shape), np.float32))
    code = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert code.count("call_id") == 2 and "callback" not in code


def test_our_kernels_compile_for_an_h100(tmp_path):
    cast = kernels.cast(tuple(sorted(set(visual("lift").model.geom_type.tolist()))), True)
    for module in (thinning.__name__, kernels.__name__, cast.module):
        wp.compile_aot_module(module, arch=90, module_dir=tmp_path, use_ptx=False)
    assert len(list(tmp_path.glob("*.cubin"))) == 3


def test_the_branches_that_a_gpu_takes_give_the_cpu_s_bits():
    code = """
import jax
from jaxenvs import hashes
jax.lax.platform_dependent = lambda *arguments, cpu, default: default(*arguments)
print(hashes.fingerprint(hashes.hashed_env("xarm_reach", "mujoco")).hashes)
"""
    assert run_python("-c", code).splitlines()[-1] == str(fingerprint(hashed_env("xarm_reach", "mujoco")).hashes)


def test_xarm_starts_can_be_settled_without_c_mujoco(monkeypatch):
    monkeypatch.setattr(starts, "_NODES", np.array([2, 2, 2], np.int32))
    usual = base._settled.__wrapped__(Reach)
    monkeypatch.setattr(machine, "cpu_device", lambda: None)
    assert 0 < np.abs(base._settled.__wrapped__(Reach).qpos - usual.qpos).max() < 1e-3
