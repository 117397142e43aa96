"""The colour of what a ray hits, as MuJoCo's OpenGL renderer has it, by the lighting functions of MJX's ray caster."""

# A `wp.static` condition removes code only if it stands alone.
# ruff: noqa: SIM102
# mypy: disable-error-code="arg-type, index, misc, operator"

import functools
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering import patterns, rays
from jaxenvs.rendering.inputs import COLOURING
from jaxenvs.rendering.patterns import Pattern
from jaxenvs.rendering.rays import Geometry, Hit
from jaxenvs.rendering.visual import DIRECTIONAL, Visual

wp.set_module_options({"enable_backward": False})

_FAINTEST = 7.0  # a highlight below exp(-7) changes no pixel
_BACKGROUND_DISTANCE = 3.0  # in metres, of the sphere that a pattern on the background seems to be on


class Features(NamedTuple):
    """What a shader is compiled for. The rest costs nothing."""

    shadows: bool
    varied: bool  # whether worlds differ in any of `COLOURING`


@wp.struct
class _Unread:
    """Arrays that MJX's lighting takes for a shadow ray of its own, which it is told not to cast."""

    pairs: wp.array[wp.vec2i]
    floats: wp.array[float]
    turns: wp.array[wp.mat33]
    colours: wp.array[wp.vec4]


@wp.struct
class Palette:
    """What shading reads besides the geometry."""

    # The lights that add more than ambient light. The last is the headlight, which points where the camera does.
    ambient: wp.vec3
    light: wp.array[int]
    direction: wp.array2d[wp.vec3]  # by world
    diffuse: wp.array[wp.vec3]
    specular: wp.array[wp.vec3]
    sun: int  # the one that casts shadows, or -1
    geom_segment: wp.array[int]
    # As in `Appearance`, by world. Those that do not vary are empty.
    color: wp.array2d[wp.vec4]
    texture: wp.array2d[Pattern]
    light_turn: wp.array[wp.vec3]
    light_gain: wp.array[wp.vec3]


class Shading:
    """The lights and paints of a batch of worlds.

    Attributes:
        features: What `shader` needs to compile for.
        palette: What the shader reads. Copy the worlds' rows into the entries that are `varied`, then call `update`.
        shadow_lights: By world, each light that casts shadows: its position and 1, or the direction toward it and 0.
    """

    def __init__(self, visual: Visual, data: Any, varied: Collection[str] = ()) -> None:
        model, count = visual.model, data.nworld
        head, shining = model.vis.headlight, (model.light_diffuse + model.light_specular).any(axis=1)
        self.data, self.palette = data, Palette()
        palette = self.palette
        palette.ambient = wp.vec3(head.ambient + model.light_ambient.sum(axis=0))
        palette.light = wp.array(np.flatnonzero(shining), dtype=int)
        palette.direction = wp.array(np.tile(model.light_dir0[shining], (count, 1, 1)), dtype=wp.vec3)
        palette.diffuse = wp.array(np.vstack([model.light_diffuse[shining], head.diffuse]), dtype=wp.vec3)
        palette.specular = wp.array(np.vstack([model.light_specular[shining], head.specular]), dtype=wp.vec3)
        palette.sun = int(np.flatnonzero(model.light_castshadow[shining]).max(initial=-1))
        palette.geom_segment = wp.array(visual.geom_segment, dtype=int)
        for name in COLOURING:
            kind = Palette.vars[name].type
            shape = (count * (name in varied), len(visual.segments))[: kind.ndim]
            setattr(palette, name, wp.zeros(shape, dtype=kind.dtype))
        self.features = Features(palette.sun >= 0, any(name in varied for name in COLOURING))
        toward = -model.light_dir0[shining][palette.sun : palette.sun + 1]
        self.shadow_lights = wp.array(np.tile(np.pad(toward, ((0, 0), (0, 1))), (count, 1, 1)), dtype=wp.vec4)

    def update(self) -> None:
        """Follow the worlds' poses and rows. It allocates nothing, so a graph can hold it."""
        if len(self.palette.light_turn):
            inputs = [self.palette, self.data.light_xdir, self.shadow_lights]
            wp.launch(_aim_lights, self.palette.direction.shape, inputs)


@wp.kernel
def _aim_lights(palette: Palette, light_xdir: wp.array2d[wp.vec3], shadow_lights: wp.array2d[wp.vec4]) -> None:
    world, lamp = wp.tid()
    turn = wp.quat_from_axis_angle(wp.normalize(palette.light_turn[world]), wp.length(palette.light_turn[world]))
    beam = wp.quat_rotate(turn, light_xdir[world, palette.light[lamp]])
    palette.direction[world, lamp] = beam
    if lamp == palette.sun:
        shadow_lights[world, 0] = wp.vec4(-beam[0], -beam[1], -beam[2], 0.0)


@wp.func
def _corners(g: Geometry, world: int, hit: Hit) -> tuple[wp.mat33, wp.mat33]:
    """Return the positions and the normals of a triangle's corners, as rows."""
    turn = mjx_private.quat_to_mat(g.geom_xquat[world, hit.geom])
    local = wp.transpose(turn) @ hit.normal
    vertex_ids, normal_ids = (
        g.mesh_face[g.mesh_faceadr[hit.mesh] + hit.face],
        g.mesh_facenormal[g.mesh_faceadr[hit.mesh] + hit.face],
    )
    points, normals = wp.mat33(), wp.mat33()
    for corner in range(3):
        points[corner] = (
            g.geom_xpos[world, hit.geom] + turn @ g.mesh_vert[g.mesh_vertadr[hit.mesh] + vertex_ids[corner]]
        )
        normals[corner] = turn @ mjx_private.vertex_normal(
            g.mesh_normal[g.mesh_normaladr[hit.mesh] + normal_ids[corner]], local
        )
    return points, normals


@wp.func
def _highlights(to_eye: wp.mat33, normals: wp.mat33, beam: wp.vec3, shininess: float) -> wp.vec3:
    """Return the strength of a light's highlight at each corner of a triangle.

    OpenGL blends these over the triangle. A highlight worked out at the hit itself would put a bright spot on a table.
    """
    strengths = wp.vec3()
    for corner in range(3):
        alignment = wp.dot(normals[corner], wp.normalize(to_eye[corner] - beam))
        if alignment > 0.0 and shininess * (1.0 - alignment) < _FAINTEST:
            strengths[corner] = wp.pow(alignment, shininess)
    return strengths


@wp.func
def _repaint(
    palette: Palette, world: int, segment: int, own: wp.vec3, point: wp.vec3, normal: wp.vec3, blur: float
) -> wp.vec3:
    """Return a world's colour for a point of a segment's surface, in the surface's frame."""
    colour = wp.vec3(own)
    if palette.color.shape[0]:
        paint = palette.color[world, segment]
        colour = wp.lerp(colour, wp.vec3(paint[0], paint[1], paint[2]), paint[3])
    if palette.texture.shape[0]:
        colour = patterns.apply(palette.texture[world, segment], colour, point, normal, blur)
    return colour


@functools.cache
def shader(geom_types: tuple[int, ...], features: Features) -> wp.Function:
    """Return `shade`, compiled for these kinds of geom and these features alone."""
    is_blocked = rays.blocked(geom_types)
    lighting = mjx_private.make_compute_lighting(mjx_private.make_cast_ray((), True))
    shadows, varied = features.shadows, features.varied

    @wp.func
    def shade(
        g: Geometry, palette: Palette, world: int, camera: int, tile: int, pixel_size: float,
        origin: wp.vec3, direction: wp.vec3, hit: Hit,
    ) -> wp.vec3:  # fmt: skip
        """Return the colour, from 0 to 1, of a camera's ray whose nearest hit is this, which may be none.

        `direction` is a unit vector, and `pixel_size` is a pixel's side at depth 1.
        """
        colour = wp.vec3()
        if hit.geom < 0:
            if wp.static(varied):
                far = _BACKGROUND_DISTANCE
                colour = _repaint(palette, world, 0, colour, far * direction, direction, far * pixel_size)
        else:
            point = origin + hit.distance * direction
            normal, to_eye, normals = wp.vec3(hit.normal), wp.mat33(), wp.mat33()
            if hit.mesh >= 0:
                points, normals = _corners(g, world, hit)
                normal = wp.normalize(hit.weights @ normals)
                for corner in range(3):
                    to_eye[corner] = wp.normalize(g.cam_xpos[world, camera] - points[corner])

            rgba, material = mjx_private.geom_color(g.geom_matid, g.geom_rgba, g.mat_rgba, world, hit.geom)
            paint = wp.vec3(rgba[0], rgba[1], rgba[2])
            if wp.static(varied):
                turn = mjx_private.quat_to_mat(g.geom_xquat[world, hit.geom])
                blur = pixel_size * (g.znear + hit.distance) / wp.max(wp.abs(wp.dot(hit.normal, direction)), 0.05)
                local = (point - g.geom_xpos[world, hit.geom]) @ turn
                paint = _repaint(palette, world, palette.geom_segment[hit.geom], paint, local, hit.normal @ turn, blur)
            gloss, shininess = mjx_private.DEFAULT_SPECULAR, mjx_private.DEFAULT_SHININESS
            diffuse = palette.ambient
            if material >= 0:
                gloss = g.mat_specular[0, material]
                shininess = g.mat_shininess[0, material] * mjx_private.MAX_SHININESS
                diffuse += wp.vec3(g.mat_emission[0, material])
            specular, no = wp.vec3(), _Unread()
            for lamp in range(palette.diffuse.shape[0]):
                beam = -g.cam_xmat[world, camera][:, 2]
                if lamp < palette.light.shape[0]:
                    beam = palette.direction[world, lamp]
                scattered, reflected = lighting(
                    g.geom_type, g.geom_dataid, g.geom_matid, g.geom_size, g.geom_rgba, g.geom_type, no.pairs,
                    no.floats, g.mat_rgba, g.geom_xpos, g.geom_xquat, g.geom_xpos, False, wp.uint64(0), 0, 0, 0,
                    g.geom_type, world, g.trees, no.turns, g.trees, no.colours, g.geom_type, g.geom_type, g.trees,
                    g.geom_dataid,
                    lightactive=True, lighttype=DIRECTIONAL, lightcastshadow=False, lightpos=origin,
                    lightdir=beam, lightattenuation=wp.vec3(), lightcutoff_rad=0.0, lightexp=0.0,
                    lightdiff=palette.diffuse[lamp], lightspec=palette.specular[lamp], normal=normal,
                    hitpoint=point, view_dir=-direction, mat_spec=gloss, mat_shin_exp=shininess,
                    cull_backfaces=True, shadow_light_fraction=0.0, enable_specular=hit.mesh < 0,
                    default_attenuation=True, has_spot=False,
                )  # fmt: skip
                if wp.static(shadows):
                    if lamp == palette.sun and wp.dot(normal, beam) < 0.0:
                        if is_blocked(g, world, g.slots, 0, point + 1.0e-4 * normal):
                            continue
                if hit.mesh >= 0 and wp.max(scattered) > 0.0:
                    strength = wp.dot(hit.weights, _highlights(to_eye, normals, beam, shininess))
                    reflected = gloss * strength * palette.specular[lamp]
                diffuse += scattered
                specular += reflected
            colour = wp.cw_mul(paint, diffuse) + specular
        if wp.static(varied):
            if palette.light_gain.shape[0]:
                colour = wp.cw_mul(colour, palette.light_gain[world])
        return wp.min(colour, wp.vec3(1.0))

    return shade
