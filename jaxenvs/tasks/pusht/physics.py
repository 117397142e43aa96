"""The motion of the agent and the T over one action, as Chipmunk computes it."""

import functools
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import product
from jaxenvs.tasks.pusht import collision, ordering, scene, solver
from jaxenvs.tasks.pusht.rows import one_world

SUBSTEPS = 10
STIFFNESS, DAMPING = 100, 20

Vector = TypeVar("Vector", jax.Array, np.ndarray)


class World(NamedTuple):
    """One world, in pixels, radians and seconds.

    Attributes:
        agent_pos, agent_vel: Of the agent.
        block_pose: The T's x, y and angle. The angle is not wrapped.
        block_vel: The velocity of the T's centre of gravity, and of its angle, in the last substep.
        touched: 1 if the T touched anything between the substeps of the last action, else 0.
        tree, memory: What Chipmunk keeps between substeps.
        success_threshold: The coverage above which the task is solved. Gymnasium's users set it world by world.
        goal_pose, color: What `randomize` sampled, or None. The physics reads neither.
    """

    agent_pos: jax.Array
    agent_vel: jax.Array
    block_pose: jax.Array
    block_vel: jax.Array
    touched: jax.Array
    tree: ordering.Tree
    memory: solver.Memory
    success_threshold: jax.Array
    goal_pose: jax.Array | None = None
    color: jax.Array | None = None

    @property
    def goal(self) -> jax.Array:
        """The goal's x, y and angle, sampled or not."""
        return jnp.asarray(scene.GOAL) if self.goal_pose is None else self.goal_pose

    @property
    def sampled(self) -> dict[str, Any]:
        """Those of `goal_pose` and `color` that it has."""
        return {name: value for name in ("goal_pose", "color") if (value := getattr(self, name)) is not None}


def at_rest(agent_pos: jax.Array, block_pose: jax.Array, success_threshold: float) -> World:
    """Return a world in which nothing has moved yet."""
    agent_vel, block_vel, touched = (jnp.zeros(shape, jnp.float32) for shape in (2, 3, ()))
    kept = ordering.first_tree(), solver.no_memory(), jnp.float32(success_threshold)
    return World(agent_pos, agent_vel, block_pose, block_vel, touched, *kept)


def drive(position: Vector, velocity: Vector, target: Vector) -> tuple[Vector, Vector]:
    """Return the agent's position and velocity after one substep of its PD control. Nothing can hold it back."""
    velocity = velocity + (STIFFNESS * (target - position) - DAMPING * velocity) * solver.TIMESTEP
    return position + velocity * solver.TIMESTEP, velocity


def step(world: World, target: jax.Array, block: scene.Block) -> World:
    """Drive the agent towards a point for ten substeps.

    Chipmunk moves the bodies and then solves their contacts for the next move. Solving first and then moving is the
    same sequence, and takes over the substep that the reference spends at reset on a start that overlaps.
    """
    bare = world._replace(goal_pose=None, color=None)
    return one_world(functools.partial(_step, block))(bare, target)._replace(**world.sampled)


def _step(block: scene.Block, world: World, target: jax.Array) -> World:
    def substep(
        carry: tuple[World, collision.Placement], index: jax.Array
    ) -> tuple[tuple[World, collision.Placement], None]:
        now, placed = carry
        tree = ordering.update(now.tree, placed, now.block_vel[:2], now.agent_pos, now.agent_vel)
        contacts = collision.collide(placed, now.agent_pos)
        if any(block.shift):
            contacts = collision.about(contacts, block.turned_shift(placed.cos, placed.sin))
        coasting = product(block.damping**solver.TIMESTEP, now.block_vel) if block.damping else None
        turns = ordering.turns(tree, placed)
        velocity, easing, memory = solver.solve(contacts, turns, now.agent_vel, coasting, now.memory)
        pose = now.block_pose + (velocity + easing) * solver.TIMESTEP
        touched = jnp.where(index == 0, 0, jnp.maximum(now.touched, (memory.idle == 0).any(0)))
        agent = drive(now.agent_pos, now.agent_vel, target)
        now = World(*agent, pose, velocity, touched, tree, memory, now.success_threshold)
        return (now, _placement(pose, block)), None

    centred = scene.centred(world.block_pose, block)
    old = _placement(centred, block)
    start = world._replace(block_pose=centred), old
    (after, new), _ = jax.lax.scan(substep, start, jnp.arange(SUBSTEPS, dtype=jnp.int32))
    # Adding the change, rather than converting back, leaves a T at rest exactly where it was.
    shift = (after.block_pose - centred)[:2] - scene.gravity_offset(new.cos - old.cos, new.sin - old.sin, block)
    return after._replace(block_pose=jnp.concatenate([world.block_pose[:2] + shift, after.block_pose[2:]]))


@one_world
def touched(world: World) -> jax.Array:
    """Return whether the T touched the agent or a wall after any substep of the last action, or does at a start."""
    contacts = collision.collide(_placement(scene.centred(world.block_pose)), world.agent_pos)
    return (world.touched > 0) | (contacts.gap <= 0).any((0, 1))


def _placement(centred: jax.Array, block: scene.Block = scene.USUAL_BLOCK) -> collision.Placement:
    cos, sin = scene.cos_sin(centred[2])
    usual = centred[:2] - block.turned_shift(cos, sin) if any(block.shift) else centred
    return collision.Placement(usual[0], usual[1], cos, sin)
