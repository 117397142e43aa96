"""Starts and rules under `randomize={"size": ...}`."""

import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxenvs
from jaxenvs.transforms import StartPool
from tests.helpers import MUJOCO_TASKS, quick_jit
from tests.physics.test_resizing import posed, resized

WIDE = {"size": (0.6, 1.5)}


def clearances(model, qpos):
    """Return the least distance from the free objects to the robot and to the rest of the scene, up to 0.1 m."""
    free = np.isin(model.body_rootid, model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
    data = posed(model, qpos)
    return min((c.dist for c in data.contact if free[model.geom_bodyid[c.geom]].any()), default=0.1)
