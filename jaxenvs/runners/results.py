"""Scores by seed, and their statistics."""

import dataclasses
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.core.scores import Score

_Z = statistics.NormalDist().inv_cdf(0.975)

# For each column: its name in a row, the field of `Score` that it is, and its dtype.
_COLUMNS = {
    "success": ("success", "success", np.bool_),
    "max_reward": ("max_reward", "max_reward", np.float32),
    "returns": ("return", "reward", np.float32),
    "length": ("length", "length", np.int32),
    "physics_fault": ("physics_fault", "fault", np.bool_),
}


class Comparison(NamedTuple):
    """One policy's episodes against another's on the same seeds.

    Attributes:
        difference: Its success rate less the other's.
        wins, losses: The seeds on which only it succeeded, and only the other.
        p_value: Of McNemar's exact test, two-sided: how often equal policies would split those seeds as unevenly.
    """

    difference: float
    wins: list[int]
    losses: list[int]
    p_value: float


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Results:
    """An evaluation's episodes, as NumPy arrays with an entry per seed.

    Attributes:
        seeds: In the order in which they were given.
        success: Whether any step succeeded.
        max_reward, returns: The largest reward of a step, and the sum of them.
        length: The number of steps.
        physics_fault: Whether a fault ended the episode. An action that is not finite is one.
        stages: The task's `reward_stages`, without its lowest reward.
    """

    seeds: np.ndarray
    success: np.ndarray
    max_reward: np.ndarray
    returns: np.ndarray
    length: np.ndarray
    physics_fault: np.ndarray
    stages: tuple[float, ...] = ()

    @classmethod
    def of(cls, batches: Sequence[tuple[Sequence[int], Score]], stages: tuple[float, ...] = ()) -> "Results":
        """Return the episodes that have ended, of batches that are each their seeds and a `Score` in NumPy."""

        def joined(parts: list[Any], dtype: Any) -> np.ndarray:
            ended = [np.asarray(part, dtype)[score.ended] for part, (_, score) in zip(parts, batches, strict=True)]
            return np.concatenate([np.empty(0, dtype), *ended])

        columns = {
            name: joined([getattr(score, field) for _, score in batches], dtype)
            for name, (_, field, dtype) in _COLUMNS.items()
        }
        return cls(joined([seeds for seeds, _ in batches], np.uint64), **columns, stages=stages)

    def __len__(self) -> int:
        return len(self.seeds)

    def __repr__(self) -> str:
        low, high = self.interval
        return f"Results({self.success.sum()} of {len(self)} succeeded, 95% interval {low:.1%} to {high:.1%})"

    @property
    def success_rate(self) -> float:
        """The share of episodes that succeeded, from 0 to 1."""
        return _mean(self.success)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval of the success rate."""
        count, wins = len(self), int(self.success.sum())
        if not count:
            return 0.0, 1.0
        centre, half = wins + _Z**2 / 2, _Z * math.sqrt(wins * (count - wins) / count + _Z**2 / 4)
        low, high = (centre - half) / (count + _Z**2), (centre + half) / (count + _Z**2)
        return low if wins else 0.0, high if wins < count else 1.0

    @property
    def stage_rates(self) -> dict[float, float]:
        """For each of the task's reward stages, the share of episodes that earned at least that in a step."""
        return {stage: _mean(self.max_reward >= np.float32(stage)) for stage in self.stages}

    def summary(self) -> dict[str, Any]:
        """Return the success rate, the means, and how many episodes had a physics fault."""
        return {
            "success_rate": self.success_rate,
            "mean_return": _mean(self.returns),
            "mean_length": _mean(self.length),
            "physics_faults": int(self.physics_fault.sum()),
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a dict of plain numbers for each episode, as `csv.DictWriter` and `pandas.DataFrame` take them."""
        for index, seed in enumerate(self.seeds):
            yield {"seed": int(seed)} | {key: getattr(self, name)[index].item() for name, (key, *_) in _COLUMNS.items()}

    def compare(self, other: "Results") -> Comparison:
        """Return how these episodes differ from another policy's, seed by seed."""
        if not np.array_equal(self.seeds, other.seeds):
            raise ValueError("Results can be compared only if they are of the same seeds, in the same order.")
        wins, losses = self.seeds[self.success & ~other.success], self.seeds[other.success & ~self.success]
        p_value = _sign_test(len(wins), len(losses))
        return Comparison(self.success_rate - other.success_rate, wins.tolist(), losses.tolist(), p_value)


def _mean(column: np.ndarray) -> float:
    return float(column.mean(dtype=np.float64)) if len(column) else math.nan


def _sign_test(wins: int, losses: int) -> float:
    """Return twice the binomial tail, by logarithms since its terms overflow from about a thousand seeds."""
    count = wins + losses
    scale = math.lgamma(count + 1) - count * math.log(2)
    terms = (math.exp(scale - math.lgamma(k + 1) - math.lgamma(count - k + 1)) for k in range(min(wins, losses) + 1))
    return min(1.0, 2 * math.fsum(terms))
