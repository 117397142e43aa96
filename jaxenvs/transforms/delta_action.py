"""Increments for the tasks whose actions are targets."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs.core import Env, Outcome, State
from jaxenvs.spaces.box import Numbers
from jaxenvs.transforms.action_repeat import ActionChunk
from jaxenvs.transforms.actions import ActionTransform, freeze
from jaxenvs.transforms.base import StatefulTransform, applied, out_of_order

# A moving servo lags its target by a few steps, and a loaded one needs a lead to push with, however small the steps.
_LEAD_STEPS, _LEAD_SHARE = 4, 0.05


@struct.dataclass
class DeltaActionState:
    inner: State
    target: jax.Array


@dataclasses.dataclass(frozen=True)
class DeltaAction(StatefulTransform, ActionTransform):
    """Takes increments of the target, for the tasks whose actions are targets: ALOHA and PushT.

    An episode's first target is its "agent_pos". Zero keeps the target, and with it the pose and the grip.

    Attributes:
        max_step: The largest increment either way, in the task's units: a number, or one per dimension.
        max_lead: How far increments may take the target from the measured "agent_pos", so that it does not wind up
            against an obstacle. By default four steps, and at least the task's `least_lead`, or without one a
            twentieth of the action's range.
    """

    max_step: Numbers
    max_lead: Numbers | None = None

    def __post_init__(self) -> None:
        for name in ("max_step",) if self.max_lead is None else ("max_step", "max_lead"):
            freeze(self, name)
            if not np.all(np.asarray(getattr(self, name)) > 0):
                raise ValueError(f"{name} must be positive, got {getattr(self, name)}.")

    def action_space(self, env: Env) -> spaces.Box:
        task = env.unwrapped
        if not getattr(task, "absolute_actions", False):
            control = f" with control={task.control!r}" if hasattr(task, "control") else ""
            raise ValueError(
                "DeltaAction needs actions that are targets for agent_pos, as PushT's are, and ALOHA's with "
                f"control='joint'. Those of {type(task).__name__}{control} are not. xArm's are increments already, "
                "and so are ALOHA's with control='ee_delta'."
            )
        for inner in applied(env):
            if isinstance(inner, DeltaAction):
                raise ValueError("This env's actions are increments already. Apply DeltaAction once.")
            if isinstance(inner, ActionTransform | ActionChunk):
                raise out_of_order("DeltaAction", inner.name, "because it needs actions in the task's own units")
        space = spaces.Box(-np.asarray(self.max_step), self.max_step, env.action_space.shape)
        self._lead(env)  # which checks its shape
        return space

    def start(self, env: Env, key: jax.Array, spawn: ArrayLike | None) -> tuple[DeltaActionState, Outcome]:
        inner, outcome = env.start(key, spawn)
        return DeltaActionState(inner, _holding(env, inner)), outcome

    def convert(self, env: Env, state: DeltaActionState, action: jax.Array) -> jax.Array:
        position, lead = env.state_obs(state.inner)["agent_pos"], self._lead(env)
        # The limit stops increments alone. If it dragged the target along, a load would make the pose creep.
        low, high = jnp.minimum(state.target, position - lead), jnp.maximum(state.target, position + lead)
        return jnp.clip(jnp.clip(state.target + action, low, high), env.action_space.low, env.action_space.high)

    def holding_action(self, env: Env, inner: jax.Array) -> jax.Array:
        return jnp.zeros_like(inner)

    def advance(self, env: Env, state: DeltaActionState, action: jax.Array) -> tuple[DeltaActionState, Outcome]:
        target = self._inner_action(env, state, action)
        inner, outcome = env.advance(state.inner, target)
        target = jnp.where(outcome.info["physics_fault"], state.target, target)
        if any(transform.resets for transform in applied(env)):
            target = jnp.where(outcome.done, _holding(env, inner), target)
        return DeltaActionState(inner, target), outcome

    def set_physics(self, env: Env, state: DeltaActionState, qpos: jax.Array, qvel: jax.Array) -> DeltaActionState:
        inner = env.set_physics(state.inner, qpos, qvel)
        return dataclasses.replace(state, inner=inner, target=_holding(env, inner))

    def _lead(self, env: Env) -> np.ndarray:
        space, lead = env.action_space, self.max_lead
        if lead is None:
            least = getattr(env.unwrapped, "least_lead", None)
            least = _LEAD_SHARE * np.nan_to_num(space.high - space.low, posinf=0) if least is None else least
            lead = np.maximum(_LEAD_STEPS * np.asarray(self.max_step), least)
        return spaces.Box(0, lead, space.shape).high


def _holding(env: Env, state: State) -> jax.Array:
    task: Any = env.unwrapped
    return task.holding_target(env.task_state(state))
