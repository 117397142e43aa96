"""Several steps of the world for each step of the agent."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxenvs.arithmetic import total
from jaxenvs.checks import check_count
from jaxenvs.core import Env, Outcome, State, select
from jaxenvs.transforms.base import Transform


@dataclasses.dataclass(frozen=True)
class ActionRepeat(Transform):
    """Applies each action `n` times, or until the episode ends, and observes once.

    Rewards are summed, `is_success` and `physics_fault` are set if they were at any repeat, and all else comes from
    the last repeat.
    """

    n: int

    def __post_init__(self) -> None:
        check_count("n", self.n)

    def advance(self, env: Env, state: State, action: jax.Array) -> tuple[State, Outcome]:
        def repeat(carry: tuple[State, jax.Array], _: None) -> tuple[tuple[State, jax.Array], tuple]:
            state, live = carry
            advanced, outcome = env.advance(state, action)
            return (select(live, advanced, state), live & ~outcome.done), (outcome, live)

        # Made from the action so that, under `shard_map`, it varies over devices as the later flags do.
        live = jnp.ones_like(action, bool, shape=())
        (state, _), (outcomes, live) = jax.lax.scan(repeat, (state, live), length=self.n)
        last = jax.tree.map(lambda stacked: stacked[live.sum() - 1], outcomes)
        info = last.info | {flag: outcomes.info[flag].any(where=live) for flag in ("is_success", "physics_fault")}
        return state, dataclasses.replace(last, reward=total(jnp.where(live, outcomes.reward, 0)), info=info)
