"""Per-world factors on a model's physical constants."""

import copy
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.arithmetic import product, total
from jaxenvs.physics import resizing

QUANTITIES = ("mass", "friction", "gain", "size")

# The kinds of actuator whose force is proportional to all of their gain and bias parameters.
_LINEAR_GAINS = [int(getattr(mujoco.mjtGain, f"mjGAIN_{kind}")) for kind in ("FIXED", "AFFINE", "SO3")]
_LINEAR_BIASES = [int(getattr(mujoco.mjtBias, f"mjBIAS_{kind}")) for kind in ("NONE", "AFFINE", "SO3")]


def scaled_fields(model: mujoco.MjModel, scales: Mapping[str, jax.Array]) -> dict[str, jax.Array]:
    """Return the fields of `model` that these factors change, with their new values.

    "mass" scales the mass and inertia of every loose object. "friction" scales that of every geom, because a contact
    mixes those of its two, and of every explicit pair, which overrides them. "gain" scales the force of every
    actuator, within its limits. "size" scales the lengths of every tree that has a free joint about its root's origin,
    at the same density; "mass" comes on top of that.

    Raises:
        ValueError: If a factor would miss a part of the model that it is meant for.
    """
    fields: dict[str, jax.Array] = {}

    def scale(name: str, factor: jax.Array, where: np.ndarray | None = None) -> None:
        values = fields.get(name, getattr(model, name).astype(np.float32))
        scaled = product(values, factor)
        fields[name] = (
            scaled
            if where is None
            else jnp.where(np.expand_dims(where, tuple(range(where.ndim, values.ndim))), scaled, values)
        )

    def weigh(bodies: np.ndarray, mass: jax.Array, inertia: jax.Array) -> None:
        # Whole trees are scaled, so the constants that `mj_setConst` would derive from them scale along.
        dofs, linear = bodies[model.dof_bodyid], resizing.linear_dofs(model)
        scale("body_mass", mass, bodies)
        scale("body_inertia", inertia, bodies)
        scale("body_subtreemass", mass, bodies)
        scale("body_invweight0", 1 / jnp.stack([mass, inertia])[None], bodies)
        for name in ("dof_armature", "dof_M0"):
            scale(name, jnp.where(linear, mass, inertia), dofs)
        scale("dof_invweight0", jnp.where(linear, 1 / mass, 1 / inertia), dofs)

    weighed = np.zeros(model.nbody, bool)
    if "mass" in scales:
        weighed = _loose_bodies(model)
        weigh(weighed, scales["mass"], scales["mass"])
        if model.ntendon and (loose := _loose_tendon_weights(model, weighed, weighed[model.dof_bodyid])).any():
            fields["tendon_invweight0"] = (model.tendon_invweight0.astype(np.float32) - loose) + loose / scales["mass"]
    if "size" in scales and resizing.resized_bodies(model).any():
        for name, where in resizing.lengths(model).items():
            scale(name, scales["size"], where)
        square, bodies = product(scales["size"], scales["size"]), resizing.resized_bodies(model)
        cube = product(square, scales["size"])
        weigh(bodies, cube, product(cube, square))
        weighed = weighed | bodies
    if weighed.any():
        trees = np.flatnonzero(weighed & (model.body_parentid == 0))
        gained = total(fields["body_subtreemass"][trees] - model.body_subtreemass[trees].astype(np.float32))
        fields["body_subtreemass"] = fields["body_subtreemass"].at[0].add(gained)  # the world's
    if "friction" in scales:
        overridden = model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE
        _require("friction", not overridden, "the scene's flag `override` gives every contact one fixed friction")
        _require("friction", not model.nflex, "a flex has one friction for all worlds")
        scale("geom_friction", scales["friction"])
        if model.npair:
            scale("pair_friction", scales["friction"])
    if "gain" in scales:
        linear = np.isin(model.actuator_gaintype, _LINEAR_GAINS) & np.isin(model.actuator_biastype, _LINEAR_BIASES)
        _require("gain", linear.size, "this scene has no actuator")
        _require("gain", (linear & (model.actuator_plugin < 0)).all(), "it scales motors and plain servos only")
        scale("actuator_gainprm", scales["gain"])
        scale("actuator_biasprm", scales["gain"])
    return fields


def _require(quantity: str, condition: object, reason: str) -> None:
    if not condition:
        raise ValueError(f"Cannot randomize {quantity}: {reason}.")


def _loose_bodies(model: mujoco.MjModel) -> np.ndarray:
    """Return which bodies are in a tree that has a free joint, or has joints but no actuator or mocap to drive it."""
    roots, data = model.body_rootid, mujoco.MjData(model)
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
        stage(model, data)
    driven = list(roots[model.dof_bodyid[data.moment_colind[: data.moment_rownnz.sum()]]])
    for kind, *ends in zip(model.eq_objtype, model.eq_obj1id, model.eq_obj2id, strict=True):
        if kind in (int(mujoco.mjtObj.mjOBJ_BODY), int(mujoco.mjtObj.mjOBJ_SITE)):
            joined = roots[ends if kind == int(mujoco.mjtObj.mjOBJ_BODY) else model.site_bodyid[ends]]
            driven += list(joined) if (model.body_mocapid[joined] >= 0).any() else []
    return resizing.resized_bodies(model) | np.isin(roots, np.setdiff1d(roots[model.jnt_bodyid], driven))


def _loose_tendon_weights(model: mujoco.MjModel, bodies: np.ndarray, dofs: np.ndarray) -> np.ndarray:
    """Return the loose objects' part of each tendon's inverse weight, which halves when they weigh double."""
    trial, weights = copy.copy(model), []
    for factor in (1, 2):
        trial.body_mass[bodies] *= factor
        trial.body_inertia[bodies] *= factor
        trial.dof_armature[dofs] *= factor
        mujoco.mj_setConst(trial, mujoco.MjData(trial))
        weights.append(trial.tendon_invweight0.copy())
    return (2 * (weights[0] - weights[1])).astype(np.float32)
