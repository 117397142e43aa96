import os
import subprocess
import sys

import pytest

from tests.helpers import slow_but

SETTINGS = ("XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION")


def run(code, **settings):
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS} | settings
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("settings", "preallocate"),
    slow_but([({}, False), ({SETTINGS[0]: "true"}, True), ({SETTINGS[1]: "0.4"}, None)], ({}, False)),
)
def test_importing_starts_no_backend_builds_no_scene_and_leaves_the_gpu_to_be_shared_unless_told(settings, preallocate):
    code = """
import gc, sys, mujoco, jax, jaxlib.xla_client, jaxenvs.bridges.gymnasium
assert not jax._src.xla_bridge.backends_are_initialized() and "torch" not in sys.modules
assert not [kept for kept in gc.get_objects() if type(kept) in (mujoco.MjModel, mujoco.MjSpec, jaxenvs.physics.Scene)]
print(jaxlib.xla_client.generate_pjrt_gpu_plugin_options().get("preallocate"))
"""
    assert run(code, **settings) == f"{preallocate}\n"


def test_a_missing_library_gives_the_install_command():
    code = """
import sys
sys.modules.update(torch=None, gymnasium=None, torchrl=None, stable_baselines3=None)
for bridge in ("torch", "gymnasium", "torchrl", "sb3"):
    try:
        __import__(f"jaxenvs.bridges.{bridge}")
    except ImportError as error:
        print(str(error).rpartition(": ")[2])
"""
    assert run(code).splitlines() == [f"pip install '.[{extra}]'" for extra in ("torch", "gymnasium", "torchrl", "sb3")]


@pytest.mark.gpu
def test_the_simulator_leaves_most_of_the_gpu_to_torch():
    code = """
import jax, torch, jaxenvs
from jaxenvs.bridges.torch import TorchEnv
env = TorchEnv(jaxenvs.make("pusht"), 64)
policy = torch.nn.Linear(2, 2, device=env.device)
env.step(policy(env.reset(seed=0)[0]["agent_pos"]))
print(jax.devices()[0].memory_stats()["pool_bytes"] / torch.cuda.mem_get_info()[1])
"""
    assert float(run(code)) < 0.05
