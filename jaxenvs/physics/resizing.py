"""Making a model's free objects larger or smaller: which of its numbers are their lengths, and where they start."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.arithmetic import numpy_promotion, product, total
from jaxenvs.physics import extents, support

# Objects whose bounding boxes are this near, in metres, may be resting on each other.
_TOUCHING = 2e-3


_SLIDE, _FREE = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_FREE


def resized_bodies(model: mujoco.MjModel) -> np.ndarray:
    """Return which bodies are in a tree that has a free joint."""
    return np.isin(model.body_rootid, extents.free_roots(model))


def linear_dofs(model: mujoco.MjModel) -> np.ndarray:
    """Return which degrees of freedom move along a line."""
    kinds, place = model.jnt_type[model.dof_jntid], np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid]
    return (kinds == _SLIDE) | ((kinds == _FREE) & (place < 3))


def lengths(model: mujoco.MjModel) -> dict[str, np.ndarray]:
    """Return, for each field of the model that has lengths of the free objects, which of its rows do."""
    check(model)
    bodies = resized_bodies(model)
    joints, sliding = bodies[model.jnt_bodyid], np.isin(np.arange(model.nq), _sliding(model))
    rows = {
        "body_pos": bodies & (model.body_parentid > 0),
        "body_ipos": bodies,
        "jnt_pos": joints,
        "jnt_range": joints & (model.jnt_type == _SLIDE),
        "cam_pos": bodies[model.cam_bodyid],
        **dict.fromkeys(("qpos0", "qpos_spring"), sliding),
        **dict.fromkeys(("geom_size", "geom_pos", "geom_rbound", "geom_aabb"), bodies[model.geom_bodyid]),
        **dict.fromkeys(("site_size", "site_pos"), bodies[model.site_bodyid]),
    }
    return {name: where for name, where in rows.items() if getattr(model, name)[where].any()}


def check(model: mujoco.MjModel) -> None:
    """Raise ValueError, with the names of the elements at fault, if the model's free objects cannot be resized."""
    bodies, kinds = resized_bodies(model), mujoco.mjtObj
    geoms, joints, sites = bodies[model.geom_bodyid], bodies[model.jnt_bodyid], bodies[model.site_bodyid]
    wraps, wrap = np.zeros(model.nwrap, bool), mujoco.mjtWrap
    for kind, members in (
        (wrap.mjWRAP_JOINT, joints),
        (wrap.mjWRAP_SITE, sites),
        (wrap.mjWRAP_SPHERE, geoms),
        (wrap.mjWRAP_CYLINDER, geoms),
    ):
        wraps |= (model.wrap_type == kind) & np.isin(model.wrap_objid, np.flatnonzero(members))
    tied = np.zeros(model.neq, bool)
    for kind, members in ((kinds.mjOBJ_BODY, bodies), (kinds.mjOBJ_SITE, sites)):
        ends = np.isin([model.eq_obj1id, model.eq_obj2id], np.flatnonzero(members)).any(axis=0)
        tied |= (model.eq_objtype == kind) & ends
    slides = np.isin([model.eq_obj1id, model.eq_obj2id], np.flatnonzero(joints & (model.jnt_type == _SLIDE)))
    tied |= (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & slides.any(axis=0)
    flexes = _any_of(np.isin(model.flex_vertbodyid, np.flatnonzero(bodies)), model.flex_vertadr, model.flex_vertnum)
    flexes |= _any_of(np.isin(model.flex_nodebodyid, np.flatnonzero(bodies)), model.flex_nodeadr, model.flex_nodenum)
    shaped = geoms & extents.colliders(model) & ~np.isin(model.geom_type, extents.PRIMITIVES)
    problems = [
        *support.named(model, "geom", shaped, "collides as a mesh, which has one size for all worlds"),
        *support.named(model, "geom", geoms & (model.geom_fluid[:, 0] > 0), "has a fluid model"),
        *support.named(
            model, "tendon", _any_of(wraps, model.tendon_adr, model.tendon_num), "is attached to a free object"
        ),
        *support.named(model, "equality", tied, "holds a free object"),
        *support.named(model, "flex", flexes, "is attached to a free object"),
    ]
    if problems or not bodies.any():
        raise ValueError(f"Cannot randomize size: {'; '.join(problems) or 'this scene has no body with a free joint'}.")


def resized_qpos(model: mujoco.MjModel, qpos: jax.Array, factor: jax.Array) -> jax.Array:
    """Return a start that is meant for the model's own sizes, for free objects that are `factor` times as large.

    An object keeps its orientation, its x and y, and the height of its lowest point, so it rests on what it rested on.
    Objects that touch, or that would once they have grown, are scaled as one group: a stack stays a stack, and close
    neighbours move apart. Fixed things beside or above an object are not looked at.
    """
    check(model)
    roots, sliding = extents.free_roots(model), _sliding(model)
    places = model.jnt_qposadr[model.body_jntadr[roots]][:, None] + np.arange(3)
    qpos = jnp.asarray(qpos)
    low, high = map(jnp.stack, zip(*(extents.bounds(model, qpos, root) for root in roots), strict=True))
    qpos = qpos.at[places].set(_arranged(qpos[places], low, high, factor))
    return qpos.at[sliding].set(product(qpos[sliding], factor))


def _any_of(flags: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.array([flags[start:][:count].any() for start, count in zip(starts, counts, strict=True)], bool)


def _sliding(model: mujoco.MjModel) -> np.ndarray:
    """Return where `qpos` has the slide joints within free objects."""
    return model.jnt_qposadr[resized_bodies(model)[model.jnt_bodyid] & (model.jnt_type == _SLIDE)]


@numpy_promotion()
def _arranged(origins: jax.Array, low: jax.Array, high: jax.Array, factor: jax.Array) -> jax.Array:
    """Return the new origins of objects that reach from `origins + low` to `origins + high`, one per row."""

    def scaled(grouped: jax.Array) -> jax.Array:
        """Scale each group about the point at its lowest level that is under the mean of its origins."""
        apart = jnp.where(grouped[..., None], origins[None] - origins[:, None], 0)
        aside = product(total(apart[..., :2]), 1 / grouped.sum(axis=0, dtype=jnp.float32)[:, None])
        above = jnp.where(grouped, apart[..., 2] - low[:, 2:], -jnp.inf).max(axis=0)
        return origins + product(jnp.column_stack([aside, above]), factor - 1)

    def regrouped(_: jax.Array, grouped: jax.Array) -> jax.Array:
        moved = scaled(grouped)
        return _closure(grouped | _overlap(moved + product(low, factor), moved + product(high, factor)))

    grouped = _closure(_overlap(origins + low, origins + high + _TOUCHING))
    # A group that spreads may run into another, and each time that it does there is one group fewer.
    return scaled(jax.lax.fori_loop(0, len(origins) - 1, regrouped, grouped, unroll=len(origins) <= 3))


def _overlap(low: jax.Array, high: jax.Array) -> jax.Array:
    below = (low[:, None] <= high[None]).all(axis=-1)
    return below & below.T


def _closure(linked: jax.Array) -> jax.Array:
    """Return which objects are linked through any chain of others."""
    linked |= np.eye(len(linked), dtype=bool)
    for _ in range(max(len(linked) - 2, 0).bit_length()):
        linked = (linked[:, :, None] & linked[None]).any(axis=1)
    return linked
