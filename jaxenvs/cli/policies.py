"""The `--policy` option."""

import argparse

from jaxenvs.checks import check_choice
from jaxenvs.core import Env
from jaxenvs.evaluation import Evaluation
from jaxenvs.registry import expert
from jaxenvs.rollouts import random_policy


def add_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--policy`."""
    parser.add_argument("--policy", default="expert", help="expert (the default) or random")


def evaluation(policy: str, task: str, env: Env) -> Evaluation:
    """Return the named policy, playing in an environment of `task`."""
    check_choice("policy", policy, ("expert", "random"))
    return Evaluation(env, expert(task), privileged=True) if policy == "expert" else Evaluation(env, random_policy(env))
