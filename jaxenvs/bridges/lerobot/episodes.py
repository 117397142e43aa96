"""Episodes for a dataset. They are played a batch at a time and kept as states, which are far smaller than images."""

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenvs.core.scores import Score
from jaxenvs.core.seeds import keys
from jaxenvs.runners.batch import batched
from jaxenvs.runners.players import Player
from jaxenvs.tasks.base import Task, TaskState

_BATCH = 64


class Episode(NamedTuple):
    """One world's episode, in NumPy.

    Attributes:
        spawn: The start.
        instruction: The index of its instruction, if the task has several.
        states: For each step, the task's state before it.
        actions: For each step, the action as the task applied it: clipped to its bounds.
        rewards, successes: What each step came to.
        score: Its length, return and success, and whether a physics fault cut it short.
    """

    spawn: np.ndarray
    instruction: int
    states: TaskState
    actions: np.ndarray
    rewards: np.ndarray
    successes: np.ndarray
    score: Score


def play(evaluation: Player, seed: int, expected: int, on_step: Callable[[], None]) -> Iterator[Episode]:
    """Yield the episodes of `seed`, `seed + 1` and so on, without end.

    Args:
        evaluation: The policy and its environment.
        seed: The first episode's.
        expected: How many episodes are likely to be taken, so that a few do not cost a whole batch.
        on_step: Called before each step of a batch. It may raise to stop the play.
    """
    for size in itertools.chain([min(expected, _BATCH)], itertools.repeat(_BATCH)):
        yield from _batch(evaluation, range(seed, seed + size), on_step)
        seed += size


@batched()
def _clipped(task: Task, action: jax.Array) -> jax.Array:
    return task.clip_action(action)


def _batch(evaluation: Player, seeds: range, on_step: Callable[[], None]) -> Iterator[Episode]:
    env = evaluation.env
    task: Any = env.unwrapped
    # Begun from a key, an xArm world is interpolated, and its spawn would not give the same bits again.
    spawns = np.asarray(jax.vmap(task.draw_spawn)(keys(seeds)))
    progress = evaluation.begin(seeds, spawns)
    instructions = np.asarray(progress.step.info.get("instruction", np.zeros(len(seeds))))

    rows = []
    while not progress.finished:
        on_step()
        state, progress = env.task_state(progress.state), evaluation.advance(progress)
        action = _clipped(task, progress.action)
        rows.append(jax.device_get((state, action, progress.step.reward, progress.step.info["is_success"])))
    columns = jax.tree.map(lambda *steps: np.stack(steps, axis=1), *rows)

    score = jax.device_get(progress.score)
    for index, spawn in enumerate(spawns):
        steps = operator.itemgetter(np.s_[index, : score.length[index]])
        states, actions, rewards, successes = jax.tree.map(steps, columns)
        own = jax.tree.map(operator.itemgetter(index), score)
        yield Episode(spawn, int(instructions[index]), states, actions, rewards, successes, own)
