"""Laying the capsules that stand in for tendons between their sites."""

# mypy: disable-error-code="arg-type, attr-defined, index, misc, operator"

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering.visual import Visual

wp.set_module_options({"enable_backward": False})


@wp.struct
class Strand:
    """As `stand_ins.Strand`."""

    geom: int
    first_site: int
    second_site: int
    start: float
    end: float
    length: float


def layer(visual: Visual, model: Any, data: Any) -> Callable[[], None]:
    """Return the function that lays the tendons in MJX's model and data, after their kinematics."""
    if not visual.strands:
        return lambda: None
    strands = wp.array(np.array(list(visual.strands), Strand.numpy_dtype()), dtype=Strand)
    up = wp.normalize(-wp.vec3(visual.model.opt.gravity))
    inputs = [strands, up, data.site_xpos, data.geom_xpos, data.geom_xquat, model.geom_size]
    return lambda: wp.launch(_lay, (data.nworld, len(strands)), inputs)


@wp.func
def _asinh(x: float) -> float:
    return wp.sign(x) * wp.log(wp.abs(x) + wp.sqrt(x * x + 1.0))


@wp.func
def _along(chord: wp.vec3, up: wp.vec3, length: float, share: float) -> wp.vec3:
    """Return a point of a string from the origin to `chord`. It is a catenary if the string is slack."""
    if length <= 1.001 * wp.length(chord):
        return share * chord
    rise = wp.dot(chord, up)
    span = wp.max(wp.length(chord - rise * up), 1.0e-3 * length)
    level = wp.sqrt(length * length - rise * rise)
    slack = wp.max(level / span, 1.001)
    bend = wp.sqrt(6.0 * (slack - 1.0))
    for _ in range(8):  # Newton's method for sinh(bend) = slack * bend, from above
        bend -= (_asinh(slack * bend) - bend) / (slack / wp.sqrt(1.0 + slack * slack * bend * bend) - 1.0)
    radius, first = 0.5 * span / bend, _asinh(rise / level) - bend
    here = _asinh(wp.sinh(first) + share * length / radius)
    return radius * ((here - first) * (chord - rise * up) / span + (wp.cosh(here) - wp.cosh(first)) * up)


@wp.kernel
def _lay(
    strands: wp.array[Strand],
    up: wp.vec3,
    site_xpos: wp.array2d[wp.vec3],
    geom_xpos: wp.array2d[wp.vec3],
    geom_xquat: wp.array2d[wp.quat],
    geom_size: wp.array2d[wp.vec3],
) -> None:
    """Give each world's capsules their poses and lengths."""
    world, index = wp.tid()
    strand = strands[index]
    origin = site_xpos[world, strand.first_site]
    chord = site_xpos[world, strand.second_site] - origin
    start, end = _along(chord, up, strand.length, strand.start), _along(chord, up, strand.length, strand.end)
    geom_xpos[world, strand.geom] = origin + 0.5 * (start + end)
    geom_xquat[world, strand.geom] = mjx_private.quat_z2vec(end - start)
    geom_size[world, strand.geom] = wp.vec3(geom_size[world, strand.geom][0], 0.5 * wp.length(end - start), 0.0)
