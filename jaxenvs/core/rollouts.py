"""Whole episodes as one `lax.scan`."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax.typing import ArrayLike

from jaxenvs._internal.checks import check_count, check_flag
from jaxenvs.core.env import Env, Policy, State, TimeStep
from jaxenvs.core.seeds import Stream
from jaxenvs.core.sharding import varying_alike


@struct.dataclass
class Rollout:
    """One world's run.

    Attributes:
        first: What `reset` returned.
        actions: The actions taken, stacked over time.
        steps: What each action led to, stacked over time.
        state: The state after the last action.
        states: With `keep_states`, all `length + 1` states, stacked over time: action `t` led from state `t` to
            state `t + 1`. Otherwise None.
    """

    first: TimeStep
    actions: jax.Array
    steps: TimeStep
    state: State
    states: State | None = None


def rollout(
    env: Env,
    policy: Policy,
    key: jax.Array,
    length: int,
    carry: Any = None,
    spawn: ArrayLike | None = None,
    *,
    keep_states: bool = False,
) -> Rollout:
    """Reset one world with `key` and run `policy` for `length` steps, going on past the end of an episode.

    Args:
        env: The environment.
        policy: `(carry, obs, key) -> (carry, action)`.
        key: The world's key. Vmap over it for a batch.
        length: The number of steps.
        carry: The policy's first carry.
        spawn: The start, if it is not to be drawn from `key`.
        keep_states: Whether to keep every state, to render or to restart from later.
    """
    check_count("length", length)
    check_flag("keep_states", keep_states)

    def advance(loop: Any, index: jax.Array) -> tuple[Any, Any]:
        state, obs, carry = loop
        carry, action = policy(carry, obs, policy_key(key, index))
        state, step = env.step(state, action)
        return varying_alike((state, step.obs, carry), key), (jnp.asarray(action), step, state if keep_states else None)

    start, first = env.reset(key, spawn)
    indices = jnp.arange(length, dtype=jnp.int32)
    loop = varying_alike((start, first.obs, carry), key)
    (state, _, _), (actions, steps, states) = jax.lax.scan(advance, loop, indices)
    if keep_states:
        states = jax.tree.map(lambda one, later: jnp.concatenate([one[None], later]), loop[0], states)
    return Rollout(first, actions, steps, state, states)


def policy_key(key: jax.Array, index: jax.Array) -> jax.Array:
    """Return the policy's key for one step."""
    return jax.random.fold_in(Stream.POLICY.of(key), index)


def random_policy(env: Env) -> Policy:
    """Return a policy that draws every action uniformly from the action space."""
    return lambda carry, obs, key: (carry, env.action_space.sample(key))
