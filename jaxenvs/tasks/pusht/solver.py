"""Chipmunk's sequential impulses, without friction or bounce, for a row of worlds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.tasks.pusht import collision, scene

TIMESTEP = 0.01

_SWEEPS = 10
_SLOP = 0.1  # the overlap that is left alone
_RECOVERY = (1 - 0.9 ** (60 * TIMESTEP)) / TIMESTEP  # a tenth of the rest goes every sixtieth of a second
_PERSISTENCE = 3  # the substeps for which a pair is remembered

_CAPACITY = 6


class Memory(NamedTuple):
    """What each pair keeps from when it last touched.

    Attributes:
        impulse: The accumulated impulse of its two points.
        face: As in `Contacts`.
        idle: The substeps since then.
    """

    impulse: jax.Array
    face: jax.Array
    idle: jax.Array


def no_memory() -> Memory:
    """Return the memory of one world in which nothing has touched yet."""
    pairs = jnp.zeros(collision.PAIRS, jnp.float32)
    return Memory(jnp.stack([pairs, pairs]), pairs, pairs + _PERSISTENCE)


def solve(
    contacts: collision.Contacts, turns: jax.Array, agent_vel: jax.Array, memory: Memory
) -> tuple[jax.Array, jax.Array, Memory]:
    """Return the T's velocity, the further velocity that eases overlaps, and the new memory.

    Both velocities are in x, y and angle. The T starts every substep at rest, since the reference damps it fully.
    """
    touching = contacts.gap <= 0
    rows = _rows(touching, turns)

    # A pair that has just touched starts from its last impulse. One that comes back after a break starts from nothing
    # but is still credited with that impulse, which lets it pull by as much; a negative number stands for this.
    remembered = (memory.idle < _PERSISTENCE) & (memory.face == contacts.face)
    last = jnp.where(remembered, jnp.where(memory.idle == 0, memory.impulse, -memory.impulse), 0)
    is_agent = np.arange(collision.PAIRS)[:, None] < 2
    speed = jnp.where(is_agent, contacts.normal_x * agent_vel[0] + contacts.normal_y * agent_vel[1], 0)
    easing = _RECOVERY * jnp.maximum(-contacts.gap - _SLOP, 0)

    source = (
        sum(
            jnp.where(row == np.arange(_CAPACITY, dtype=np.int32)[:, None], jnp.int32(slot + 1), 0)
            for slot, row in enumerate(jax.lax.collapse(rows, 0, 2))
        )
        - 1
    )

    def pack(slots):
        slots = jax.lax.collapse(jnp.broadcast_to(slots, rows.shape), 0, 2)
        return _pick(slots, source)

    x, y, lever, speed, easing, last = map(
        pack, (contacts.normal_x, contacts.normal_y, contacts.lever, speed, easing, last)
    )

    # The velocity and the easing are two problems with one matrix, solved side by side.
    nothing = jnp.zeros_like(last)
    floor = jnp.stack([jnp.minimum(last, 0), nothing], 1)
    spin = lever / scene.INERTIA
    mass = 1 / (1 + lever * spin)
    coupling = mass[:, None] * (x[:, None] * x + y[:, None] * y + lever[:, None] * spin)
    alone = mass[:, None] * jnp.stack([speed, easing], 1)

    def sweep(impulses: list[jax.Array], _: None) -> tuple[list[jax.Array], None]:
        impulses = list(impulses)
        for i in range(_CAPACITY):
            wanted = alone[i]
            for j in (*range(i + 1, _CAPACITY), *range(i)):
                wanted -= coupling[i, j] * impulses[j]
            impulses[i] = jnp.maximum(wanted, floor[i])
        return impulses, None

    impulses, _ = jax.lax.scan(sweep, list(jnp.stack([jnp.maximum(last, 0), nothing], 1)), length=_SWEEPS)
    directions = jnp.stack([x, y, spin], 1)
    velocity, easing = sum(
        impulse[:, None] * direction for impulse, direction in zip(impulses, directions, strict=True)
    )

    total = _pick(jnp.stack(impulses)[:, 0] - floor[:, 0], jax.lax.collapse(rows, 0, 2)).reshape(rows.shape)
    met = touching[0] | touching[1]
    memory = Memory(
        jnp.where(met, total, memory.impulse),
        jnp.where(met, contacts.face, memory.face),
        jnp.where(met, 0, memory.idle + 1),
    )
    return velocity, easing, memory


def _rows(touching: jax.Array, turns: jax.Array) -> jax.Array:
    """Number the points that touch in the order of solving, and give the others -1."""
    first, second = touching.astype(jnp.int32)
    before = sum(jnp.where(turn < turns, count, 0) for turn, count in zip(turns, first + second, strict=True))
    return jnp.where(touching, jnp.stack([before, before + first]), -1)


def _pick(values: jax.Array, index: jax.Array) -> jax.Array:
    """Return each world's `values[index]`, or 0 where there is no such entry."""
    picked = jnp.zeros(index.shape, jnp.float32)
    for i, value in enumerate(values):
        picked = jnp.where(index == i, value, picked)
    return picked
