"""PushT's picture, in plain JAX.

The reference paints a 512 x 512 canvas without smoothing and resizes it bilinearly, so a pixel blends four of the
canvas's. Only those are worked out. Shapes lie on whole numbers, as there, which makes every test exact.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.rendering import Size
from jaxenvs.tasks.pusht import colors, scene
from jaxenvs.tasks.pusht.physics import World

_AGENT_RIM_WIDTH = 4
_BLOCK_RIM_WIDTH = 4

_OUTER, _INNER, _BARE = 2, 3, 4  # the limits in a side


def draw(world: World, size: Size) -> jax.Array:
    """Return the uint8 image of one world."""
    paint, share, spent = _painter(world, colors.palette(world.color)), 0, 0
    # Red and blue are summed in one word and green in another. The weights add up to 256, so no sum spills over.
    red_blue, green = jnp.uint32(0x800080), jnp.uint32(0x8000)
    for (y, y_share), (x, x_share) in itertools.product(*map(_taps, size)):
        share = share + y_share[:, None] * x_share
        weight = np.round(256 * share).astype(np.uint32) - spent
        spent, colour = spent + weight, paint(x, y)
        red_blue, green = red_blue + (colour & 0xFF00FF) * weight, green + (colour & 0xFF00) * weight
    # Without the barrier each of the three channels would work out the whole pixel again.
    packed = jax.lax.optimization_barrier((red_blue & np.uint32(0xFF00FF00)) | (green & 0xFF0000))
    return (packed[..., None] >> np.array([[[24, 16, 8]]], np.uint32)).astype(jnp.uint8)


def mask(world: World, size: Size) -> jax.Array:
    """Return each pixel's segment, which is that of the canvas's pixel that weighs most in it."""
    y, x = (np.where(share >= 0.5, before, after) for (before, share), (after, _) in map(_taps, size))
    return _painter(world, colors.PAINTED_SEGMENTS)(x, y)


def _painter(world: World, palette: colors.Palette) -> Callable[[np.ndarray, np.ndarray], jax.Array]:
    """Return a function that gives the canvas at some columns and rows."""
    agent, block = jnp.round(world.agent_pos), _sides(world.block_pose)
    goal = _usual_goal() if world.goal_pose is None else _sides(world.goal_pose)

    def paint(columns: np.ndarray, rows: np.ndarray) -> jax.Array:
        x, y = columns[None], rows[:, None]
        on_goal = _within(goal[0], _BARE, x, y) | _within(goal[1], _BARE, x, y)
        colour = jnp.where(on_goal, palette.goal, palette.background)
        for rectangle in block:
            for limit, layer in ((_OUTER, palette.block_rim), (_INNER, palette.block)):
                colour = jnp.where(_within(rectangle, limit, x, y), layer, colour)
        square, outer = jnp.square(x + 0.5 - agent[0]) + jnp.square(y + 0.5 - agent[1]), scene.AGENT_RADIUS
        for radius, layer in ((outer, palette.agent_rim), (outer - _AGENT_RIM_WIDTH, palette.agent)):
            colour = jnp.where(square < radius * (radius - 0.5), layer, colour)
        from_middle = np.maximum(np.abs(x - scene.WALL_MIDDLE), np.abs(y - scene.WALL_MIDDLE))
        return jnp.where(np.abs(from_middle - scene.WALL_REACH) <= scene.WALL_RADIUS, palette.wall, colour)

    return paint


def _within(rectangle: Any, limit: int, x: np.ndarray, y: np.ndarray) -> Any:
    return functools.reduce(operator.and_, (side[0] * x >= side[limit] - side[1] * y for side in rectangle))


def _sides(pose: jax.Array) -> jax.Array:
    """Return four sides for each of the T's rectangles.

    A side is (a, b, outer, inner, bare). The sum a x + b y grows inwards, and is at least `outer` on the rim or inside
    it, `inner` inside the rim, and `bare` on a rectangle that is painted without one.
    """
    x, y = (jnp.round(part).reshape(2, 4) for part in scene.corners(*pose))
    a, b = y - jnp.roll(y, -1, axis=1), jnp.roll(x, -1, axis=1) - x
    level = a * x + b * y
    # The rim is a wide line, which pygame spreads along x or y from 1.5 before the side to 2.5 after it.
    across = jnp.where(jnp.abs(a) >= jnp.abs(b), a, b)
    line = [(_BLOCK_RIM_WIDTH * jnp.abs(across) + sign * across) / 2 for sign in (-1, 1)]
    # Over it lies a polygon, whose corners are offset by the side's normal with both signs dropped.
    normal_x, normal_y = (jnp.round(_BLOCK_RIM_WIDTH / 2 * jnp.abs(part) / jnp.hypot(a, b)) for part in (a, b))
    band = jnp.abs(a * normal_x + b * normal_y)
    # pygame rounds the ends of a polygon's rows down, which adds to the left of it.
    before, after = jnp.maximum(a - 1, 0), jnp.maximum(-a, 1)
    outer, inner = level - jnp.maximum(line[0], band + before), level + jnp.maximum(line[1], band + after)
    return jnp.stack([a, b, outer, inner, level - before], axis=-1)


@functools.cache
def _usual_goal() -> np.ndarray:
    """Return its sides in NumPy, so that where it lies is worked out before compiling."""
    with jax.ensure_compile_time_eval():
        return np.asarray(_sides(jnp.asarray(scene.GOAL)))


def _taps(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the two rows or columns of the canvas that each of an image's lies between, with their shares."""
    place = np.clip((np.arange(count) + 0.5) * scene.ARENA_SIZE / count - 0.5, 0, scene.ARENA_SIZE - 1)
    before = np.floor(place).astype(np.float32)
    return [(before, 1 - (place - before)), (before + 1, place - before)]
