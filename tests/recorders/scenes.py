"""Record tests/fixtures/scenes.npz from MuJoCo's own renderer, in the project's environment.

MUJOCO_GL=osmesa python -m tests.recorders.scenes
"""

from pathlib import Path

import numpy as np

from benchmarks.scenes import mujoco_pictures
from tests.rendering.scenes import NAMES, SIZE, scene

FIXTURE = Path(__file__).parents[1] / "fixtures" / "scenes.npz"


def record(name):
    spec, qpos = scene(name)
    return mujoco_pictures(spec.compile(), qpos[None], SIZE)[spec.cameras[0].name][0]


if __name__ == "__main__":
    np.savez_compressed(FIXTURE, **{name: record(name) for name in NAMES})
