"""Which point of a camera's frame each place in its image shows."""

import mujoco
import numpy as np

from jaxenvs._internal.checks import check_choice
from jaxenvs.rendering.sizes import Size

SAMPLES = ((-0.125, 0.375), (0.375, 0.125), (-0.375, -0.125), (0.125, -0.375))
"""OpenGL's four samples, as offsets right and down from a pixel's centre."""

DEPTH_OFFSET = SAMPLES[0]
"""Where a pixel's depth and segment are taken: this many pixels right and down from its centre."""


def check_camera(model: mujoco.MjModel, camera: str) -> None:
    """Raise ValueError unless a model has a pinhole camera of this name."""
    check_choice("camera", camera, [name for index in range(model.ncam) if (name := model.camera(index).name)])
    projection = mujoco.mjtProjection(model.cam_projection[model.camera(camera).id])
    if projection != mujoco.mjtProjection.mjPROJ_PERSPECTIVE:
        kind = projection.name.removeprefix("mjPROJ_").lower()
        raise ValueError(f'The camera {camera!r} is {kind}. Only those with projection="perspective" can be rendered.')


def intrinsics(model: mujoco.MjModel, camera: str, size: Size) -> tuple[float, float, float, float]:
    """Return the focal lengths and the principal point in pixels, x first. The top left pixel's centre is (0, 0).

    As in MuJoCo, a camera with a sensor size stretches its view over the image, and any other has square pixels.
    """
    fixed = mujoco.MjvCamera()
    fixed.type, fixed.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(camera).id
    frustum = np.zeros((3, 2), np.float32)
    mujoco.mjv_cameraFrustum(*frustum, model, fixed)
    (top, bottom), (left, right), (near, _) = frustum.tolist()
    height, width = size
    if not left + right:
        left = right = top * width / height
    across, down = width / (left + right), height / (top + bottom)
    return near * across, near * down, left * across - 0.5, top * down - 0.5
