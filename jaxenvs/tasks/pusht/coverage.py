"""The exact share of the goal that the T covers."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import product
from jaxenvs.tasks.pusht import scene
from jaxenvs.tasks.pusht.rows import one_world

_AREA = float(4 * (scene.HALF_WIDTH * scene.HALF_HEIGHT).sum())
_NEXT_CORNER = np.array([1, 2, 3, 0, 5, 6, 7, 4], np.int32)
_ROUNDING = 1e-6
_TINY = 1e-20


@one_world
def coverage(pose: jax.Array, goal: jax.Array | None = None) -> jax.Array:
    """Return the share, from 0 to 1, for the x, y and angle of the T and of the goal, by default the usual one.

    In the goal's frame its two rectangles are upright. By Green's theorem the T's area inside one of them is the
    integral of x dy round the T, with both coordinates clamped to that rectangle. Unlike polygon clipping this needs
    no case for edges that coincide, as all of them do at the goal.
    """
    x, y, angle = pose - (scene.GOAL[:, None] if goal is None else goal)
    cos, sin = (np.cos(scene.GOAL[2]), np.sin(scene.GOAL[2])) if goal is None else scene.cos_sin(goal[2])
    x, y = scene.corners(*scene.rotate(cos, -sin, x, y), angle)
    half_width, half_height, centre = (a[:, None, None] for a in (scene.HALF_WIDTH, scene.HALF_HEIGHT, scene.CENTRE_Y))
    y = y - centre
    next_x, next_y = x[_NEXT_CORNER], y[:, _NEXT_CORNER]

    # The part of each edge that is level with the rectangle.
    start, end = jnp.clip(y, -half_height, half_height), jnp.clip(next_y, -half_height, half_height)
    rise = jnp.where(next_y == y, 1, next_y - y)
    ends = [x + (next_x - x) * jnp.clip((level - y) / rise, 0, 1) for level in (start, end)]
    low, high = jnp.minimum(*ends), jnp.maximum(*ends)

    # Its mean clamped x, from the shares of it that lie left of the rectangle, right of it and within it.
    span = jnp.maximum(high - low, _TINY)
    left, right = jnp.clip((-half_width - low) / span, 0, 1), jnp.clip((high - half_width) / span, 0, 1)
    within = (jnp.clip(low, -half_width, half_width) + jnp.clip(high, -half_width, half_width)) / 2
    areas = product(end - start, product(right - left, half_width) + product(1 - left - right, within))

    # A sum written out keeps its order, and so its bits, at every batch size.
    share = sum(areas[0] + areas[1]) / _AREA
    return jnp.where(share < _ROUNDING, 0, jnp.minimum(share, 1))
