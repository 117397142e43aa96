"""How far PushT has got, from 0 to 1. Lengths are in pixels."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import norm
from jaxenvs.core import Observation
from jaxenvs.shaping import blend, nearness, ramp
from jaxenvs.tasks.pusht import scene


def progress(obs: Observation) -> jax.Array:
    """Stay by the T, and bring its place and its angle to the goal's.

    Coverage is no guide: it is 0 for most starts, and has false peaks where the T lies across the goal.
    """
    pose, goal = map(scene.centred, scene.poses(obs))
    shift, turn = norm(pose[:2] - goal[:2]), jnp.abs((pose[2] - goal[2] + np.pi) % (2 * np.pi) - np.pi)
    beside = nearness(jnp.maximum(norm(obs["agent_pos"] - pose[:2]) - 80, 0), 150)
    both = nearness(norm(jnp.stack([shift, 60 * turn])), 60, 15)  # a radian moves the T's ends by about 60
    return blend((0.1, beside), (0.3, nearness(shift, 200)), (0.3, ramp(turn, np.pi, 0)), (0.3, both))
