"""How a task is demonstrated."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs.arithmetic import between
from jaxenvs.core.env import Observation, Policy


class Demonstrator(NamedTuple):
    """A policy with memory that shows the whole job, in a style of its own in each episode.

    Its functions are for one world, and read the "state" observation.

    Attributes:
        policy: `(carry, obs, key) -> (carry, action)`, in the task's default control.
        begin: `(obs, key) -> carry`. It samples the episode's style.
        finished: `(carry, obs) -> bool`, whether the whole job is done. Success alone may come sooner.
        linger: The seconds that an episode goes on once it has succeeded and is finished.
    """

    policy: Policy
    begin: Callable[[Observation, jax.Array], Any] = lambda obs, key: None
    finished: Callable[[Any, Observation], ArrayLike] = lambda carry, obs: True
    linger: float = 0.5


def sample_style(key: jax.Array, ranges: Mapping[str, Any]) -> dict[str, jax.Array]:
    """Sample each name's number or vector uniformly from its `(low, high)`."""
    bounds = [np.asarray(pair, np.float32).reshape(2, -1) for pair in ranges.values()]
    low, high = np.hstack(bounds)
    values = between(low, high, jax.random.uniform(key, low.shape, jnp.float32))
    parts = jnp.split(values, np.cumsum([pair.shape[1] for pair in bounds])[:-1])
    return {name: part.reshape(np.shape(ranges[name][0])) for name, part in zip(ranges, parts, strict=True)}
