"""`jaxenvs eval`."""

import argparse
import contextlib
import itertools
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxenvs._internal import files
from jaxenvs._internal.checks import check_choice, check_count
from jaxenvs.cli import common, interrupts, policies
from jaxenvs.core.seeds import seed_list
from jaxenvs.evaluation import FILMS, SEEDS, watched
from jaxenvs.evaluation.policies import LoadedPolicy
from jaxenvs.evaluation.reports import FORMATS, Report, Run
from jaxenvs.runners.evaluation import Evaluation
from jaxenvs.runners.inspection import engine
from jaxenvs.runners.options import updated
from jaxenvs.runners.overrides import parsed
from jaxenvs.runners.video import Failures, check_filmable
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.registry import resolve

HELP = "measure policies' success on fixed seeds, with intervals, comparisons and films of the failures"

_SAVE_SECONDS = 30


class _Planned(NamedTuple):
    policy: LoadedPolicy
    randomize: str
    options: dict[str, Any]
    env: Task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help=common.TASK_HELP)
    policies.add_argument(parser, "default: expert. Repeat it to compare policies with the first")
    parser.add_argument("--episodes", type=int, default=len(SEEDS), metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--seed", type=int, default=SEEDS[0], metavar="S", help="episode i has the seed S + i; default: %(default)s"
    )
    parser.add_argument("--num-envs", type=int, metavar="N", help="episodes at once; default: as suits the policy")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a .json or .csv file, with a row per seed")
    parser.add_argument("--failures", type=Path, metavar="DIR", help="film the episodes that fail, a file each")
    parser.add_argument("--max-films", type=int, default=FILMS, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--robustness",
        nargs="*",
        metavar="NAME[=RANGE]",
        help="play again under each of these options of randomize; without any, under each of the task's and then all",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out and the films, if they exist")
    common.add_options(parser)
    common.add_backend(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    check_count("--episodes", args.episodes)
    check_count("--max-films", args.max_films)
    name, seeds, given = (
        resolve(args.task),
        seed_list(range(args.seed, args.seed + args.episodes)),
        common.options(args),
    )
    task = common.finite_task(name, **given)
    conditions = _conditions(task, given, args.robustness)
    _check_outputs(args, task)
    loaded = policies.load_all(args, name, args.seed)
    plan = [[_planned(policy, name, *condition) for policy in loaded] for condition in conditions]

    header = {"task": name, "seed": args.seed, "backend": engine(task) or "jax"}
    report = Report(header, planned=len(loaded) * len(conditions))
    common.start()
    with _kept(report, args.out) as save:
        for row in plan:
            with contextlib.ExitStack() as stack:  # so that a policy which cannot play is refused before any does
                players = [stack.enter_context(planned.policy.player(planned.env)) for planned in row]
                first = len(report.runs)
                for planned, player in zip(row, players, strict=True):
                    count = player.batch_size(len(seeds)) if args.num_envs is None else args.num_envs
                    evaluation, index = Evaluation(player, seeds, count, "--num-envs"), len(report.runs)
                    against = first if index > first else 0 if first else None
                    report.runs.append(
                        Run(planned.policy.name, planned.randomize, planned.options, evaluation, against)
                    )
                    label = planned.policy.name + f", {planned.randomize}" * (len(plan) > 1)
                    films = _films(args, planned.env, f"{index}_{label}" if report.planned > 1 else "")
                    watched(evaluation, *films, save, desc=label)
        print(report.table())
    if args.json:
        report.write_json(sys.stdout)
    return 0


def _conditions(task: Task, given: dict[str, Any], words: list[str] | None) -> list[tuple[str, dict[str, Any]]]:
    """Return the name and the options of `make` of each row of the table."""
    rows = [("as set" if given.get("randomize") else "none", given)]
    if words is None:
        return rows
    if not task.randomizable:
        raise ValueError(f"{type(task).__name__} has nothing to randomize, so --robustness has no rows.")
    groups = {word: [word] for word in words or task.randomizable}
    groups |= {"all": list(groups)} if not words and len(groups) > 1 else {}
    for label, group in groups.items():
        randomize = parsed(word if "=" in word else f"{word}=true" for word in group)
        rows.append((label, updated(given, {"randomize": randomize})))
    return rows


def _planned(policy: LoadedPolicy, task: str, randomize: str, given: dict[str, Any]) -> _Planned:
    options = policy.options_with(given)
    return _Planned(policy, randomize, options, common.finite_task(task, **options))


def _check_outputs(args: argparse.Namespace, task: Task) -> None:
    if args.out:
        check_choice("format of --out", args.out.suffix.lower(), FORMATS)
        if os.path.lexists(args.out) and not (args.overwrite and args.out.is_file()):
            raise FileExistsError(f"{args.out} exists. Choose another file, or add --overwrite.")
    if args.failures:
        check_filmable(task)
        if not args.overwrite and any(args.failures.rglob("seed_*.mp4")):
            raise FileExistsError(f"{args.failures} has films already. Choose another folder, or add --overwrite.")


def _films(args: argparse.Namespace, env: Task, label: str) -> list[Failures]:
    if not args.failures:
        return []
    folder = args.failures / re.sub(r"[\W_]+", "_", label).strip("_")[:100]
    for earlier in folder.glob("seed_*.mp4"):  # they would pass for failures of this run
        earlier.unlink()
    return [Failures(env, folder, args.max_films)]


@contextlib.contextmanager
def _kept(report: Report, out: Path | None) -> Iterator[Any]:
    """Save the report at the end, or what there is of it on an error or a signal. Give a watcher that saves too."""
    saved = time.monotonic()

    def save_at_times(seeds: Any, progress: Any, last: bool) -> None:
        nonlocal saved
        if out and last and time.monotonic() - saved > _SAVE_SECONDS:
            report.save(out)
            saved = time.monotonic()

    def rescue() -> None:
        if report.ended:
            spare = (Path(f"eval_{report.header['task']}_{number}.json") for number in itertools.count(1))
            report.save(path := out or next(path for path in spare if not os.path.lexists(path)))
            os.write(
                2, f"\nThe {report.ended} episodes that had ended are in {path}.\n".encode()
            )  # even inside a print

    with contextlib.ExitStack() as stack:
        if out:
            out.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(files.exclusive(out))
        try:
            with interrupts.immediate(rescue):
                yield save_at_times
                if out:
                    report.save(out)
        except BaseException:
            rescue()
            raise
