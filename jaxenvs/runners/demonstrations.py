"""Episodes to learn from, played by a task's demonstrator."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenvs._internal.values import Value, declares
from jaxenvs.arithmetic import product
from jaxenvs.core import Observation, TimeStep, select
from jaxenvs.core.demonstrators import Demonstrator
from jaxenvs.core.rollouts import Rollout, policy_key
from jaxenvs.core.scores import Score
from jaxenvs.core.seeds import Seeds, Stream, keys, seed_list
from jaxenvs.runners import players
from jaxenvs.runners.batch import Batch, batched
from jaxenvs.runners.evaluation import episode_limit
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.registry import make

# The noise's correlation time. A servo would average white noise away, and leave nothing to recover from.
_NOISE_SECONDS = 0.2

_UNTIMED_STEP = 1 / 30  # for a task without `step_seconds`


@struct.dataclass(kw_only=True)
class Demonstrations(Rollout):
    """A `Rollout` of NumPy arrays with a row per seed, as long as the task's episodes may be.

    An episode is its first `length` steps, and `steps.done` is true from the last of them on. `actions` are as they
    were played, so they replay.

    Attributes:
        labels: The actions to learn: what the demonstrator asked for, before any noise.
        length: Each episode's number of steps.
        success: Whether it succeeded and showed the whole job, without a physics fault.
        spawn: Its start.
    """

    labels: np.ndarray
    length: np.ndarray
    success: np.ndarray
    spawn: np.ndarray

    @property
    def obs(self) -> Observation:
        """The observation before each action. Each access makes a copy."""
        return jax.tree.map(
            lambda first, later: np.hstack([first[:, None], later[:, :-1]]), self.first.obs, self.steps.obs
        )

    @property
    def mask(self) -> np.ndarray:
        """Which steps belong to the episodes."""
        return np.arange(self.labels.shape[1]) < self.length[:, None]


@struct.dataclass
class Progress(players.Progress):
    """A world's demonstration so far.

    Attributes:
        key, spawn: What it was reset with.
        state, step: What the last action led to.
        action, label: That action as it was played, and as the demonstrator gave it.
        score: Up to the episode's end. Its success is that of `Demonstrations`.
        carry: The demonstrator's.
        noise: The last action's, in standard deviations.
        succeeded: Whether any step has.
        lingered: The steps in a row on which the job has been done.
    """

    step: TimeStep
    spawn: jax.Array
    label: jax.Array
    carry: Any
    noise: jax.Array
    succeeded: jax.Array
    lingered: jax.Array


@dataclasses.dataclass(frozen=True)
class Demonstrating(players.Player, Value):
    """A task's demonstrator at play, a step at a time. The attributes are as for `demonstrations`."""

    env: Task
    action_noise: Any = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.env, Task):
            raise TypeError(f"task must be a name or a task without transforms, got {type(self.env).__name__}.")
        if self.demonstrator.policy is None:
            raise ValueError(
                f"{type(self.env).__name__} has nothing to demonstrate with. Give it a method "
                "`expert(self, carry, obs, key)`, or a `demonstrator`. A command also takes --policy random."
            )
        noise, shape = np.asarray(self.action_noise), self.env.action_space.shape
        if noise.dtype.kind not in "iuf" or noise.shape not in ((), shape) or not ((noise >= 0) & (noise < 1e30)).all():
            raise ValueError(
                f"action_noise must be a number from 0 up, or one for each of an action's {math.prod(shape)} entries, "
                f"got {self.action_noise!r}."
            )
        object.__setattr__(self, "action_noise", np.broadcast_to(noise, shape).astype(np.float32))

    @property
    def demonstrator(self) -> Demonstrator:
        """The task's, unless it has none or a subclass has redefined the expert since."""
        own = self.env.demonstrator if declares(self.env, "demonstrator", despite={"expert"}) else None
        if not isinstance(own, Demonstrator | None):
            raise TypeError(f"{type(self.env).__name__}.demonstrator must be a jaxenvs.Demonstrator, got {own!r}.")
        return own or Demonstrator(self.env.expert)

    def begin(self, seeds: Seeds, spawns: np.ndarray | None = None) -> Progress:
        """Return a world for each seed, by default at the reference package's start if the task has one."""
        seeds = seed_list(seeds)
        return self._begin(*Batch(self.env, len(seeds)).starts(seeds, spawns))

    @batched()
    def _begin(self, key: jax.Array, spawn: jax.Array | None) -> Progress:
        return self.start(key, spawn)

    @batched()
    def advance(self, progress: Progress) -> Progress:
        """Take every world one step on."""
        return self.step(progress)

    def start(self, key: jax.Array, spawn: jax.Array | None = None) -> Progress:
        """Begin one world."""
        # Begun from its key alone, an xArm world is interpolated, and its spawn would not give the same bits again.
        spawn = self.env.draw_spawn(key) if spawn is None else spawn
        state, step = self.env.reset(key, spawn)
        carry = self.demonstrator.begin(self.env.state_obs(state), Stream.STYLE.of(key))
        zeros, score = jnp.zeros(self.env.action_space.shape, jnp.float32), Score.at_reset(step)
        return Progress(key, state, zeros, step, score, spawn, zeros, carry, zeros, jnp.bool(False), jnp.int32(0))

    def step(self, last: Progress) -> Progress:
        """Take one world a step on. Past its episode's end it simply goes on."""
        task, demonstrator, index = self.env, self.demonstrator, last.state.steps
        obs, seconds = task.state_obs(last.state), getattr(task, "step_seconds", _UNTIMED_STEP)
        carry, asked = demonstrator.policy(last.carry, obs, policy_key(last.key, index))
        action = label = self._clipped(task.from_default_control(obs, asked))
        noise = last.noise
        if self.action_noise.any():
            kept = math.exp(-seconds / _NOISE_SECONDS)
            key = jax.random.fold_in(Stream.ACTION_NOISE.of(last.key), index)
            fresh = jax.random.normal(key, noise.shape, jnp.float32)
            noise = product(kept, noise) + product(math.sqrt(1 - kept**2), fresh)
            action = self._clipped(label + product(self.action_noise, noise))
        state, step = task.step(last.state, action)

        succeeded = last.succeeded | step.info["is_success"]
        finished = jnp.asarray(demonstrator.finished(carry, task.state_obs(state)), bool)
        complete = succeeded & finished & ~step.info["physics_fault"]
        lingered = jnp.where(complete, last.lingered + 1, 0)
        terminated = lingered > round(min(demonstrator.linger / seconds, episode_limit(task)))
        truncated = step.truncated | (state.steps >= episode_limit(task))
        step = dataclasses.replace(
            step,
            terminated=jnp.where(last.score.ended, last.step.terminated, terminated),
            truncated=jnp.where(last.score.ended, last.step.truncated, truncated),
        )
        score = select(last.score.ended, last.score, dataclasses.replace(last.score.after(step), success=complete))
        return Progress(last.key, state, action, step, score, last.spawn, label, carry, noise, succeeded, lingered)

    def _clipped(self, action: ArrayLike) -> jax.Array:
        """Bring an action within bounds, unless it is not finite, which the task is to report as a fault."""
        action = jnp.asarray(action, jnp.float32)
        return jnp.where(jnp.isfinite(action).all(), self.env.clip_action(action), action)


def demonstrations(task: str | Task, seeds: Seeds, action_noise: ArrayLike = 0.0, **options: Any) -> Demonstrations:
    """Play one episode to learn from for each seed. It goes on past the first success, until the whole job is done.

    A seed gives the reference package's start, and the episode's style and noise. Its episode is the same in any batch.

    Args:
        task: A name, or a task. Its `demonstrator` plays, or else its `expert`.
        seeds: Such as `range(50)`. Evaluation uses those from 1000.
        action_noise: The standard deviation of a disturbance to the actions, so that recoveries are shown. It is in an
            action's own units: a number, or one for each entry.
        **options: With a name, the options of `make`.

    Raises:
        ValueError: If the episodes would not fit in memory.
    """
    if options and not isinstance(task, str):
        raise TypeError("Options go with a task's name. A task already has its own.")
    if options.get("terminate_on_success"):
        raise ValueError("Demonstrations go on past their first success. Leave terminate_on_success out.")
    player = Demonstrating(make(task, **options) if isinstance(task, str) else task, action_noise)
    count, limit = len(seed_list(seeds)), episode_limit(player.env)

    def kept(progress: Progress) -> Any:
        return progress.action, progress.label, progress.step

    shapes = jax.eval_shape(lambda key: kept(player.start(key)), keys(0))
    step_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
    Batch(player.env, count).check_fits("The number of seeds", on_host=(limit + 2) * step_bytes)
    columns = jax.tree.map(lambda leaf: np.empty((count, limit, *leaf.shape), leaf.dtype), shapes)

    progress = player.begin(seeds)
    first = jax.device_get(progress.step)
    for index in range(limit):
        progress = player.advance(progress)
        for column, rows in zip(jax.tree.leaves(columns), jax.device_get(jax.tree.leaves(kept(progress))), strict=True):
            column[:, index] = rows
    (actions, labels, steps), (state, score, spawn) = (
        columns,
        jax.device_get((progress.state, progress.score, progress.spawn)),
    )
    return Demonstrations(
        first, actions, steps, state, labels=labels, length=score.length, success=score.success, spawn=spawn
    )
