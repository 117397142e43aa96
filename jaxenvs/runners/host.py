"""Policies that are called from Python with the whole batch, and for which only the frames that they read are made."""

import abc
import collections
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core import Env, Observation, State
from jaxenvs.core.compiling import jit_by_env
from jaxenvs.core.seeds import Seeds, seed_list
from jaxenvs.runners.batch import Batch, batched
from jaxenvs.runners.players import MOST_WORLDS, Player, Progress
from jaxenvs.tasks.capacity import observation_bytes
from jaxenvs.transforms.action_repeat import frames_remembered

# A ResNet's activations take some 70 times its uint8 input, and 50 of ALOHA's images are to be one batch.
_BATCH_BYTES = 48 * 2**20

# An observation of this size has an image. Those are made for a part of the batch at a time, to leave out ended worlds.
_IMAGE_BYTES, _PARTS = 256, 8


class HostPlayer(Player):
    """Base of the players whose policy has memory of its own, so that they play one batch at a time.

    Args:
        env: The environment of one world.
        shown: `env` with the observation that the policy is to get, if that is another. It has the same state.

    Attributes:
        history: How many of the latest observations the policy reads when it computes actions.
    """

    history = 1

    def __init__(self, env: Env, shown: Env | None = None) -> None:
        self.env, self.shown = env, shown or env
        self._remembered, self._bytes = frames_remembered(env), observation_bytes(self.shown)
        self._obs: Observation | None = None

    @abc.abstractmethod
    def reset(self, progress: Progress) -> None:
        """Forget the last batch."""

    @abc.abstractmethod
    def queued(self) -> int:
        """Return how many actions the policy will give before it next computes any."""

    @abc.abstractmethod
    def act(self, progress: Progress, obs: Observation | None) -> np.ndarray:
        """Return an action for each world. `obs` is None if it would not be read, and stale in ended worlds."""

    @property
    def most_worlds(self) -> int:
        return int(np.clip(_BATCH_BYTES // self._bytes, 1, MOST_WORLDS))

    def check_fits(self, name: str, count: int) -> None:
        Batch(self.shown, count).check_fits(name, on_host=4 * self.history * self._bytes)  # as floats

    def begin(self, seeds: Seeds, spawns: np.ndarray | None = None) -> Progress:
        seeds = seed_list(seeds)
        progress, self._obs = _begin(self.env, *Batch(self.env, len(seeds)).starts(seeds, spawns)), None
        self.reset(progress)
        return progress

    def advance(self, progress: Progress) -> Progress:
        state, too_early = progress.state, self.queued() - self.history + 1
        if too_early <= (self._remembered or 0):  # a frame stack shows the policy earlier steps
            count = len(progress.key)
            part = -(-count // _PARTS) if self._bytes >= _IMAGE_BYTES else count
            state, self._obs = _look(self.shown, state, progress.score.ended, self._last_obs(count), part=part)
        elif self._remembered is None:
            state = _remember(self.env, state)
        actions = self.act(progress, None if too_early > 0 else self._obs)
        return _advance(self.env, progress, state, actions)

    def _last_obs(self, count: int) -> Observation:
        if self._obs is not None:
            return self._obs
        shapes = jax.eval_shape(self.shown.reset, jax.ShapeDtypeStruct((2,), np.uint32))[1].obs
        return jax.tree.map(lambda leaf: np.zeros((count, *leaf.shape), leaf.dtype), shapes)


class ChunkPlayer(HostPlayer):
    """A policy that gives an action or a chunk of them for each observation. A chunk is played to its end."""

    @abc.abstractmethod
    def plan(self, progress: Progress, obs: Observation) -> np.ndarray:
        """Return a chunk for each world, as `as_chunks` does."""

    def reset(self, progress: Progress) -> None:
        self._queue: collections.deque[np.ndarray] = collections.deque()

    def queued(self) -> int:
        return len(self._queue)

    def act(self, progress: Progress, obs: Observation | None) -> np.ndarray:
        if obs is not None:
            self._queue.extend(self.plan(progress, obs).swapaxes(0, 1))
        return self._queue.popleft()

    def as_chunks(self, actions: Any, batch: tuple[int, ...], sender: str = "The policy") -> np.ndarray:
        """Return a copy of a policy's actions with a chunk's axis after those of the `batch`, or say what is wrong."""
        one = self.env.action_space.shape
        expected = f"an array of shape {(*batch, *one)}, or ({', '.join(map(str, (*batch, 'k', *one)))}) for a chunk"
        try:
            array = np.asarray(actions)
        except ValueError:  # ragged
            array = np.array(None)
        if not jnp.issubdtype(array.dtype, jnp.number) or array.dtype.kind == "c":
            raise ValueError(f"{sender} must return {expected}, got a {type(actions).__name__}: {actions!r:.200}")
        chunks = np.expand_dims(array, len(batch)) if array.shape == (*batch, *one) else array
        if chunks.shape[: len(batch)] != batch or chunks.shape[len(batch) + 1 :] != one or not chunks.size:
            raise ValueError(f"{sender} must return {expected}, got the shape {array.shape}.")
        return chunks.astype(self.env.action_space.dtype)


@batched()
def _begin(env: Env, key: jax.Array, spawn: jax.Array | None) -> Progress:
    return Progress.begun(env, key, *env.start(key, spawn))


@batched()
def _advance(env: Env, progress: Progress, state: State, action: jax.Array) -> Progress:
    return progress.after(action, *env.advance(state, action))


@batched()
def _remember(env: Env, state: State) -> State:
    """Observe for a transform's sake. XLA leaves out any image that the state does not keep."""
    return env.observe(state)[0]


@jit_by_env("part")
def _look(env: Env, states: State, ended: jax.Array, last: Observation, *, part: int) -> tuple[State, Observation]:
    """Observe the worlds that go on, `part` at a time. The other rows keep `last`, or fill up the final part."""
    if part == len(ended):
        return jax.vmap(env.observe)(states)
    order = jnp.argsort(ended, stable=True)

    def observe(index: jax.Array, seen: Any) -> Any:
        worlds = jax.lax.dynamic_slice_in_dim(order, index * part, part)
        fresh = jax.vmap(env.observe)(jax.tree.map(lambda rows: rows[worlds], states))
        return jax.tree.map(lambda rows, new: rows.at[worlds].set(new), seen, fresh)

    return jax.lax.fori_loop(0, -(-jnp.sum(~ended) // part), observe, (states, last))
