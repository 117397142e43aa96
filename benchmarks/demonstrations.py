"""How often the demonstrators show the whole job: `python -m benchmarks.demonstrations [TASK ...]`."""

import argparse

import numpy as np

import jaxenvs

MODERATE_NOISE = {"aloha": 0.01, "xarm": 0.05, "pusht": 5}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=jaxenvs.list_tasks())
    parser.add_argument("--episodes", type=int, default=100)
    args = parser.parse_args()
    print("| Task | Steps, median | Successes | With noise |\n|---|---|---|---|")
    for task in args.tasks:
        noises = 0, MODERATE_NOISE[task.partition("_")[0]]
        plain, noisy = (jaxenvs.demonstrations(task, range(args.episodes), noise) for noise in noises)
        print(
            f"| `{task}` | {np.median(plain.length):.0f} | {plain.success.sum()} | {noisy.success.sum()} |", flush=True
        )


if __name__ == "__main__":
    main()
