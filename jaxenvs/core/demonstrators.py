"""How a task is demonstrated."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax.typing import ArrayLike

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
