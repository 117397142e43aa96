"""How a task is described to LeRobot, alike in an evaluation and in a dataset."""

import dataclasses
import fractions
import numbers
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs import spaces
from jaxenvs.core import Env, Observation, State
from jaxenvs.core.seeds import keys
from jaxenvs.runners.inspection import state_shapes
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.reference import View
from jaxenvs.transforms import Flatten, Transform
from jaxenvs.transforms.trees import unbounded

_DEFAULT_FPS = 30  # LeRobot's


@numbers.Rational.register
class _FractionalRate(float):
    """A rate such as xArm's 12.5 steps a second. Rounding it would make every timestamp wrong.

    LeRobot writes its rate to JSON, which refuses a `Fraction`, and hands it to PyAV, which refuses a plain float.
    """

    @property
    def numerator(self) -> int:
        return self._fraction.numerator

    @property
    def denominator(self) -> int:
        return self._fraction.denominator

    @property
    def _fraction(self) -> fractions.Fraction:
        return fractions.Fraction(float(self)).limit_denominator(1000)  # the encoder takes small terms only


@dataclasses.dataclass(frozen=True)
class Completed(Transform):
    """Gives a task's observation the entries that LeRobot's policies read, where it lacks them.

    "pixels" shows the task's cameras. The whole "state" observation, as one vector, stands in for a missing
    "agent_pos", and is the "environment_state" of a task without a camera.

    Attributes:
        always_pixels: Whether a task without a camera shows a black image, since `lerobot-eval` insists on videos.
    """

    always_pixels: bool = False

    def observation_space(self, env: Env) -> spaces.Dict:
        return unbounded(jax.eval_shape(lambda: self.observe(env, env.start(keys(0), None)[0])[1]))

    def observe(self, env: Env, state: State) -> tuple[State, Observation]:
        task: Any = env.unwrapped
        measured: Any = env.state_obs(state)
        whole = Flatten().convert(measured)["state"]
        state, own = (state, {}) if task.obs_type == "state" else env.observe(state)
        obs = {"agent_pos": jnp.ravel(measured.get("agent_pos", whole)), **own}
        if not task.camera_names:
            black = {"pixels": jnp.zeros((*task.image_size, 3), jnp.uint8)} if self.always_pixels else {}
            return state, obs | black | {"environment_state": whole}
        if "pixels" not in obs:
            images = {camera: env.render(state, camera) for camera in task.cameras}
            obs["pixels"] = images if task.pixels_by_camera else images[task.cameras[0]]
        return state, obs


def view(task: Task, always_pixels: bool = False) -> View:
    """Return what a policy is shown by default: images and "agent_pos", or what stands in for those."""
    own = "pixels_agent_pos" in task.obs_types and task.camera_names and "agent_pos" in state_shapes(task)
    return View("pixels_agent_pos" if own else "state", transform=Completed(always_pixels))


def settings(name: str, task: Task) -> dict[str, Any]:
    """Return the task's `fps`, `control_mode`, `semantics`, `state_names`, `action_names` and `robot_type`."""
    mode = "position" if task.absolute_actions else "eef_pose" if getattr(task, "control", None) == "ee" else "delta"
    rate = round(1 / task.step_seconds, 9) if hasattr(task, "step_seconds") else float(_DEFAULT_FPS)
    return {
        "fps": int(rate) if rate.is_integer() else _FractionalRate(rate),
        "control_mode": mode,
        "semantics": f"{task.robot_type or name}-{mode}-v1".replace("_", "-"),
        "state_names": _names(task, "state_names", state_shapes(task).get("agent_pos")),
        "action_names": _names(task, "action_names", task.action_space),
        "robot_type": task.robot_type or "",
    }


def _names(task: Task, attribute: str, vector: Any) -> tuple[str, ...]:
    names = () if vector is None else tuple(getattr(task, attribute) or ())
    if names and (len(names),) != vector.shape:
        raise ValueError(f"{type(task).__name__}.{attribute} has {len(names)} names for the shape {vector.shape}.")
    return names
