"""Per-world factors on a model's physical constants."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

QUANTITIES = ("mass", "friction", "gain")


def scaled_fields(model: mujoco.MjModel, scales: Mapping[str, jax.Array]) -> dict[str, jax.Array]:
    """Return the fields of `model` that these factors change, with their new values.

    "mass" scales the mass and inertia of every loose object. "friction" scales that of every geom, because a contact
    takes the larger of its two. "gain" scales the force of every actuator.
    """
    fields = {}

    def scale(name: str, factor: jax.Array, where: np.ndarray | None = None) -> None:
        values = getattr(model, name).astype(np.float32)
        fields[name] = values * factor if where is None else jnp.where(where, (values * factor).T, values.T).T

    if "mass" in scales:
        bodies = np.isin(model.body_rootid, model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
        dofs = bodies[model.dof_bodyid]
        # Whole trees are scaled, so the constants that `mj_setConst` would derive from them scale along.
        for name in ("body_mass", "body_inertia", "body_subtreemass"):
            scale(name, scales["mass"], bodies)
        for name in ("dof_armature", "dof_M0"):
            scale(name, scales["mass"], dofs)
        scale("body_invweight0", 1 / scales["mass"], bodies)
        scale("dof_invweight0", 1 / scales["mass"], dofs)
    if "friction" in scales:
        scale("geom_friction", scales["friction"])
    if "gain" in scales:
        scale("actuator_gainprm", scales["gain"])
        scale("actuator_biasprm", scales["gain"])
    return fields
