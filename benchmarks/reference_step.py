"""Time a reference package's own environment, without rendering. `benchmarks.bridges` runs it in that package's venv.

The arguments are the Gymnasium id, the number of worlds, and a file of actions for seeds 0, 1 and so on. One world is
`gym.make`'s, and more are an `AsyncVectorEnv`. It prints the seconds that a reset and all the steps take, as JSON.
"""

import json
import statistics
import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np


class Endless(gym.Wrapper):
    """Goes on after a success, so that the recorded actions keep fitting the world."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, _, _, info = self.env.step(action)
        return obs, reward, False, False, info


def make(env_id: str) -> gym.Env:
    if not env_id.startswith("gym_aloha"):
        return Endless(gym.make(env_id, obs_type="state"))
    # It has no observation without pixels, so its cameras give one blank pixel each.
    env: Any = gym.make(env_id, obs_type="pixels_agent_pos", observation_width=1, observation_height=1)
    env.unwrapped._env.physics.render = lambda **_: np.zeros((1, 1, 3), np.uint8)
    return Endless(env)


def main(env_id: str, worlds: int, actions: np.ndarray) -> None:
    seeds = [world % len(actions) for world in range(worlds)]
    env: Any = make(env_id) if worlds == 1 else gym.vector.AsyncVectorEnv([lambda: make(env_id)] * worlds)
    seed, steps = (0, actions[0]) if worlds == 1 else (seeds, actions[seeds].swapaxes(0, 1))

    def episode() -> float:
        start = time.perf_counter()
        env.reset(seed=seed)
        for step in steps:
            env.step(step)
        return time.perf_counter() - start

    episode()
    times = [episode(), episode()]
    while sum(times) < 2:
        times.append(episode())
    env.close()
    print(json.dumps(statistics.median(times)))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), np.load(sys.argv[3]))
