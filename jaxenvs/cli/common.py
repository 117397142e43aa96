"""What the commands share: options, start-up and the closing report."""

import argparse
import json
import sys
from typing import Any

from jaxenvs._internal import machine
from jaxenvs.cli.cache import keep_compiled_code
from jaxenvs.physics import BACKENDS
from jaxenvs.runners.evaluation import episode_limit
from jaxenvs.runners.options import joined
from jaxenvs.runners.overrides import parsed
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.registry import make

TASK_HELP = "a name from jaxenvs list, file.py:Class or module:Class"


def add_backend(parser: argparse.ArgumentParser) -> None:
    """Add `--backend`."""
    parser.add_argument(
        "--backend", choices=BACKENDS, default="auto", help="auto is mjx on an NVIDIA GPU and mujoco elsewhere"
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add `--set`, by which a command takes any option of `make`."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option of jaxenvs.make, with a YAML value, such as control=ee or randomize.color=true; repeatable",
    )


def options(args: argparse.Namespace, **flags: Any) -> dict[str, Any]:
    """Return the options of `make` that a command was given, with `--set`, `--backend` and its own `flags`.

    A flag that is None was not given. One that contradicts `--set` is a ValueError.
    """
    backend = getattr(args, "backend", None) or "auto"
    flags |= {} if backend == "auto" else {"backend": backend}
    given = joined({name: value for name, value in flags.items() if value is not None}, parsed(args.set))
    if "task" in given:
        raise ValueError("task is not an option. Name the task after the command, as in: jaxenvs run pusht.")
    return given


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="end with the results as one line of JSON")


def finite_task(name: str, /, **options: Any) -> Task:
    """Return a task, by default with its "state" observation, whose episodes end even if it has no length."""
    if options.get("episode_length", 1) is None:
        raise ValueError("episode_length cannot be null, since the command has to end.")
    options = {"obs_type": "state"} | options
    task = make(name, **options)
    return task if task.episode_length else make(name, **options, episode_length=episode_limit(task))


def say(message: str) -> None:
    """Tell the user what is going on, apart from the results on standard output."""
    print(message, file=sys.stderr, flush=True)


def start() -> None:
    """Get ready to simulate, and point out a GPU that is going unused."""
    keep_compiled_code()
    if advice := machine.unused_gpu_advice():
        say(advice)


def report(results: dict[str, Any], as_json: bool) -> None:
    """Print the results as a table, and then as JSON if asked."""
    width = max(map(len, results))
    for name, value in results.items():
        if name.endswith("_rate"):
            value = f"{value:.1%}"
        elif isinstance(value, float):
            value = f"{value:,.{0 if abs(value) >= 1000 else 2}f}"
        print(f"{name.replace('_per_second', '/s').replace('_', ' '):{width}}  {value}")
    if as_json:
        print(json.dumps(results))
