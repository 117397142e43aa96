"""The batch runner: how many worlds fit, where their seeds start them, and one compiled call for all of them.

`make_env`, evaluation and the bridges are built on it.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxenvs._internal.checks import check_count
from jaxenvs.core import Env
from jaxenvs.core.compiling import jit_by_env
from jaxenvs.core.seeds import as_seeds, keys
from jaxenvs.core.sharding import shard
from jaxenvs.tasks.capacity import check_capacity, world_bytes
from jaxenvs.tasks.seeding import consecutive_starts, reference_spawns

Rows = np.ndarray | jax.Array
"""An array with a row per world."""


@dataclasses.dataclass(frozen=True)
class Batch:
    """Many worlds of one environment.

    Attributes:
        env: The environment of one world, with that world's spaces.
        num_envs: The number of worlds.
    """

    env: Env
    num_envs: int

    def check_fits(self, option: str, *, extra: int = 0, on_host: int = 0, devices: int = 1) -> None:
        """Raise ValueError unless the worlds fit in memory.

        Args:
            option: What the user set `num_envs` with.
            extra: The further bytes that a world takes on JAX's device.
            on_host: The further bytes that it takes in NumPy.
            devices: How many devices the worlds are spread over.
        """
        check_count(option, self.num_envs)
        check_capacity(option, int(self.num_envs), world_bytes(self.env) + extra, on_host=on_host, devices=devices)

    def check_actions(self, actions: Rows) -> None:
        """Raise ValueError unless there is one action for each world."""
        if actions.shape != (shape := (self.num_envs, *self.env.action_space.shape)):
            raise ValueError(f"actions must have shape {shape}, got {actions.shape}.")

    def starts(
        self, seed: int | jax.Array | range | list[int], spawns: Rows | None = None
    ) -> tuple[jax.Array, Rows | None]:
        """Return each world's key and spawn. The spawns are None if the keys are to choose the starts.

        Args:
            seed: Each world's seed, or one integer, which may be traced and to which world `i` adds `i`.
                A seed that the reference package does not take is an error only in a list.
            spawns: The starts, if they are not to be the reference package's.
        """
        if isinstance(seed, range):
            return self.starts(seed.start if seed.step == 1 else list(seed), spawns)
        if not isinstance(seed, list):
            return consecutive_starts(self.env, seed, self.num_envs, spawns)
        exact = as_seeds(seed)
        return keys(exact), reference_spawns(self.env, exact.tolist()) if spawns is None else spawns


def batched(*static: str, sharded: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `function(env, *arrays)` of one world into a compiled function of arrays with a row per world.

    Equal first arguments share the compiled code, so batches that differ in their seed compile once.

    Args:
        *static: The function's keywords, which are the same for all worlds and are not traced.
        sharded: Whether to split the rows evenly over the local devices.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @jit_by_env(*static)
        @functools.wraps(function)
        def mapped(env: Any, *rows: Any, **keywords: Any) -> Any:
            one = functools.partial(function, env, **keywords)
            return (shard(one, jax.local_devices()) if sharded else jax.vmap(one))(*rows)

        return mapped

    return decorate
