# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["dm-control==1.0.41", "gym-aloha==0.1.5", "gymnasium==1.4.0", "mujoco==3.8.1", "numpy==2.4.6"]
# ///
"""Replay the actions in tests/fixtures/aloha_*.npz in the real gym-aloha, and store what happens beside them.

MUJOCO_GL=disable uv run tests/recorders/aloha.py
"""

import sys
from pathlib import Path

import numpy as np
from gym_aloha.env import AlohaEnv

FIXTURES = Path(__file__).parents[1] / "fixtures"
EVERY = 10  # states are kept at every tenth step


def replay(env, seed, actions):
    task, physics = env._env.task, env._env.physics
    physics.render = lambda **_: np.zeros(0)

    def state():
        return np.concatenate([task.get_qpos(physics), task.get_qvel(physics), task.get_env_state(physics)])

    env.reset(seed=int(seed))
    states, rewards = [state()], []
    for action in actions.astype(float):
        rewards.append(env.step(action)[1])
        states.append(state())
    return {"spawn": states[0][28:], "state": np.float32(states[::EVERY]), "reward": np.int8(rewards)}


def main(folder):
    for task in ("transfer_cube", "insertion"):
        path, env = folder / f"aloha_{task}.npz", AlohaEnv(task)
        fixture = dict(np.load(path))
        episodes = [replay(env, *episode) for episode in zip(fixture["seed"], fixture["action"], strict=True)]
        np.savez_compressed(path, **fixture | {name: [episode[name] for episode in episodes] for name in episodes[0]})


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FIXTURES)
