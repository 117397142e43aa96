"""A scripted policy for PushT."""

from typing import Any

import jax

from jaxenvs.core import Observation


def expert(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    """Drive at the T."""
    return carry, (obs["agent_pos"] + obs["environment_state"][:2]) / 2
