"""`jaxenvs record`."""

import argparse
import collections
import os
import sys
import time
from pathlib import Path
from typing import Any

from tqdm import tqdm

from jaxenvs._internal.checks import check_count
from jaxenvs.cli import common, interrupts, policies
from jaxenvs.core.seeds import as_seeds
from jaxenvs.runners.inspection import engine
from jaxenvs.tasks.registry import resolve

HELP = "write a policy's episodes as a LeRobot dataset"

# A policy that succeeds one time in twenty fails this often in a row about once in 500,000 episodes kept.
_PATIENCE = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help=common.TASK_HELP)
    policies.add_argument(parser)
    parser.add_argument("--episodes", type=int, required=True, metavar="N", help="how many the dataset will have")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a folder that does not exist yet")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="attempt i has the key of S + i; default: 0")
    parser.add_argument("--successes-only", action="store_true", help="play on until N episodes have succeeded")
    parser.add_argument(
        "--image-size", type=int, nargs="+", metavar="PIXELS", help="one side, or height and width; default: the task's"
    )
    parser.add_argument("--cameras", nargs="+", default=(), metavar="NAME", help="default: the task's first")
    parser.add_argument("--control", help="what an action means, such as ee for ALOHA; default: the task's")
    common.add_backend(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    check_count("--episodes", args.episodes)
    name, seed = resolve(args.task), int(as_seeds(args.seed))
    options: dict[str, Any] = {"cameras": args.cameras}
    if args.image_size:
        options["image_size"] = args.image_size[0] if len(args.image_size) == 1 else args.image_size
    if args.control:
        options["control"] = args.control
    loaded = policies.load(args, name, seed)
    options = loaded.options_with(options)
    env = common.finite_task(name, backend=args.backend, **options)
    if os.path.lexists(args.out):
        raise FileExistsError(f"{args.out} exists, and is never overwritten. Give --out a new folder.")
    evaluation, policy = loaded.player(env), loaded.name

    # LeRobot's imports reach Triton, which is of no use here and crashes on loading if MUJOCO_GL=osmesa has loaded
    # another LLVM. Marked as missing, it is passed over.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    # Only now, because LeRobot is an extra and takes seconds to import.
    from jaxenvs.bridges.lerobot import dataset, episodes

    common.start()
    backend = engine(env) or "auto"
    began, in_a_row = time.perf_counter(), 0
    counts = collections.Counter(attempts=0, physics_faults=0, successes=0, frames=0)
    with (
        interrupts.deferred() as check_interrupt,  # LeRobot spoils a dataset if stopped between an episode's files
        dataset.DatasetWriter(args.out, name, backend, **options) as writer,
        tqdm(total=args.episodes, unit="episode", desc=name) as bar,
    ):
        played = episodes.play(evaluation, seed, args.episodes, check_interrupt)
        while writer.episodes < args.episodes:
            episode = next(played)
            success, fault = bool(episode.score.success), bool(episode.score.fault)
            counts.update(attempts=1, physics_faults=int(fault))
            in_a_row += 1
            if not fault and (success or not args.successes_only):
                writer.add(episode, check_interrupt)
                counts.update(successes=int(success), frames=len(episode.actions))
                in_a_row = 0
                bar.update()
            elif in_a_row == _PATIENCE:
                cause = "ended in a physics fault" if fault else "failed, under --successes-only"
                kept = f"{args.out} has the {writer.episodes} so far" if writer.episodes else "Nothing was written"
                raise ValueError(f"Gave up: {_PATIENCE} episodes of the policy in a row {cause}. {kept}.")

    results = {"task": name, "policy": policy, "out": str(args.out), "seed": seed, "backend": backend}
    results |= {"episodes": args.episodes, **counts, "seconds": time.perf_counter() - began}
    common.report(results, args.json)
    return 0
