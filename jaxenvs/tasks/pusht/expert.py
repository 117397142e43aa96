"""A quick scripted policy for PushT, without memory. It darts from push to push, and brakes hard at each."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import numpy_promotion, product
from jaxenvs.core import Observation
from jaxenvs.tasks.pusht import physics, pushes, scene
from jaxenvs.tasks.pusht.pushes import GAP, NORMALS, STANDS, TOLERANCE, TOUCHES

# All in pixels.
_PATIENCE = 250  # the walking distance that halves a push's score
_DEEPEST_PUSH = 35
_STRIDE = 90
_BERTH = 30

# A share of the best push, as the T runs on a little when the agent brakes.
_RESTRAINT = 0.9


@numpy_promotion()
def expert(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    """Push the T towards the goal."""
    frame, progress = pushes.survey(obs)
    agent = frame.local(obs["agent_pos"])
    offset = (agent - TOUCHES) * NORMALS.conj()
    lined_up = (jnp.abs(offset.imag) < TOLERANCE) & (jnp.abs(offset.real) < GAP + TOLERANCE)
    walk, waypoint = pushes.routes(frame, agent, _BERTH)
    walk = jnp.where(lined_up, 0, walk) + frame.toll(STANDS)
    best = jnp.argmax(progress / (_PATIENCE + walk))

    depth = jnp.minimum(pushes.depths(progress, _RESTRAINT), _DEEPEST_PUSH)
    move = jnp.where(lined_up, TOUCHES + depth * NORMALS, waypoint)[best] - agent
    return carry, _steer(obs, _STRIDE / jnp.maximum(jnp.abs(move), _STRIDE) * frame.arena_vector(move))


def _steer(obs: Observation, move: jax.Array) -> jax.Array:
    """Return the first of the two actions that make a move and end it at rest."""
    # The agent's controller is linear, so its responses to a unit velocity and a unit target define it.
    position, velocity, target = np.zeros(2), np.array([1.0, 0.0]), np.array([0.0, 1.0])
    for _ in range(physics.SUBSTEPS):
        position, velocity = physics.drive(position, velocity, target)
    coast, pull = np.stack([position, velocity], 1)
    # Solve for the two targets after which no error is left in position or velocity.
    motion = np.stack([[1, 0] - pull, coast], 1)
    gains = np.linalg.solve(np.stack([motion @ pull, pull], 1), motion @ motion)[0]
    stiffness, damping = map(float, gains)
    lead = product(1 + stiffness, move) - product(damping, obs["agent_vel"])
    return jnp.clip(obs["agent_pos"] + lead, 0, scene.ARENA_SIZE)
