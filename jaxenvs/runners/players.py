"""A policy at play in a batch of worlds, stepped from Python so that a caller can score, watch, film or record it."""

import abc
import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenvs._internal.values import Value
from jaxenvs.core import Env, Outcome, Policy, State, select
from jaxenvs.core.rollouts import policy_key
from jaxenvs.core.scores import Score
from jaxenvs.core.seeds import Seeds, seed_list
from jaxenvs.runners.batch import Batch, batched

MOST_WORLDS = 1024
"""How many worlds a device plays at once, unless the user says."""


@struct.dataclass
class Progress:
    """A world's `state`, its last `action`, the `step` that this led to, and the `score` up to the episode's end."""

    key: jax.Array
    state: State
    action: jax.Array
    step: Outcome
    score: Score

    @classmethod
    def begun(cls, env: Env, key: jax.Array, state: State, step: Outcome) -> "Progress":
        """Return one world at its start."""
        return cls(key, state, jnp.zeros(env.action_space.shape, jnp.float32), step, Score.at_reset(step))

    def after(self, action: jax.Array, state: State, step: Outcome) -> "Progress":
        """Return one world with one more step."""
        score = select(self.score.ended, self.score, self.score.after(step))
        return Progress(self.key, state, jnp.asarray(action, jnp.float32), step, score)

    @property
    def finished(self) -> bool:
        """Whether every episode of a batch has ended. It waits for the last step."""
        return bool(np.asarray(self.score.ended).all())


class Player(abc.ABC):
    """A policy and the environment that it plays in. As a context, it closes any connection that it has."""

    env: Env

    @abc.abstractmethod
    def begin(self, seeds: Seeds, spawns: np.ndarray | None = None) -> Progress:
        """Return a world for each seed, and maybe some repeats after them.

        Without `spawns` they start where the reference package does.
        """

    @abc.abstractmethod
    def advance(self, progress: Progress) -> Progress:
        """Take every world one step on."""

    def check_fits(self, name: str, count: int) -> None:
        """Raise ValueError unless `count` worlds, which the option `name` asks for, fit in memory."""
        Batch(self.env, count).check_fits(name)

    @property
    def most_worlds(self) -> int:
        """The largest batch that is played unless the user asks for more."""
        return MOST_WORLDS

    def batch_size(self, episodes: int) -> int:
        """Return how many worlds to play at once, such that the last batch is nearly full too."""
        batches = -(-episodes // self.most_worlds)
        return -(-episodes // batches)

    def reseed(self, seed: int) -> None:  # noqa: B027
        """Make the policy's noise from here on depend on this seed alone, if it does not come from the worlds' keys."""

    def play(self, seeds: Seeds, spawns: np.ndarray | None = None) -> Iterator[Progress]:
        """Yield the worlds at their starts, and after each step until all the episodes have ended."""
        yield (progress := self.begin(seeds, spawns))
        while not progress.finished:
            yield (progress := self.advance(progress))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class StatePlayer(Player, Value):
    """A policy without memory that reads the task's "state" observation, compiled with the step for all local devices.

    Attributes:
        env: The environment of one world.
        policy: Its carry is None.
        policy_bytes: What the policy takes for each world, if it is a network.
        observes: Whether each step has the environment's own observation too, although nothing reads it.
    """

    env: Env
    policy: Policy
    policy_bytes: int = 0
    observes: bool = False

    @property
    def most_worlds(self) -> int:
        return MOST_WORLDS * jax.local_device_count()

    def check_fits(self, name: str, count: int) -> None:
        Batch(self.env, count).check_fits(name, extra=self.policy_bytes, devices=jax.local_device_count())

    def begin(self, seeds: Seeds, spawns: np.ndarray | None = None) -> Progress:
        seeds = seed_list(seeds)
        count = len(seeds)
        starts = Batch(self.env, count).starts(seeds, spawns)
        worlds = np.arange(count + -count % jax.local_device_count()) % count
        return self._begin(*jax.tree.map(lambda rows: rows[worlds], starts))

    @batched(sharded=True)
    def _begin(self, key: jax.Array, spawn: jax.Array | None) -> Progress:
        state, step = self.env.reset(key, spawn)
        return Progress.begun(self.env, key, state, step if self.observes else dataclasses.replace(step, obs={}))

    @batched(sharded=True)
    def advance(self, progress: Progress) -> Progress:
        obs = self.env.state_obs(progress.state)
        _, action = self.policy(None, obs, policy_key(progress.key, progress.score.length))
        state, step = self.env.step(progress.state, action)
        return progress.after(action, state, step if self.observes else dataclasses.replace(step, obs={}))
