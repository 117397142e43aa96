"""The xArm as a part of a task."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core import Observation
from jaxenvs.core.adapters import Adapter
from jaxenvs.physics import Controls, PhysicsState, Scene, editing
from jaxenvs.robots.base import Controller, Part, Robot, arm_parts
from jaxenvs.robots.xarm import hand, handling, learning, shapes, substep

# The joints that hold the open hand still, pointing down, with its grasp point at (1.4, 0.3, 0.7).
_HOME = (0.02867, -0.17185, 0.03848, 0.33117, 0.01364, 0.50291, 0.05463)

# In front of the flange, tilted by 20 degrees towards the grasp point, with the fingers at the bottom of the image.
_WRIST_CAMERA = {"pos": [0.08, 0, 0.01], "xyaxes": [0, 1, 0, 0.94, 0, 0.34], "fovy": 70}

# The contact parameters of gym-xarm's cubes.
_CUBE = {"density": 50000, "condim": 4, "friction": [1, 1, 1], "solimp": [1, 1, 1, 0.5, 2]}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Xarm(Robot):
    """A seven-joint arm whose hand points down and is moved in straight lines, at 12.5 steps a second.

    The table top is at z = `table_height`, and the hand works above it from x = 1.25 to 1.7 and from y = 0 to 0.6.
    `agent_pos` (4) is the point between the fingers, and then the knuckle's angle (0 open, 0.85 closed).

    Attributes:
        file: One of gym-xarm's scenes, with its objects and its hand's great force. By default the table is empty, and
            the hand suits objects of ordinary weight.
        gripper: Whether actions drive the gripper. Otherwise it closes.
        step_seconds: The simulated time of one step.
        substeps: Of one step. The reference takes 40.
        weld_trims: Factors on the time constant and the damping ratio of the hand's weld, fitted for these substeps so
            that a move in free space ends where the reference's does, and at its speed.
        drift_share: How much of `drift.velocity_product` a step shows, fitted likewise.
        max_contacts: See `Scene`.
        max_rows: See `Scene`.
    """

    name = "xarm"
    arms = ("arm",)
    parts: ClassVar[Mapping[str, Part]] = {"table": Part(mujoco.mjtObj.mjOBJ_BODY, "table0")} | arm_parts(
        "arm", "link0", "left_finger", "right_finger"
    )
    observed_box = ((0.5, -1, 0), (2.5, 1.5, 1.7))
    image_size = (84, 84)
    state_names = hand.NAMES
    cameras = ("camera0", "wrist")
    bare_image = True
    table_height: ClassVar[float] = 0.5425

    file: str | None = None
    gripper: bool = True
    step_seconds: float = 0.08
    substeps: int = 10
    weld_trims: tuple[float, float] = (0.95, 1.042)
    drift_share: float = 0.06
    max_contacts: int = 80
    max_rows: int = 336

    @property
    def controllers(self) -> Mapping[str, Controller]:
        return {"ee_delta": hand.HandMoves(self.gripper, self.drift_share)}

    @property
    def segments(self) -> Mapping[str, str]:
        return {**super().segments, "floor0": "floor", "pedestal0": "pedestal"}

    def load(self) -> mujoco.MjSpec:
        spec = editing.load("xarm", self.file or "lift.xml")
        spec.option.timestep = self.step_seconds / substep.REFERENCE_SUBSTEPS
        spec.body("link7").add_camera(name="wrist", **_WRIST_CAMERA)
        if not self.file:
            spec.delete(spec.body("object"))
            handling.weaken_arm(spec)
            handling.restore_defaults(spec)
        return spec

    def simplify(self, spec: mujoco.MjSpec) -> None:
        if self.file:
            shapes.add_all(spec, mujoco.MjSpec().worldbody.add_geom(**_CUBE))
        else:
            handling.add_shapes(spec)

    def compile(self, spec: mujoco.MjSpec) -> Scene:
        for link in hand.LINKS:  # every link turns about its own z
            editing.add_frame_sensors(spec, mujoco.mjtObj.mjOBJ_XBODY, link, "position", "axis")
        editing.add_frame_sensors(spec, mujoco.mjtObj.mjOBJ_XBODY, "link7", "quaternion")
        editing.add_frame_sensors(spec, mujoco.mjtObj.mjOBJ_SITE, "grasp", "position", "velocity")
        editing.drop_meshes(spec, "xarm")
        substep.lengthen(spec, self.substeps, self.weld_trims)
        model = compile_welded(spec)
        # In MuJoCo 2.3.7 a weld's turning rows took their softness from the bodies' mass, not from their inertia. The
        # wrist is nineteen times stiffer for it, and without this a move can end 2 mm off.
        welds = _hand_welds(model)
        welded = np.concatenate([model.eq_obj1id[welds], model.eq_obj2id[welds]])
        model.body_invweight0[welded, 1] = model.body_invweight0[welded, 0]
        if not self.file:
            handling.suit_objects(model)
        return Scene(model, self.substeps, self.max_contacts, self.max_rows)

    def home(self, scene: Scene) -> np.ndarray:
        return np.concatenate([_HOME, scene.model.qpos0[len(_HOME) :]])

    def resting_controls(self, scene: Scene, physics: PhysicsState) -> Controls:
        pose = (scene.sensor(physics.sensordata, f"link7/{part}") for part in ("position", "quaternion"))
        return Controls(jnp.zeros(2, jnp.float32), *pose)

    def measure(self, scene: Scene, physics: PhysicsState) -> Observation:
        knuckle, read = scene.model.joint("right_outer_knuckle_joint"), scene.sensor
        return {
            "agent_pos": jnp.append(read(physics.sensordata, "grasp/position"), physics.qpos[knuckle.qposadr]),
            "agent_vel": jnp.append(read(physics.sensordata, "grasp/velocity"), physics.qvel[knuckle.dofadr]),
        }

    def gripper_position(self, scene: Scene, physics: PhysicsState, arm: str) -> jax.Array:
        return scene.sensor(physics.sensordata, "grasp/position")

    def policy_adapter(self, control: str, objects: Callable[[Observation], list[jax.Array]]) -> Adapter | None:
        return learning.adapter(objects, len(self.controllers[control].names)) if control == "ee_delta" else None

    def add_object(self, spec: mujoco.MjSpec, name: str, **geom: Any) -> mujoco.MjsBody:
        """Add an ordinary object, or in one of gym-xarm's scenes one that is as dense and hard as its cubes."""
        return super().add_object(spec, name, **(_CUBE if self.file else {}) | geom)


def compile_welded(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a scene, and make the hand's welds hold their frames together, as the reference does."""
    model = spec.compile()
    model.eq_data[_hand_welds(model), :8] = 0, 0, 0, 0, 0, 0, 1, 0  # the last two of the quaternion stay
    return model


def _hand_welds(model: mujoco.MjModel) -> list[int]:
    """Return the reference's welds: the hand's to its mocap target, and the peg's to the hand."""
    firsts = [model.body(name).id for name in ("robot0:mocap2", "right_hand")]
    return np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_WELD) & np.isin(model.eq_obj1id, firsts)).tolist()
