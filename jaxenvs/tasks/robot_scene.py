"""A robot task's scene: how it is described, and what can be asked of its worlds by name."""

import abc
import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenvs import rendering
from jaxenvs._internal.arrays import split
from jaxenvs._internal.checks import check_choice
from jaxenvs._internal.values import shared_by_equals
from jaxenvs.physics import PhysicsState, Scene
from jaxenvs.physics.scaling import QUANTITIES
from jaxenvs.rendering import Picture, Size, Visual
from jaxenvs.rendering.appearance import Appearance
from jaxenvs.rendering.display import Display
from jaxenvs.robots import Robot
from jaxenvs.tasks import building
from jaxenvs.tasks.mujoco_task import MujocoTask
from jaxenvs.tasks.randomization import LOOKS

UPRIGHT = np.array([1, 0, 0, 0], np.float32)

_COLOR_WORD = re.compile(r"(?i)\b(red|green|blue|yellow|orange|purple|pink|brown|black|white|gr[ae]y|colou?r\w*)\b")


@struct.dataclass
class World:
    """One world of a `RobotTask`.

    Attributes:
        physics: The simulation.
        spawn: The start that it began from, which holds any goal.
        target: What the robot's controller remembers.
        memory: What the task remembers, by name.
        appearance: What `randomize` sampled for the cameras, as in `info`.
    """

    physics: PhysicsState
    spawn: jax.Array
    target: Any = None
    memory: dict[str, jax.Array] = struct.field(default_factory=dict)
    appearance: dict[str, jax.Array] = struct.field(default_factory=dict)


class RobotScene(MujocoTask):
    """The part of `RobotTask` that knows the scene.

    An object is a body with a free joint. A pose is a position in metres and then a w-first quaternion.
    """

    spawn_parts: ClassVar[Mapping[str, int] | None] = None
    """The size of each part of a spawn, by name. By default it has the pose (7) of every object.

    A part that is named like an object is its pose (7) or position (3). One that is named like a site of the world is
    a marker (3), which cameras show there. Any other is the task's to read, with `spawned`.
    """

    contacts: ClassVar[Sequence[tuple[str, str]] | None] = None
    """The pairs that `touching` can be asked about, of the robot's `parts`, bodies and geoms. By default every object
    with each of those `parts` and with each other object."""

    randomizable: ClassVar[Any] = property(lambda self: (*QUANTITIES, *(LOOKS if self.camera_names else ())))
    segments: ClassVar[Any] = property(lambda self: self.visual.segments)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "scene" in vars(cls):
            raise TypeError(f"{cls.__name__} defines `scene`, which its cameras would not see. Edit it in `build`.")

    @property
    @abc.abstractmethod
    def robot(self) -> Robot:
        """The robot, such as `jaxenvs.robots.Aloha()`."""

    def build(self, spec: mujoco.MjSpec) -> None:
        """Add objects, sites and sensors to the robot's scene, or change it. The physics and the cameras get them."""

    def simplify(self, spec: mujoco.MjSpec) -> None:
        """Edit what `build` made for the physics alone. By default the robot gets its collision shapes."""
        self.robot.simplify(spec)

    def home(self) -> np.ndarray:
        """Return the `qpos` that episodes start from, before their objects are placed."""
        return self.robot.home(self.scene)

    @shared_by_equals
    def layout(self) -> building.Layout:
        """The scene, and where its things are."""
        return building.layout(self.robot, self.build, self.simplify, self.contacts)

    @property
    def scene(self) -> Scene:
        return self.layout.scene

    @property
    def visual(self) -> Visual:
        """What the cameras see. Its `qpos` ends with the position of each marker."""
        return self._visual_and_markers[0]

    def pose(self, world: World, name: str) -> jax.Array:
        """Return an object's position and quaternion (7)."""
        check_choice("object", name, self.layout.objects)
        return world.physics.qpos[self.layout.objects[name] :][:7]

    def velocity(self, world: World, name: str) -> jax.Array:
        """Return an object's velocity in the world frame, and then its spin in its own (6)."""
        check_choice("object", name, self.layout.objects)
        return world.physics.qvel[self.scene.model.body(name).dofadr[0] :][:6]

    def position(self, world: World, name: str) -> jax.Array:
        """Return where an object, a marker or a site that `build` added is."""
        markers = [part for part, size in self._spawn_sizes.items() if size == 3]
        check_choice(
            "object, marker or site", name, dict.fromkeys([*self.layout.objects, *markers, *self.layout.sites])
        )
        if name in self.layout.objects:
            return self.pose(world, name)[:3]
        return self.spawned(world)[name] if name in markers else self.sensor(world, f"{name}/position")

    def gripper(self, world: World, arm: str | None = None) -> jax.Array:
        """Return the point between an arm's fingers. A robot with one arm needs no name."""
        return self.robot.gripper_position(self.scene, world.physics, self._arm(arm))

    def count_contacts(self, world: World, first: str, second: str) -> jax.Array:
        """Return the number of contacts between two things that are in `contacts`."""
        if (pair := frozenset((first, second))) not in self.layout.contacts:
            known = "; ".join(self.layout.contacts.values()) or "nothing"
            raise ValueError(f"Contacts of {first!r} with {second!r} are not sensed: see `contacts`. Sensed: {known}.")
        return self.sensor(world, self.layout.contacts[pair])[0]

    def touching(self, world: World, first: str, second: str) -> jax.Array:
        """Return whether two things touch, such as "cube" and "table", or "cube" and any part of "left_arm"."""
        return self.count_contacts(world, first, second) > 0

    def grasps(self, world: World, name: str, arm: str | None = None) -> jax.Array:
        """Return whether both fingers of an arm touch an object."""
        left, right = (self.touching(world, name, f"{self._arm(arm)}/{side}_finger") for side in ("left", "right"))
        return left & right

    def sensor(self, world: World, name: str) -> jax.Array:
        """Return a sensor's reading."""
        return self.scene.sensor(world.physics.sensordata, name)

    def spawned(self, world: World) -> dict[str, jax.Array]:
        """Return the parts of the spawn that a world began from."""
        return split(world.spawn, {name: (size,) for name, size in self._spawn_sizes.items()})

    def pack_spawn(self, **parts: ArrayLike) -> jax.Array:
        """Return the spawn with these parts. An object's position alone stands for an upright pose."""
        if parts.keys() != self._spawn_sizes.keys():
            raise ValueError(f"The spawn's parts are {dict(self._spawn_sizes)}, got {', '.join(parts) or 'none'}.")
        vectors = []
        for name, size in self._spawn_sizes.items():
            vector = jnp.ravel(jnp.asarray(parts[name], jnp.float32))
            vectors.append(jnp.concatenate([vector, UPRIGHT]) if (len(vector), size) == (3, 7) else vector)
            if len(vectors[-1]) != size:
                raise ValueError(f"The spawn's part {name!r} has {size} numbers, got {len(vector)}.")
        return jnp.concatenate([np.zeros(0, np.float32), *vectors])

    def display(self, world: World, camera: str | None = None) -> Display:
        """Return a world as shapes, with what `randomize` sampled for it and for this camera."""
        visual, markers = self._visual_and_markers
        qpos = jnp.concatenate([world.physics.qpos, *(self.position(world, name) for name in markers)])
        sampled = self.appearance_sampler.appearance(world.appearance, camera) if world.appearance else Appearance()
        return Display(visual, qpos, sampled._replace(size=world.physics.scales.get("size")))

    def draw(self, world: World, camera: str, size: Size, depth: bool) -> Picture:
        shown = self.display(world, camera)
        options: dict[str, Any] = {"segmentation": self.segmentation, "appearance": shown.appearance}
        return rendering.draw(shown.visual, shown.qpos, camera, size, depth, **options)

    def calibration(self, world: World, camera: str, size: Size) -> tuple[jax.Array, jax.Array]:
        shown = self.display(world, camera)
        return rendering.camera_matrices(shown.visual, shown.qpos, camera, size, appearance=shown.appearance)

    @property
    def known_by_color(self) -> Collection[str]:
        """By default the objects and markers, if an instruction names a colour."""
        sentences = [self.instruction] if isinstance(self.instruction, str) else self.instruction
        return [*self.layout.objects, *self._spawn_sizes] if any(map(_COLOR_WORD.search, sentences)) else ()

    @property
    def pixels_by_camera(self) -> bool:
        return len(self.cameras if self.robot.bare_image else self.camera_names) > 1

    def vary(self, world: World, key: jax.Array) -> World:
        world = super().vary(world, key)
        if not dict(self.randomize).keys() & set(LOOKS):  # which spares building the visual
            return world
        return dataclasses.replace(world, appearance=self.appearance_sampler(key))

    def describe(self, world: World) -> dict[str, jax.Array]:
        return super().describe(world) | world.appearance

    @property
    def _spawn_sizes(self) -> Mapping[str, int]:
        return dict.fromkeys(self.layout.objects, 7) if self.spawn_parts is None else self.spawn_parts

    @shared_by_equals
    def _visual_and_markers(self) -> tuple[Visual, list[str]]:
        return building.visual(self.robot, self.build, self._spawn_sizes)

    def _arm(self, arm: str | None) -> str:
        if arm is None and len(self.robot.arms) == 1:
            return self.robot.arms[0]
        check_choice("arm", arm, self.robot.arms)
        return str(arm)
