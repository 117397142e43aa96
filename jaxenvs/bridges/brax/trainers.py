"""Calling Brax's trainers."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import jax
import numpy as np

from jaxenvs.bridges.brax.env import BraxEnv, wrap_for_training
from jaxenvs.core import Env


def train(trainer: Callable[..., Any], env: Env | BraxEnv, **options: Any) -> Any:
    """Run one of Brax's trainers on an environment, and return what it returns.

    Args:
        trainer: Such as `brax.training.agents.ppo.train.train`.
        env: An environment, or its `BraxEnv`.
        **options: The trainer's own. `episode_length` is the task's by default, and `eval_env` is as `env`.
    """
    env = env if isinstance(env, BraxEnv) else BraxEnv(env)
    if isinstance(options.get("eval_env"), Env):
        options["eval_env"] = BraxEnv(options["eval_env"])
    options.setdefault("episode_length", getattr(env.env.unwrapped, "episode_length", None))
    if options["episode_length"] is None:
        raise ValueError("This env has no episode length, and Brax's trainers need one. Pass episode_length=N.")
    with repaired():
        return trainer(environment=env, wrap_env_fn=wrap_for_training, **options)


@contextlib.contextmanager
def repaired() -> Iterator[None]:
    """Lend JAX a `device_put_replicated`, which Brax 0.14 calls and JAX 0.10 removed."""
    with mock.patch.object(jax, "device_put_replicated", _replicated, create=True):
        yield


def _replicated(tree: Any, devices: Sequence[jax.Device]) -> Any:
    # Brax's `pmap` gives its results this axis name. Under any other, the second epoch would compile anew.
    mesh = jax.sharding.Mesh(np.array(devices), ("i",))
    copies = jax.tree.map(lambda leaf: np.stack([leaf] * len(devices)), tree)
    return jax.device_put(copies, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("i")))
