"""The `--policy` option."""

import argparse
from pathlib import Path

from jaxenvs.core import Env
from jaxenvs.evaluation import Evaluation
from jaxenvs.registry import expert
from jaxenvs.rollouts import random_policy
from jaxenvs.training import load_policy


def add_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--policy`."""
    parser.add_argument("--policy", default="expert", help="expert (the default), random, or a folder that train wrote")


def evaluation(policy: str, task: str, env: Env) -> Evaluation:
    """Return the named or saved policy, playing in an environment of `task`."""
    if policy == "random":
        return Evaluation(env, random_policy(env))
    if policy != "expert" and not Path(policy).is_dir():
        raise ValueError(f"Unknown policy {policy!r}. Choose from: expert, random, or a folder that train wrote.")
    return Evaluation(env, expert(task) if policy == "expert" else load_policy(policy, task), privileged=True)
