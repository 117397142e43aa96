"""How gym-pusht samples its starts and presents its task."""

import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs.core import State
from jaxenvs.tasks.pusht import physics, scene, solver
from jaxenvs.tasks.reference import PIXEL_VIEWS, ReferencePackage, View, constant
from jaxenvs.transforms import Flatten

# The reference samples whole numbers from these half-open ranges: the agent's x and y, then the T's.
LOWEST = np.array([50, 50, 100, 100], np.int32)
HIGHEST = np.array([450, 450, 400, 400], np.int32)


def reference_state(seed: int) -> np.ndarray:
    """Return what gym-pusht samples for `reset(seed=seed)`, in the meaning of its `reset_to_state`."""
    generator = np.random.default_rng(seed)
    places = [generator.integers(low, high) for low, high in zip(LOWEST, HIGHEST, strict=True)]
    return np.array([*places, generator.uniform(-np.pi, np.pi) % (2 * np.pi)])


@functools.partial(jax.jit, static_argnames="block")
def spawn_from_reference(state: ArrayLike, block: scene.Block = scene.USUAL_BLOCK) -> jax.Array:
    """Return the spawn that gym-pusht's `reset_to_state` gives for these five numbers.

    The reference places the T upright and then turns it about its centre of gravity, which moves its origin. The
    physics step that it then takes moves nothing; how it parts overlapping shapes shows in the first `step`.
    """
    state = jnp.asarray(state, jnp.float32)
    cos, sin = scene.cos_sin(state[4])
    return jnp.concatenate([state[:2], state[2:4] - scene.gravity_offset(cos - 1, sin, block), state[4:]])


def reference_info(world: physics.World) -> dict[str, jax.Array]:
    """Return the entries of gym-pusht's `info` that ours lacks.

    Its `n_contacts` divides the step's contact points by 1000 and rounds up, so it is only ever 0 or 1.
    """
    return {
        "pos_agent": world.agent_pos,
        "vel_agent": world.agent_vel,
        "block_pose": world.block_pose,
        "goal_pose": world.goal,
        "n_contacts": physics.touched(world).astype(jnp.int32),
    }


class Body(NamedTuple):
    """What can be read of a pymunk body."""

    position: Any
    velocity: Any
    angle: Any


class GymPusht(ReferencePackage):
    """The package's one environment."""

    package = "pusht"
    views: ClassVar = {
        "state": View("state", "state", Flatten(("agent_pos", "environment_state"))),
        "environment_state_agent_pos": View("keypoints"),
        **PIXEL_VIEWS,
    }
    render_size = (680, 680)
    constants: ClassVar = {
        "k_p": physics.STIFFNESS,
        "k_v": physics.DAMPING,
        "dt": solver.TIMESTEP,
        "control_hz": round(1 / (physics.SUBSTEPS * solver.TIMESTEP)),
        "goal_pose": constant(scene.GOAL),
    }
    shared_options = ("block_cog", "damping")
    world_options = ("success_threshold",)
    reset_options: ClassVar = {"reset_to_state": lambda task, state: spawn_from_reference(state, task.block)}
    takes_generator = True
    readings = ("agent", "block", "goal_pose")

    def read(self, task: Any, state: State, action: jax.Array) -> tuple[Any, ...]:
        world, pose = state.world, state.world.block_pose
        agent = Body(world.agent_pos, world.agent_vel, jnp.float32(0))
        return agent, Body(pose[:2], world.block_vel[:2], pose[2]), world.goal

    def info(self, state: State) -> dict[str, jax.Array]:
        return reference_info(state.world)
