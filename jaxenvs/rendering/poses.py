"""Where a batch's geoms, lights and cameras are: MJX's kinematics, with each world's object size and camera moves."""

# Warp types a kernel itself: its stubs describe neither `wp.tid()` nor the indexing of vectors.
# mypy: disable-error-code="arg-type, index, misc, operator"

import functools
import math
from collections.abc import Callable

import mujoco
import numpy as np
import warp as wp
from mujoco.mjx.third_party import mujoco_warp as mjw

from jaxenvs.native.warp_graphs import record, setting_up
from jaxenvs.physics.resizing import resized_bodies
from jaxenvs.rendering import inputs, tendons
from jaxenvs.rendering.visual import Visual

wp.set_module_options({"enable_backward": False})

_FOLLOWING_MASS = (mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM, mujoco.mjtCamLight.mjCAMLIGHT_TARGETBODYCOM)


class Poses:
    """Scratch space for posing a fixed number of worlds, whose rows hold the inputs that are `given`.

    Attributes:
        model, data: MJX's. After `update` the cameras in `data` have each world's shift and turn.
        geom_scale: The factor on each geom's lengths, by world. The model's `geom_size` lacks it.
        targets: The array that each input is copied to, by name.
    """

    def __init__(self, visual: Visual, count: int, given: tuple[str, ...]) -> None:
        host, shapes = visual.model, inputs.shapes(visual)
        self.widths = {name: math.prod(shapes[name]) for name in given if all(shapes[name])}
        self.rows = wp.zeros((count, max(sum(self.widths.values()), 1)), dtype=float)
        offsets = _resized_offsets(host) if "size" in given else {}
        by_world = [*offsets, "geom_size"] if visual.strands else offsets
        self.model = mjw.put_model(host, batch_sizes=dict.fromkeys(by_world, count))
        self.data = mjw.make_data(host, nworld=count, naconmax=0, njmax=0)
        self.lay_tendons = tendons.layer(visual, self.model, self.data)
        self.geom_scale = wp.ones((count, host.ngeom), dtype=float)
        self.camera_shift, self.camera_turn = (wp.zeros(count, dtype=wp.vec3) for _ in range(2))
        self.camera_fov, self.size = (wp.ones(count, dtype=float) for _ in range(2))
        self.targets = {name: getattr(self.data, name) for name in ("qpos", "mocap_pos", "mocap_quat")}
        self.targets |= {name: getattr(self, name) for name in (*inputs.AIMING, "size")}
        self.follows_mass = np.isin([*host.cam_mode, *host.light_mode], _FOLLOWING_MASS).any()
        self.resized = [
            _resizing(where, getattr(host, name), getattr(self.model, name)) for name, where in offsets.items()
        ]
        if "geom_pos" in offsets:
            self.resized.append(_resizing(offsets["geom_pos"], np.ones((host.ngeom, 1)), self.geom_scale))

    def put(self, rows: wp.array) -> None:
        """Copy the worlds' rows to where `update` reads them."""
        wp.copy(self.rows, rows)

    def update(self) -> None:
        """Follow the rows. It allocates nothing, so a graph can hold it."""
        model, data, start = self.model, self.data, 0
        for name, width in self.widths.items():
            target = wp.array(ptr=self.targets[name].ptr, dtype=float, shape=(data.nworld, width))
            wp.launch(_copy_columns, target.shape, [self.rows, start, target])
            start += width
        for where, lengths, resized in self.resized:
            wp.launch(_resize, resized.shape, [self.size, where, lengths, resized])
        mjw.kinematics(model, data)
        self.lay_tendons()
        if self.follows_mass:
            mjw.com_pos(model, data)
        mjw.camlight(model, data)
        if "camera_shift" in self.widths or "camera_turn" in self.widths:
            moves = [self.camera_shift, self.camera_turn]
            wp.launch(_move_cameras, data.cam_xpos.shape, [*moves, data.cam_xpos, data.cam_xmat])

    def matrices(self, camera: int, lens: wp.vec4, rows: wp.array, intrinsics: wp.array, poses: wp.array) -> None:
        """Write a camera's matrices in the worlds of these rows."""
        self.put(rows)
        self._replay()
        cameras = [self.data.cam_xpos, self.data.cam_xmat, self.camera_fov]
        wp.launch(_write_matrices, len(rows), [*cameras, camera, lens, intrinsics, poses])

    @functools.cached_property
    def _replay(self) -> Callable[[], None]:
        with setting_up():
            return record(self.update)


def _resized_offsets(model: mujoco.MjModel) -> dict[str, np.ndarray]:
    """Return, for each field that places something within a free object, which of its rows do."""
    bodies = resized_bodies(model)
    rows = {"body_pos": bodies & (model.body_parentid > 0), "body_ipos": bodies}
    for kind in ("jnt", "geom", "site", "cam", "light"):
        rows[f"{kind}_pos"] = bodies[getattr(model, f"{kind}_bodyid")]
    return {name: where for name, where in rows.items() if where.any()}


@wp.kernel
def _copy_columns(rows: wp.array2d[float], start: int, target: wp.array2d[float]) -> None:
    world, column = wp.tid()
    target[world, column] = rows[world, start + column]


def _resizing(where: np.ndarray, lengths: np.ndarray, target: wp.array) -> tuple[wp.array, wp.array, wp.array]:
    """Return the arguments of `_resize` that scale some rows of a field into each world's copy of it."""
    resized = wp.array(ptr=target.ptr, dtype=float, shape=(len(target), lengths.size))
    return wp.array(np.repeat(where, lengths.shape[1]), dtype=bool), wp.array(lengths.ravel(), dtype=float), resized


@wp.kernel
def _resize(size: wp.array[float], where: wp.array[bool], lengths: wp.array[float], resized: wp.array2d[float]) -> None:
    world, index = wp.tid()
    resized[world, index] = wp.where(where[index], size[world], 1.0) * lengths[index]


@wp.kernel
def _move_cameras(
    shift: wp.array[wp.vec3], turn: wp.array[wp.vec3], cam_xpos: wp.array2d[wp.vec3], cam_xmat: wp.array2d[wp.mat33]
) -> None:
    world, camera = wp.tid()
    frame = cam_xmat[world, camera]
    rotation = wp.quat_from_axis_angle(wp.normalize(turn[world]), wp.length(turn[world]))
    cam_xpos[world, camera] = cam_xpos[world, camera] + frame @ shift[world]
    cam_xmat[world, camera] = frame @ wp.quat_to_matrix(rotation)


@wp.func
def zoomed(lens: wp.vec4, fov: float) -> wp.vec4:
    """Return `lenses.intrinsics` with a world's factor on the field of view."""
    return wp.vec4(lens[0] / fov, lens[1] / fov, lens[2], lens[3])


@wp.kernel
def _write_matrices(
    cam_xpos: wp.array2d[wp.vec3], cam_xmat: wp.array2d[wp.mat33], camera_fov: wp.array[float], camera: int,
    lens: wp.vec4, intrinsics: wp.array[wp.mat33], poses: wp.array[wp.mat44],
) -> None:  # fmt: skip
    world = wp.tid()
    own, pose = zoomed(lens, camera_fov[world]), wp.identity(4, dtype=float)
    intrinsics[world] = wp.mat33(own[0], 0.0, own[2], 0.0, own[1], own[3], 0.0, 0.0, 1.0)
    for row in range(3):
        axes = cam_xmat[world, camera][row]  # MuJoCo's y is up, and its z points back
        pose[row] = wp.vec4(axes[0], -axes[1], -axes[2], cam_xpos[world, camera][row])
    poses[world] = pose
