"""Rays are cast by several CPU threads at once, which Warp itself never does."""

import pytest

from tests.helpers import run_python


@pytest.mark.slow
def test_threads_share_no_state_even_in_an_unoptimised_build():
    """An optimiser can hide a race on a static variable, so the kernel is built without one."""
    code = """
import concurrent.futures, mujoco, numpy as np, warp as wp
from jaxenvs import rendering
from mujoco.mjx.third_party import mujoco_warp as mjw
from jaxenvs.rendering import kernels, renderer, shading
xml = '<mujoco><worldbody><camera name="c" pos="0 0 1"/><body><joint/><geom size=".3"/></body></worldbody></mujoco>'
visual = rendering.Visual.of(mujoco.MjSpec.from_string(xml))
features = shading.Shading(visual, mjw.make_data(visual.model)).features
wp.set_module_options({"mode": "debug"}, kernels.cast((int(mujoco.mjtGeom.mjGEOM_SPHERE),), features).module)
renderer._CPU_THREADS, renderer._LEAST_SHARE = concurrent.futures.ThreadPoolExecutor(8), 1

def draw(threads):
    renderer.usable_cores = lambda: threads
    return np.asarray(rendering.draw(visual, visual.model.qpos0, "c", (24, 24)).rgb)

alone = draw(1)
print(kernels.cast.cache_info().currsize, alone.any(), all((draw(8) == alone).all() for _ in range(300)))
"""
    assert run_python("-c", code, JAX_PLATFORMS="cpu").split()[-3:] == ["1", "True", "True"]
