"""The model that cameras see. It is apart from the one that is simulated, which has no meshes."""

import dataclasses

import mujoco
import numpy as np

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
    """

    model: mujoco.MjModel

    def __post_init__(self) -> None:
        model = self.model
        if (model.light_type != DIRECTIONAL).any() or model.body_weldid[model.light_bodyid].any():
            raise ValueError("A visual's lights must be directional and must not move.")
        if model.light_castshadow.sum() > 1:
            raise ValueError("At most one light of a visual may cast shadows. Turn `castshadow` off on the others.")
        if (model.mat_texid >= 0).any():
            raise ValueError("A visual's materials must have plain colours, not textures.")

    @classmethod
    def of(cls, spec: mujoco.MjSpec) -> "Visual":
        """Return what OpenGL would show of a scene, and nothing else. This changes `spec`."""
        for site in spec.sites:
            if site.rgba[3]:  # the ray caster knows only geoms
                site.parent.add_geom(**{name: getattr(site, name) for name in ("type", "pos", "quat", "size", "rgba")})
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 0
        for element in (*spec.sensors, *spec.equalities, *spec.actuators, *spec.keys):
            spec.delete(element)
        model = spec.compile()
        model.geom_group[:] = np.where(model.body_weldid[model.geom_bodyid] == 0, STILL, MOVING)
        model.geom_group[model.geom_rgba[:, 3] == 0] = _HIDDEN
        return cls(model)

    def is_still(self, camera: str) -> bool:
        """Return whether a camera's pose is the same for every `qpos`."""
        view = self.model.camera(camera)
        bodies = [*view.bodyid, *(view.targetbodyid if view.mode == _AIMED else ())]
        return bool(view.mode[0] in (_FIXED, _AIMED) and not self.model.body_weldid[bodies].any())
