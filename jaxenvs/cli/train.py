"""`jaxenvs train`."""

import argparse
import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from jaxenvs._internal import files, machine
from jaxenvs.bridges.extras import needs_extra
from jaxenvs.cli import common
from jaxenvs.core.seeds import as_seeds
from jaxenvs.runners.evaluation import Evaluation
from jaxenvs.runners.options import joined, updated
from jaxenvs.runners.overrides import parsed
from jaxenvs.runners.players import StatePlayer
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.registry import make, resolve
from jaxenvs.training import checkpoint, memory, settings
from jaxenvs.training.adapting import difference
from jaxenvs.training.checkpoint import CHECKPOINT, Checkpoint

HELP = "learn a policy with Brax's PPO, save it, and measure its success on fresh seeds"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help=common.TASK_HELP)
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="settings, such as steps=1e6")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the checkpoint and the curve")
    parser.add_argument("--seed", type=int, metavar="S", help="default: 0")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--resume", action="store_true", help="go on from the checkpoint in DIR, with its settings")
    existing.add_argument("--overwrite", action="store_true", help="replace the checkpoint and the curve in DIR")
    common.add_options(parser)
    common.add_backend(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    began, args.task = time.perf_counter(), resolve(args.task)
    run, env = _planned(args)
    with contextlib.ExitStack() as stack:
        if run.steps < run.settings["steps"]:
            with needs_extra("brax"):
                from jaxenvs.training import curve, ppo  # noqa: F401 - a missing extra should leave no folder
            args.out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(files.exclusive(args.out / CHECKPOINT))
            run, env = _planned(args)  # another command may have written there before the folder was ours
        common.start()
        if run.steps < run.settings["steps"]:
            _train(env, run, args.out)
            run = checkpoint.load(args.out)

    # Without the setting env, and with the file's own weights, just as `jaxenvs run` would play them with this --set.
    count = run.settings["test_episodes"]
    common.say(f"Testing on the seeds 0 to {count - 1}, which training never meets.")
    player = StatePlayer(common.finite_task(args.task, **run.options, backend=env.backend), run.policy())
    scores = Evaluation(player, range(count), count, "test_episodes").run().summary()

    results: dict[str, Any] = {"task": args.task, "out": str(args.out), "seed": run.seed, "steps": run.steps}
    results |= {"episodes": count, **scores, "seconds": time.perf_counter() - began}
    common.report(results | {"device": machine.describe_device()}, args.json)
    return 0


def _planned(args: argparse.Namespace) -> tuple[Checkpoint, Task]:
    """Return the run as it stands, with its new settings, and its task. Refuse one that cannot be done."""
    options = common.options(args)
    joined(options, parsed((word[4:] for word in args.overrides if word.startswith("env.")), "setting"))
    engine = {"backend": options.pop("backend")} if "backend" in options else {}  # the machine's choice, not the run's
    run = _resumed(args, options) if args.resume else _new(args, options)
    env = make(args.task, **{"obs_type": "state", **run.settings["env"], **engine})
    if found := difference(env, make(args.task, **run.policy_options)):
        raise ValueError(
            f"With the setting env the task has {found}, but that setting holds only in training. Give the option with "
            "--set, which the checkpoint remembers."
        )
    chosen, devices = settings.Settings(**run.settings), jax.local_device_count()
    training = run.steps < chosen.steps
    if training and chosen.num_envs % (chosen.minibatches * devices):
        raise ValueError(f"On {devices} devices num_envs must be a multiple of {chosen.minibatches * devices}.")
    memory.check_fits(env, chosen, training)
    return run, env


def _new(args: argparse.Namespace, options: dict[str, Any]) -> Checkpoint:
    if args.out.exists() and not all(map(files.is_litter, args.out.iterdir())) and not args.overwrite:
        raise FileExistsError(f"{args.out} is not empty. Add --resume or --overwrite, or choose another folder.")
    defaults = settings.of_task(make(args.task, **options), "gpu" if machine.on_nvidia_gpu() else "cpu")
    chosen = settings.checked(updated(defaults, {"env": options}), args.overrides)
    return Checkpoint(args.task, int(as_seeds(args.seed or 0)), dataclasses.asdict(chosen), options=options)


def _resumed(args: argparse.Namespace, options: dict[str, Any]) -> Checkpoint:
    run = checkpoint.load(args.out, args.task)
    if args.seed not in (None, run.seed):
        raise ValueError(f"{args.out} was begun with the seed {run.seed}, not {args.seed}. Leave --seed out.")
    run.options_with(options)  # which refuses those that would change what the weights mean
    chosen = dataclasses.asdict(settings.checked(updated(run.settings, {"env": options}), args.overrides))
    for name in ("policy_layers", "value_layers"):
        if chosen[name] != run.settings[name]:
            raise ValueError(f"{name} cannot change in a resumed run. It is {run.settings[name]}.")
    return dataclasses.replace(run, settings=chosen, options=updated(run.options, options))


def _train(env: Task, run: Checkpoint, folder: Path) -> None:
    from jaxenvs.training import curve, ppo

    chosen = settings.Settings(**run.settings)
    count, steps = chosen.schedule(run.steps)
    common.say(f"Compiling PPO for {run.task} with {chosen.num_envs} worlds. The bar moves at each checkpoint.")
    with tqdm(initial=run.steps, total=run.steps + count * steps, unit="step", unit_scale=True, desc=run.task) as bar:

        def on_checkpoint(latest: Checkpoint) -> None:
            latest.save(folder)
            curve.plot(latest, folder)
            bar.set_postfix(success=f"{latest.curve[-1].success_rate:.0%}", refresh=False)
            bar.update(latest.steps - bar.n)

        ppo.learn(env, run, on_checkpoint)
