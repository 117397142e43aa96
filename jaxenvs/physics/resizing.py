"""Making a model's free objects larger or smaller: which of its numbers are their lengths, and where they start."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.arithmetic import numpy_promotion, product, total
from jaxenvs.physics import extents, support

# Objects whose bounding boxes are this near, in metres, may be resting on each other.
_TOUCHING = 2e-3

_SLIDE, _FREE = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_FREE
_EQUALITY, _WRAP = mujoco.mjtEq, mujoco.mjtWrap


class _Anchor(NamedTuple):
    """One end of a weld or a connect: a point in a body's frame, and which columns of `eq_data` have it, if any."""

    equality: int
    body: int
    point: np.ndarray
    columns: slice


def resized_bodies(model: mujoco.MjModel) -> np.ndarray:
    """Return which bodies are in a tree that has a free joint."""
    return np.isin(model.body_rootid, extents.free_roots(model))


def linear_dofs(model: mujoco.MjModel) -> np.ndarray:
    """Return which degrees of freedom move along a line."""
    kinds, place = model.jnt_type[model.dof_jntid], np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid]
    return (kinds == _SLIDE) | ((kinds == _FREE) & (place < 3))


def lengths(model: mujoco.MjModel) -> dict[str, np.ndarray]:
    """Return, for each field of the model that has lengths of the free objects, which of its rows or entries do."""
    check(model)
    bodies, anchors = resized_bodies(model), np.zeros(model.eq_data.shape, bool)
    for anchor, _ in _anchors(model):
        anchors[anchor.equality, anchor.columns] = True
    parts = {
        "body_pos": bodies & (model.body_parentid > 0),
        "body_ipos": bodies,
        "jnt_pos": bodies[model.jnt_bodyid],
        "jnt_range": _slides(model),
        "cam_pos": bodies[model.cam_bodyid],
        "eq_data": anchors,
        **dict.fromkeys(("qpos0", "qpos_spring"), np.isin(np.arange(model.nq), model.jnt_qposadr[_slides(model)])),
        **dict.fromkeys(("geom_size", "geom_pos", "geom_rbound", "geom_aabb"), bodies[model.geom_bodyid]),
        **dict.fromkeys(("site_size", "site_pos"), bodies[model.site_bodyid]),
    }
    return {name: where for name, where in parts.items() if getattr(model, name)[where].any()}


def check(model: mujoco.MjModel) -> None:
    """Raise ValueError, with the names of the elements at fault, if the model's free objects cannot be resized."""
    bodies = resized_bodies(model)
    geoms = bodies[model.geom_bodyid]
    meshes = geoms & extents.colliders(model) & ~np.isin(model.geom_type, extents.PRIMITIVES)

    wraps = (model.wrap_type == _WRAP.mjWRAP_JOINT) & _among(model.wrap_objid, bodies[model.jnt_bodyid])
    wraps |= (model.wrap_type == _WRAP.mjWRAP_SITE) & _among(model.wrap_objid, bodies[model.site_bodyid])
    around = (model.wrap_type == _WRAP.mjWRAP_SPHERE) | (model.wrap_type == _WRAP.mjWRAP_CYLINDER)
    tendons = _any_of(wraps | (around & _among(model.wrap_objid, geoms)), model.tendon_adr, model.tendon_num)
    flexes = _any_of(_among(model.flex_vertbodyid, bodies), model.flex_vertadr, model.flex_vertnum)
    flexes |= _any_of(_among(model.flex_nodebodyid, bodies), model.flex_nodeadr, model.flex_nodenum)

    coupled = _among(model.eq_obj1id, _slides(model)) | _among(model.eq_obj2id, _slides(model))
    ties, holders = np.zeros(model.neq, bool), _holders(model)
    for anchor, other in _holds(model):
        first = holders[model.body_rootid[anchor.body]]
        ties[anchor.equality] |= bodies[other.body] or first.equality != anchor.equality

    problems = [
        *support.named(model, "geom", meshes, "collides as a mesh, which has one size for all worlds"),
        *support.named(model, "geom", geoms & (model.geom_fluid[:, 0] > 0), "has a fluid model"),
        *support.named(model, "tendon", tendons, "is attached to a free object"),
        *support.named(model, "flex", flexes, "is attached to a free object"),
        *support.named(model, "equality", coupled & (model.eq_type == _EQUALITY.mjEQ_JOINT), "couples a slide joint"),
        *support.named(model, "equality", ties, "ties a free object to another, or to a second place"),
    ]
    if problems:
        raise ValueError(f"Cannot randomize size: {'; '.join(problems)}.")


def resized_qpos(model: mujoco.MjModel, qpos: jax.Array, factor: jax.Array) -> jax.Array:
    """Return a start that is meant for the model's own sizes, for free objects that are `factor` times as large.

    An object keeps its orientation, its x and y, and the height of its lowest point, so it rests on what it rested on.
    One that a weld or a connect holds keeps that point in place instead. Objects that touch, or that would once they
    have grown, are scaled as one group: a stack stays a stack, and close neighbours move apart. Fixed things beside or
    above an object are not looked at.
    """
    check(model)
    qpos, roots, holders = jnp.asarray(qpos), extents.free_roots(model), _holders(model)
    if not len(roots):
        return qpos
    places = model.jnt_qposadr[model.body_jntadr[roots]][:, None] + np.arange(3)
    low, high = map(jnp.stack, zip(*(extents.bounds(model, qpos, root) for root in roots), strict=True))
    held = {
        index: extents.offset(model, qpos, holders[root].body, holders[root].point)
        for index, root in enumerate(roots)
        if root in holders
    }
    sliding = model.jnt_qposadr[_slides(model)]
    qpos = qpos.at[places].set(_arranged(qpos[places], low, high, held, factor))
    return qpos.at[sliding].set(product(qpos[sliding], factor))


@numpy_promotion()
def _arranged(
    origins: jax.Array, low: jax.Array, high: jax.Array, held: dict[int, jax.Array], factor: jax.Array
) -> jax.Array:
    """Return the objects' new origins. Their boxes, and the points at which some are held, are given from the old."""
    apart = origins[None] - origins[:, None]

    def scaled(grouped: jax.Array) -> jax.Array:
        """Scale each group about the point that is held, or else at its lowest level under the mean of its origins."""
        aside = total(jnp.where(grouped[..., None], apart[..., :2], 0))
        above = jnp.where(grouped, apart[..., 2] - low[:, 2:], -jnp.inf).max(axis=0)
        from_centre = jnp.column_stack([product(aside, 1 / grouped.sum(axis=0, dtype=jnp.float32)[:, None]), above])
        for index, point in held.items():
            from_centre = jnp.where(grouped[index][:, None], apart[index] - point, from_centre)
        return origins + product(from_centre, factor - 1)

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


def _anchors(model: mujoco.MjModel) -> Iterator[tuple[_Anchor, _Anchor]]:
    """Yield each end of a weld or a connect that is on a free object, with its other end."""
    for index in range(model.neq):
        kind, ends = model.eq_type[index], (model.eq_obj1id[index], model.eq_obj2id[index])
        if kind != _EQUALITY.mjEQ_WELD and kind != _EQUALITY.mjEQ_CONNECT:
            continue
        if model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE:
            first, second = (_Anchor(index, model.site_bodyid[end], model.site_pos[end], slice(0)) for end in ends)
        else:  # a weld has its second body's anchor first
            columns = [slice(0, 3), slice(3, 6)][:: -1 if kind == _EQUALITY.mjEQ_WELD else 1]
            first, second = (
                _Anchor(index, end, model.eq_data[index, part], part) for end, part in zip(ends, columns, strict=True)
            )
        yield from (pair for pair in ((first, second), (second, first)) if resized_bodies(model)[pair[0].body])


def _holds(model: mujoco.MjModel) -> list[tuple[_Anchor, _Anchor]]:
    """Return those of `_anchors` that are active and lead out of their object."""
    roots = model.body_rootid
    return [(a, b) for a, b in _anchors(model) if model.eq_active0[a.equality] and roots[a.body] != roots[b.body]]


def _holders(model: mujoco.MjModel) -> dict[int, _Anchor]:
    """Return the first point at which each free object is held, by its root."""
    return {model.body_rootid[anchor.body]: anchor for anchor, _ in reversed(_holds(model))}


def _slides(model: mujoco.MjModel) -> np.ndarray:
    """Return which joints slide within a free object."""
    return resized_bodies(model)[model.jnt_bodyid] & (model.jnt_type == _SLIDE)


def _among(ids: np.ndarray, members: np.ndarray) -> np.ndarray:
    return np.isin(ids, np.flatnonzero(members))


def _any_of(flags: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.array([flags[start:][:count].any() for start, count in zip(starts, counts, strict=True)], bool)
