"""The pushes that PushT's scripted policies choose from, and the ways to them.

Without friction, a push on a side moves the T along that side's normal and turns it by the push's lever. A fixed set of
such pushes is weighed by how well each points at the goal and how far it is to walk there. The walk shortens as the
agent goes, which keeps the choice steady without any memory.

Points are complex numbers, in the frame of the T with its centre of gravity as the origin. Lengths are in pixels.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs.arithmetic import product
from jaxenvs.core import Observation
from jaxenvs.tasks.pusht import scene

GAP = 9  # from a side to the rim of an agent that lines up for a push
TOLERANCE = 5

_ARM = 65  # the shift that is worth as much as a turn of one radian
_CLEARANCE = 18  # from the T to the centre of a walking agent
_PROHIBITIVE = 10_000


def _pushes() -> tuple[np.ndarray, np.ndarray]:
    """Return points on the T's outline that the agent fits against, and the inward normal at each."""
    # The ends of a stretch of each side, from the T's origin, and its normal.
    right_half = [
        (3, 57, 1j),
        (60 + 3j, 60 + 27j, -1),
        (39 + 30j, 57 + 30j, -1j),
        (15 + 54j, 15 + 117j, -1),
        (3 + 120j, 12 + 120j, -1j),
    ]
    sides = [(np.linspace(a, b, 1 + round(abs(b - a) / 6)), normal) for a, b, normal in right_half]
    points = np.concatenate([along for along, _ in sides]) - 1j * scene.GRAVITY_Y
    normals = np.concatenate([np.full(len(along), normal) for along, normal in sides])
    return _mirrored(points), _mirrored(normals)


def _mirrored(right: np.ndarray) -> np.ndarray:
    return np.concatenate([right, -right.conj()]).astype(np.complex64)


_POINTS, NORMALS = _pushes()
TOUCHES = _POINTS - scene.AGENT_RADIUS * NORMALS
STANDS = TOUCHES - GAP * NORMALS

_LEVERS = (_POINTS.conj() * NORMALS).imag
_TURNING = _ARM * _LEVERS / scene.INERTIA
_SIZES = np.sqrt(1 + _TURNING**2)
_CORNERS = _mirrored(np.array([60, 60 + 30j, 15 + 120j]) - 1j * scene.GRAVITY_Y)
_OUTWARDS = _mirrored(np.array([1 - 1j, 1 + 1j, 1 + 1j]))


class Frame(NamedTuple):
    """The T's centre of gravity in the arena, and the cosine and sine of its angle."""

    centre: jax.Array
    cos: jax.Array
    sin: jax.Array

    def local(self, point: jax.Array) -> jax.Array:
        """Return a point of the arena, given as x and y, in this frame."""
        away = jax.lax.complex(point[0], point[1]) - self.centre
        return jax.lax.complex(*scene.rotate(self.cos, -self.sin, away.real, away.imag))

    def arena_vector(self, vector: jax.Array | np.ndarray) -> jax.Array:
        """Return the x and y in the arena of a vector of this frame."""
        return jnp.stack(scene.rotate(self.cos, self.sin, vector.real, vector.imag))

    def toll(self, points: jax.Array | np.ndarray) -> jax.Array:
        """Return a prohibitive length for points that no action reaches, and 0 for the others."""
        (x, y), middle = self.arena_vector(points), scene.ARENA_SIZE / 2
        beyond = jnp.maximum(jnp.abs(self.centre.real + x - middle), jnp.abs(self.centre.imag + y - middle)) - middle
        return jnp.where(beyond < TOLERANCE, 0, _PROHIBITIVE)


def survey(obs: Observation) -> tuple[Frame, jax.Array]:
    """Return the T's frame, and how much of the way to the goal lies along each push's motion of the T."""
    pose, goal = map(scene.centred, scene.poses(obs))
    frame = Frame(jax.lax.complex(pose[0], pose[1]), *scene.cos_sin(pose[2]))
    turn = (goal[2] - pose[2] + np.pi) % (2 * np.pi) - np.pi
    return frame, product((frame.local(goal) * NORMALS.conj()).real + product(turn, _ARM * _TURNING), 1 / _SIZES)


def depths(progress: jax.Array, share: float = 1) -> jax.Array:
    """Return how far each push goes to make a share of its progress. The T turns, so that is further than it moves."""
    return product(progress, share / _SIZES * (1 + _LEVERS**2 / scene.INERTIA))


def routes(frame: Frame, agent: jax.Array, berth: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Return the length of the way to each stand, and the first point to head for. Corners are passed by `berth`."""
    corners, stands = _CORNERS + jnp.asarray(berth, jnp.float32) * _OUTWARDS, jnp.asarray(STANDS)
    between, onward = (frame.toll(corners)[:, None] + _leg(corners[:, None], ends) for ends in (corners, stands))
    for _ in range(2):  # no way needs more than three corners
        onward = (between[:, :, None] + onward).min(1)
    # A corner that the agent has all but reached is behind it.
    to_corner = jnp.where(jnp.abs(corners - agent) < 2 * TOLERANCE, jnp.inf, _leg(agent, corners))
    direct, detours = _leg(agent, stands), to_corner[:, None] + onward
    detour = detours.min(0)
    return jnp.minimum(direct, detour), jnp.where(direct <= detour, STANDS, corners[detours.argmin(0)])


def _leg(start: jax.Array, end: jax.Array) -> jax.Array:
    """Return the length of a straight walk, made prohibitive if it brushes the T."""
    way = end - start
    blocked = jnp.bool(False)
    for half_width, half_height, centre in zip(scene.HALF_WIDTH, scene.HALF_HEIGHT, scene.CENTRE_Y, strict=True):
        here = start - 1j * float(centre - scene.GRAVITY_Y)
        # An agent that is already close may leave, as long as it comes no closer.
        margin = jnp.minimum(
            jnp.maximum(jnp.abs(here.real) - half_width, jnp.abs(here.imag) - half_height) - 0.5, _CLEARANCE
        )
        width, height, middle = half_width + margin, half_height + margin, here + way / 2
        blocked |= (
            (jnp.abs(middle.real) < width + jnp.abs(way.real) / 2)
            & (jnp.abs(middle.imag) < height + jnp.abs(way.imag) / 2)
            & (jnp.abs((middle * way.conj()).imag) < width * jnp.abs(way.imag) + height * jnp.abs(way.real))
        )
    return jnp.abs(way) + jnp.where(blocked, _PROHIBITIVE, 0)
