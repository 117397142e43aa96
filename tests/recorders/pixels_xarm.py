# /// script
# requires-python = ">=3.11,<3.12"
# dependencies = ["gym-xarm==0.1.1", "gymnasium==1.4.0", "gymnasium-robotics==1.4.2", "mujoco==2.3.7", "numpy==2.4.6"]
# ///
"""Record tests/fixtures/pixels_xarm.npz from the real gym-xarm.

MUJOCO_GL=osmesa uv run tests/recorders/pixels_xarm.py
"""

from pathlib import Path

import numpy as np
from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer
from xarm import TASKS

FIXTURE = Path(__file__).parents[1] / "fixtures" / "pixels_xarm.npz"


def record(task):
    env, rows = TASKS[task](), []
    # The package's own renderer, which this Gymnasium gives its camera when it is made.
    renderer = MujocoRenderer(env.model, env.data, width=84, height=84, camera_name="camera0")
    for seed in range(3):
        env.reset(seed=seed)
        for _ in range(3 * seed):
            env.step(np.array([0.8, 0.7 * (-1) ** seed, 0.3, (-1) ** seed]))
        rows.append((env.spawn(), np.float32(env.data.qpos), renderer.render("rgb_array").copy()))
    renderer.close()
    return dict(zip((f"{task}/{name}" for name in ("spawn", "qpos", "pixels")), zip(*rows, strict=True), strict=True))


if __name__ == "__main__":
    np.savez_compressed(FIXTURE, **{name: array for task in TASKS for name, array in record(task).items()})
