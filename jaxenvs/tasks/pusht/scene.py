"""The shapes of PushT. Lengths are in pixels of a 512 x 512 arena, and an angle turns x towards y.

The T's pose is that of its own frame, whose origin is the middle of the bar's outer edge and whose y runs down the
stem.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs.arithmetic import between, product
from jaxenvs.core import Observation

ARENA_SIZE = 512
AGENT_RADIUS = 15

# The walls are four rounded segments, along the sides of a square.
WALL_MIDDLE = 255.5
WALL_REACH = 250.5
WALL_RADIUS = 2

# The T is two rectangles, the bar and the stem, both centred on its y axis.
HALF_WIDTH = np.array([60, 15], np.float32)
HALF_HEIGHT = np.array([15, 45], np.float32)
CENTRE_Y = np.array([15, 75], np.float32)

# The T's x and y at each rectangle's corners, in the reference's keypoint order.
CORNER_X = (HALF_WIDTH[:, None] * np.array([-1, 1, 1, -1], np.float32)).ravel()
CORNER_Y = (CENTRE_Y[:, None] + HALF_HEIGHT[:, None] * np.array([-1, -1, 1, 1], np.float32)).ravel()

# The T has unit mass. The reference averages the rectangles' centres without weighting them, and counts the bar's
# moment of inertia twice in place of the stem's.
GRAVITY_Y = 45
INERTIA = 3000

GOAL = np.array([256, 256, np.pi / 4], np.float32)

# The range of a sampled goal's centre of gravity, in x and y. No corner is over 77 from that centre, so the agent fits
# between any goal and the walls.
_GOAL_CENTRES = 120, 392


class Block(NamedTuple):
    """How the T moves, where gym-pusht's `block_cog` and `damping` change it. Its moment of inertia stays.

    Attributes:
        shift: From the usual centre of gravity to this T's, in its own frame.
        damping: The share of its velocity that it keeps over a second.
    """

    shift: tuple[float, float] = (0, 0)
    damping: float = 0

    def turned_shift(self, cos: jax.Array, sin: jax.Array) -> jax.Array:
        """Return `shift` in the arena's frame. It is linear, so it also maps changes."""
        return jnp.stack(rotate(cos, sin, *self.shift))


USUAL_BLOCK = Block()


def cos_sin(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the cosine and the sine of an angle."""
    # XLA treats `cos` and `sin` as cheap and recomputes them in every fused consumer. It computes `tan` once.
    tan = jnp.tan(angle / 2)
    square = 1 + tan * tan
    return (2 - square) / square, 2 * tan / square


def rotate(cos: ArrayLike, sin: ArrayLike, x: ArrayLike, y: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Turn a vector by the angle of this cosine and sine."""
    return product(cos, x) - product(sin, y), product(sin, x) + product(cos, y)


def gravity_offset(cos: jax.Array, sin: jax.Array, block: Block = USUAL_BLOCK) -> jax.Array:
    """Return the vector from the T's origin to its centre of gravity. It is linear, so it also maps changes."""
    usual = GRAVITY_Y * jnp.stack([-sin, cos])
    return usual + block.turned_shift(cos, sin) if any(block.shift) else usual


def centred(pose: jax.Array, block: Block = USUAL_BLOCK) -> jax.Array:
    """Return the x, y and angle of the T's centre of gravity, for those of its origin."""
    return jnp.concatenate([pose[:2] + gravity_offset(*cos_sin(pose[2]), block), pose[2:]])


def sample_goal(key: jax.Array, shares: tuple[float, float]) -> jax.Array:
    """Return a pose that lies a share of the way from the usual goal to one with a uniform place and angle."""
    uniform = jax.random.uniform(key, (4,), jnp.float32)
    usual = centred(jnp.asarray(GOAL))
    far = jnp.append(between(*_GOAL_CENTRES, uniform[:2]), usual[2] + between(-np.pi, np.pi, uniform[2]))
    goal = between(usual, far, between(*shares, uniform[3]))
    return jnp.append(goal[:2] - gravity_offset(*cos_sin(goal[2])), goal[2] % (2 * np.pi))


def poses(obs: Observation) -> tuple[jax.Array, jax.Array]:
    """Return the T's pose and the goal's from a "state" observation, which leaves out the usual goal."""
    pose, goal = jnp.split(obs["environment_state"], [3])
    return pose, goal if goal.size else jnp.asarray(GOAL)


def corners(x: jax.Array, y: jax.Array, angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the x and the y of the T's eight corners at a pose, for a row of worlds."""
    dx, dy = rotate(*cos_sin(angle), CORNER_X[:, None], CORNER_Y[:, None])
    return x + dx, y + dy
