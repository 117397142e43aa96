import socket

import pytest

from tests.helpers import BACKENDS, output_of, run_python, start_python

# Each process checks the worlds that it holds against the same seeds on one device.
PROGRAM = """
import sys
import jax, numpy as np
import jaxenvs
from jaxenvs import transforms

backend, *cluster = sys.argv[1:]
if cluster:
    address, rank = cluster
    jax.distributed.initialize(address, num_processes=2, process_id=int(rank), coordinator_bind_address=address)
assert jax.device_count() == 4

for task in ("xarm_lift", "pusht"):
    env = jaxenvs.make(task, backend=backend, episode_length=4)
    env = transforms.Compose(transforms.ActionRepeat(2), transforms.AutoReset())(env)
    keys = jaxenvs.keys(range(8))
    act = lambda state, key: env.step(state, env.action_space.sample(key))

    def run(batched):
        (state, _), step = batched(env.reset)(keys), batched(act)
        for _ in range(3):
            state, last = step(state, keys)
        return jax.tree.leaves((state, last))

    for split, whole in zip(run(jaxenvs.shard), run(lambda function: jax.jit(jax.vmap(function))), strict=True):
        assert len(split.addressable_shards) == jax.local_device_count()
        for part in split.addressable_shards:
            assert len(part.data) == 2
            np.testing.assert_array_equal(part.data, np.asarray(whole)[part.index])

try:
    jaxenvs.shard(env.reset)(jaxenvs.keys(range(6)))
except ValueError as error:
    print(error)
"""
REFUSAL = "The number of worlds must be a multiple of 4 devices, got (6,)."


@pytest.mark.parametrize("backend", BACKENDS)
def test_four_devices_equal_one(backend):
    assert REFUSAL in run_python("-c", PROGRAM, backend, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4")


@pytest.mark.parametrize("backend", BACKENDS)
def test_two_processes_equal_one_device(backend):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    processes = [start_python("-c", PROGRAM, backend, address, rank, **variables) for rank in range(2)]
    try:
        assert all(REFUSAL in output_of(process) for process in processes)
    finally:
        for process in processes:
            process.kill()
