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
        count = int(episodes or count)
        actions = [
            workloads.record(task, kind, range(index * count, (index + 1) * count), length).action
            for index, kind in enumerate(workloads.KINDS)
        ]
        np.savez_compressed(
            Path(folder, f"{task}.npz"),
            seed=np.arange(len(actions) * count),
            kind=np.repeat(workloads.KINDS, count),
            action=np.concatenate(actions).astype(np.float16),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
