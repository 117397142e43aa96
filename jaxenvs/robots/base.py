"""What a robot is to a task: a scene to build on, ways to be driven, and what can be read of it."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import mujoco
import numpy as np

from jaxenvs import spaces
from jaxenvs._internal.values import Value
from jaxenvs.core import Observation
from jaxenvs.core.adapters import Adapter
from jaxenvs.physics import Controls, PhysicsState, Scene
from jaxenvs.rendering import Size


class Part(NamedTuple):
    """Something that can be touched: a geom, a body, or as `mjOBJ_XBODY` a body with all that hangs from it."""

    kind: mujoco.mjtObj
    name: str


class Controller(Value):
    """Turns actions into the engine's controls. What it remembers between steps is its `target`."""

    absolute: ClassVar[bool] = False
    """Whether an action is a target for "agent_pos"."""

    least_lead: ClassVar[Any] = None
    """How far such a target must be able to lead "agent_pos" to work under load."""

    @property
    @abc.abstractmethod
    def names(self) -> tuple[str, ...]:
        """The name of each entry of an action."""

    @abc.abstractmethod
    def action_space(self, scene: Scene) -> spaces.Box:
        """Return the space of one action."""

    def hold(self, scene: Scene, physics: PhysicsState) -> Any:
        """Return the target that keeps the robot where it is, or None if the controller remembers nothing."""
        return None

    def before_clipping(self, action: jax.Array) -> jax.Array:
        """Rescale any part of an action whose meaning would change if its entries were clipped one by one."""
        return action

    def from_default(self, obs: Observation, action: jax.Array) -> jax.Array:
        """Return the action that stands for one of the robot's default controller, as experts give them."""
        raise NotImplementedError(f"{type(self).__name__} has no `from_default`, so it cannot follow an expert.")

    @abc.abstractmethod
    def apply(
        self, scene: Scene, physics: PhysicsState, target: Any, action: jax.Array
    ) -> tuple[PhysicsState, Controls, Any]:
        """Return the state to step from, the controls to hold during the step, and the new target."""


class Robot(Value):
    """A robot with its table and cameras. Positions are in metres, in the world frame."""

    name: ClassVar[str]

    arms: ClassVar[tuple[str, ...]] = ()
    """Each is one of the `parts`, as are its "ARM/left_finger" and "ARM/right_finger"."""

    parts: ClassVar[Mapping[str, Part]] = {}
    """What a task can ask about touching, by name."""

    observed_box: ClassVar[Any] = (-np.inf, np.inf)
    """The lowest and the highest position of an object that is observed, so that a lost one stays in range."""

    image_size: ClassVar[Size] = (96, 96)

    bare_image: ClassVar[bool] = False
    """Whether "pixels" is the image itself, not a dict by camera, when one of several cameras is chosen."""

    training_settings: ClassVar[Mapping[str, Any]] = {}
    """As a task's, for every task on this robot."""

    @property
    @abc.abstractmethod
    def step_seconds(self) -> float:
        """The simulated time of one step."""

    @property
    @abc.abstractmethod
    def state_names(self) -> tuple[str, ...]:
        """The name of each entry of "agent_pos"."""

    @property
    @abc.abstractmethod
    def controllers(self) -> Mapping[str, Controller]:
        """The values of a task's option `control`. The first is the default."""

    @property
    def cameras(self) -> tuple[str, ...]:
        """The cameras of `load`'s scene. The first is the default."""
        return ()

    @property
    def segments(self) -> Mapping[str, str]:
        """What masks call the scene's bodies and geoms, by their own names. By default `parts` without the fingers."""
        return {part.name: name for name, part in self.parts.items() if "/" not in name}

    @abc.abstractmethod
    def load(self) -> mujoco.MjSpec:
        """Return a fresh description of the robot and its surroundings."""

    def simplify(self, spec: mujoco.MjSpec) -> None:
        """Edit a task's description for the physics alone, as by putting primitives in place of meshes."""

    @abc.abstractmethod
    def compile(self, spec: mujoco.MjSpec) -> Scene:
        """Return the scene of a simplified description."""

    def home(self, scene: Scene) -> np.ndarray:
        """Return the `qpos` that episodes start from, before their objects are placed."""
        return np.array(scene.model.qpos0)

    @abc.abstractmethod
    def resting_controls(self, scene: Scene, physics: PhysicsState) -> Controls:
        """Return the controls that ask the robot to stay where it is."""

    @abc.abstractmethod
    def measure(self, scene: Scene, physics: PhysicsState) -> Observation:
        """Return "agent_pos" and "agent_vel"."""

    def squeezed(self, physics: PhysicsState, gripping: Mapping[str, jax.Array]) -> PhysicsState:
        """Return the state with the fingers of the arms that are `gripping` closed, if a grip takes such a target."""
        return physics

    def gripper_position(self, scene: Scene, physics: PhysicsState, arm: str) -> jax.Array:
        """Return the point between the fingers of one of `arms`."""
        raise NotImplementedError(f"{type(self).__name__} has `arms` but no `gripper_position`.")

    def policy_adapter(self, control: str, objects: Callable[[Observation], list[jax.Array]]) -> Adapter | None:
        """Return the terms in which a network best learns to drive one of `controllers`, or None for the plain ones.

        Args:
            control: The controller's name.
            objects: Gives the positions of the task's objects and markers in a "state" observation.
        """
        return None

    def add_object(self, spec: mujoco.MjSpec, name: str, **geom: Any) -> mujoco.MjsBody:
        """Add a loose body of one geom, by default a box, with contact parameters that suit this robot's grip.

        Args:
            spec: The description that `build` is given.
            name: Of the body and of its geom.
            **geom: The attributes of an MJCF geom, such as `size` (half lengths) and `rgba`.
        """
        body = spec.worldbody.add_body(name=name)
        body.add_freejoint()
        body.add_geom(name=name, **{"type": mujoco.mjtGeom.mjGEOM_BOX} | geom)
        return body


def arm_parts(arm: str, root: str, left_finger: str, right_finger: str) -> dict[str, Part]:
    """Return the `Robot.parts` of an arm, from the names of its bodies."""
    return {
        arm: Part(mujoco.mjtObj.mjOBJ_XBODY, root),
        f"{arm}/left_finger": Part(mujoco.mjtObj.mjOBJ_BODY, left_finger),
        f"{arm}/right_finger": Part(mujoco.mjtObj.mjOBJ_BODY, right_finger),
    }
