"""Timing, and the table and JSON file that every benchmark writes."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs._internal import machine

Row = dict[str, Any]
"""One measurement."""

REHEARSAL = 0.0
"""The budget with which a benchmark only compiles and calls everything once."""


def time_call(call: Callable[[], Any], budget: float = 2.0, clock: Callable[[], float] = time.perf_counter) -> float:
    """Call once to compile, then again for about `budget` seconds and at least twice. Return the median seconds."""

    def once() -> float:
        start = clock()
        jax.block_until_ready(call())
        return clock() - start

    first, later = once(), list[float]()
    while budget != REHEARSAL and (len(later) < 2 or sum(later) < budget):
        later.append(once())
    return statistics.median(later or [first])


def time_reference(runner: str, recorder: str, gl: str, *arguments: Any, actions: np.ndarray) -> float:
    """Return the seconds that a script of ours prints, run in a reference package's own environment.

    uv builds that from the pins of the script `recorder` in tests/recorders/. `runner` gets `arguments`, and then a
    file with `actions`. `gl` is MuJoCo's OpenGL backend.
    """
    root = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "actions.npy"), actions)
        # 3.11 is the newest Python that gym-xarm's MuJoCo has wheels for.
        uv = ["uv", "run", "--quiet", "--isolated", "--no-project", "--python", "3.11"]
        script = ["--with-requirements", root / "tests" / "recorders" / recorder, root / "benchmarks" / runner]
        output = subprocess.check_output([*uv, *script, *map(str, arguments), file], env=os.environ | {"MUJOCO_GL": gl})
    return float(output.split()[-1])


def argument_parser(description: str | None, name: str) -> argparse.ArgumentParser:
    """Return a parser with the `--out` option that all benchmarks have."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("results", f"{name}.json"), help="default: %(default)s")
    return parser


class Report:
    """Prints each row as it comes and rewrites the JSON file, so that an interrupted run keeps what it has."""

    def __init__(self, out: Path) -> None:
        self.out, self.rows = out, list[Row]()
        self.machine = {
            "device": machine.describe_device(),
            "processor": machine.processor(),
            "cores": machine.usable_cores(),
            "load": os.getloadavg()[0],
            "versions": {name: metadata.version(name) for name in ("jax", "mujoco-core", "mujoco-mjx", "warp-lang")},
        }
        print(self.machine)

    def add(self, **row: Any) -> None:
        """Record one measurement."""
        self.rows.append(row)
        cells = (
            f"{value:,.{0 if value >= 100 else 2}f}" if isinstance(value, float) else value for value in row.values()
        )
        print("  ".join(f"{name}={cell}" for name, cell in zip(row, cells, strict=True)), flush=True)
        self.out.parent.mkdir(parents=True, exist_ok=True)
        self.out.write_text(json.dumps({"machine": self.machine, "rows": self.rows}, indent=1) + "\n")
