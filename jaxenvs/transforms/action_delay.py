"""Actions that arrive late."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs.core import Env, Outcome, State
from jaxenvs.core.seeds import Stream, keys
from jaxenvs.transforms.action_repeat import ActionChunk
from jaxenvs.transforms.actions import ActionTransform
from jaxenvs.transforms.base import StatefulTransform, Transformed, applied, out_of_order

# Every world carries a queue of the longest delay.
_LONGEST = 10_000


@struct.dataclass
class ActionDelayState:
    """`queue` has the latest actions, newest first."""

    inner: State
    queue: jax.Array
    delay: jax.Array


@dataclasses.dataclass(frozen=True)
class ActionDelay(StatefulTransform):
    """Applies each action `steps` steps after it was given. Until the first arrives, the robot holds still.

    Attributes:
        steps: An integer, or `(low, high)` to sample one for each episode, both included. It is `info["action_delay"]`.
    """

    steps: int | Sequence[int]

    def __post_init__(self) -> None:
        ends: Any = self.steps if isinstance(self.steps, Sequence) else (self.steps, self.steps)
        whole = all(isinstance(end, numbers.Integral) and not isinstance(end, bool) for end in ends)
        if not (whole and len(ends) == 2 and 0 <= ends[0] <= ends[1] <= _LONGEST):
            raise ValueError(
                f"steps must be an integer, or integers (low, high), with 0 <= low <= high <= {_LONGEST}. "
                f"Got {self.steps!r}."
            )
        object.__setattr__(self, "steps", int(ends[0]) if ends[0] == ends[1] else tuple(map(int, ends)))

    @property
    def _range(self) -> Sequence[int]:
        return (self.steps, self.steps) if isinstance(self.steps, int) else self.steps

    def action_space(self, env: Env) -> spaces.Box:
        if any(isinstance(inner, ActionDelay) for inner in applied(env)):
            raise ValueError("This env's actions are delayed already. Apply ActionDelay once.")
        if applied(env):  # one of them may not know how to hold still
            jax.eval_shape(lambda: _holding(env, env.start(keys(0), None)[0]))
        return env.action_space

    def start(self, env: Env, key: jax.Array, spawn: ArrayLike | None) -> tuple[ActionDelayState, Outcome]:
        inner, outcome = env.start(key, spawn)
        low, high = self._range
        delay = jax.random.randint(Stream.ACTION_DELAY.of(key), (), low, high + 1, jnp.int32)
        return _reported(ActionDelayState(inner, self._idle_queue(env, inner), delay), outcome)

    def advance(self, env: Env, state: ActionDelayState, action: jax.Array) -> tuple[ActionDelayState, Outcome]:
        queue = jnp.concatenate([action[None], state.queue])
        # A non-finite action is passed on at once, so that the task flags the step that gave it, and is not queued.
        sound = jnp.isfinite(action).all()
        inner, outcome = env.advance(state.inner, jnp.where(sound, queue[state.delay], action))
        return _reported(ActionDelayState(inner, jnp.where(sound, queue[:-1], state.queue), state.delay), outcome)

    def set_physics(self, env: Env, state: ActionDelayState, qpos: jax.Array, qvel: jax.Array) -> ActionDelayState:
        inner = env.set_physics(state.inner, qpos, qvel)
        return ActionDelayState(inner, self._idle_queue(env, inner), state.delay)

    def _idle_queue(self, env: Env, state: State) -> jax.Array:
        return jnp.repeat(jnp.asarray(_holding(env, state), env.action_space.dtype)[None], self._range[1], axis=0)


def _reported(state: ActionDelayState, outcome: Outcome) -> tuple[ActionDelayState, Outcome]:
    return state, dataclasses.replace(outcome, info=outcome.info | {"action_delay": state.delay})


def _holding(env: Any, state: State) -> jax.Array:
    """Return the action of `env` that keeps the robot still. A task may say so with `holding_action(state)`."""
    if not isinstance(env, Transformed):
        if hasattr(env, "holding_action"):
            return env.holding_action(state)
        absolute = getattr(env, "absolute_actions", False)
        return env.holding_target(state) if absolute else jnp.zeros(env.action_space.shape, env.action_space.dtype)
    transform = env.transform
    inner = _holding(env.env, transform.inner_state(state))
    if isinstance(transform, ActionTransform):
        return transform.holding_action(env.env, inner)
    if isinstance(transform, ActionChunk):
        return jnp.repeat(inner[None], transform.k, axis=0)
    if env.action_space != env.env.action_space:
        raise out_of_order("ActionDelay", transform.name, "which changes what an action is")
    return inner
