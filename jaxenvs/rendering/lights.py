"""A scene's lights in each world, and how strongly one of them shines on a point, by MJX's lighting function."""

# mypy: disable-error-code="arg-type, index, misc, operator"

import numpy as np
import warp as wp

from jaxenvs.native import mjx_private
from jaxenvs.rendering.structs import table
from jaxenvs.rendering.visual import DIRECTIONAL, SPOT, Visual

wp.set_module_options({"enable_backward": False})

_WIDEST_SHADOWS = 80.0  # the half angle, in degrees, of a spot light's shadow map
_lighting = mjx_private.make_compute_lighting(mjx_private.make_cast_ray((), True))


@wp.struct
class Lamp:
    """What is the same of a light in every world."""

    id: int
    kind: int
    ambient: wp.vec3
    diffuse: wp.vec3
    specular: wp.vec3
    attenuation: wp.vec3
    cutoff: float
    exponent: float
    shadow_width: float  # half of its shadow map's side: in metres, or at depth 1 for a spot light
    focus: float  # the distance along its beam of the point that it is turned about


@wp.struct
class Lights:
    """The lights that add more than uniform ambient light. Those that cast shadows are first."""

    ambient: wp.vec3
    lamps: wp.array[Lamp]  # the last is the headlight, which points where the camera does
    shadows: int  # how many cast them
    # By world and lamp, without the headlight.
    position: wp.array2d[wp.vec3]
    frame: wp.array2d[wp.mat33]  # its rows are the sides of the shadow map, and the beam


def build(visual: Visual, worlds: int) -> Lights:
    """Return a scene's lights, which are yet to be placed by `aim`."""
    model, ids, head = visual.model, visual.lights, visual.model.vis.headlight
    spot, casts = model.light_type == SPOT, model.light_castshadow & (model.vis.quality.shadowsize > 0)
    uniform = ~(spot | casts)  # the ambient light of the others ends at their cone or their shadows
    ambient = model.light_ambient * ~uniform[:, None]
    lights = Lights()
    lights.ambient = wp.vec3(bool(head.active) * head.ambient + model.light_ambient[ids[uniform[ids]]].sum(axis=0))
    if not (head.active or len(ids)):
        lights.ambient = wp.vec3(mjx_private.UNLIT_AMBIENT)
    ids = ids[(model.light_diffuse + model.light_specular + ambient)[ids].any(axis=1)]
    ids = ids[np.argsort(~casts[ids], kind="stable")]
    cone = np.tan(np.radians(np.minimum(model.light_cutoff * model.vis.map.shadowscale, _WIDEST_SHADOWS)))
    rest = visual.at_rest
    columns = {
        "id": (np.arange(model.nlight), -1),
        "kind": (model.light_type, DIRECTIONAL),
        "ambient": (ambient, np.zeros(3)),
        "diffuse": (model.light_diffuse, bool(head.active) * head.diffuse),
        "specular": (model.light_specular, bool(head.active) * head.specular),
        "attenuation": (model.light_attenuation, np.zeros(3)),
        "cutoff": (np.radians(model.light_cutoff), 0),
        "exponent": (model.light_exponent, 0),
        "shadow_width": (np.where(spot, cone, model.stat.extent * model.vis.map.shadowclip), 0),
        "focus": (np.maximum(np.sum((model.stat.center - rest.light_xpos) * rest.light_xdir, axis=1), 0), 0),
    }
    lights.lamps = table(Lamp, len(ids) + 1, **{name: [*own[ids], last] for name, (own, last) in columns.items()})
    lights.shadows = int(casts[ids].sum())
    lights.position, lights.frame = (wp.zeros((worlds, len(ids)), dtype=dtype) for dtype in (wp.vec3, wp.mat33))
    return lights


@wp.kernel
def aim(
    lights: Lights, xpos: wp.array2d[wp.vec3], xdir: wp.array2d[wp.vec3], turns: wp.array[wp.vec3],
    shadow_lights: wp.array2d[wp.vec4],
) -> None:  # fmt: skip
    """Place each world's lights. A turned one circles what it points at. One row of poses may serve all worlds."""
    world, index = wp.tid()
    lamp = lights.lamps[index]
    position = xpos[world % xpos.shape[0], lamp.id]
    beam = xdir[world % xdir.shape[0], lamp.id]
    if turns.shape[0]:
        turned = wp.quat_rotate(wp.quat_from_axis_angle(wp.normalize(turns[world]), wp.length(turns[world])), beam)
        position += lamp.focus * (beam - turned)
        beam = turned
    side = wp.cross(beam, wp.vec3(1.0, 0.0, 0.0))
    side = wp.normalize(side if wp.length_sq(side) > 0.01 else wp.cross(beam, wp.vec3(0.0, 1.0, 0.0)))
    lights.position[world, index] = position
    lights.frame[world, index] = wp.matrix_from_rows(side, wp.cross(beam, side), beam)
    if index < lights.shadows:
        source = position if lamp.kind == SPOT else -beam
        shadow_lights[world, index] = wp.vec4(source[0], source[1], source[2], float(lamp.kind == SPOT))


@wp.func
def shine(
    lamp: Lamp, spot: bool, position: wp.vec3, beam: wp.vec3, point: wp.vec3, normal: wp.vec3, to_eye: wp.vec3,
    gloss: float, shininess: float,
) -> wp.vec2:  # fmt: skip
    """Return the factors on a lamp's diffuse and specular colours at a point, whatever is in the way."""
    # MJX's function reads these only to cast a shadow ray.
    none = wp.uint64(0)
    ints, int_rows = wp.array(ptr=none, shape=(0,), dtype=int), wp.array(ptr=none, shape=(0, 0), dtype=int)
    vec3s, vec4s = wp.array(ptr=none, shape=(0, 0), dtype=wp.vec3), wp.array(ptr=none, shape=(0, 0), dtype=wp.vec4)
    quats, trees = wp.array(ptr=none, shape=(0, 0), dtype=wp.quat), wp.array(ptr=none, shape=(0,), dtype=wp.uint64)
    edges, radii = wp.array(ptr=none, shape=(0,), dtype=wp.vec2i), wp.array(ptr=none, shape=(0,), dtype=float)
    turns, colours = wp.array(ptr=none, shape=(0,), dtype=wp.mat33), wp.array(ptr=none, shape=(0,), dtype=wp.vec4)
    scattered, reflected = _lighting(
        ints, int_rows, int_rows, vec3s, vec4s, ints, edges, radii, vec4s, vec3s, quats, vec3s, False, none, 0, 0, 0,
        ints, 0, trees, turns, trees, colours, ints, ints, trees, int_rows,
        lightactive=True, lighttype=SPOT if spot else DIRECTIONAL, lightcastshadow=False, lightpos=position,
        lightdir=beam, lightattenuation=lamp.attenuation, lightcutoff_rad=lamp.cutoff, lightexp=lamp.exponent,
        lightdiff=wp.vec3(1.0), lightspec=wp.vec3(1.0), normal=normal, hitpoint=point, view_dir=to_eye, mat_spec=gloss,
        mat_shin_exp=wp.max(shininess, 1.0e-6), cull_backfaces=True, shadow_light_fraction=0.0, enable_specular=True,
        default_attenuation=False, has_spot=True,
    )  # fmt: skip
    return wp.vec2(scattered[0], reflected[0])


@wp.func
def shadow_reach(lights: Lights, world: int, index: int, point: wp.vec3, near: float) -> float:
    """Return how far towards a lamp something can shade a point. MuJoCo has no shadows outside a lamp's shadow map."""
    lamp, seen = lights.lamps[index], lights.frame[world, index] @ (point - lights.position[world, index])
    width = lamp.shadow_width * (seen[2] if lamp.kind == SPOT else 1.0)
    if seen[2] <= near or wp.max(wp.abs(seen[0]), wp.abs(seen[1])) > width:
        return 0.0
    return (seen[2] - near) * (wp.length(seen) / seen[2] if lamp.kind == SPOT else 1.0)
