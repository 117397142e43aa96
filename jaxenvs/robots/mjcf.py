"""Any MJCF file as a robot."""

import dataclasses
import functools
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs import spaces
from jaxenvs._internal.checks import check_choice
from jaxenvs.arithmetic import product
from jaxenvs.core import Observation
from jaxenvs.physics import Controls, PhysicsState, Scene
from jaxenvs.robots.base import Controller, Robot


@dataclasses.dataclass(frozen=True)
class Actuators(Controller):
    """An action is the actuators' controls, in the file's own units and within their `ctrlrange`, if they have one."""

    names: tuple[str, ...] = ()

    def action_space(self, scene: Scene) -> spaces.Box:
        model = scene.model
        low, high = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, [-np.inf, np.inf]).T
        return spaces.Box(low, high, (model.nu,))

    def apply(
        self, scene: Scene, physics: PhysicsState, target: Any, action: jax.Array
    ) -> tuple[PhysicsState, Controls, Any]:
        return physics, Controls(action), target

    def holding(self, scene: Scene, physics: PhysicsState, resting: Controls) -> jax.Array:
        """Return the `resting` controls, but with every position servo of a joint aimed at where that joint is."""
        model, ctrl = scene.model, resting.ctrl
        servos = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_ctrlnum == 1)
        servos &= (model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE) & (model.actuator_biasprm[:, 1] < 0)
        servos &= (model.actuator_gainprm[:, 0] != 0) & (model.actuator_dyntype != mujoco.mjtDyn.mjDYN_INTEGRATOR)
        for servo in map(model.actuator, np.flatnonzero(servos)):
            if (joint := model.joint(servo.trnid[0])).qpos0.size == 1:
                offset, slope = (-servo.biasprm[:2] * [1, servo.gear[0]] / servo.gainprm[0]).astype(np.float32)
                aim = offset + product(slope, physics.qpos[joint.qposadr[0]])
                ctrl = ctrl.at[model.actuator_ctrladr[servo.id]].set(aim)
        return ctrl


@dataclasses.dataclass(frozen=True)
class Mjcf(Robot):
    """The scene of an MJCF file, as it is written. The file is read on first use.

    "agent_pos" and "agent_vel" have the file's joints in order, apart from the free ones: those bodies are objects.

    Attributes:
        path: The file.
        step_seconds: The simulated time of one step. The file's `timestep` is shortened if it does not divide this.
        start: Where episodes start: a keyframe's name, or positions by joint name. By default the keyframe "home", or
            else the pose in which the file is written.
        max_contacts: See `Scene`.
        max_rows: See `Scene`.
    """

    path: str | os.PathLike[str]
    _: dataclasses.KW_ONLY
    step_seconds: float = 0.02
    start: str | Mapping[str, Any] | None = None
    max_contacts: int = 0
    max_rows: int = 0

    name: ClassVar[Any] = property(lambda self: self._model.names.partition(b"\0")[0].decode())

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", str(Path(self.path).absolute()))
        if not Path(self.path).is_file():
            raise FileNotFoundError(f"There is no MJCF file {self.path}.")
        if not 0 < self.step_seconds < math.inf:
            raise ValueError(f"step_seconds must be positive, got {self.step_seconds!r}.")

    @property
    def state_names(self) -> tuple[str, ...]:
        return tuple(entry for name in self._joints for entry in _entries(name, self._model.joint(name).qpos0.size))

    @property
    def controllers(self) -> Mapping[str, Controller]:
        model = self._model
        actuators = [(model.actuator(index).name, size) for index, size in enumerate(model.actuator_ctrlnum)]
        return {"actuators": Actuators(tuple(entry for actuator in actuators for entry in _entries(*actuator)))}

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(self._model.camera(index).name for index in range(self._model.ncam))

    def load(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_file(str(self.path))
        for kind, elements in (("joint", spec.joints), ("actuator", spec.actuators), ("camera", spec.cameras)):
            for index, element in enumerate(elements):
                element.name = element.name or f"{kind} {index}"
        return spec

    def compile(self, spec: mujoco.MjSpec) -> Scene:
        substeps = math.ceil(self.step_seconds / spec.option.timestep - 1e-6)
        spec.option.timestep = self.step_seconds / substeps
        model = spec.compile()
        if model.nu != self._model.nu or not all(map(spec.joint, self._joints)):
            raise ValueError(
                "`build` may not add or remove actuators, or remove joints. Do that in the `load` of a subclass."
            )
        return Scene(model, substeps, self.max_contacts, self.max_rows)

    def home(self, scene: Scene) -> np.ndarray:
        data, names = mujoco.MjData(scene.model), _joint_names(scene.model)
        for name, position in self._start_positions().items():
            if name in names:  # `build` may have removed an object
                data.joint(name).qpos = position
        return np.array(data.qpos)

    def resting_controls(self, scene: Scene, physics: PhysicsState) -> Controls:
        """Return the keyframe's controls, or zero. A file does not say which would hold another pose."""
        key = self._keyframe()
        return Controls(jnp.float32(self._model.key(key).ctrl if key else np.zeros(scene.model.nu)))

    def measure(self, scene: Scene, physics: PhysicsState) -> Observation:
        joints = [scene.model.joint(name) for name in self._joints]
        positions = [joint.qposadr[0] + entry for joint in joints for entry in range(joint.qpos0.size)]
        speeds = [joint.dofadr[0] + entry for joint in joints for entry in range(joint.armature.size)]
        return {"agent_pos": physics.qpos[np.array(positions, int)], "agent_vel": physics.qvel[np.array(speeds, int)]}

    @functools.cached_property
    def _model(self) -> mujoco.MjModel:
        """The file alone, without what a task builds on it."""
        return self.load().compile()

    @property
    def _joints(self) -> list[str]:
        free = self._model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
        return [name for name, is_free in zip(_joint_names(self._model), free, strict=True) if not is_free]

    def _keyframe(self) -> str | None:
        keys = [self._model.key(index).name for index in range(self._model.nkey)]
        if isinstance(self.start, str):
            check_choice("keyframe", self.start, list(filter(None, keys)))
            return self.start
        return "home" if "home" in keys else None

    def _start_positions(self) -> dict[str, Any]:
        model, positions, names = self._model, {}, _joint_names(self._model)
        if key := self._keyframe():
            positions = dict(zip(names, np.split(model.key(key).qpos, model.jnt_qposadr[1:]), strict=True))
        for name, position in self.start.items() if isinstance(self.start, Mapping) else ():
            check_choice("joint", name, names)
            if np.size(position) != (size := model.joint(name).qpos0.size):
                raise ValueError(f"The joint {name!r} has {size} numbers as its position, got {position!r}.")
            positions[name] = position
        return positions


def _joint_names(model: mujoco.MjModel) -> list[str]:
    return [model.joint(index).name for index in range(model.njnt)]


def _entries(name: str, size: int) -> list[str]:
    return [name] if size == 1 else [f"{name}/{index}" for index in range(size)]
