"""One batch over many devices."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


def shard(function: Callable[..., Any], devices: Sequence[jax.Device] | None = None) -> Callable[..., Any]:
    """Return `jax.jit(jax.vmap(function))` with the batch split evenly over devices.

    Each world's result has the same bits as on one device. Results stay where they were computed, so feeding a state
    back in moves nothing.

    Args:
        function: A function of one world, such as `env.reset` or `env.step`.
        devices: By default all, which after `jax.distributed.initialize` means those of every host.
    """
    mesh = jax.sharding.Mesh(np.array(jax.devices() if devices is None else devices), ("worlds",))
    worlds = jax.sharding.PartitionSpec("worlds")
    # Worlds never exchange anything, so there is nothing for `check_vma` to check, and it rejects the engines' calls.
    split = jax.shard_map(jax.vmap(function), mesh=mesh, in_specs=worlds, out_specs=worlds, check_vma=False)

    @jax.jit
    @functools.wraps(function)
    def sharded(*batches: Any) -> Any:
        for batch in jax.tree.leaves(batches):
            if not batch.ndim or len(batch) % mesh.size:
                raise ValueError(f"The number of worlds must be a multiple of {mesh.size} devices, got {batch.shape}.")
        return split(*batches)

    return sharded
