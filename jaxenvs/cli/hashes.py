"""`jaxenvs hashes`."""

import argparse
import contextlib
import json
from pathlib import Path
from typing import Any

from jaxenvs._internal import files
from jaxenvs._internal.checks import check_choice
from jaxenvs.cli import common
from jaxenvs.runners import hashes
from jaxenvs.runners.inspection import check_registered, is_built_in
from jaxenvs.tasks.registry import list_tasks, resolve

HELP = "check that every task still gives its stored rollout"

_ENGINES = ("mujoco", "mjx")
_OWN_FILE = Path("rollout_hashes.json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"{common.TASK_HELP}; default: all of the file's")
    parser.add_argument("--backend", choices=_ENGINES, help="default: both")
    parser.add_argument("--update", action="store_true", help="store what this platform gives")
    parser.add_argument("--file", type=Path, help=f"default: the package's, or for your tasks or options {_OWN_FILE}")
    common.add_options(parser)


def main(args: argparse.Namespace) -> int:
    tasks = [resolve(word) for word in args.tasks]
    options = common.options(args)
    backends = [options.pop("backend")] if "backend" in options else _ENGINES
    check_choice("backend", backends[0], _ENGINES)
    if options and not tasks:
        raise ValueError("Name the tasks that --set is for.")
    file = args.file or (hashes.FILE if all(map(is_built_in, tasks)) and not options else _OWN_FILE)
    with files.exclusive(file) if args.update else contextlib.nullcontext():
        if not args.update and not file.exists():
            raise FileNotFoundError(f"There is no hash file {file}. Add --update to write it.")
        stored = hashes.load(file) if file.exists() else {}
        tasks = tasks or _all_of(file, stored, args.update)
        common.start()
        common.say(f"File: {file}\nPlatform: {hashes.platform_key()}")
        failed = False
        for task in tasks:
            for backend in backends:
                case = f"{backend} {json.dumps(options, sort_keys=True)}" if options else backend
                entry, found = stored.get(task, {}).get(case), hashes.task_fingerprint(task, backend, **options)
                if args.update:
                    entry = stored.setdefault(task, {})[case] = hashes.updated(entry, found)
                problems = hashes.problems(entry, found) + [f"no staged episode has {goal}" for goal in found.missed]
                failed |= bool(problems)
                verdict = f"FAILED: {'; '.join(problems)}" if problems else _held(entry, found, args.update)
                print(f"{task:20} {backend:8}{verdict}", flush=True)
        if args.update:
            hashes.save(file, stored)
    return int(failed)


def _all_of(file: Path, stored: dict[str, Any], update: bool) -> list[str]:
    """Return the tasks that a file is for. A user's tasks get into the package's file only if they are named."""
    if file.resolve() == hashes.FILE.resolve():
        return list(filter(is_built_in, list_tasks()))
    for task in stored:
        check_registered(task)
    return list_tasks() if update or not stored else [task for task in list_tasks() if task in stored]


def _held(entry: dict[str, Any], found: hashes.Fingerprint, update: bool) -> str:
    if update:
        return "stored"
    if (stored := entry["platforms"].get(hashes.platform_key())) is None:
        return "first steps hold; no hashes are stored for this platform"
    lacking = hashes.has_staged(found.hashes) and not hashes.has_staged(stored)
    return "same bits; --update would add the staged episodes' hashes" if lacking else "same bits"
