"""The model that cameras see. It is apart from the one that is simulated, which has no meshes."""

import copy
import dataclasses
import functools
import warnings
from collections.abc import Mapping

import mujoco
import numpy as np

from jaxenvs.physics.support import named
from jaxenvs.rendering import stand_ins
from jaxenvs.rendering.segments import segment
from jaxenvs.rendering.stand_ins import Strand

STILL, MOVING, HIDDEN = 0, 1, 3
"""The geom groups of a visual. MuJoCo's default options hide the groups from 3 on."""

DIRECTIONAL, SPOT = int(mujoco.mjtLightType.mjLIGHT_DIRECTIONAL), int(mujoco.mjtLightType.mjLIGHT_SPOT)
PLANE, BOX = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_BOX)
OPAQUE = 0.995
"""The least alpha at which MuJoCo blends nothing."""

_FIXED, _AIMED = int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED), int(mujoco.mjtCamLight.mjCAMLIGHT_TARGETBODY)
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)
_STOOD_IN = ("site", "tendon", "skin")
_MOST_LIGHTS = 8  # of OpenGL, with the headlight
_FAINTEST_MIRROR = 0.051  # a smaller reflectance is not worth a second ray


@dataclasses.dataclass(frozen=True, eq=False)
class Visual:
    """A scene as MuJoCo's OpenGL renderer shows it by default. Renderers are cached by its identity, so build it once.

    `Visual.of(spec)` also shows sites, tendons and skins, which `Visual(model)` cannot.

    Attributes:
        model: A copy of the model. Its geoms have their final `rgba`, and the group `STILL`, `HIDDEN`, or `MOVING` if
            they move or show something else that does.
        segments: The names of the scene's parts. The first is "background".
        geom_segment: Each geom's index into `segments`.
        mirror: The geom that reflects, or -1. MuJoCo has only one.

    Raises:
        ValueError: If the scene shows something that cannot be rendered. The message names it.
    """

    model: mujoco.MjModel
    names: dataclasses.InitVar[Mapping[str, str] | None] = None
    strands: tuple[Strand, ...] = ()
    segments: tuple[str, ...] = dataclasses.field(init=False)
    geom_segment: np.ndarray = dataclasses.field(init=False)
    mirror: int = dataclasses.field(init=False)

    def __post_init__(self, names: Mapping[str, str] | None) -> None:
        model = copy.copy(self.model)
        _check(model)
        _warn(model, "Only Visual.of(spec) shows these", **{kind: _shown(model, kind) for kind in _STOOD_IN})
        _drop_dynamics(model)
        shown, model.geom_rgba = _shown(model, "geom"), _rgba(model, "geom")
        opaque, reflectance = model.geom_rgba[:, 3] >= OPAQUE, np.append(model.mat_reflectance, 0)[model.geom_matid]
        mirrors = np.flatnonzero(shown & opaque & np.isin(model.geom_type, (PLANE, BOX)) & (reflectance > 0))[:1]
        mirrors = mirrors[reflectance[mirrors] >= _FAINTEST_MIRROR]
        moving = _moves(model, model.geom_bodyid) | ~opaque
        moving[[*mirrors, *(strand.geom for strand in self.strands)]] = True
        model.geom_group = np.where(shown, np.where(moving, MOVING, STILL), HIDDEN)
        segments, geom_segment = segment(model, shown, names or {})
        vars(self).update(
            model=model, segments=segments, geom_segment=geom_segment, mirror=int(mirrors.max(initial=-1))
        )

    @classmethod
    def of(cls, spec: mujoco.MjSpec, segments: Mapping[str, str] | None = None) -> "Visual":
        """Return what MuJoCo would show of a scene, and nothing else.

        Args:
            spec: The scene, which is left as it is.
            segments: The segment of a geom, a site or a tendon, or of a body and all that is below it, by its name. By
                default each child of the world is a segment, and so is each tendon.
        """
        spec, names = spec.copy(), dict(segments or {})
        if not spec.compiler.discardvisual:
            for geom in spec.geoms:
                geom.contype = geom.conaffinity = 0  # which saves the meshes' convex hulls
        whole = spec.compile()
        _check(whole)
        _warn(
            whole,
            "Cameras leave out the rays and rods with which MuJoCo marks these",
            sensor=(whole.sensor_type == mujoco.mjtSensor.mjSENS_RANGEFINDER) & (whole.vis.rgba.rangefinder[3] > 0),
            actuator=whole.actuator_trntype == mujoco.mjtTrn.mjTRN_SLIDERCRANK,
        )
        _warn(whole, "Cameras show these as rigid pieces, which do not stretch at joints", skin=_shown(whole, "skin"))
        sites, tendons, skins = (  # an edit makes the spec forget its ids
            {element.id: element for element in getattr(spec, f"{kind}s") if _shown(whole, kind)[element.id]}
            for kind in _STOOD_IN
        )
        for index, skin in skins.items():
            stand_ins.add_skin(spec, whole, index, skin)
        for index, site in sites.items():
            stand_ins.add_site(spec, whole, index, site)
        pieces = []
        for index, tendon in tendons.items():
            name = tendon.name or f"tendon{index}"
            names[f"tendon {name}"] = names.get(name, name)
            pieces += stand_ins.add_tendon(spec, whole, index, tendon, f"tendon {name}")
        for element in (*spec.sensors, *spec.equalities, *spec.actuators, *spec.keys, *spec.pairs, *spec.flexes):
            spec.delete(element)
        spec.compiler.discardvisual = spec.compiler.fusestatic = False
        model = spec.compile()
        model.site_group = model.tendon_group = model.skin_group = HIDDEN
        model.stat.extent, model.stat.center = whole.stat.extent, whole.stat.center
        return cls(model, names, tuple(strand._replace(geom=geom.id) for geom, strand in pieces))

    @functools.cached_property
    def at_rest(self) -> mujoco.MjData:
        """The poses of geoms, cameras and lights at `qpos0`."""
        data = mujoco.MjData(self.model)
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(self.model, data)
        return data

    @functools.cached_property
    def lights(self) -> np.ndarray:
        """The ids of the lights that shine. MuJoCo ignores point and image lights."""
        model = self.model
        shining = model.light_active & np.isin(model.light_type, (DIRECTIONAL, SPOT))
        return np.flatnonzero(shining)[: _MOST_LIGHTS - bool(model.vis.headlight.active)]

    @functools.cached_property
    def lights_move(self) -> bool:
        """Whether `qpos` or a mocap pose changes the light."""
        return bool(_follows(self.model, "light")[self.lights].any())

    @functools.cached_property
    def geom_texture(self) -> np.ndarray:
        """The id of each shown geom's texture, or -1."""
        return np.where(self.model.geom_group == HIDDEN, -1, _geom_texture(self.model))

    @functools.cached_property
    def sky(self) -> int:
        """The id of the skybox's texture, or -1."""
        return int(np.flatnonzero(self.model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX)[:1].max(initial=-1))

    @functools.cached_property
    def planes(self) -> np.ndarray:
        """The ids of the shown planes."""
        return np.flatnonzero((self.model.geom_type == PLANE) & (self.model.geom_group != HIDDEN))

    def is_still(self, camera: str) -> bool:
        """Return whether a camera's pose and the light are the same for every `qpos` and every mocap pose."""
        return not (_follows(self.model, "cam")[self.model.camera(camera).id] or self.lights_move)


def _check(model: mujoco.MjModel) -> None:
    wraps = np.isin(model.wrap_type, [int(mujoco.mjtWrap.mjWRAP_SPHERE), int(mujoco.mjtWrap.mjWRAP_CYLINDER)])
    wrapping = np.isin(np.arange(model.ntendon), np.repeat(np.arange(model.ntendon), model.tendon_num)[wraps])
    cubed = np.append(model.tex_type != mujoco.mjtTexture.mjTEXTURE_2D, False)[_geom_texture(model)]
    meshes = np.where(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH, model.geom_dataid, -1)
    mapped = np.append(model.mesh_texcoordadr >= 0, False)[meshes]
    problems = [
        phrase
        for kind, which, complaint in (
            ("flex", True, "deforms"),
            ("tendon", wrapping, "wraps around a geom"),
            ("geom", model.geom_type == mujoco.mjtGeom.mjGEOM_SDF, "is a signed distance field"),
            ("geom", cubed & mapped, "has both texture coordinates and a cube texture"),
        )
        for phrase in named(model, kind, which & _shown(model, kind), complaint)
    ]
    if problems:
        raise ValueError(f'This scene cannot be rendered: {"; ".join(problems)}. To hide an element, set group="3".')


def _warn(model: mujoco.MjModel, message: str, **elements: np.ndarray) -> None:
    if phrases := [phrase.strip() for kind, which in elements.items() for phrase in named(model, kind, which, "")]:
        warnings.warn(f"{message}: {', '.join(phrases)}.", stacklevel=3)


def _drop_dynamics(model: mujoco.MjModel) -> None:
    """Reset what MJX may refuse or warn of, and what rendering does not need."""
    model.geom_contype, model.geom_conaffinity, model.geom_condim = 0, 0, 1
    default = mujoco.MjOption()
    for name in ("solver", "integrator", "jacobian", "noslip_iterations", "enableflags", "disableflags"):
        setattr(model.opt, name, getattr(default, name))


def _rgba(model: mujoco.MjModel, kind: str) -> np.ndarray:
    """Return the colours of all elements of a kind: their material's, unless they have their own."""
    own, material = getattr(model, f"{kind}_rgba"), getattr(model, f"{kind}_matid")
    inherited = np.vstack([model.mat_rgba, _DEFAULT_RGBA])[material]
    return np.where((own == _DEFAULT_RGBA).all(axis=1, keepdims=True), inherited, own)


def _shown(model: mujoco.MjModel, kind: str) -> np.ndarray:
    shown = (getattr(model, f"{kind}_group") < HIDDEN) & (_rgba(model, kind)[:, 3] > 0)
    if kind == "tendon":
        shown &= model.wrap_type[model.tendon_adr] != mujoco.mjtWrap.mjWRAP_JOINT
    return np.asarray(shown)


def _geom_texture(model: mujoco.MjModel) -> np.ndarray:
    return np.append(model.mat_texid[:, mujoco.mjtTextureRole.mjTEXROLE_RGB], -1)[model.geom_matid]


def _moves(model: mujoco.MjModel, bodies: np.ndarray) -> np.ndarray:
    return np.asarray((model.body_weldid[bodies] != 0) | (model.body_mocapid[model.body_rootid[bodies]] >= 0))


def _follows(model: mujoco.MjModel, kind: str) -> np.ndarray:
    """Return which cameras or lights move or turn with a body."""
    mode, body, target = (getattr(model, f"{kind}_{field}") for field in ("mode", "bodyid", "targetbodyid"))
    return np.asarray(_moves(model, body) | (mode != _FIXED) & ((mode != _AIMED) | _moves(model, target)))
