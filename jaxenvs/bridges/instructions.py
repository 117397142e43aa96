"""What a policy that reads language is told."""

from typing import Any

import numpy as np

from jaxenvs.core import Env
from jaxenvs.runners.players import Progress
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.registry import name_of


def instructions(name: str, task: Task) -> tuple[str, ...]:
    """Return the sentences that `info["instruction"]` chooses from, or the only one. By default that is the name."""
    if isinstance(task.instruction, str):
        return (task.instruction or name.replace("_", " "),)
    return tuple(task.instruction)


def told(env: Env, progress: Progress) -> list[str]:
    """Return the sentence of each world of a batch."""
    task: Any = env.unwrapped
    sentences = instructions(name_of(task) or type(task).__name__, task)
    return [sentences[index] for index in np.asarray(progress.step.info.get("instruction", [0] * len(progress.key)))]
