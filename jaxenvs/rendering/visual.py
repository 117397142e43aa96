"""The model that cameras see. It is apart from the one that is simulated, which has no meshes."""

import dataclasses
from collections.abc import Mapping

import mujoco
import numpy as np

from jaxenvs.rendering.segments import segment

STILL, MOVING, _HIDDEN = range(3)
"""The geom groups of a visual."""

DIRECTIONAL = int(mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
_FIXED, _AIMED = int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED), int(mujoco.mjtCamLight.mjCAMLIGHT_TARGETBODY)


@dataclasses.dataclass(frozen=True, eq=False)
class Visual:
    """Renderers are cached by the identity of their visual, so build each once.

    Attributes:
        model: Untextured geoms under fixed directional lights, of which at most one casts shadows. `qpos` alone says
            where everything is.
        segments: The names of the scene's parts. The first is "background".
        geom_segment: Each geom's index into `segments`.
    """

    model: mujoco.MjModel
    names: dataclasses.InitVar[Mapping[str, str] | None] = None
    segments: tuple[str, ...] = dataclasses.field(init=False)
    geom_segment: np.ndarray = dataclasses.field(init=False)

    def __post_init__(self, names: Mapping[str, str] | None) -> None:
        model = self.model
        segments, geom_segment = segment(model, model.geom_group < _HIDDEN, names or {})
        vars(self).update(segments=segments, geom_segment=geom_segment)
        if (model.light_type != DIRECTIONAL).any() or model.body_weldid[model.light_bodyid].any():
            raise ValueError("A visual's lights must be directional and must not move.")
        if model.light_castshadow.sum() > 1:
            raise ValueError("At most one light of a visual may cast shadows. Turn `castshadow` off on the others.")
        if (model.mat_texid >= 0).any():
            raise ValueError("A visual's materials must have plain colours, not textures.")

    @classmethod
    def of(cls, spec: mujoco.MjSpec, segments: Mapping[str, str] | None = None) -> "Visual":
        """Return what OpenGL would show of a scene, and nothing else.

        Args:
            spec: The scene, which is left as it is.
            segments: The segment of a geom or a site, or of a body and all that is below it, by its name. By default
                each child of the world is a segment.
        """
        spec = spec.copy()
        for site in spec.sites:
            if site.rgba[3]:  # the ray caster knows only geoms
                shape = {name: getattr(site, name) for name in ("type", "pos", "quat", "size", "rgba")}
                site.parent.add_geom(name="" if spec.geom(site.name) else site.name, **shape)
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 0
        for element in (*spec.sensors, *spec.equalities, *spec.actuators, *spec.keys):
            spec.delete(element)
        model = spec.compile()
        model.geom_group[:] = np.where(model.body_weldid[model.geom_bodyid] == 0, STILL, MOVING)
        model.geom_group[model.geom_rgba[:, 3] == 0] = _HIDDEN
        return cls(model, segments)

    def is_still(self, camera: str) -> bool:
        """Return whether a camera's pose is the same for every `qpos`."""
        view = self.model.camera(camera)
        bodies = [*view.bodyid, *(view.targetbodyid if view.mode == _AIMED else ())]
        return bool(view.mode[0] in (_FIXED, _AIMED) and not self.model.body_weldid[bodies].any())
