"""PushT's demonstrator. It makes the expert's pushes with a target that glides, as one led by a mouse does.

Where the target should be follows from the observation and the style alone, so that a network can learn it. The target
never passes the end of a push, so nothing has to brake. Lengths are in pixels.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenvs.arithmetic import norm, numpy_promotion, product, total
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator, sample_style
from jaxenvs.tasks.pusht import pushes, scene
from jaxenvs.tasks.pusht.coverage import coverage
from jaxenvs.tasks.pusht.pushes import GAP, NORMALS, STANDS, TOLERANCE, TOUCHES

_FORESIGHT = 0.15  # in seconds: the way is planned from where the agent will be by then
_EASE = 0.55  # the share of the way to where it should be that the target goes in a step
_FUNNEL = 25  # how far beside a push the agent counts as having arrived, and leans in
_NEAR = 40  # and how far before it
_SPARE = 0.4  # the share of the coverage above the threshold that it also wants

_STYLES = {
    "pace": (18, 28),  # the target's longest move in a step; it leads the agent by up to twice that
    "vigour": (20, 32),  # how far it may lie beyond the point of contact
    "patience": (250, 450),  # the walking distance that halves a push's score
    "berth": (28, 40),  # how widely the agent goes round the T's corners
    "rest": (40, 70),  # how far from the T it comes to rest
}

Style = dict[str, jax.Array]


class Carry(NamedTuple):
    """The episode's style, the last target, and whether the T is in place."""

    style: Style
    target: jax.Array
    placed: jax.Array


def demonstrator(success_threshold: float) -> Demonstrator:
    """Return the demonstrator that pushes until the coverage is safely above a threshold, and then backs away."""
    return Demonstrator(functools.partial(_act, success_threshold), _begin, _finished, linger=0.3)


def _begin(obs: Observation, key: jax.Array) -> Carry:
    return Carry(sample_style(key, _STYLES), obs["agent_pos"], jnp.bool(False))


def _act(threshold: float, carry: Carry, obs: Observation, key: jax.Array) -> tuple[Carry, jax.Array]:
    style, target, placed = carry
    placed = coverage(*scene.poses(obs)) > jnp.where(placed, threshold, threshold + _SPARE * (1 - threshold))
    wanted = obs["agent_pos"] + jnp.where(placed, _retreat(style, obs), _push(style, obs))
    move = product(_EASE, wanted - target)
    move = product(move, style["pace"] / jnp.maximum(norm(move), style["pace"]))
    target = jnp.clip(target + move, 0, scene.ARENA_SIZE)
    return Carry(style, target, placed), target


def _finished(carry: Carry, obs: Observation) -> jax.Array:
    return carry.placed & (norm(carry.target - obs["agent_pos"]) < TOLERANCE) & (norm(_retreat(carry.style, obs)) < GAP)


@numpy_promotion()
def _push(style: Style, obs: Observation) -> jax.Array:
    """Return where the target should be, from the agent: on the way to the best push, or at its end."""
    frame, progress = pushes.survey(obs)
    agent, soon = frame.local(obs["agent_pos"]), frame.local(obs["agent_pos"] + product(_FORESIGHT, obs["agent_vel"]))
    offset = (agent - TOUCHES) * NORMALS.conj()
    aside = jnp.abs(offset.imag)
    arrived = (aside < _FUNNEL) & (offset.real > -_NEAR) & (offset.real < GAP)
    walk, waypoint = pushes.routes(frame, soon, style["berth"])
    best = jnp.argmax(progress / (style["patience"] + jnp.where(arrived, aside, walk) + frame.toll(STANDS)))

    lean = jnp.clip(1.3 - product(aside, 1 / _FUNNEL), 0, 1)
    end = STANDS + product(lean, GAP + jnp.minimum(pushes.depths(progress), style["vigour"])) * NORMALS
    direct = (arrived | (waypoint == STANDS))[best]
    move, lead = frame.arena_vector(jnp.where(direct, end[best], waypoint[best]) - agent), 2 * style["pace"]
    # A corner is only passed, so the agent does not slow down for it.
    return product(move, lead / jnp.maximum(norm(move), jnp.where(direct, lead, 1)))


@numpy_promotion()
def _retreat(style: Style, obs: Observation) -> jax.Array:
    """Return a move away from each of the T's rectangles, by as much as the agent is too near to it."""
    frame, _ = pushes.survey(obs)
    agent = frame.local(obs["agent_pos"])
    x, y = agent.real, agent.imag - (scene.CENTRE_Y - scene.GRAVITY_Y)
    away = jnp.stack(
        [x - jnp.clip(x, -scene.HALF_WIDTH, scene.HALF_WIDTH), y - jnp.clip(y, -scene.HALF_HEIGHT, scene.HALF_HEIGHT)]
    )
    move = total(product(away, jnp.maximum(style["rest"] / jnp.maximum(norm(away), 1) - 1, 0)).T)
    move = frame.arena_vector(jax.lax.complex(*move))
    return jnp.clip(move, -obs["agent_pos"], scene.ARENA_SIZE - obs["agent_pos"])
