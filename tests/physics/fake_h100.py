"""Takes the CUDA branches of MJX and of the renderer on the CPU, logging launches instead of running them.

    python -m tests.physics.fake_h100 count             # each task's graph, per substep and world
    python -m tests.physics.fake_h100 compile FOLDER    # what ALOHA, xArm, force sensors and cameras launch, for sm_90

It patches Warp for good, so it needs a process of its own.
"""

import collections
import contextlib
import functools
import json
import math
import sys
import types
from unittest import mock

import jax
import numpy as np
import warp as wp
from mujoco.mjx.third_party import mujoco_warp as mjw

import jaxenvs
from jaxenvs.native.mjx_private import kernel_name
from jaxenvs.physics import engine_mjx
from jaxenvs.physics.scaling import scaled_fields
from jaxenvs.rendering import Visual, inputs, renderer
from tests.helpers import MUJOCO_TASKS, visual
from tests.physics import test_sensors
from tests.rendering import scenes

DECEIVED = ("mujoco.mjx.", "jaxenvs.rendering.")
MULTIPROCESSORS = 132

launched = set()  # (kernel, threads a block)
counts, captured = collections.Counter(), collections.Counter()


def launch(kernel, dim, *_, block_dim=None, **__):
    if threads := math.prod(np.atleast_1d(dim).tolist()):
        launched.add((kernel, block_dim or 256))
        counts.update(kernels=1, threads=threads, on_chip_solves=kernel_name(kernel) == "_solve_megakernel_onchip")


@contextlib.contextmanager
def capture():
    counts.clear()
    yield types.SimpleNamespace(graph=None)
    captured.clear()
    captured.update(counts)


def install():
    cpu = wp.get_device("cpu")
    cpu.arch, cpu.sm_count, cpu.max_shared_memory_per_block = 90, MULTIPROCESSORS, 227 * 1024

    def claim(name, value):
        truth = getattr(type(cpu), name).fget
        lie = property(
            lambda self: value if sys._getframe(1).f_globals["__name__"].startswith(DECEIVED) else truth(self)
        )
        setattr(type(cpu), name, lie)

    claim("is_cuda", True)
    claim("is_cpu", False)
    claim("is_capturing", True)
    claim("stream", types.SimpleNamespace(is_capturing=False))
    wp.launch, wp.ScopedCapture, wp.capture_launch = launch, capture, lambda graph: None
    wp.launch_tiled = lambda kernel, dim, *_, block_dim, **__: launch(
        kernel, np.r_[dim, block_dim], block_dim=block_dim
    )
    wp.capture_if = wp.capture_while = lambda *_, **__: counts.update(conditionals=1)
    wp.get_suggested_block_size = lambda *_: (256, 4 * MULTIPROCESSORS)
    allocate = cpu.default_allocator.allocate
    cpu.default_allocator.allocate = lambda size: counts.update(allocations=1) or allocate(size)


def count():
    graphs = []
    for task in MUJOCO_TASKS:
        scene = jaxenvs.make(task).scene
        resized = tuple(jax.eval_shape(functools.partial(scaled_fields, scene.model), {"size": 1.0}))
        for worlds, fields in ((64, ()), (8192, ()), (64, resized)):
            engine_mjx._recorded(scene, fields, scene.substeps, True, worlds)
            graph = {name: captured[name] / scene.substeps for name in ("kernels", "on_chip_solves")}
            graph |= {name: captured[name] for name in ("allocations", "conditionals")}
            graphs.append({"task": task, "threads": captured["threads"] / scene.substeps / worlds, **graph})
    print(json.dumps(graphs))


def launch_physics():
    for task in ("aloha_insertion", "xarm_lift"):
        scene = jaxenvs.make(task).scene
        engine_mjx._recorded(scene, (), scene.substeps, True, 64)
    with mock.patch.object(mjw, "forward"):  # only the sensors' kernels are of a new kind
        engine_mjx.Batch(test_sensors.scene(), (), True, 64).finish()


def launch_frames():
    """Render ALOHA with every input, xArm with none, and a scene that needs all of the shader."""
    aloha, rich = visual("aloha_insertion"), Visual.of(scenes.scene("humanoid")[0])
    for seen, size, given in (
        (aloha, (480, 640), tuple(inputs.shapes(aloha))),
        (visual("xarm_lift"), (84, 84), ("qpos",)),
        (rich, (84, 84), ("qpos",)),
    ):
        used = renderer.Renderer(seen, size, 1, given)
        images = [wp.zeros((1, *size), dtype=dtype) for dtype in (wp.vec3ub, float, wp.uint8)]
        used.draw(seen.model.camera(0).name, wp.zeros_like(used.poses.rows), *images)


def compile_all(folder):
    launch_physics()
    launch_frames()
    for module, block_dim in {(kernel.module, block_dim) for kernel, block_dim in launched}:
        wp.set_module_options({"block_dim": block_dim}, module)
        wp.compile_aot_module(module, arch=90, module_dir=f"{folder}/{block_dim}", use_ptx=False)
    print(*{kernel_name(kernel) for kernel, _ in launched})


if __name__ == "__main__":
    install()
    {"count": count, "compile": compile_all}[sys.argv[1]](*sys.argv[2:])
