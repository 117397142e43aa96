"""`jaxenvs record`."""

import argparse
import collections
import contextlib
import functools
import hashlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from jaxenvs._internal.checks import check_count
from jaxenvs.cli import common, interrupts, policies
from jaxenvs.core.seeds import as_seeds
from jaxenvs.evaluation.policies import LoadedPolicy
from jaxenvs.runners.demonstrations import Demonstrating
from jaxenvs.runners.inspection import engine
from jaxenvs.runners.recording import Recording
from jaxenvs.tasks.registry import resolve

HELP = "write demonstrations, or a policy's episodes, as a LeRobot dataset"

_DEMONSTRATOR = "demonstrator"
_SAVED = ("state", "keypoints", "depth", "segmentation")
_BATCH = 64
_EVALUATION_SEEDS = range(1000, 2000)

# A policy that succeeds one time in twenty fails this often in a row about once in 500,000 episodes kept.
_PATIENCE = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help=common.TASK_HELP)
    policies.add_argument(parser, "default: demonstrator")
    parser.add_argument("--episodes", type=int, required=True, metavar="N", help="how many the dataset will have")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a folder that does not exist yet")
    parser.add_argument("--resume", action="store_true", help="go on with the recording in DIR, if there is one")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="attempt i has the seed S + i; default: 0")
    parser.add_argument("--successes-only", action="store_true", help="play on until N episodes have succeeded")
    parser.add_argument(
        "--action-noise",
        type=float,
        nargs="+",
        default=[0.0],
        metavar="STD",
        help="disturb the demonstrations' actions, in their own units: one number, or one for each entry",
    )
    parser.add_argument("--save", nargs="+", action="extend", default=[], choices=_SAVED, help="further features")
    parser.add_argument("--no-video", action="store_true", help="leave the cameras' images out")
    parser.add_argument("--like", type=Path, metavar="DIR", help="write this dataset's features, to merge with it")
    parser.add_argument(
        "--image-size", type=int, nargs="+", metavar="PIXELS", help="one side, or height and width; default: the task's"
    )
    parser.add_argument("--cameras", nargs="+", metavar="NAME", help="default: the task's first")
    parser.add_argument("--control", help="what an action means, such as ee for ALOHA; default: the task's")
    common.add_options(parser)
    common.add_backend(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    check_count("--episodes", args.episodes)
    name, seed = resolve(args.task), int(as_seeds(args.seed))
    # LeRobot's imports reach Triton, which is of no use here and crashes on loading if MUJOCO_GL=osmesa has loaded
    # another LLVM. Marked as missing, it is passed over.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    options, save = _options(args)
    policy = policies.load(args, name, seed, default=_DEMONSTRATOR)
    if any(args.action_noise) and policy.name != _DEMONSTRATOR:
        raise ValueError("--action-noise disturbs demonstrations. Leave it or --policy out.")
    options = policy.options_with(options)
    backend = engine(task := common.finite_task(name, **options)) or "auto"
    settings = {"task": name, "policy": _identity(policy, args.policy), "seed": seed, "like": bool(args.like)}
    settings |= {"save": save} | {flag: vars(args)[flag] for flag in ("successes_only", "action_noise", "no_video")}
    settings |= {"options": options | {"backend": backend, "image_size": task.image_size, "cameras": task.cameras}}
    # A policy is shown images of the size that it was trained on, whatever the dataset's.
    task = common.finite_task(name, **{key: value for key, value in options.items() if key != "image_size"})

    noisy = any(args.action_noise)
    with Demonstrating(task, _one_or_list(args.action_noise)) if noisy else policy.player(task) as player:
        size = min(_BATCH, player.most_worlds)
        recording = Recording(args.out, settings, min(args.episodes, size), args.resume)
        if recording.episodes > args.episodes:
            raise ValueError(f"{args.out} already has {recording.episodes} episodes, more than {args.episodes}.")
        # Only now, because LeRobot is an extra and takes seconds to import.
        from jaxenvs.bridges.lerobot import dataset, episodes, features

        common.start()
        frames = features.Frames(name, options | {"backend": backend}, save, not args.no_video, noisy)
        if args.like:
            frames.conform(args.like)
        began = time.perf_counter()
        with interrupts.deferred() as check_interrupt, recording.held(), _telling_what_is_kept(recording):
            writer = dataset.DatasetWriter(recording, frames)
            start = recording.seeds[-1] + 1 if recording.seeds else seed
            played = episodes.play(player, range(seed, seed + recording.first_batch), size, start, check_interrupt)
            counts = _record(args, recording, played, functools.partial(writer.add, on_frames=check_interrupt))

    if policy.name == _DEMONSTRATOR and any(kept in _EVALUATION_SEEDS for kept in recording.seeds):
        common.say("These demonstrations include seeds from 1000, on which policies are evaluated. See --seed.")
    results = {"task": name, "policy": policy.name, "out": str(args.out), "seed": seed}
    results |= {"backend": backend, "episodes": args.episodes, **counts, "seconds": time.perf_counter() - began}
    common.report(results, args.json)
    return 0


def _record(args: argparse.Namespace, recording: Recording, played: Iterator[Any], add: Callable[..., None]) -> Any:
    """Add episodes until there are enough, and return this command's counts."""
    counts, in_a_row = collections.Counter(attempts=0, physics_faults=0, successes=0, frames=0), 0
    with tqdm(total=args.episodes, initial=recording.episodes, unit="episode") as bar:
        while recording.episodes < args.episodes:
            episode = next(played)
            success, fault = bool(episode.score.success), bool(episode.score.fault)
            counts.update(attempts=1, physics_faults=int(fault))
            in_a_row += 1
            if not fault and (success or not args.successes_only):
                add(episode)
                counts.update(successes=int(success), frames=len(episode.actions))
                in_a_row = 0
                bar.update()
            elif in_a_row == _PATIENCE:
                cause = "ended in a physics fault" if fault else "failed, under --successes-only"
                raise ValueError(f"Gave up: {_PATIENCE} episodes of the policy in a row {cause}.")
    return counts


@contextlib.contextmanager
def _telling_what_is_kept(recording: Recording) -> Iterator[None]:
    try:
        yield
    except BaseException:
        kept = f"{recording.root} has the {recording.episodes} episodes so far. Add --resume to go on."
        common.say(kept if recording.episodes else "No episode was written.")
        raise


def _options(args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    """Return the options of `make`, and what is saved besides the usual features."""
    size = args.image_size and _one_or_list(args.image_size)
    options = common.options(args, control=args.control, cameras=args.cameras, image_size=size)
    if chosen := options.keys() & {"obs_type", "depth", "segmentation"}:
        raise ValueError(f"Leave {min(chosen)} out. A dataset has images and agent_pos, and --save adds to those.")
    return options, sorted(set(args.save))


def _one_or_list(numbers: list[Any]) -> Any:
    return numbers[0] if len(numbers) == 1 else numbers


def _identity(policy: LoadedPolicy, word: str) -> str:
    """Return what tells a policy from others: for a folder its weights, so that it may move but not change."""
    if policy.folder is None:
        return policy.name
    digest = hashlib.sha256()
    for path in sorted([*policy.folder.glob("*.npz"), *policy.folder.glob("*.safetensors")]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"of weights {digest.hexdigest()[:16]}{policy.name.removeprefix(word)}"  # the name ends with its settings
