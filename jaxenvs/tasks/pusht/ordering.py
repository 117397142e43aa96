"""The order in which Chipmunk solves the pairs of shapes, for a row of worlds.

Ten sweeps do not settle a T that is squeezed against a wall, so the order decides where it goes: with any fixed one,
a quarter of all pushing episodes end up over 5 pixels from the reference. Chipmunk's order falls out of its tree of
bounding boxes, which has three moving leaves here: the bar, the stem and the agent.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import product
from jaxenvs.tasks.pusht import collision, scene

_BAR, _STEM, _AGENT = range(3)
_MARGIN = 0.2  # of a half size
_LOOK_AHEAD = 0.1  # seconds


class Tree(NamedTuple):
    """What matters of the tree.

    Attributes:
        low, high: Each leaf's padded box, as x and y by leaf. A shape that leaves its box is inserted anew.
        place: Each leaf's turn in a walk of the tree: 0, 1 or 2.
        age: The substeps since each leaf was inserted.
    """

    low: jax.Array
    high: jax.Array
    place: jax.Array
    age: jax.Array


def first_tree() -> Tree:
    """Return one world's tree as the reference builds it, before it moves the shapes to their start."""
    centre = np.array([[256, 256, 256], [*(300 + scene.CENTRE_Y), 400]])
    half = (1 + _MARGIN) * np.array([[*scene.HALF_WIDTH, scene.AGENT_RADIUS], [*scene.HALF_HEIGHT, scene.AGENT_RADIUS]])
    return Tree(*(jnp.asarray(leaf, jnp.float32) for leaf in (centre - half, centre + half, [0, 1, 2], [1, 0, 2])))


def update(
    tree: Tree, block: collision.Placement, block_vel: jax.Array, agent: jax.Array, agent_vel: jax.Array
) -> Tree:
    """Follow the shapes to where they now are."""
    centre, half = collision.rectangles(block)
    centre = jnp.concatenate([centre, agent[:, None]], 1)
    half = jnp.concatenate([half, jnp.full_like(agent[:, None], scene.AGENT_RADIUS)], 1)
    ahead = _LOOK_AHEAD * jnp.stack([block_vel, block_vel, agent_vel], 1)
    out = (centre - half < tree.low) | (centre + half > tree.high)
    moved = out[0] | out[1]
    low = jnp.where(moved, centre - half + jnp.minimum(-_MARGIN * half, ahead), tree.low)
    high = jnp.where(moved, centre + half + jnp.maximum(_MARGIN * half, ahead), tree.high)

    def costs(leaf: int, other: int) -> tuple[jax.Array, jax.Array]:
        """Return how much another leaf's box would grow to hold this one, and how far apart they are."""
        its_low, its_high = (low, high) if other < leaf else (tree.low, tree.high)
        below, above = its_low[:, other] - low[:, leaf], high[:, leaf] - its_high[:, other]
        size, more = its_high[:, other] - its_low[:, other], jnp.maximum(below, 0) + jnp.maximum(above, 0)
        apart = jnp.abs(above - below)
        return product(more[0], size[1] + more[1]) + product(more[1], size[0]), apart[0] + apart[1]

    # One by one, a leaf that moved goes just before the cheaper of the other two.
    place = list(tree.place)
    for leaf, a, b in ((_BAR, _STEM, _AGENT), (_STEM, _BAR, _AGENT), (_AGENT, _BAR, _STEM)):
        (growth_a, distance_a), (growth_b, distance_b) = costs(leaf, a), costs(leaf, b)
        a_leads = place[a] < place[b]
        leads = a_leads == jnp.where(growth_a == growth_b, distance_a < distance_b, growth_a < growth_b)
        second = leads.astype(jnp.float32)
        for index, new in ((leaf, 1 - second), (a, jnp.where(a_leads, second, 2)), (b, jnp.where(a_leads, 2, second))):
            place[index] = jnp.where(moved[leaf], new, place[index])
    return Tree(low, high, jnp.stack(place), jnp.where(moved, 0, tree.age + 1))


def turns(tree: Tree, block: collision.Placement) -> jax.Array:
    """Return a distinct number for each of the six pairs; the lowest is solved first.

    A pair is reported by whichever of its leaves comes later in the walk. A leaf that was just inserted reports its
    pairs as it finds them, walls first. Any other reports them from a list, where the latest found is first.
    """
    place, age = tree.place[:_AGENT], tree.age[:_AGENT]
    agent_place, agent_age = tree.place[_AGENT], tree.age[_AGENT]

    # The walls are found in the order high y, high x, low y, low x.
    found = jnp.stack([3 - 2 * (block.x > scene.WALL_MIDDLE), 2 - 2 * (block.y > scene.WALL_MIDDLE)])[:, None]
    walls = 6 * place + jnp.where(age == 0, 1 + found, 4 - found).astype(jnp.float32)

    after_walls = (age == 0) | (age == agent_age)
    since = jnp.minimum(age, agent_age)
    after_other = jnp.where(since == since[::-1], (place > place[::-1]) == (agent_age == 0), since > since[::-1])
    agent = jnp.where(place > agent_place, 6 * place + 5 * after_walls, 6 * agent_place + after_other)
    return jnp.concatenate([agent, *walls])
