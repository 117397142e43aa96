"""`jaxenvs view`."""

import argparse
import functools

from jaxenvs.cli import common, policies
from jaxenvs.core.seeds import as_seeds
from jaxenvs.runners.viewer.frames import frames, model_of
from jaxenvs.tasks.registry import resolve, task_class

HELP = "watch a policy play, live and in 3-D, in a browser"

_MOST_WORLDS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help=common.TASK_HELP)
    policies.add_argument(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="world i begins with seed S + i; default: 0")
    parser.add_argument("--num-envs", type=int, default=1, metavar="N", help="worlds side by side; default: 1")
    parser.add_argument("--port", type=int, default=0, metavar="P", help="default: the first free one from 8080")
    common.add_options(parser)
    common.add_backend(parser)


def main(args: argparse.Namespace) -> int:
    name, seed = resolve(args.task), int(as_seeds(args.seed))
    if not 1 <= args.num_envs <= _MOST_WORLDS:
        raise ValueError(f"--num-envs must be from 1 to {_MOST_WORLDS}, got {args.num_envs}.")
    if not 0 <= args.port < 2**16:
        raise ValueError(f"--port must be from 1 to 65535, or 0 for any free one, got {args.port}.")
    policy = policies.load(args, name, seed, default="expert" if task_class(name).expert else "random")
    task = common.finite_task(name, **policy.options_with(common.options(args)))
    with policy.player(task) as player:
        common.start()
        model = model_of(task)
        player.check_fits("--num-envs", args.num_envs)
        from jaxenvs.runners.viewer import studio  # only now, since it loads Studio's libraries

        play = functools.partial(frames, player, seed, args.num_envs, model.opt.timestep)
        studio.serve(model, play, args.num_envs, args.port, f"{name}, {policy.name}")
    return 0
