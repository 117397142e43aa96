"""The tasks by name."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.checks import check_choice
from jaxenvs.core import Policy
from jaxenvs.seeds import Seeds, as_seeds
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.pusht.expert import expert as pusht_expert
from jaxenvs.tasks.pusht.task import PushT


class Entry(NamedTuple):
    task: type[Task]
    expert: Policy


TASKS: dict[str, Entry] = {
    "pusht": Entry(PushT, pusht_expert),
}


def _entry(task: str) -> Entry:
    check_choice("task", task, TASKS)
    return TASKS[task]


def list_tasks() -> list[str]:
    """Return the names that `make` accepts."""
    return list(TASKS)


def make(task: str, **options: Any) -> Task:
    """Return the environment of a task. It never resets by itself.

    Args:
        task: One of `list_tasks()`.
        **options: The fields of `Task`, such as `obs_type`, `backend` and `episode_length`.
    """
    kind = _entry(task).task
    for option in options:
        check_choice("option", option, [field.name for field in dataclasses.fields(kind)])
    return kind(**options)


def expert(task: str) -> Policy:
    """Return a task's scripted policy. It reads the "state" observation alone, so its carry can be None."""
    return _entry(task).expert


def reference_spawn(task: str, seeds: Seeds) -> np.ndarray:
    """Return the starts that the reference package draws for these seeds, shaped `(*seeds.shape, spawn_size)`."""
    env, exact = make(task), as_seeds(seeds)
    spawns = [env.reference_spawn(int(seed)) for seed in exact.flat]
    return np.array(spawns, np.float32).reshape(*exact.shape, env.spawn_size)
