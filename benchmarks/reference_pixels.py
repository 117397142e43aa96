"""Time a reference package's own pixel step. `benchmarks.pixels` runs it in that package's venv.

The arguments are the Gymnasium id and a file of actions for seed 0. It prints the median seconds of a step.
"""

import statistics
import sys
import time

import gymnasium as gym
import numpy as np


def mend_xarm_renderer() -> None:
    """gym-xarm names its camera when it renders. Gymnasium 1 wants to know it beforehand."""
    from gym_xarm.tasks import Base
    from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer

    class Renderer(MujocoRenderer):
        def render(self, mode: str, camera_name: str) -> np.ndarray:
            return super().render(mode)

    Base._initialize_renderer = lambda env, renderer_type: Renderer(
        env.model, env.data, width=env.observation_width, height=env.observation_height, camera_name="camera0"
    )


def main(env_id: str, actions: np.ndarray) -> None:
    if env_id.startswith("gym_xarm"):
        mend_xarm_renderer()
    env, times = gym.make(env_id, obs_type="pixels_agent_pos").unwrapped, []
    env.reset(seed=0)
    for action in actions:
        start = time.perf_counter()
        env.step(action)
        times.append(time.perf_counter() - start)
    env.close()
    if env_id.startswith("gym_aloha"):  # it leaves its OpenGL context open, which then fails noisily at exit
        env._env.physics.free()
    print(statistics.median(times))


if __name__ == "__main__":
    main(sys.argv[1], np.load(sys.argv[2]))
