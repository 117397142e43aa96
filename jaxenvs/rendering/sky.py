"""What is beyond the geoms: the skybox, and the haze where an infinite plane meets it."""

# mypy: disable-error-code="arg-type, index, misc, operator"

import mujoco
import numpy as np
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering.visual import Visual

_SHARE_OF_FAR = 0.7


@wp.struct
class Sky:
    """MuJoCo paints a skybox on an upright cylinder around the camera, which hides all that is outside it."""

    texture: int  # or -1 if it is all one colour
    colour: wp.vec3
    radius: float
    ground: int  # the plane that has haze, or -1
    haze: float
    haze_colour: wp.vec3


def build(visual: Visual) -> Sky:
    """Return a scene's sky. Without a skybox it is black and hides nothing."""
    model, sky = visual.model, Sky()
    sky.texture, sky.ground, sky.radius = -1, -1, mujoco.mjMAXVAL
    if visual.sky >= 0:
        pixels = mjx_private.texture_pixels(model, visual.sky)
        sky.texture = -1 if (pixels == pixels[0, 0]).all() else visual.sky
        sky.colour = wp.vec3(np.resize(pixels[0, 0], 3) / 255)
        sky.radius = _SHARE_OF_FAR * model.vis.map.zfar * model.stat.extent
        sky.ground = next((int(plane) for plane in visual.planes if not model.geom_size[plane, :2].any()), -1)
        sky.haze, sky.haze_colour = model.vis.map.haze, wp.vec3(model.vis.rgba.haze[:3])
    return sky


@wp.func
def hides(sky: Sky, offset: wp.vec3) -> bool:
    """Return whether the sky is in front of a point that is this far from the camera."""
    return wp.max(wp.length(wp.vec2(offset[0], offset[1])), wp.abs(offset[2])) > sky.radius


@wp.func
def haze(sky: Sky, height: float, descent: float, distance: float) -> float:
    """Return the alpha of the haze before a point, seen from `height` along a unit vector that falls by `descent`.

    Haze is a cone from the ground up to the horizon. It is opaque where it hides the ground's edge.
    """
    if height <= 0.0 or descent <= 0.0 or sky.haze <= 0.0:
        return 0.0
    level = wp.sqrt(wp.max(1.0 - descent * descent, 0.0))
    drop = descent * sky.radius / (height * level + descent * sky.radius * sky.haze)  # as a share of the height
    if drop >= 1.0 or distance * descent < drop * height:
        return 0.0
    return (1.0 + sky.haze) * wp.min(drop, (1.0 - drop) / sky.haze)
