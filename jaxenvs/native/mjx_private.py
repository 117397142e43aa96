"""All that jaxenvs uses of MJX's private names, and one reason why its release is pinned.

tests/physics/test_mjx_private.py holds each name to the meaning that it has here.
"""

import contextlib
import threading
from collections.abc import Collection
from typing import Any

import mujoco
import numpy as np
import warp as wp
from mujoco.mjx.third_party.mujoco_warp._src import bvh, math, ray, render, render_util, types

from jaxenvs.native.warp_graphs import replaced

# `mujoco_warp.render` casts every sample of every pixel and takes no list of rays, so the renderer calls its parts.
quat_to_mat, vertex_normal = math.quat_to_mat, render.vertex_normal
make_cast_ray, make_compute_lighting = render._make_cast_ray, render._make_compute_lighting
DEFAULT_SPECULAR, DEFAULT_SHININESS = render.DEFAULT_MAT_SPECULAR, render.DEFAULT_MAT_SHININESS_EXPONENT
MAX_SHININESS, UNLIT_AMBIENT = render.MAX_SHININESS, render.NO_LIGHT_AMBIENT_FALLBACK

# Its `sample_texture` has neither mipmaps nor cube maps, so the shader calls that one's parts too.
texture_plane, texture_ellipsoid = render._texture_plane, render._texture_sphere_ellipsoid
texture_cylinder, texture_capsule, texture_box = render._texture_cylinder, render._texture_capsule, render._texture_box
texture_hfield, texture_mesh = render._texture_hfield, render._texture_mesh
texture_pixels, sample_skybox = render_util.texture_pixels, render.sample_skybox
ray_plane, quat_z2vec = ray.ray_plane, math.quat_z2vec

make_ray_primitive, ray_mesh, ray_mesh_any = ray.make_ray_primitive, ray.ray_mesh_with_bvh, ray.ray_mesh_with_bvh_anyhit
build_mesh_bvh, build_hfield_bvh = bvh.build_mesh_bvh, bvh.build_hfield_bvh

EqType = types.EqType  # the kinds of equality that MJX simulates


def is_damped(model: mujoco.MjModel) -> bool:
    """Return whether any joint has damping, its own or an actuator's."""
    return _any(model, "dof_damping", "dof_dampingpoly", "actuator_damping", "actuator_dampingpoly")


def idle_kernels(model: mujoco.MjModel) -> set[str]:
    """Return the kernels of `mujoco_warp.step` that cannot change this model's next state."""
    idle = {"_next_time", "_cfrc_world"}  # nothing reads the clock or the force on the world body
    if model.nflex or model.ntendon or model.opt.density or model.opt.viscosity or _any(model, "body_gravcomp"):
        return idle
    idle |= {"_gravity_force", "_apply_ft_scatter"}  # gravity compensation, and `xfrc_applied`
    on_joints = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT).all()
    if on_joints and not (model.eq_objtype == mujoco.mjtObj.mjOBJ_SITE).any():
        idle.add("_site_local_to_global")
    if not _any(model, "jnt_actfrclimited"):
        idle.add("_qfrc_actuator_gravcomp_limits")
    if not is_damped(model) and not _any(model, "jnt_stiffness", "jnt_stiffnesspoly"):
        idle.add("_spring_damper_dof_passive")
    return idle


def skipping(kernels: Collection[str]) -> contextlib.AbstractContextManager[None]:
    """Return a scope in which this thread does not launch these kernels. MJX has no option to leave them out."""
    launch, thread = wp.launch, threading.get_ident()

    def launch_unless_idle(kernel: wp.Kernel, *arguments: Any, **options: Any) -> Any:
        if threading.get_ident() == thread and kernel_name(kernel) in kernels:
            return None
        return launch(kernel, *arguments, **options)

    return replaced(wp, "launch", launch_unless_idle)


def kernel_name(kernel: wp.Kernel) -> str:
    """Return the name of a kernel, or of the function that made it."""
    return str(kernel.key).partition("__locals__")[0]


def _any(model: mujoco.MjModel, *fields: str) -> bool:
    return any(np.any(getattr(model, field)) for field in fields)
