# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["gym-aloha==0.1.5", "dm-control==1.0.41", "gymnasium==1.4.0", "mujoco==3.8.1", "numpy==2.4.6"]
# ///
"""Record tests/fixtures/pixels_aloha.npz from the real gym-aloha.

MUJOCO_GL=osmesa uv run tests/recorders/pixels_aloha.py
"""

from pathlib import Path

import numpy as np
from gym_aloha.env import AlohaEnv

FIXTURE = Path(__file__).parents[1] / "fixtures" / "pixels_aloha.npz"
SMALL = (120, 160)

# Both hands over the objects, turned, with one gripper open.
REACH = np.array([0.1, -0.3, 0.6, 0.3, 0.6, 0.4, 1, -0.15, -0.1, 0.7, -0.2, 0.5, -0.6, 0.2])


def record(task):
    env = AlohaEnv(task, obs_type="pixels_agent_pos")
    start = env.reset(seed=0)[0]["agent_pos"]
    for action in np.linspace(start, REACH, 25):
        obs = env.step(action)[0]
    physics = env._env.physics
    arrays = {"qpos": physics.data.qpos.astype(np.float32), "pixels": obs["pixels"]["top"]}
    if task == "insertion":
        cameras = [physics.model.camera(index).name for index in range(physics.model.ncam)]
        arrays |= {camera: physics.render(*SMALL, camera) for camera in cameras}
        arrays["depth"] = physics.render(*SMALL, "angle", depth=True).astype(np.float16)
    return {f"{task}/{name}": array for name, array in arrays.items()}


if __name__ == "__main__":
    np.savez_compressed(FIXTURE, **record("transfer_cube"), **record("insertion"))
