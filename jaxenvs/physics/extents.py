"""How far the free objects of a model reach, from `qpos` alone and with the same rounding at every batch size."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.arithmetic import numpy_promotion, product, total

_JOINT, _GEOM = mujoco.mjtJoint, mujoco.mjtGeom

_Frame = tuple[jax.Array, jax.Array]

# Each primitive is a box swept by an ellipsoid. These are the entries of its size that are the half-lengths of the box,
# and then the radii of the ellipsoid; 3 stands for zero.
_PARTS = {
    int(_GEOM.mjGEOM_BOX): [[0, 1, 2], [3, 3, 3]],
    int(_GEOM.mjGEOM_SPHERE): [[3, 3, 3], [0, 0, 0]],
    int(_GEOM.mjGEOM_CAPSULE): [[3, 3, 1], [0, 0, 0]],
    int(_GEOM.mjGEOM_CYLINDER): [[3, 3, 1], [0, 0, 3]],
    int(_GEOM.mjGEOM_ELLIPSOID): [[3, 3, 3], [0, 1, 2]],
}
PRIMITIVES = tuple(_PARTS)


def free_roots(model: mujoco.MjModel) -> np.ndarray:
    """Return the bodies that have a free joint."""
    return model.jnt_bodyid[model.jnt_type == _JOINT.mjJNT_FREE]


def colliders(model: mujoco.MjModel) -> np.ndarray:
    """Return which geoms can touch another."""
    paired = np.isin(np.arange(model.ngeom), [model.pair_geom1, model.pair_geom2])
    return (model.geom_contype | model.geom_conaffinity != 0) | paired


@numpy_promotion()
def bounds(model: mujoco.MjModel, qpos: jax.Array, root: int) -> tuple[jax.Array, jax.Array]:
    """Return two corners of the smallest world-aligned box around a free tree's colliders, from the root's origin."""
    geoms = np.flatnonzero(colliders(model) & (model.body_rootid[model.geom_bodyid] == root))
    if not geoms.size:
        return jnp.zeros(3, jnp.float32), jnp.zeros(3, jnp.float32)
    parts = [np.append(model.geom_size[geom], 0)[np.array(_PARTS[model.geom_type[geom]])] for geom in geoms]
    frames = _frames(model, qpos, root)

    @jax.vmap
    def corners(frame: _Frame, centre: jax.Array, quaternion: jax.Array, parts: jax.Array) -> _Frame:
        flat, curved = product(parts[..., None], _turned(frame[1], _axes(quaternion)))
        reach = total(jnp.abs(flat)) + jnp.sqrt(total(product(curved, curved)))
        centre = frame[0] + _turned(frame[1], centre)
        return centre - reach, centre + reach

    stacked = jax.tree.map(lambda *each: jnp.stack(each), *(frames[body] for body in model.geom_bodyid[geoms]))
    constants = (jnp.asarray(np.array(x, np.float32)) for x in (model.geom_pos[geoms], model.geom_quat[geoms], parts))
    lows, highs = corners(stacked, *constants)
    return lows.min(axis=0), highs.max(axis=0)


@numpy_promotion()
def offset(model: mujoco.MjModel, qpos: jax.Array, body: int, point: np.ndarray) -> jax.Array:
    """Return where a point of a body in a free tree is, from the root's origin."""
    position, axes = _frames(model, qpos, model.body_rootid[body])[body]
    return position + _turned(axes, point)


def _frames(model: mujoco.MjModel, qpos: jax.Array, root: int) -> dict[int, _Frame]:
    frames: dict[int, _Frame] = {}
    for body in np.flatnonzero(model.body_rootid == root).tolist():
        frames[body] = _frame(model, qpos, body, frames.get(model.body_parentid[body]))
    return frames


def _frame(model: mujoco.MjModel, qpos: jax.Array, body: int, parent: _Frame | None) -> _Frame:
    """Return a body's position from its root's, and its axes, as `mj_kinematics` does."""
    if parent is None:
        return jnp.zeros(3, jnp.float32), _axes(qpos[model.jnt_qposadr[model.body_jntadr[body]] + 3 :][:4])
    position = parent[0] + _turned(parent[1], model.body_pos[body])
    axes = _turned(parent[1], _axes(model.body_quat[body]))
    for joint in np.flatnonzero(model.jnt_bodyid == body):
        start, axis = model.jnt_qposadr[joint], model.jnt_axis[joint].astype(np.float32)
        travel = qpos[start] - np.float32(model.qpos0[start])
        if model.jnt_type[joint] == _JOINT.mjJNT_SLIDE:
            position += product(_turned(axes, axis), travel)
            continue
        hinged = jnp.append(jnp.cos(travel / 2), product(axis, jnp.sin(travel / 2)))
        anchor = position + _turned(axes, model.jnt_pos[joint])
        axes = _turned(axes, _axes(hinged if model.jnt_type[joint] == _JOINT.mjJNT_HINGE else qpos[start:][:4]))
        position = anchor - _turned(axes, model.jnt_pos[joint])
    return position, axes


def _axes(quaternion: jax.Array | np.ndarray) -> jax.Array:
    """Return, as rows, where a quaternion of any length turns x, y and z. One of zero turns nothing, as in MuJoCo."""
    q = jnp.asarray(quaternion, jnp.float32)
    (ww, wx, wy, wz), (_, xx, xy, xz), (_, _, yy, yz), (_, _, _, zz) = product(q[:, None], q[None])
    change = jnp.array([[-yy - zz, xy + wz, xz - wy], [xy - wz, -xx - zz, yz + wx], [xz + wy, yz - wx, -xx - yy]])
    return jnp.eye(3, dtype=jnp.float32) + product(change, 2 / jnp.maximum(ww + xx + yy + zz, 1e-20))


def _turned(axes: jax.Array, local: jax.Array | np.ndarray) -> jax.Array:
    """Return a vector, or rows of them, that was given along these axes."""
    return total(jnp.moveaxis(product(jnp.asarray(local, jnp.float32)[..., None], axes), -2, 0))
