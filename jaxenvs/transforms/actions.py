"""Transforms that change what an action means."""

import abc
import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import spaces
from jaxenvs.arithmetic import between, product
from jaxenvs.core import Env, Outcome, State
from jaxenvs.spaces.box import Numbers
from jaxenvs.transforms.base import Transform, out_of_order


class ActionTransform(Transform, abc.ABC):
    """Base of the transforms that turn an action of their own into one of the inner environment."""

    may_follow_reset: ClassVar[bool] = True

    @abc.abstractmethod
    def convert(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        """Return the inner action for one that is within this transform's bounds."""

    def holding_action(self, env: Env, inner: jax.Array) -> jax.Array:
        """Return the action that keeps the robot still, given the inner one that does. `ActionDelay` asks for it."""
        raise out_of_order("ActionDelay", self.name, "which does not say what action keeps the robot still")

    def advance(self, env: Env, state: State, action: jax.Array) -> tuple[State, Outcome]:
        return env.advance(state, self._inner_action(env, state, action))

    def _inner_action(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        space = self.action_space(env)
        converted = self.convert(env, state, jnp.clip(action, space.low, space.high))
        # Clipping makes infinity look sound, and the task must get to flag it.
        return jnp.where(jnp.isfinite(action).all(), jnp.asarray(converted, jnp.float32), jnp.nan)


@dataclasses.dataclass(frozen=True)
class RescaleAction(ActionTransform):
    """Takes actions from `low` to `high`, each a number or one per dimension, and maps them onto the inner bounds."""

    low: Numbers = -1.0
    high: Numbers = 1.0

    def __post_init__(self) -> None:
        freeze(self, "low")
        freeze(self, "high")
        if not np.all(np.asarray(self.low, np.float32) < np.asarray(self.high, np.float32)):
            raise ValueError(f"low must be below high, got {self.low} and {self.high}.")

    def action_space(self, env: Env) -> spaces.Box:
        if not env.action_space.bounded:
            raise ValueError(f"RescaleAction needs a bounded action space, got {env.action_space}.")
        return spaces.Box(self.low, self.high, env.action_space.shape)

    def convert(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        return _rescaled(action, self.action_space(env), env.action_space)

    def holding_action(self, env: Env, inner: jax.Array) -> jax.Array:
        return _rescaled(inner, env.action_space, self.action_space(env))


def _rescaled(action: jax.Array, source: spaces.Box, target: spaces.Box) -> jax.Array:
    width = source.high - source.low
    return between(target.low, target.high, product(action - source.low, 1 / np.where(width > 0, width, 1)))


def freeze(transform: Transform, field: str) -> None:
    """Turn a field into a float or a tuple of floats."""
    given = getattr(transform, field)
    array = np.asarray(given)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not np.isfinite(array).all():
        raise ValueError(f"{field} must be a finite number, or one per dimension, got {given!r}.")
    object.__setattr__(transform, field, tuple(map(float, array)) if array.ndim else float(array))
