"""Generated textures: checks, stripes, dots and noise. They need no texture coordinates and no memory."""

# mypy: disable-error-code="arg-type, index, misc, operator, valid-type"

import warp as wp

from jaxenvs.rendering.meshes import longest_axis

Pattern = wp.types.vector(6, float)
"""A row of `Appearance.texture`."""

_CHECKS, _STRIPES, _DOTS, _NOISE, _KINDS = range(5)


@wp.func
def _wave(phase: float) -> float:
    """Return a triangle wave of period 1 and slope 1, from -0.25 to 0.25."""
    return wp.abs(phase - wp.floor(phase) - 0.5) - 0.25


@wp.func
def _edge(distance: float, blur: float) -> float:
    """Return a step from -1 to 1 that takes `blur` to rise."""
    return wp.clamp(2.0 * distance / blur, -1.0, 1.0)


@wp.func
def _lattice(x: float, y: float) -> float:
    return wp.randf(wp.rand_init(int(x), int(y)), -1.0, 1.0)


@wp.func
def _noise(u: float, v: float) -> float:
    """Return value noise, from -1 to 1."""
    x, y = wp.floor(u), wp.floor(v)
    right, up = wp.smoothstep(0.0, 1.0, u - x), wp.smoothstep(0.0, 1.0, v - y)
    low = wp.lerp(_lattice(x, y), _lattice(x + 1.0, y), right)
    return wp.lerp(low, wp.lerp(_lattice(x, y + 1.0), _lattice(x + 1.0, y + 1.0), right), up)


@wp.func
def share(pattern: Pattern, point: wp.vec3, normal: wp.vec3, blur: float) -> float:
    """Return how much of a pattern's colour a point takes. It is projected along the axis nearest to the normal.

    `blur` is the length of surface that a pixel covers. Finer detail fades to its mean, so it does not alias.
    """
    if pattern[3] == 0.0:
        return 0.0
    axis = longest_axis(normal)
    x, y = point[(axis + 1) % 3] / pattern[4], point[(axis + 2) % 3] / pattern[4]
    kind = wp.min(int(pattern[5] * float(_KINDS)), _KINDS - 1)
    slope = 2.0 * (pattern[5] * float(_KINDS) - float(kind)) - 1.0  # the tangent of half of the pattern's turn
    cos, sin = (1.0 - slope * slope) / (1.0 + slope * slope), 2.0 * slope / (1.0 + slope * slope)
    u, v, width = cos * x + sin * y + 100.0 * slope, cos * y - sin * x, wp.max(blur / pattern[4], 1.0e-3)
    if kind == _CHECKS:
        value = _edge(_wave(u), width) * _edge(_wave(v), width)
    elif kind == _STRIPES:
        value = _edge(_wave(u), width)
    elif kind == _DOTS:  # which cover half of the surface, as the others do
        value = _edge(0.4 - wp.length(wp.vec2(_wave(u) + 0.25, _wave(v) + 0.25)), width)
    else:
        value = wp.clamp(2.0 * _noise(2.0 * u, 2.0 * v), -1.0, 1.0)
    return pattern[3] * (0.5 + 0.5 * value * wp.clamp(2.0 - 3.0 * width, 0.0, 1.0))
