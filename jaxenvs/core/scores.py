"""The score of an episode."""

import jax
import jax.numpy as jnp
from flax import struct

from jaxenvs.core.env import Outcome


@struct.dataclass
class Score:
    """An episode so far.

    Attributes:
        length: The number of steps.
        reward: The sum of their rewards.
        max_reward: The largest of their rewards, or 0 before the first.
        success: Whether any of them succeeded.
        fault: Whether the last had a physics fault.
        ended: Whether the last ended the episode.
    """

    length: jax.Array
    reward: jax.Array
    max_reward: jax.Array
    success: jax.Array
    fault: jax.Array
    ended: jax.Array

    @classmethod
    def at_reset(cls, outcome: Outcome) -> "Score":
        """Return the score of an episode that has just begun."""
        zero = jnp.float32(0)
        return cls(jnp.int32(0), zero, zero, jnp.bool(False), outcome.info["physics_fault"], outcome.done)

    def after(self, outcome: Outcome) -> "Score":
        """Return the score with one more step."""
        return Score(
            length=self.length + 1,
            reward=self.reward + outcome.reward,
            max_reward=jnp.where(self.length == 0, outcome.reward, jnp.maximum(self.max_reward, outcome.reward)),
            success=self.success | outcome.info["is_success"],
            fault=outcome.info["physics_fault"],
            ended=outcome.done,
        )
