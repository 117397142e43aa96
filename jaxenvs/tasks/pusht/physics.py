"""The motion of the agent and the T over one action, as Chipmunk computes it."""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.tasks.pusht import collision, ordering, scene, solver
from jaxenvs.tasks.pusht.rows import one_world

SUBSTEPS = 10
_STIFFNESS, _DAMPING = 100, 20

Vector = TypeVar("Vector", jax.Array, np.ndarray)


class World(NamedTuple):
    """One world, in pixels, radians and seconds.

    Attributes:
        agent_pos, agent_vel: Of the agent.
        block_pose: The T's x, y and angle. The angle is not wrapped.
        block_vel: The velocity of the T's centre of gravity in the last substep.
        touched: 1 if the T touched anything between the substeps of the last action, else 0.
        tree, memory: What Chipmunk keeps between substeps.
    """

    agent_pos: jax.Array
    agent_vel: jax.Array
    block_pose: jax.Array
    block_vel: jax.Array
    touched: jax.Array
    tree: ordering.Tree
    memory: solver.Memory


def at_rest(agent_pos: jax.Array, block_pose: jax.Array) -> World:
    """Return a world in which nothing has moved yet."""
    still = jnp.zeros(2, jnp.float32)
    return World(agent_pos, still, block_pose, still, jnp.float32(0), ordering.first_tree(), solver.no_memory())


def drive(position: Vector, velocity: Vector, target: Vector) -> tuple[Vector, Vector]:
    """Return the agent's position and velocity after one substep of its PD control. Nothing can hold it back."""
    velocity = velocity + (_STIFFNESS * (target - position) - _DAMPING * velocity) * solver.TIMESTEP
    return position + velocity * solver.TIMESTEP, velocity


@one_world
def step(world: World, target: jax.Array) -> World:
    """Drive the agent towards a point for ten substeps.

    Chipmunk moves the bodies and then solves their contacts for the next move. Solving first and then moving is the
    same sequence, and takes over the substep that the reference spends at reset on a start that overlaps.
    """

    def substep(
        carry: tuple[World, collision.Placement], index: jax.Array
    ) -> tuple[tuple[World, collision.Placement], None]:
        now, block = carry
        tree = ordering.update(now.tree, block, now.block_vel, now.agent_pos, now.agent_vel)
        contacts = collision.collide(block, now.agent_pos)
        velocity, easing, memory = solver.solve(contacts, ordering.turns(tree, block), now.agent_vel, now.memory)
        pose = now.block_pose + (velocity + easing) * solver.TIMESTEP
        touched = jnp.where(index == 0, 0, jnp.maximum(now.touched, (memory.idle == 0).any(0)))
        now = World(*drive(now.agent_pos, now.agent_vel, target), pose, velocity[:2], touched, tree, memory)
        return (now, _placement(pose)), None

    centred = scene.centred(world.block_pose)
    old = _placement(centred)
    start = world._replace(block_pose=centred), old
    (after, new), _ = jax.lax.scan(substep, start, jnp.arange(SUBSTEPS, dtype=jnp.int32))
    # Adding the change, rather than converting back, leaves a T at rest exactly where it was.
    shift = (after.block_pose - centred)[:2] - scene.gravity_offset(new.cos - old.cos, new.sin - old.sin)
    return after._replace(block_pose=jnp.concatenate([world.block_pose[:2] + shift, after.block_pose[2:]]))


@one_world
def touched(world: World) -> jax.Array:
    """Return whether the T touched the agent or a wall after any substep of the last action, or does at a start."""
    contacts = collision.collide(_placement(scene.centred(world.block_pose)), world.agent_pos)
    return (world.touched > 0) | (contacts.gap <= 0).any((0, 1))


def _placement(centred: jax.Array) -> collision.Placement:
    return collision.Placement(centred[0], centred[1], *scene.cos_sin(centred[2]))
