# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = [
#     "dm-control==1.0.41", "gym-aloha==0.1.5", "gym-pusht==0.1.8", "gymnasium==1.4.0", "mujoco==3.8.1",
#     "numpy==2.4.6", "pymunk==6.11.1", "shapely==2.2.0",
# ]
# ///
"""Play weights from clone.py in the real gym-aloha or gym-pusht, on the seeds from 1000.

MUJOCO_GL=disable uv run examples/play_reference.py aloha_transfer_cube_0.npz
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from cloned import Policy

Reference = tuple[gymnasium.Env, Callable[[Any], tuple[np.ndarray, np.ndarray]]]
"""An environment, and what gives the agent's and the objects' positions for its observation."""


def aloha() -> Reference:
    env = gymnasium.make("gym_aloha:gym_aloha/AlohaTransferCube-v0", max_episode_steps=400, disable_env_checker=True)
    task, physics = env.unwrapped._env.task, env.unwrapped._env.physics
    physics.render = lambda **_: np.zeros(0)  # it has no state observation, and its images are not read
    return env, lambda obs: (task.get_qpos(physics), task.get_env_state(physics))


def pusht() -> Reference:
    return gymnasium.make("gym_pusht:gym_pusht/PushT-v0", max_episode_steps=300), lambda obs: (obs[:2], obs[2:])


def succeeds(reference: Reference, policy: Policy, seed: int) -> bool:
    env, read = reference
    obs, _ = env.reset(seed=seed)
    while True:
        agent, objects = read(obs)
        for action in policy({"agent_pos": agent[None], "environment_state": objects[None]})[0]:
            obs, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                return bool(info["is_success"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, nargs="+")
    parser.add_argument("--episodes", type=int, default=200)
    args = parser.parse_args()
    for path in args.weights:
        policy = Policy(path)
        reference = {"aloha_transfer_cube": aloha, "pusht": pusht}[policy.task]()
        count = sum(succeeds(reference, policy, seed) for seed in range(1000, 1000 + args.episodes))
        print(f"{path}: {count} of {args.episodes} succeeded")
