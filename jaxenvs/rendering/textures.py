"""The model's textures, filtered as OpenGL does: at a pixel's centre, between the two nearest mipmaps.

Texture coordinates and cube maps are those of MJX's ray caster.
"""

# mypy: disable-error-code="arg-type, index, misc, operator"

import mujoco
import numpy as np
import warp as wp
from mujoco.mjx.third_party.mujoco_warp import GeomType

from jaxenvs.native import mjx_private
from jaxenvs.rendering.facets import Facet, Surfaces
from jaxenvs.rendering.meshes import longest_axis
from jaxenvs.rendering.rays import Hit
from jaxenvs.rendering.structs import table
from jaxenvs.rendering.visual import Visual


@wp.struct
class Mipmaps:
    """Where one texture's levels are. A cube map's six faces are stacked in each."""

    first: int
    count: int
    size: wp.vec2
    is_cube: bool


@wp.struct
class Mapping:
    """How a texture lies on a geom."""

    texture: int  # or -1
    kind: int
    size: wp.vec3
    repeat: wp.vec2
    uniform: bool
    stretch: wp.vec3  # from the geom's frame to a cube map's


@wp.struct
class Textures:
    """The textures that a scene shows."""

    levels: wp.array[wp.Texture2D]
    mipmaps: wp.array[Mipmaps]  # by the model's id
    mappings: wp.array[Mapping]  # by geom


def build(visual: Visual, ids: set[int]) -> tuple[Textures, list[wp.Texture2D]]:
    """Return these textures of a scene on the current device, and the objects that hold their memory."""
    model, textures = visual.model, Textures()
    levels: list[wp.Texture2D] = []
    cube, (first, count), sizes = model.tex_type != mujoco.mjtTexture.mjTEXTURE_2D, np.zeros((2, model.ntex)), {}
    for texture in ids:
        chain = _mipmaps(model, texture, cube[texture])
        first[texture], count[texture], sizes[texture] = len(levels), len(chain), chain[0].shape[2:0:-1]
        edge = wp.TextureAddressMode.CLAMP if cube[texture] else wp.TextureAddressMode.WRAP
        levels += [wp.Texture2D(np.concatenate(faces), address_mode=edge) for faces in chain]
    textures.levels = wp.array(levels, dtype=wp.Texture2D)
    size = np.reshape([sizes.get(texture, (0, 0)) for texture in range(model.ntex)], (-1, 2))
    textures.mipmaps = table(Mipmaps, model.ntex, first=first, count=count, size=size, is_cube=cube)
    textures.mappings = _mappings(visual)
    return textures, levels


def _mipmaps(model: mujoco.MjModel, texture: int, cube: bool) -> list[np.ndarray]:
    """Return a texture's levels, each by face, row, column and channel of RGBA."""
    pixels = mjx_private.texture_pixels(model, texture)
    height, width, channels = pixels.shape
    faces = np.full((6, width, width, 4) if cube else (1, height, width, 4), 255, np.uint8)
    faces[..., : channels if channels > 2 else 3] = pixels.reshape(-1, *faces.shape[1:3], channels)
    if model.tex_colorspace[texture] == mujoco.mjtColorSpace.mjCOLORSPACE_SRGB and not cube:
        coded = np.arange(256) / 255
        linear = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
        faces[..., :3] = np.rint(255 * linear)[faces[..., :3]]
    chain = [faces]
    while max(chain[-1].shape[1:3]) > 1:
        chain.append(np.rint(_halve(_halve(chain[-1], 1), 2)).astype(np.uint8))
    return chain


def _halve(image: np.ndarray, axis: int) -> np.ndarray:
    old, new = image.shape[axis], max(image.shape[axis] // 2, 1)
    share, low = np.modf((np.arange(new) + 0.5) * old / new - 0.5)
    share = share.astype(np.float32).reshape(-1, *[1] * (image.ndim - 1 - axis))
    before, after = (image.take(low.astype(int) + step, axis, mode="clip") for step in (0, 1))
    return np.asarray((1 - share) * before + share * after)


def _mappings(visual: Visual) -> wp.array:
    model, kind = visual.model, visual.model.geom_type
    repeat = np.vstack([model.mat_texrepeat, (1, 1)])[model.geom_matid]
    uniform = np.append(model.mat_texuniform, False)[model.geom_matid]
    extent = np.maximum(model.geom_size, mujoco.mjMINVAL)
    for shapes, order in (((GeomType.SPHERE,), [0, 0, 0]), ((GeomType.CAPSULE, GeomType.CYLINDER), [0, 0, 1])):
        extent[np.isin(kind, shapes)] = extent[np.isin(kind, shapes)][:, order]
    # OpenGL scales a unit shape for every geom but these.
    unit = np.where(np.isin(kind, (GeomType.PLANE, GeomType.HFIELD, GeomType.MESH))[:, None], 1, extent)
    mapped = np.append(model.mesh_texcoordadr >= 0, False)[np.where(kind == GeomType.MESH, model.geom_dataid, -1)]
    return table(
        Mapping,
        model.ngeom,
        texture=visual.geom_texture,
        kind=kind,
        size=model.geom_size,
        repeat=np.where(repeat > 0, repeat, 1) * np.where((mapped & uniform)[:, None], extent[:, :2], 1),
        uniform=uniform,
        stretch=np.where(uniform[:, None], extent, 1) / unit,
    )


@wp.func
def _filter(textures: Textures, mipmaps: Mipmaps, place: wp.vec3, texels: float) -> wp.vec4:
    """Return the colour at coordinates, or in a direction of a cube map, for a pixel that is this many texels long."""
    level = wp.min(wp.log2(wp.max(texels, 1.0)), float(mipmaps.count - 1))
    colour = wp.vec4()
    for index in range(int(level), int(wp.ceil(level)) + 1):
        image = textures.levels[mipmaps.first + index]
        if mipmaps.is_cube:
            rgb = mjx_private.sample_skybox(image, 1.0 / float(image.width), place)
            sample = wp.vec4(rgb[0], rgb[1], rgb[2], 1.0)
        else:
            sample = wp.texture_sample(image, wp.vec2(place[0], place[1]), dtype=wp.vec4)
        colour += (1.0 - wp.abs(level - float(index))) * sample
    return colour


@wp.func
def of_cube(textures: Textures, texture: int, directions: wp.mat33) -> wp.vec4:
    """Return a skybox's colour in a pixel. The rows are the directions of its centre and of two neighbours'."""
    axis = longest_axis(directions[0])
    on_face = wp.mat33()
    for pixel in range(3):
        on_face[pixel] = directions[pixel] / wp.max(wp.abs(directions[pixel, axis]), 1.0e-9)
    step = wp.max(wp.length(on_face[1] - on_face[0]), wp.length(on_face[2] - on_face[0]))
    return _filter(textures, textures.mipmaps[texture], directions[0], 0.5 * textures.mipmaps[texture].size[0] * step)


@wp.func
def _coordinates(
    surfaces: Surfaces, mapping: Mapping, hit: Hit, facet: Facet, point: wp.vec3
) -> tuple[wp.vec2, wp.vec2, wp.vec2]:
    """Return the texture coordinates of a point near a facet, their offset and their repeats."""
    size, repeat, uniform = mapping.size, mapping.repeat, mapping.uniform
    if mapping.kind == GeomType.PLANE:
        return mjx_private.texture_plane(point, size, repeat, uniform)
    if mapping.kind == GeomType.BOX:
        return mjx_private.texture_box(point, facet.normal, size, repeat, uniform)
    if mapping.kind == GeomType.CAPSULE:
        return mjx_private.texture_capsule(point, size, repeat, uniform)
    if mapping.kind == GeomType.CYLINDER:
        return mjx_private.texture_cylinder(point, facet.normal, size, repeat, uniform)
    if mapping.kind == GeomType.HFIELD:
        return mjx_private.texture_hfield(point, size, repeat, uniform)
    if mapping.kind != GeomType.MESH:
        return mjx_private.texture_ellipsoid(point, size, repeat, uniform, mapping.kind == GeomType.SPHERE)
    a, b, c = facet.corners[0] - point, facet.corners[1] - point, facet.corners[2] - point
    weights = wp.matrix_from_rows(wp.cross(b, c), wp.cross(c, a), wp.cross(a, b)) @ facet.normal
    weights /= wp.max(weights[0] + weights[1] + weights[2], 1.0e-20)
    return mjx_private.texture_mesh(
        surfaces.mesh_faceadr, point, size, repeat, uniform, hit.face, hit.mesh, weights[0], weights[1],
        surfaces.mesh_facetexcoord, surfaces.mesh_texcoord, surfaces.mesh_texcoordadr,
    )  # fmt: skip


@wp.func
def of_geom(textures: Textures, surfaces: Surfaces, hit: Hit, facet: Facet, eye: wp.vec3, sights: wp.mat33) -> wp.vec4:
    """Return a geom's texture in a pixel, whose `sights` are as for `of_cube`. All is in the geom's frame."""
    mapping = textures.mappings[hit.geom]
    if mapping.texture < 0:
        return wp.vec4(1.0)
    mipmaps, places, repeat = textures.mipmaps[mapping.texture], wp.mat33(), wp.vec2()
    height, offset = wp.dot(eye - facet.point, facet.normal), wp.vec2()
    for pixel in range(3):
        descent = wp.max(-wp.sign(height) * wp.dot(sights[pixel], facet.normal), 1.0e-6)
        point = eye + wp.abs(height) / descent * sights[pixel]
        if mipmaps.is_cube:
            if mapping.kind == GeomType.CAPSULE:  # each cap is as long as half of the cylinder, in the unit shape
                cap = point[2] - wp.clamp(point[2], -mapping.size[1], mapping.size[1])
                point[2] += cap * (mapping.size[1] / mapping.size[0] - 1.0)
            point = wp.cw_mul(point, mapping.stretch)
            places[pixel] = wp.vec3(point[0], -point[2], point[1])  # which undoes a skybox's quarter turn
        else:
            uv, offset, repeat = _coordinates(surfaces, mapping, hit, facet, point)
            places[pixel] = wp.vec3(uv[0], uv[1], 0.0)
    if mipmaps.is_cube:
        return of_cube(textures, mapping.texture, places)
    texels = float(0.0)  # noqa: UP018
    for pixel in range(1, 3):
        step = wp.vec2(places[pixel, 0] - places[0, 0], places[pixel, 1] - places[0, 1])
        if not facet.has_corners:  # across a seam
            step -= wp.vec2(wp.round(step[0]), wp.round(step[1]))
        texels = wp.max(texels, wp.length(wp.cw_mul(wp.cw_mul(step, repeat), mipmaps.size)))
    u, v = places[0, 0] * repeat[0] + offset[0], places[0, 1] * repeat[1] + offset[1]
    return _filter(textures, mipmaps, wp.vec3(u - wp.floor(u), v - wp.floor(v), 0.0), texels)
