"""What the xArm camera sees."""

import functools

import mujoco
import numpy as np

from jaxenvs.rendering import Visual
from jaxenvs.tasks.xarm import scene

CAMERAS = ("camera0",)


@functools.cache
def visual(task: str) -> Visual:
    """Return the look of a scene. If that has a goal disc, `qpos` ends with three more numbers: its position."""
    spec = scene.stock(task)
    if disc := spec.site("target0"):
        goal = spec.worldbody.add_body()
        goal.add_geom(type=disc.type, size=disc.size, rgba=disc.rgba)
        for axis in np.eye(3):
            goal.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, limited=False)
        spec.delete(disc)
    return Visual.of(spec)
