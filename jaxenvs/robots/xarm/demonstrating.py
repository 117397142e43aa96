"""Demonstrators for xArm, which play a task's expert in a sampled style. Lengths are in metres."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import between, norm, product
from jaxenvs.core import Observation, Policy
from jaxenvs.core.demonstrators import Demonstrator, sample_style
from jaxenvs.robots.xarm.robot import Xarm
from jaxenvs.robots.xarm.scripting import UP, move
from jaxenvs.shaping import ramp

GRASP = (0.004, 0.003, 0.003)
"""How far from its centre a 40 mm cube may be grasped."""

# The largest entry of a move, how far a long move veers to one side, and the height at which a free hand stops rising.
_STYLE = {"pace": (0.6, 1), "veer": (-0.5, 0.5), "rest": (Xarm.table_height + 0.17, Xarm.table_height + 0.23)}

_INERTIA = 0.3  # the share of the last move that is kept
_HASTE = np.array([1.3, 1.3, 1], np.float32)  # on the expert's moves, which are cautious enough to be repeated


def styled(
    expert: Policy,
    named: Callable[[Observation], Mapping[str, Any]],
    spreads: Mapping[str, tuple[float, float, float]],
    withdraws: bool = False,
) -> Demonstrator:
    """Return an expert that has a pace, a curve and aims of its own in each episode, and goes on for a second.

    Args:
        expert: The task's.
        named: The task's.
        spreads: The expert sees these positions shifted by up to so much, and so it aims elsewhere. They are parts of
            `named`, or "agent_pos". Names that are joined by spaces shift together.
        withdraws: Whether the expert ends by raising the open hand, which then comes to rest.
    """

    def begin(obs: Observation, key: jax.Array) -> Any:
        ranges = {names: (np.negative(spread), spread) for names, spread in spreads.items()}
        return sample_style(key, _STYLE | ranges), jnp.zeros(3, jnp.float32), jnp.bool(False)

    def shifted(obs: Observation, style: Mapping[str, jax.Array]) -> Observation:
        seen, places = dict(obs), named({"environment_state": np.arange(len(obs["environment_state"]), dtype=np.int32)})
        for names in spreads:
            for name in names.split():
                entry, where = (name, np.s_[:3]) if name in obs else ("environment_state", places[name][:3])
                seen[entry] = seen[entry].at[where].add(style[names])
        return seen

    def policy(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        style, last, was_closing = carry
        action = expert(None, shifted(obs, style), key)[1]
        x, y, z = product(_HASTE, action[:3])
        if withdraws:
            z = jnp.minimum(z, move(product(style["rest"] - obs["agent_pos"][2], UP))[2])
        veer = product(style["veer"], ramp(norm(action[:2]), 0.5, 1))
        wanted = jnp.stack([x - product(veer, y), y + product(veer, x), z])
        wanted = product(wanted, style["pace"] / jnp.maximum(jnp.abs(wanted).max(), style["pace"]))
        eased = between(wanted, last, jnp.float32(_INERTIA))
        closing = (action[3:] > 0).any()
        if len(action) > 3:  # the hand waits for its fingers
            eased = jnp.where((closing != was_closing) | (jnp.abs(obs["agent_vel"][3]) > 1), 0, eased)
        return (style, eased, closing), action.at[:3].set(eased)

    return Demonstrator(policy, begin, linger=1)
