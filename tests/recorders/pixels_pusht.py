# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["gym-pusht==0.1.8", "gymnasium==1.4.0", "numpy==2.4.6", "pygame==2.6.1", "pymunk==6.11.1"]
# ///
"""Record tests/fixtures/pixels_pusht.npz from the real gym-pusht: `uv run tests/recorders/pixels_pusht.py`."""

from pathlib import Path

import numpy as np
from gym_pusht.envs import PushTEnv

FIXTURE = Path(__file__).parents[1] / "fixtures" / "pixels_pusht.npz"


def record(height, width, count):
    """Return starts at all angles: one with the agent on the T, one with both on a wall, and then drawn ones."""
    env = PushTEnv(obs_type="pixels", observation_height=height, observation_width=width)
    spawns, frames = [], []
    for seed, state in enumerate([[250, 250, 256, 240, 0], [8, 300, 470, 100, 1], *[None] * (count - 2)]):
        frame, info = env.reset(seed=seed, options={"reset_to_state": state})
        spawns.append(np.float32([*info["pos_agent"], *info["block_pose"]]))
        frames.append(frame)
    return {f"{height}x{width}/spawn": spawns, f"{height}x{width}/pixels": frames}


if __name__ == "__main__":
    np.savez_compressed(FIXTURE, **record(96, 96, 24), **record(384, 680, 4))
