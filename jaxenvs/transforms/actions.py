"""Transforms that change what an action means."""

import abc
import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import spaces
from jaxenvs.arithmetic import between, product
from jaxenvs.core import Env, Outcome, State
from jaxenvs.spaces.box import Numbers
from jaxenvs.transforms.base import Transform, applied, out_of_order


class ActionTransform(Transform, abc.ABC):
    """Base of the transforms that turn an action of their own into one of the inner environment."""

    may_follow_reset: ClassVar[bool] = True

    @abc.abstractmethod
    def convert(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        """Return the inner action for one that is within this transform's bounds."""

    def advance(self, env: Env, state: State, action: jax.Array) -> tuple[State, Outcome]:
        space = self.action_space(env)
        converted = self.convert(env, state, jnp.clip(action, space.low, space.high))
        # Clipping makes infinity look sound, and the task must get to flag it.
        return env.advance(state, jnp.where(jnp.isfinite(action).all(), converted, jnp.nan).astype(jnp.float32))


@dataclasses.dataclass(frozen=True)
class RescaleAction(ActionTransform):
    """Takes actions from `low` to `high`, each a number or one per dimension, and maps them onto the inner bounds."""

    low: Numbers = -1.0
    high: Numbers = 1.0

    def __post_init__(self) -> None:
        _freeze(self, "low")
        _freeze(self, "high")
        if not np.all(np.asarray(self.low, np.float32) < np.asarray(self.high, np.float32)):
            raise ValueError(f"low must be below high, got {self.low} and {self.high}.")

    def action_space(self, env: Env) -> spaces.Box:
        if not env.action_space.bounded:
            raise ValueError(f"RescaleAction needs a bounded action space, got {env.action_space}.")
        return spaces.Box(self.low, self.high, env.action_space.shape)

    def convert(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        outer, inner = self.action_space(env), env.action_space
        share = product(action - outer.low, 1 / (outer.high - outer.low))
        return between(inner.low, inner.high, share)


@dataclasses.dataclass(frozen=True)
class DeltaAction(ActionTransform):
    """Takes increments from the measured "agent_pos", for the tasks whose actions are targets: ALOHA and PushT.

    Attributes:
        max_step: The largest increment either way, in the task's units: a number, or one per dimension.
    """

    max_step: Numbers

    def __post_init__(self) -> None:
        _freeze(self, "max_step")
        if not np.all(np.asarray(self.max_step) > 0):
            raise ValueError(f"max_step must be positive, got {self.max_step}.")

    def action_space(self, env: Env) -> spaces.Box:
        if not getattr(env.unwrapped, "absolute_actions", False):
            raise ValueError(
                f"DeltaAction needs a task whose actions are target positions, as ALOHA's and PushT's are. Those of "
                f"{type(env.unwrapped).__name__} are not; xArm's are increments already."
            )
        for inner in applied(env):
            if isinstance(inner, DeltaAction):
                raise ValueError("This env's actions are increments already. Apply DeltaAction once.")
            if isinstance(inner, ActionTransform):
                raise out_of_order("DeltaAction", inner.name, "because it needs actions in the task's own units")
        return spaces.Box(-np.asarray(self.max_step), self.max_step, env.action_space.shape)

    def convert(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        task: Any = env.unwrapped
        return task.measure(env.task_state(state).world)["agent_pos"] + action


def _freeze(transform: Transform, field: str) -> None:
    """Turn a field into a float or a tuple of floats, so that the transform can be hashed."""
    given = getattr(transform, field)
    array = np.asarray(given)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not np.isfinite(array).all():
        raise ValueError(f"{field} must be a finite number, or one per dimension, got {given!r}.")
    object.__setattr__(transform, field, tuple(map(float, array)) if array.ndim else float(array))
