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
from jaxenvs.runners.demonstrations import Demonstrating
from jaxenvs.runners.players import Player
from jaxenvs.tasks.base import Task, TaskState


class Episode(NamedTuple):
    """One world's episode, in NumPy.

    Attributes:
        seed: That of its key.
        spawn: The start.
        instruction: The index of its instruction, if the task has several.
        score: Its length, return and success, and whether a physics fault cut it short.
        states: For each step, the task's state before it.
        actions: For each step, the action as the task applied it: clipped to its bounds.
        labels: Those actions before any noise.
        rewards, successes: What each step came to.
    """

    seed: int
    spawn: np.ndarray
    instruction: int
    score: Score
    states: TaskState
    actions: np.ndarray
    labels: np.ndarray
    rewards: np.ndarray
    successes: np.ndarray


def play(player: Player, first: range, size: int, seed: int, on_step: Callable[[], None]) -> Iterator[Episode]:
    """Yield the episodes of `seed`, `seed + 1` and so on, without end.

    Args:
        player: A policy at play.
        first: The seeds of the recording's first batch. A network's results may depend on its batch, so the batches
            do not depend on where a recording is resumed.
        size: That of each later batch.
        seed: The first that is wanted.
        on_step: Called before each step of a batch. It may raise to stop the play.
    """
    later = (range(start, start + size) for start in itertools.count(first.stop, size))
    for seeds in itertools.chain([first], later):
        if seeds.stop > seed:
            yield from (episode for episode in _batch(player, seeds, on_step) if episode.seed >= seed)


@batched()
def _clipped(task: Task, action: jax.Array) -> jax.Array:
    return task.clip_action(action)


def _batch(player: Player, seeds: range, on_step: Callable[[], None]) -> Iterator[Episode]:
    env, demonstrating = player.env, isinstance(player, Demonstrating)
    task: Any = env.unwrapped
    # Begun from a key, an xArm world is interpolated, and its spawn would not give the same bits again.
    sampled = None if demonstrating else jax.vmap(task.draw_spawn)(keys(seeds))
    player.reseed(seeds.start)
    progress: Any = player.begin(seeds, jax.device_get(sampled))
    spawns = np.asarray(progress.spawn if demonstrating else sampled)
    instructions = np.asarray(progress.step.info.get("instruction", np.zeros(len(seeds))))

    rows = []
    while not progress.finished:
        on_step()
        state, progress = env.task_state(progress.state), player.advance(progress)
        actions = (progress.action, progress.label) if demonstrating else (_clipped(task, progress.action),) * 2
        rows.append(jax.device_get((state, *actions, progress.step.reward, progress.step.info["is_success"])))
    columns = jax.tree.map(lambda *steps: np.stack(steps, axis=1), *rows) if rows else (None,) * 5

    score = jax.device_get(progress.score)
    for index, (seed, spawn) in enumerate(zip(seeds, spawns, strict=True)):
        steps = jax.tree.map(operator.itemgetter(np.s_[index, : score.length[index]]), columns)
        yield Episode(seed, spawn, int(instructions[index]), jax.tree.map(operator.itemgetter(index), score), *steps)
