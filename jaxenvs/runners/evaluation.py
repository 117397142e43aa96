"""One episode per seed, a batch at a time."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np

from jaxenvs._internal.checks import check_count
from jaxenvs.core import Env
from jaxenvs.core.scores import Score
from jaxenvs.runners.players import Player, Progress
from jaxenvs.runners.results import Results
from jaxenvs.tasks.base import Task

_ENDLESS_LIMIT = 1000


def episode_limit(task: Task) -> int:
    """Return the steps after which the commands cut an episode: the task's own length, or 1000 if it has none."""
    return getattr(task, "episode_length", None) or _ENDLESS_LIMIT


class Evaluation:
    """A player's episodes for any number of seeds. Those that have ended can be read at any time, without JAX.

    Args:
        player: The policy and its environment.
        seeds: As `seed_list` gives them.
        num_envs: How many are played at once. The last batch is filled up, so that it compiles nothing.
        option: What the user set `num_envs` with.

    Attributes:
        ended: The number of episodes that have ended.
    """

    def __init__(self, player: Player, seeds: range | list[int], num_envs: int, option: str = "num_envs") -> None:
        check_count(option, num_envs)
        self.player, self.seeds, self.num_envs, self.ended = player, seeds, min(num_envs, len(seeds)), 0
        player.check_fits(option, self.num_envs)
        self._stages = _stages(player.env)
        self._scores: dict[int, Score] = {}  # by the index of a batch's first seed

    @property
    def results(self) -> Results:
        """The episodes that have ended so far."""
        parts = [(self.seeds[first : first + self.num_envs], score) for first, score in self._scores.items()]
        return Results.of(parts, self._stages)

    def steps(self) -> Iterator[tuple[Sequence[int], Progress, bool]]:
        """Yield a batch's seeds, its worlds at their starts and after each step, and whether that was its last."""
        for first in range(0, len(self.seeds), self.num_envs):
            seeds = self.seeds[first : first + self.num_envs]
            count = len(seeds)
            for progress in self.player.play(_filled(seeds, self.num_envs)):
                ended = first + int(np.asarray(progress.score.ended)[:count].sum())
                if ended > self.ended:
                    self._scores[first], self.ended = _first_rows(progress.score, count), ended
                yield seeds, progress, ended == first + count
                if ended == first + count:
                    break

    def run(self) -> Results:
        """Play all the episodes."""
        for _ in self.steps():
            pass
        return self.results


def _filled(seeds: range | list[int], size: int) -> range | list[int]:
    """Return `size` seeds that begin with these. Consecutive ones stay a range, which may pass the reference's last."""
    if isinstance(seeds, range) and seeds.step == 1 and seeds.start + size <= 2**64:
        return range(seeds.start, seeds.start + size)
    return [seeds[world % len(seeds)] for world in range(size)]


def _first_rows(score: Score, count: int) -> Score:
    return jax.tree.map(lambda column: np.array(column)[:count], score)


def _stages(env: Env) -> tuple[float, ...]:
    """Return the rewards that mark progress, unless the reward is no longer the one that the task declared them for."""
    task = env.unwrapped
    if not isinstance(task, Task) or task.reward != "reference" or env.reward_limits() != task.reward_limits():
        return ()
    return tuple(stage for stage in task.reward_stages if stage > task.reward_range[0])
