"""The base of a task that adds objects and rules to a robot."""

import abc
import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs._internal.arrays import split
from jaxenvs._internal.checks import check_choice
from jaxenvs._internal.values import shared_by_equals
from jaxenvs.arithmetic import product
from jaxenvs.core import Observation
from jaxenvs.core.adapters import Adapter
from jaxenvs.physics import Controls, PhysicsState
from jaxenvs.rendering import Size
from jaxenvs.robots import Controller, Robot
from jaxenvs.robots.mjcf import Actuators
from jaxenvs.tasks.base import PIXEL_OBS_TYPES, TaskState, Transition
from jaxenvs.tasks.robot_scene import RobotScene, World


@dataclasses.dataclass(frozen=True, kw_only=True)
class RobotTask(RobotScene):
    """A task on a robot. A subclass has a `robot`, and defines `build`, `draw_spawn` and `score`.

    `RobotScene` has the methods that describe its scene and read its worlds.

    Attributes:
        control: One of the robot's `controllers`, which says what an action means. By default the first.
    """

    obs_types = ("state", *PIXEL_OBS_TYPES)

    memory: ClassVar[Mapping[str, ArrayLike]] = {}
    """What an episode remembers, as it is at the start. `remember` updates it."""

    control: str | None = None
    episode_length: int | None = 400
    image_size: Size | None = None  # type: ignore[assignment]  # the robot's

    def __post_init__(self) -> None:
        if not isinstance(self.robot, Robot):
            raise TypeError(f"{type(self).__name__}.robot must be like jaxenvs.robots.Aloha(), got {self.robot!r}.")
        if self.image_size is None:
            object.__setattr__(self, "image_size", self.robot.image_size)
        if self.control is None:
            object.__setattr__(self, "control", next(iter(self.robot.controllers)))
        check_choice("control", self.control, self.robot.controllers)
        super().__post_init__()

    @abc.abstractmethod
    def score(self, world: World, action: jax.Array) -> tuple[ArrayLike, ArrayLike]:
        """Return the reward of the step that led to `world`, and whether the task is solved there."""

    def remember(self, world: World) -> Mapping[str, ArrayLike]:
        """Return the entries of `memory` that change, for a world that has just been stepped."""
        return {}

    def state_parts(self, world: World) -> dict[str, jax.Array]:
        """Return the parts of "environment_state" by name, in order.

        By default they are each object's pose, each joint that `build` added, the spawn's other parts, and the memory.
        """
        low, high = (np.broadcast_to(np.float32(bound), 3) for bound in self.robot.observed_box)
        poses = {name: self.pose(world, name) for name in self.layout.objects}
        parts = {name: jnp.concatenate([jnp.clip(pose[:3], low, high), pose[3:]]) for name, pose in poses.items()}
        parts |= {name: world.physics.qpos[where] for name, where in self.layout.joints.items()}
        parts |= {name: part for name, part in self.spawned(world).items() if name not in parts}
        return parts | {name: world.memory[name] for name in self.memory}

    @property
    def size_range(self) -> tuple[float, float]:
        """The least and the greatest factor on the objects' size."""
        return dict(self.randomize).get("size", (1, 1))

    def sized(self, world: World, length: Any) -> Any:
        """Return what a length of an object, as it was built, is in this world. Rules that assume a size need it."""
        return product(length, world.physics.scales["size"]) if "size" in world.physics.scales else length

    def seen_side(self, side: float, height: jax.Array) -> Any:
        """Return the side of a cube that was built with `side`, from the height of its centre above what it lies on.

        It is for `expert` and `progress`, which have the observation alone.
        """
        return jnp.clip(2 * height, *(side * end for end in self.size_range)) if self.resizes else side

    def named(self, obs: Observation) -> dict[str, jax.Array]:
        """Return the `state_parts` of a "state" observation, or of a batch of them."""
        return split(obs["environment_state"], self._state_shapes)

    @property
    def controller(self) -> Controller:
        """What `control` names."""
        return self.robot.controllers[str(self.control)]

    @functools.cached_property
    def action_space(self) -> spaces.Box:
        return self.controller.action_space(self.scene)

    spawn_size: ClassVar[Any] = property(lambda self: sum(self._spawn_sizes.values()))
    step_seconds: ClassVar[Any] = property(lambda self: self.robot.step_seconds)
    camera_names: ClassVar[Any] = property(lambda self: self.robot.cameras)
    robot_type: ClassVar[Any] = property(lambda self: self.robot.name)
    state_names: ClassVar[Any] = property(lambda self: self.robot.state_names)
    action_names: ClassVar[Any] = property(lambda self: self.controller.names)
    absolute_actions: ClassVar[Any] = property(lambda self: self.controller.absolute)
    least_lead: ClassVar[Any] = property(lambda self: self.controller.least_lead)

    @property
    def policy_adapter(self) -> Adapter:
        """The robot's, unless it has none or a subclass's `measure` has changed the usual entries."""

        def objects(obs: Observation) -> list[jax.Array]:
            parts = self.named(obs) if "environment_state" in obs else {}
            names = dict.fromkeys([*self.layout.objects, *self._spawn_sizes])
            return [parts[name][:3] for name in names if name in parts and parts[name].shape in ((3,), (7,))]

        world = jax.eval_shape(self.place, jax.ShapeDtypeStruct((self.spawn_size,), np.float32))
        usual, own = jax.eval_shape(lambda world: (RobotTask.measure(self, world), self.measure(world)), world)
        adapter = self.robot.policy_adapter(str(self.control), objects)
        return adapter if adapter and usual == {name: own.get(name) for name in usual} else super().policy_adapter

    def place(self, spawn: jax.Array) -> World:
        """Return the world at rest with a spawn's objects in place, before its sensors are read."""
        if spawn.shape != (sum(self._spawn_sizes.values()),):
            sizes = dict(self._spawn_sizes)
            raise ValueError(f"A spawn has the parts {sizes}, got shape {spawn.shape}. See `spawn_parts`.")
        memory = {name: jnp.asarray(value, jnp.float32) for name, value in self.memory.items()}
        world = World(PhysicsState.at_rest(self.scene, self.home(), sense=False), jnp.float32(spawn), None, memory)
        qpos = world.physics.qpos
        for name, part in self.spawned(world).items():
            if name in self.layout.objects:
                if len(part) not in (3, 7):
                    raise ValueError(
                        f"The spawn's part {name!r} must be a position (3) or a pose (7), not {len(part)}."
                    )
                first = self.layout.objects[name]
                qpos = jnp.concatenate([qpos[:first], part, qpos[first + len(part) :]])
        physics = dataclasses.replace(world.physics, qpos=qpos)
        return dataclasses.replace(world, physics=physics, target=self.controller.hold(self.scene, physics))

    def begin(self, spawn: jax.Array) -> World:
        return self.sensed(self.place(spawn))

    def resting_controls(self, physics: PhysicsState) -> Controls:
        return self.robot.resting_controls(self.scene, physics)

    def write_physics(self, world: World, qpos: jax.Array, qvel: jax.Array) -> World:
        world = super().write_physics(world, qpos, qvel)
        return dataclasses.replace(world, target=self.controller.hold(self.scene, self._held(world)))

    def holding_target(self, state: TaskState) -> jax.Array:
        return self.robot.measure(self.scene, self._held(state.world))["agent_pos"]

    def holding_action(self, state: TaskState) -> jax.Array:
        """Return an action that keeps the robot where it is, for `ActionDelay` to apply until the first one arrives."""
        if next(iter(self.robot.controllers.values())).absolute:
            target = self.holding_target(state)
            return self.from_default_control(self.state_obs(state) | {"agent_pos": target}, target)
        if isinstance(self.controller, Actuators):
            return self.controller.holding(self.scene, state.world.physics, self.resting_controls(state.world.physics))
        return jnp.zeros(self.action_space.shape, jnp.float32)

    def _held(self, world: World) -> PhysicsState:
        """Return the state that the servos aim at to hold still. A gripper grips if all its sensed fingers touch."""
        gripping = dict.fromkeys(self.robot.arms, jnp.bool(False))
        for arm, name in itertools.product(self.robot.arms, self.layout.objects):
            fingers = [f"{arm}/{side}_finger" for side in ("left", "right")]
            sensed = [finger for finger in fingers if frozenset((name, finger)) in self.layout.contacts]
            if sensed:
                gripping[arm] |= jnp.stack([self.touching(world, name, finger) for finger in sensed]).all()
        return self.robot.squeezed(world.physics, gripping)

    def clip_action(self, action: jax.Array) -> jax.Array:
        return super().clip_action(self.controller.before_clipping(action))

    def from_default_control(self, obs: Observation, action: jax.Array) -> jax.Array:
        if self.control == next(iter(self.robot.controllers)):
            return action
        return self.controller.from_default(obs, action)

    def simulate(self, world: World, action: jax.Array) -> Transition:
        physics, controls, target = self.controller.apply(self.scene, world.physics, world.target, action)
        physics, fault = self.step_physics(physics, controls)
        world = dataclasses.replace(world, physics=physics, target=target)
        changes = self.remember(world)
        for name in changes:
            check_choice("entry of `memory`", name, self.memory)
        memory = world.memory | {name: jnp.asarray(value, jnp.float32) for name, value in changes.items()}
        world = dataclasses.replace(world, memory=memory)
        reward, success = self.score(world, action)
        return Transition(world, jnp.asarray(reward, jnp.float32), jnp.asarray(success, bool), fault)

    def measure(self, world: World) -> Observation:
        parts = [jnp.ravel(part).astype(jnp.float32) for part in self.state_parts(world).values()]
        robot = self.robot.measure(self.scene, world.physics)
        return robot | {"environment_state": jnp.concatenate(parts)} if parts else robot

    @shared_by_equals
    def _state_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {}  # JAX would sort a dict that is returned

        def trace(spawn: jax.Array) -> None:
            shapes.update({name: jnp.shape(part) for name, part in self.state_parts(self.place(spawn)).items()})

        jax.eval_shape(trace, jax.ShapeDtypeStruct((self.spawn_size,), np.float32))
        return shapes
