"""The colour of what a ray hits, as MuJoCo's OpenGL renderer has it, and as each world's `Appearance` changes it."""

# A `wp.static` condition removes code only if it stands alone, and `float(0.0)` declares a variable.
# ruff: noqa: SIM102, UP018
# mypy: disable-error-code="arg-type, attr-defined, call-arg, index, misc, operator"

import functools
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.native.warp_calls import ScratchCache
from jaxenvs.rendering import facets, lights, patterns, rays, sky, textures
from jaxenvs.rendering.facets import Surfaces
from jaxenvs.rendering.inputs import COLOURING
from jaxenvs.rendering.lights import Lights
from jaxenvs.rendering.patterns import Pattern
from jaxenvs.rendering.rays import Geometry, Hit
from jaxenvs.rendering.sky import Sky
from jaxenvs.rendering.structs import table
from jaxenvs.rendering.textures import Textures
from jaxenvs.rendering.visual import HIDDEN, OPAQUE, PLANE, SPOT, Visual

_BACKGROUND_DISTANCE = 3.0  # in metres, of the sphere that a pattern on the background seems to be on
_BACK_ALPHA = 0.3  # of a plane that is seen from behind
_MOST_LAYERS = 32  # of translucent surfaces and mirrors along one ray
_FAINTEST_LAYER = 0.002  # a smaller share of the colour changes no pixel


class Features(NamedTuple):
    """What a shader is compiled for. The rest costs nothing, but each combination takes seconds to compile."""

    shadows: bool
    varied: bool  # worlds differ in some of `COLOURING`
    rich: bool  # there is more than opaque plain colours under directional lights


@wp.struct
class Material:
    """A geom's."""

    rgba: wp.vec4
    gloss: float
    shininess: float
    emission: float
    reflectance: float
    segment: int


@wp.struct
class Palette:
    """What shading reads besides the geometry."""

    materials: wp.array[Material]
    planes: wp.array[int]
    surfaces: Surfaces
    textures: Textures
    sky: Sky
    lights: Lights
    # As in `Appearance`, by world. Those that do not vary are empty.
    color: wp.array2d[wp.vec4]
    texture: wp.array2d[Pattern]
    light_turn: wp.array[wp.vec3]
    light_gain: wp.array[wp.vec3]


@wp.struct
class Eye:
    """A camera, or its image in the mirror, and one of its pixels."""

    position: wp.vec3
    headlight: wp.vec3  # its beam
    pixel_size: float  # as an angle
    sights: wp.mat33  # the rows lead through the centres of the pixel, of the next across, and of the next up
    gain: float  # the mirror's reflectance, or 1
    is_mirrored: bool


class _Assets:
    """What all batches of a visual share on one device, under the names of `Palette`."""

    def __init__(self, visual: Visual) -> None:
        model = visual.model

        def by_geom(of_materials: np.ndarray, default: float) -> np.ndarray:
            return np.append(of_materials, default)[model.geom_matid]

        self.materials = table(
            Material,
            model.ngeom,
            rgba=model.geom_rgba,
            gloss=by_geom(model.mat_specular, mjx_private.DEFAULT_SPECULAR),
            shininess=by_geom(model.mat_shininess * mjx_private.MAX_SHININESS, mjx_private.DEFAULT_SHININESS),
            emission=by_geom(model.mat_emission, 0),
            reflectance=by_geom(model.mat_reflectance, 0) * (np.arange(model.ngeom) == visual.mirror),
            segment=visual.geom_segment,
        )
        self.planes, self.surfaces, self.sky = (
            wp.array(visual.planes, dtype=int),
            facets.build(visual),
            sky.build(visual),
        )
        self.textures, self.images = textures.build(visual, {*visual.geom_texture.tolist(), self.sky.texture} - {-1})


_assets = ScratchCache(_Assets, capacity=6)


class Shading:
    """The lights and paints of a batch of worlds.

    Attributes:
        features: What `shader` needs to compile for.
        palette: What the shader reads. Copy the worlds' rows into the entries that are `varied`, then call `update`.
        shadow_lights: By world, each light that casts shadows: its position and 1, or the direction toward it and 0.
    """

    def __init__(self, visual: Visual, data: Any, varied: Collection[str] = ()) -> None:
        self.assets, self.lights = _assets(visual), lights.build(visual, data.nworld)
        for name in COLOURING:
            kind = Palette.vars[name].type
            shape = (data.nworld * (name in varied), len(visual.segments))[: kind.ndim]
            setattr(self, name, wp.zeros(shape, dtype=kind.dtype))
        self.palette = rays.gather(Palette, self, self.assets)
        self.shadow_lights = wp.zeros((data.nworld, self.lights.shadows), dtype=wp.vec4)
        rich = bool(self.assets.images) or self.assets.sky.ground >= 0 or _has_layers_or_cones(visual)
        self.features = Features(self.lights.shadows > 0, any(name in varied for name in COLOURING), rich)
        self.light_poses = [
            getattr(data, name) if visual.lights_move else wp.array(getattr(visual.at_rest, name)[None], dtype=wp.vec3)
            for name in ("light_xpos", "light_xdir")
        ]
        self.lights_change = visual.lights_move or "light_turn" in varied
        self._aim()

    def update(self) -> None:
        """Follow the worlds' poses and rows. It allocates nothing, so a graph can hold it."""
        if self.lights_change:
            self._aim()

    def _aim(self) -> None:
        inputs = [self.lights, *self.light_poses, self.palette.light_turn, self.shadow_lights]
        wp.launch(lights.aim, self.lights.position.shape, inputs)


def _has_layers_or_cones(visual: Visual) -> bool:
    """Return whether one can see through or in some surface, or some light is a spot or has ambient light to shade."""
    model, rest, lamps = visual.model, visual.at_rest, visual.lights
    heights = np.sum((rest.cam_xpos[:, None] - rest.geom_xpos[visual.planes]) * rest.geom_xmat[visual.planes, 2::3], -1)
    return bool(
        visual.mirror >= 0
        or (model.geom_rgba[model.geom_group != HIDDEN, 3] < OPAQUE).any()
        or (heights < 0).any()
        or ((model.light_type == SPOT) | model.light_castshadow & model.light_ambient.any(axis=1))[lamps].any()
    )


@wp.func
def _coat(palette: Palette, world: int, segment: int, point: wp.vec3, normal: wp.vec3, blur: float) -> wp.vec4:
    """Return a world's paint on a point of a segment, in the surface's frame: its colour times its share, and that."""
    coat = wp.vec4()
    if palette.color.shape[0]:
        paint = palette.color[world, segment]
        coat = paint[3] * wp.vec4(paint[0], paint[1], paint[2], 1.0)
    if palette.texture.shape[0]:
        pattern = palette.texture[world, segment]
        coat = wp.lerp(
            coat, wp.vec4(pattern[0], pattern[1], pattern[2], 1.0), patterns.share(pattern, point, normal, blur)
        )
    return coat


@wp.func
def _rgb(colour: wp.vec4) -> wp.vec3:
    return wp.vec3(colour[0], colour[1], colour[2])


@wp.func
def _saturate(colour: wp.vec3) -> wp.vec3:
    return wp.min(colour, wp.vec3(1.0))


@wp.func
def _or_back_of_plane(g: Geometry, palette: Palette, world: int, origin: wp.vec3, direction: wp.vec3, hit: Hit) -> Hit:
    """Return a hit, or the back of a plane that is before it. Rays miss those, but MuJoCo shows them faintly."""
    first = Hit(hit.geom, hit.distance, hit.normal, hit.mesh, hit.face, hit.weights)
    for index in range(palette.planes.shape[0]):
        plane = palette.planes[index]
        flipped = mjx_private.quat_to_mat(g.geom_xquat[world, plane]) @ wp.diag(wp.vec3(1.0, -1.0, -1.0))
        size = g.geom_size[0, plane]
        distance, normal = mjx_private.ray_plane(g.geom_xpos[world, plane], flipped, size, origin, direction)
        if distance >= 0.0 and distance < first.distance:
            first = Hit(plane, distance, -normal, -1, -1, wp.vec3())
    return first


@functools.cache
def _surface_shader(kinds: tuple[int, ...], features: Features) -> wp.Function:
    is_blocked = rays.blocked(kinds)
    shadows, varied, rich = features

    @wp.func
    def shade_surface(
        g: Geometry, palette: Palette, world: int, eye: Eye, point: wp.vec3, direction: wp.vec3, hit: Hit
    ) -> wp.vec4:
        """Return the colour and the alpha of a geom at a point."""
        material, centre = palette.materials[hit.geom], g.geom_xpos[world, hit.geom]
        turn, scale = mjx_private.quat_to_mat(g.geom_xquat[world, hit.geom]), g.geom_scale[world, hit.geom]
        own_eye = (eye.position - centre) @ turn / scale
        uneven = wp.static(rich) or material.gloss > 0.0  # or else a flat face is lit evenly
        facet = facets.find(palette.surfaces, hit, (point - centre) @ turn / scale, hit.normal @ turn, own_eye, uneven)
        normal, normals, to_eye = wp.vec3(hit.normal), wp.mat33(), wp.mat33()
        if facet.has_corners:
            for corner in range(3):
                normals[corner] = turn @ facet.normals[corner]
                to_eye[corner] = turn @ wp.normalize(own_eye - facet.corners[corner])
            normal = wp.normalize(facet.weights @ normals)

        paint, alpha, tint = _rgb(material.rgba), float(material.rgba[3]), wp.vec3(1.0)
        if wp.static(rich):
            texel = textures.of_geom(palette.textures, palette.surfaces, hit, facet, own_eye, eye.sights @ turn)
            if g.geom_type[hit.geom] == PLANE and wp.dot(hit.normal, direction) > 0.0:
                alpha *= _BACK_ALPHA
            tint, alpha = _rgb(texel), alpha * texel[3] if alpha < OPAQUE else 1.0
        if wp.static(varied):
            blur = eye.pixel_size * wp.length(own_eye - facet.point) / wp.max(-wp.dot(hit.normal, direction), 0.05)
            coat = _coat(palette, world, material.segment, facet.point, facet.normal, blur)
            paint = (1.0 - coat[3]) * wp.cw_mul(paint, tint) + _rgb(coat)
            if wp.static(rich):  # a texture dims highlights too, but not where it is painted over
                tint = wp.max(wp.lerp(tint, wp.vec3(1.0), coat[3]), wp.vec3(1.0e-4))
                paint = wp.cw_div(paint, tint)
        paint *= eye.gain

        # OpenGL saturates what all lights without a shadow give, and adds a pass for each of the others.
        colour, passes = wp.cw_mul(paint, palette.lights.ambient + wp.vec3(material.emission)), wp.vec3()
        for index in range(palette.lights.lamps.shape[0]):
            lamp, position, beam = palette.lights.lamps[index], wp.vec3(), wp.vec3(eye.headlight)
            if lamp.id >= 0:
                position = palette.lights.position[world, index]
                beam = palette.lights.frame[world, index][2]
            spot, toward, strength, glow = wp.static(rich) and lamp.kind == SPOT, -beam, wp.vec2(), float(1.0)
            if spot:
                toward, glow = wp.normalize(position - point), 0.0
                if wp.max(lamp.ambient) > 0.0:
                    glow = lights.shine(lamp, True, position, beam, point, toward, toward, 0.0, 0.0)[0]
            if not facet.has_corners:
                strength = lights.shine(
                    lamp, spot, position, beam, point, normal, -direction, material.gloss, material.shininess
                )
            elif spot:
                for corner in range(3):
                    strength += facet.weights[corner] * lights.shine(
                        lamp, True, position, beam, centre + scale * turn @ facet.corners[corner], normals[corner],
                        to_eye[corner], material.gloss, material.shininess,
                    )  # fmt: skip
            else:
                strength = lights.shine(lamp, False, position, beam, point, normal, -direction, 0.0, 0.0)
                if strength[0] > 0.0 and material.gloss > 0.0:
                    highlights = facets.highlights(to_eye, normals, beam, material.shininess)
                    strength[1] = material.gloss * wp.dot(facet.weights, highlights)
            light = wp.cw_mul(paint, strength[0] * lamp.diffuse + glow * lamp.ambient) + strength[1] * lamp.specular
            if wp.static(shadows):
                if index < palette.lights.shadows and alpha == 1.0 and not eye.is_mirrored:
                    reach = lights.shadow_reach(palette.lights, world, index, point, g.znear)
                    if wp.max(light) > 0.0 and reach > 0.0:
                        if wp.dot(normal, toward) <= 0.0:
                            continue
                        if is_blocked(g, world, g.slots, index, point + 1.0e-4 * normal, reach):
                            continue
                    passes += _saturate(light)
                    continue
            colour += light
        colour = wp.cw_mul(tint, _saturate(colour) + passes)
        return wp.vec4(colour[0], colour[1], colour[2], alpha)

    return shade_surface


@functools.cache
def shader(kinds: tuple[int, ...], features: Features) -> wp.Function:
    """Return `shade`, compiled for these kinds of geom and these features alone."""
    nearest_hit, shade_surface = rays.nearest(kinds), _surface_shader(kinds, features)
    varied, rich = features.varied, features.rich

    @wp.func
    def background(palette: Palette, world: int, eye: Eye, direction: wp.vec3) -> wp.vec3:
        colour = wp.vec3(palette.sky.colour)
        if wp.static(rich):
            if palette.sky.texture >= 0:
                colour = _rgb(textures.of_cube(palette.textures, palette.sky.texture, eye.sights))
        if wp.static(varied):
            far = _BACKGROUND_DISTANCE
            coat = _coat(palette, world, 0, far * direction, direction, far * eye.pixel_size)
            colour = (1.0 - coat[3]) * colour + _rgb(coat)
        return colour

    @wp.func
    def shade_layers(
        g: Geometry, palette: Palette, world: int, tile: int, camera: Eye, start: wp.vec3, sight: wp.vec3, first: Hit
    ) -> wp.vec3:
        """Follow a ray through translucent surfaces and the mirror.

        MuJoCo blends each translucent surface twice: all from front to back, and over that all from back to front.
        """
        eye = Eye(camera.position, camera.headlight, camera.pixel_size, camera.sights, 1.0, False)
        hit = Hit(first.geom, first.distance, first.normal, first.mesh, first.face, first.weights)
        origin, direction, cell = wp.vec3(start), wp.vec3(sight), int(tile)
        colour, weight = wp.vec3(), float(1.0)
        front, back, clear = wp.vec3(), wp.vec3(), float(1.0)
        for _ in range(_MOST_LAYERS):
            if not eye.is_mirrored:
                hit = _or_back_of_plane(g, palette, world, origin, direction, hit)
            point, seen = origin + hit.distance * direction, wp.vec3()
            is_geom = hit.geom >= 0 and not sky.hides(palette.sky, point - eye.position)
            alpha = float(1.0)
            if is_geom:
                rgba = shade_surface(g, palette, world, eye, point, direction, hit)
                seen, alpha = _rgb(rgba), rgba[3]
            elif not eye.is_mirrored:
                seen = background(palette, world, eye, direction)
            if alpha < 1.0:
                front += clear * alpha * seen
                back, clear = wp.lerp(back, seen, alpha), clear * (1.0 - alpha)
                seen = wp.vec3()
            if alpha == 1.0 or weight * clear * clear < _FAINTEST_LAYER:
                haze = float(0.0)
                if palette.sky.ground >= 0 and not eye.is_mirrored:
                    up = mjx_private.quat_to_mat(g.geom_xquat[world, palette.sky.ground])[:, 2]
                    height = wp.dot(eye.position - g.geom_xpos[world, palette.sky.ground], up)
                    descent = -wp.dot(wp.normalize(eye.sights[0]), up)
                    haze = sky.haze(palette.sky, height, descent, wp.length(point - eye.position))
                seen = wp.lerp(_saturate(seen), palette.sky.haze_colour, haze)
                colour += weight * (front + clear * (back + clear * seen))
                weight *= clear * clear * (1.0 - haze)
                front, back, clear = wp.vec3(), wp.vec3(), 1.0
                if not is_geom or alpha < 1.0 or eye.is_mirrored or palette.materials[hit.geom].reflectance == 0.0:
                    break
                if wp.dot(hit.normal, mjx_private.quat_to_mat(g.geom_xquat[world, hit.geom])[:, 2]) < 0.5:
                    break  # only the top of a box reflects
                mirror = wp.identity(3, dtype=float) - 2.0 * wp.outer(hit.normal, hit.normal)
                image, gain = point + mirror @ (eye.position - point), palette.materials[hit.geom].reflectance
                eye = Eye(image, eye.headlight, eye.pixel_size, eye.sights @ mirror, gain, True)
                direction, cell = mirror @ direction, rays.ANYWHERE
            origin = point + 1.0e-5 * (1.0 + wp.length(point)) * direction
            hit = nearest_hit(g, world, cell, origin, direction, g.zfar)
        return colour + weight * (front + clear * back)

    @wp.func
    def shade(
        g: Geometry, palette: Palette, world: int, camera: int, tile: int, sights: wp.mat33, origin: wp.vec3,
        direction: wp.vec3, hit: Hit,
    ) -> wp.vec3:  # fmt: skip
        """Return the colour, from 0 to 1, of a camera's ray whose nearest hit is this, which may be none.

        `direction` is a unit vector. `sights` are as in `Eye`, but are points at depth 1 in the camera's frame.
        """
        turn = g.cam_xmat[world, camera]
        pixel_size = (sights[2, 1] - sights[0, 1]) / wp.length_sq(sights[0])
        eye = Eye(g.cam_xpos[world, camera], -turn[:, 2], pixel_size, sights, 1.0, False)
        if wp.static(rich):
            eye.sights = sights @ wp.transpose(turn)
            colour = shade_layers(g, palette, world, tile, eye, origin, direction, hit)
        elif hit.geom < 0:
            colour = background(palette, world, eye, direction)
        else:
            colour = _rgb(shade_surface(g, palette, world, eye, origin + hit.distance * direction, direction, hit))
        if wp.static(varied):
            if palette.light_gain.shape[0]:
                colour = wp.cw_mul(colour, palette.light_gain[world])
        return wp.max(_saturate(colour), wp.vec3())

    return shade
