"""`jaxenvs run`."""

import argparse
import contextlib
import time
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from jaxenvs._internal import machine
from jaxenvs._internal.values import replaced
from jaxenvs.cli import common, policies
from jaxenvs.core.seeds import as_seeds
from jaxenvs.runners import video
from jaxenvs.runners.config import Config, load_config
from jaxenvs.runners.evaluation import Evaluation
from jaxenvs.runners.factory import world_of
from jaxenvs.runners.inspection import engine
from jaxenvs.runners.options import joined
from jaxenvs.runners.players import StatePlayer
from jaxenvs.tasks.registry import list_tasks, resolve, task_class

HELP = "play one episode in each of many worlds, and report success and speed"

_WORLDS = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="TASK | key=value", help=f"{common.TASK_HELP}; or changes to the config"
    )
    parser.add_argument("--config", metavar="FILE", help="a LeRobot-style YAML file, or a task's name for its own")
    policies.add_argument(parser)
    parser.add_argument("--num-envs", type=int, metavar="N", help=f"default: {_WORLDS}, or the config's batch size")
    parser.add_argument(
        "--seed", type=int, metavar="S", help="world i has the reference's start for S + i; default: 0, or the config's"
    )
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first worlds, as .mp4 or .gif")
    common.add_options(parser)
    common.add_backend(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    name, config = _setting(args)
    worlds, seed = (config.rollout_batch_size, config.seed) if config else (_WORLDS, 0)
    count, first = worlds if args.num_envs is None else args.num_envs, seed if args.seed is None else args.seed
    first = int(as_seeds(first))
    policy = policies.load(args, name, first, default="random" if task_class(name).expert is None else "expert")
    given = common.options(args)
    if config:
        needed = policy.options_with(joined(config.env.options, given))
        env, length = world_of(config, **needed), config.env.episode_length
    else:
        env = common.finite_task(name, **policy.options_with(given))
        length = env.episode_length
    task: Any = env.unwrapped
    backend = engine(task) or "jax"
    results = {"task": name, "policy": policy.name, "num_envs": count, "seed": first, "backend": backend}

    with contextlib.ExitStack() as stack:
        player = stack.enter_context(policy.player(env))
        if isinstance(player, StatePlayer):  # the speed is to count the images that were asked for
            player = replaced(player, observes=True)
        option = "rollout_batch_size" if config and args.num_envs is None else "--num-envs"
        evaluation = Evaluation(player, range(first, first + count), count, option)
        reel = stack.enter_context(video.filming(args.video, env, count)) if args.video else None
        common.start()
        common.say(f"Compiling {name} with the {policy.name} policy for {count} worlds on {backend}.")
        if backend == "mjx":
            common.say("The first time, that includes Warp's kernels, which later runs reuse.")
        results |= _play(evaluation, reel, total=length, desc=name)
    common.report(results | {"device": machine.describe_device()}, args.json)
    return 0


def _play(evaluation: Evaluation, reel: video.Reel | None, **labels: Any) -> dict[str, Any]:
    """Play until every episode has ended, and return the scores and the timings."""
    times, began = [], time.perf_counter()
    with tqdm(unit="step", **labels) as bar:
        for _, progress, _ in evaluation.steps():
            jax.block_until_ready(progress)
            times.append(time.perf_counter() - began)
            bar.update(len(times) - 1 - bar.n)
            if reel:
                reel.add(evaluation.player.env.task_state(progress.state), progress.score.success, progress.score.ended)
            began = time.perf_counter()
        bar.total = bar.n
    compiling, stepping = times[:2], times[2:] or times[-1:]  # the start and the first step compile
    speed = evaluation.num_envs * len(stepping) / sum(stepping)
    return {"compile_seconds": sum(compiling), **evaluation.results.summary(), "steps_per_second": speed}


def _setting(args: argparse.Namespace) -> tuple[str, Config | None]:
    """Return the task's name, and the config if there is one."""
    if args.config is None:
        if len(args.words) != 1:
            raise ValueError(f"Give one task, or --config FILE. The tasks are: {', '.join(list_tasks())}.")
        return resolve(args.words[0]), None
    named = [resolve(word) for word in args.words if ":" in word and "=" not in word]  # which registers them
    config = load_config(args.config, [word for word in args.words if ":" not in word or "=" in word])
    if set(named) - {config.task}:
        raise ValueError(f"The config is of {config.task}, not of {named[-1]}. Add env.name={named[-1]}.")
    if config.env.episode_length is None:
        raise ValueError("env.episode_length is null, so the run might never end. Add env.episode_length=N.")
    return config.task, config
