"""Gives the hand the drift that it has in the reference.

MuJoCo 2.3.7 leaves the velocity product J'v out of a weld's target acceleration, and later releases put it in, with
no option. So the reference's hand strays from a straight move by up to 2%, always the same way, and the datasets
hold that. Shifting the mocap target by the same term brings it back.
"""

import jax
import jax.numpy as jnp

# Square metres. Keeps the joint motion finite where the arm is stretched straight.
_DAMPING = 1e-3


def velocity_product(axes: jax.Array, levers: jax.Array, move: jax.Array) -> jax.Array:
    """Return the hand's acceleration if its joints kept the least speeds that give it the velocity `move`, unturned.

    Args:
        axes: Each joint's axis, from the base outwards, shaped (joints, 3).
        levers: The way from each joint to the hand.
        move: The hand's velocity.
    """
    swings = jnp.cross(axes, levers)
    speeds = _least_solution([*axes.T, *swings.T], [0, 0, 0, *move])[:, None]
    spins = axes * speeds
    return jnp.cross(2 * jnp.cumsum(spins, axis=0) - spins, swings * speeds).sum(axis=0)


def _least_solution(rows: list[jax.Array], values: list[jax.Array | int]) -> jax.Array:
    """Solve `rows @ x = values` by Gram-Schmidt. A library's batched solver picks its method by the batch size."""
    solution, basis = jnp.zeros_like(rows[0]), list[jax.Array]()
    for row, value in zip(rows, values, strict=True):
        fresh = row - sum((row * unit).sum() * unit for unit in basis)
        length = jnp.sqrt((fresh * fresh).sum() + _DAMPING)
        basis.append(fresh / length)
        solution += (value - (row * solution).sum()) / length * basis[-1]
    return solution
