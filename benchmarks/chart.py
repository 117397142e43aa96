"""Draw the expert figures of `benchmarks.physics`, at each simulator's best batch size.

python -m benchmarks.chart results/physics.json docs/images/speed.png
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

SHOWN = {"jaxenvs": "jaxenvs", "stock-mujoco": "C MuJoCo, stock scene", "stock-mjx": "MJX-Warp, stock scene"}


def main(results: Path, image: Path) -> None:
    report = json.loads(results.read_text())
    best: dict[str, dict[str, float]] = {}
    for row in report["rows"]:
        if row["simulator"] in SHOWN and row["task"] != "pusht":  # it has no stock scene, and would dwarf the rest
            speeds = best.setdefault(row["simulator"], {})
            speeds[row["task"]] = max(speeds.get(row["task"], 0), row["expert_steps_per_second"])

    figure, axis = plt.subplots(figsize=(7, 3.6), layout="constrained")
    tasks, height = list(best["jaxenvs"]), 0.8 / len(best)
    for index, (name, speeds) in enumerate(best.items()):
        places = np.arange(len(tasks)) + (index + 0.5) * height - 0.4
        bars = axis.barh(places, [speeds.get(task, 0) for task in tasks], height, label=SHOWN[name])
        axis.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=8)
    axis.set_yticks(range(len(tasks)), tasks)
    axis.set_xlabel(f"steps per second ({report['machine']['device']})")
    axis.invert_yaxis()
    axis.margins(x=0.1)
    axis.legend()
    figure.savefig(image, dpi=100)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
