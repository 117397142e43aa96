"""Start the MuJoCo tasks' fixtures afresh with seeds and actions, for aloha.py and xarm.py to replay.

python -m tests.recorders.actions [FOLDER EPISODES_PER_KIND]
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks import workloads

TASKS = ("aloha_transfer_cube", "aloha_insertion", "xarm_lift", "xarm_reach", "xarm_push", "xarm_peg_in_box")


def main(folder=Path(__file__).parents[1] / "fixtures", episodes=None):
    for task in TASKS:
        count, length = (8, 270) if task.startswith("aloha") else (4, 35)
        seeds = np.arange(3 * int(episodes or count)).reshape(3, -1)
        actions = [
            workloads.record(task, kind, row, length).action for kind, row in zip(workloads.KINDS, seeds, strict=True)
        ]
        np.savez_compressed(
            Path(folder, f"{task}.npz"),
            seed=seeds.ravel(),
            kind=np.repeat(workloads.KINDS, seeds.shape[1]),
            action=np.concatenate(actions).astype(np.float16),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
