"""The PushT task."""

import dataclasses
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import spaces
from jaxenvs.arithmetic import quotient
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator
from jaxenvs.core.seeds import Stream
from jaxenvs.rendering import Picture, Size
from jaxenvs.tasks.base import PIXEL_OBS_TYPES, Task, Transition
from jaxenvs.tasks.pusht import colors, drawing, learning, physics, scene, shapes, shaping
from jaxenvs.tasks.pusht.coverage import coverage
from jaxenvs.tasks.pusht.demonstrator import demonstrator
from jaxenvs.tasks.pusht.expert import expert
from jaxenvs.tasks.pusht.reference import HIGHEST, LOWEST, GymPusht, reference_state, spawn_from_reference
from jaxenvs.tasks.registry import register
from jaxenvs.tasks.seeding import split_spawn


@register("pusht")
@dataclasses.dataclass(frozen=True, kw_only=True)
class PushT(Task):
    """Push a T-shaped block onto its outline with a round agent, as in gym-pusht.

    Lengths are in pixels of a 512 x 512 arena. The T's position is the middle of its bar's outer edge. The physics is
    plain JAX, so `backend` and `deterministic` change nothing.

    Observation:
        `agent_pos` (2) and `environment_state`. With `obs_type="state"` that is the T's x, y and angle modulo 2 pi, and
        there is also `agent_vel` (2), per second. With `"keypoints"` it is the x and y of the T's eight corners (16).
        `pixels` is the arena from above, by default at 96 x 96. A sampled goal is appended to `environment_state`, in
        the same form as the T.

    Action:
        The point, from 0 to 512 in x and y, towards which the agent is driven for 0.1 s.

    Reward:
        The share of the goal that the T covers, over `success_threshold`, and at most 1. `info["coverage"]` is the
        share itself.

    End:
        Terminated on success, which is a coverage above `success_threshold`. Truncated after 300 steps.

    Spawn:
        The agent's x and y, then the T's x, y and angle.

    Randomize:
        "color" recolours the `segments`, and keeps them apart. "goal" samples `info["goal_pose"]` anywhere in the
        arena, at any angle; a range from 0 to 1 says how far from the usual goal towards that. A sampled goal stays
        green, unless "color" is given a range.

    Attributes:
        block_cog: The x and y of the T's centre of gravity in its own frame, whose y runs down the stem. None is
            (0, 45).
        damping: The share of its velocity that the T keeps over a second. None is 0: it moves only while pushed.
        success_threshold: The coverage above which the task is solved.
    """

    obs_types: ClassVar[tuple[str, ...]] = ("state", "keypoints", *PIXEL_OBS_TYPES)
    camera_names: ClassVar[tuple[str, ...]] = ("top",)
    segments = colors.SEGMENTS
    randomizable: ClassVar[tuple[str, ...]] = ("color", "goal")
    spawn_size: ClassVar[int] = 5
    step_seconds: ClassVar[float] = 0.1
    absolute_actions: ClassVar[bool] = True
    instruction = "Push the T-shaped block onto the T-shaped target."
    state_names = action_names = ("motor_0", "motor_1")  # x and y, as the public dataset names them
    expert = expert
    display = staticmethod(shapes.display)
    progress = shaping.progress
    reward_range = (0, 1)
    config_state = ("agent_pos", "environment_state")
    policy_adapter = learning.ADAPTER
    training_settings = learning.SETTINGS
    reference_package = GymPusht("PushT-v0")

    episode_length: int | None = 300
    block_cog: tuple[float, float] | None = None
    damping: float | None = None
    success_threshold: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depth:
            raise ValueError("PushT is flat, so it has no depth. The ALOHA and xArm tasks have.")
        if self.block_cog is not None:
            object.__setattr__(self, "block_cog", tuple(_numbers("block_cog", self.block_cog, (2,), "an x and a y")))
        if self.damping is not None:
            object.__setattr__(self, "damping", _numbers("damping", self.damping, (), "a number from 0 up", least=0))
        object.__setattr__(self, "success_threshold", as_threshold(self.success_threshold))

    @property
    def block(self) -> scene.Block:
        """The T that `block_cog` and `damping` describe."""
        x, y = self.block_cog or (0, scene.GRAVITY_Y)
        return scene.Block((x, y - scene.GRAVITY_Y), self.damping or 0)

    @property
    def demonstrator(self) -> Demonstrator:
        return demonstrator(self.success_threshold)

    @functools.cached_property
    def action_space(self) -> spaces.Box:
        return spaces.Box(0, scene.ARENA_SIZE, (2,))

    @property
    def known_by_color(self) -> tuple[str, ...]:
        # A goal that may lie anywhere is shaped like the T, and their rims are too thin to tell them apart.
        return ("goal",) if "goal" in dict(self.randomize) else ()

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        draws = jax.random.uniform(key, (5,), jnp.float32)
        places = LOWEST + (draws[:4] * (HIGHEST - LOWEST).astype(np.float32)).astype(jnp.int32)
        return spawn_from_reference(jnp.append(places.astype(jnp.float32), 2 * np.pi * draws[4]), self.block)

    reference_spawn = split_spawn(reference_state, lambda task, state: spawn_from_reference(state, task.block))

    def begin(self, spawn: jax.Array) -> physics.World:
        return physics.at_rest(spawn[:2], spawn[2:], self.success_threshold)

    def vary(self, world: physics.World, key: jax.Array) -> physics.World:
        settings = dict(self.randomize)
        if "goal" in settings:
            own = jax.random.fold_in(Stream.RANDOMIZATION.of(key), 1)
            world = world._replace(goal_pose=scene.sample_goal(own, settings["goal"]))
        if "color" in settings:
            world = world._replace(color=colors.sample(self.appearance_sampler, key))
        return world

    def simulate(self, world: physics.World, action: jax.Array) -> Transition:
        world = physics.step(world, action, self.block)
        covered, threshold = coverage(world.block_pose, world.goal_pose), world.success_threshold
        return Transition(world, jnp.minimum(quotient(covered, threshold), 1), covered > threshold)

    def measure(self, world: physics.World) -> Observation:
        pose = world.block_pose
        wrapped = jnp.hstack([pose[:2], pose[2] % (2 * np.pi), *_sampled_goal(world)])
        return {"agent_pos": world.agent_pos, "agent_vel": world.agent_vel, "environment_state": wrapped}

    def read_physics(self, world: physics.World) -> tuple[jax.Array, jax.Array]:
        return (
            jnp.concatenate([world.agent_pos, world.block_pose], axis=-1),
            jnp.concatenate([world.agent_vel, world.block_vel], axis=-1),
        )

    def write_physics(self, world: physics.World, qpos: jax.Array, qvel: jax.Array) -> physics.World:
        placed = physics.at_rest(qpos[:2], qpos[2:], self.success_threshold)
        kept = {"success_threshold": world.success_threshold, **world.sampled}
        return placed._replace(agent_vel=qvel[:2], block_vel=qvel[2:], **kept)

    def draw(self, world: physics.World, camera: str, size: Size, depth: bool) -> Picture:
        return Picture(drawing.draw(world, size), None, drawing.mask(world, size) if self.segmentation else None)

    def look(self, world: physics.World) -> Observation:
        if self.obs_type != "keypoints":
            return super().look(world)
        corners = [jnp.hstack(scene.corners(*pose)).ravel() for pose in (world.block_pose, *_sampled_goal(world))]
        return {"agent_pos": world.agent_pos, "environment_state": jnp.concatenate(corners)}

    def describe(self, world: physics.World) -> dict[str, jax.Array]:
        return {"coverage": coverage(world.block_pose, world.goal_pose), **world.sampled}


def _sampled_goal(world: physics.World) -> list[jax.Array]:
    return [] if world.goal_pose is None else [world.goal_pose]


def as_threshold(value: Any) -> float:
    """Return a checked `success_threshold`. From 1 up it is never met."""
    return _numbers("success_threshold", value, (), "a number above 0", least=np.finfo(np.float32).tiny)


def _numbers(name: str, value: Any, shape: tuple[int, ...], meaning: str, least: Any = -np.inf) -> Any:
    """Return an option as Python floats, which can be hashed."""
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.shape != shape or not (np.isfinite(array) & (array >= least)).all():
        raise ValueError(f"{name} must be {meaning}, got {value!r}.")
    return array.astype(float).tolist()
