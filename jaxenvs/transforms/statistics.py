"""Statistics of observations and actions: fixed ones from a dataset, and running ones."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import serialization, struct

from jaxenvs._internal.checks import check_choice
from jaxenvs.transforms.trees import MASK, path_name

Stats = Mapping[str, Mapping[str, Any]] | str | os.PathLike[str]

MODES = {"mean_std": ("mean", "std"), "min_max": ("min", "max")}


def read_stats(stats: Stats) -> Mapping[str, Any]:
    """Return the entries of a dict of statistics, or of a JSON file of them."""
    entries: Any = stats
    if isinstance(stats, str | os.PathLike):
        try:
            entries = json.loads(Path(stats).read_bytes())
        except ValueError as error:
            raise ValueError(f"{stats} is not valid JSON: {error}") from error
    if not isinstance(entries, Mapping):
        raise ValueError(f"Statistics must be a dict with an entry for each key, got {type(entries).__name__}.")
    return entries


@dataclasses.dataclass(frozen=True)
class Scaling:
    """`value = centre + spread * normalised`. The arrays are held flat, in tuples, so that it can be hashed."""

    shape: tuple[int, ...]
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def of(cls, name: str, entry: Any, mode: str) -> "Scaling":
        """Read one key's statistics. A constant dimension gets a spread of 0."""
        check_choice("mode", mode, MODES)
        first, second = (_numbers(name, entry, field) for field in MODES[mode])
        if first.size > 1 and second.size > 1 and first.shape != second.shape:
            raise ValueError(f"The statistics of {name!r} differ in shape: {first.shape} and {second.shape}.")
        first, second = np.broadcast_arrays(first, second)
        centre, spread = (first, second) if mode == "mean_std" else ((first + second) / 2, (second - first) / 2)
        if np.any(spread < 0):
            raise ValueError(f"The statistics of {name!r} have a negative std, or a max below the min.")
        spread = np.where(_is_constant(centre, spread), 0, spread)
        return cls(centre.shape, tuple(centre.ravel().tolist()), tuple(spread.ravel().tolist()))

    def fitted(self, name: str, shape: tuple[int, ...]) -> "Scaling":
        """Return it in a shape that broadcasts to `shape`."""
        # LeRobot keeps an image's statistics as (channels, 1, 1), and ours have their channels last.
        per_channel = len(shape) >= 3 and self.shape[1:] == (1, 1)
        for own in [self.shape, self.shape[:1]] if per_channel else [self.shape]:
            if len(own) <= len(shape) and all(a in (1, b) for a, b in zip(own[::-1], shape[::-1], strict=False)):
                return dataclasses.replace(self, shape=own)
        raise ValueError(f"Statistics of shape {self.shape} do not fit {name!r}, which has shape {shape}.")

    def normalize(self, value: Any) -> Any:
        """Return the normalised value. A constant dimension is only centred."""
        centre, spread = (np.array(part, ndmin=value.ndim) for part in self.arrays())
        return (value - centre) / np.where(spread == 0, 1, spread)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and the spread."""
        centre, spread = np.array([self.centre, self.spread], np.float32).reshape(2, *self.shape)
        return centre, spread


@struct.dataclass
class RunningStats:
    """The mean and variance of every array in a pytree. A training loop carries it, so updates never recompile.

    Attributes:
        count, mean, variance: In float32.
        rounding: What float32 could not hold of those three, for Kahan summation. Without it a sample stops counting
            once there are some millions.
    """

    count: jax.Array
    mean: Any
    variance: Any
    rounding: Any = None

    def __post_init__(self) -> None:
        if self.rounding is None:
            object.__setattr__(self, "rounding", _zeros((self.count, self.mean, self.variance)))

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self.__post_init__()

    @classmethod
    def like(cls, example: Any) -> "RunningStats":
        """Return empty statistics for values shaped like `example`, which has no batch axis."""
        return cls(jnp.float32(0), _zeros(example), _zeros(example))

    def update(self, batch: Any) -> "RunningStats":
        """Return the statistics with `batch` added. All its extra leading axes count as the batch."""
        rows = jax.tree.map(_rows, self.mean, batch)
        added = len(jax.tree.leaves(rows)[0])
        if not added:
            return self
        mean, variance = jax.tree.map(lambda x: x.mean(0), rows), jax.tree.map(lambda x: x.var(0), rows)
        return self.merge(RunningStats(jnp.float32(added), mean, variance))

    def merge(self, other: "RunningStats") -> "RunningStats":
        """Return the statistics of both sets of samples together."""
        # The smaller set is added to the larger, which Kahan summation assumes.
        swap = other.count > self.count
        large, small = (
            jax.tree.map(lambda a, b: jnp.where(swap, b, a), *pair) for pair in ((self, other), (other, self))
        )
        count, count_lost = _add(large.count, large.rounding[0] + small.rounding[0], small.count)
        share = small.count / jnp.maximum(count, 1)

        def pooled(
            mean: Any, mean_lost: Any, variance: Any, variance_lost: Any, its_mean: Any, its_variance: Any
        ) -> Any:
            shift = its_mean - mean
            growth = share * (its_variance - variance + (1 - share) * shift**2)
            return *_add(mean, mean_lost, share * shift), *_add(variance, variance_lost, growth)

        _, mean_lost, variance_lost = large.rounding
        results = jax.tree.map(pooled, large.mean, mean_lost, large.variance, variance_lost, small.mean, small.variance)
        mean, mean_lost, variance, variance_lost = jax.tree.transpose(jax.tree.structure(self.mean), None, results)
        return RunningStats(count, mean, variance, (count_lost, mean_lost, variance_lost))

    def normalize(self, value: Any) -> Any:
        """Return `(value - mean) / std`. A constant dimension is only centred, and "segmentation" is left as it is."""

        def scaled(path: jax.tree_util.KeyPath, x: jax.Array, mean: jax.Array, variance: jax.Array) -> jax.Array:
            if MASK in path_name(path).split("/"):
                return x
            std = jnp.sqrt(variance)
            x = x if jnp.issubdtype(jnp.result_type(x), jnp.floating) else jnp.asarray(x, jnp.float32)
            with jax.numpy_rank_promotion("allow"):
                return (x - mean) / jnp.where(_is_constant(mean, std), 1, std)

        return jax.tree.map_with_path(scaled, value, self.mean, self.variance)


def _restored(target: RunningStats, stored: dict[str, Any]) -> RunningStats:
    """Read a Flax state dict, which may be without `rounding`."""
    return RunningStats(**{name: serialization.from_state_dict(vars(target)[name], stored[name]) for name in stored})


serialization.register_serialization_state(
    RunningStats, lambda stats: serialization.to_state_dict(vars(stats)), _restored, override=True
)


def _add(total: jax.Array, lost: jax.Array, term: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the sum, and what its rounding has lost so far."""
    term = term + lost
    following = total + term
    return following, term - (following - total)


def _zeros(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: jnp.zeros(jnp.shape(leaf), jnp.float32), tree)


def _rows(mean: jax.Array, batch: Any) -> jax.Array:
    batch = jnp.asarray(batch, jnp.float32)
    if batch.shape[batch.ndim - mean.ndim :] != mean.shape:
        raise ValueError(f"A batch of values of shape {mean.shape} must end in that shape, got {batch.shape}.")
    return batch.reshape(-1, *mean.shape)


def _is_constant(centre: Any, spread: Any) -> Any:
    """Rounding alone leaves a constant with a spread of a few float32 steps."""
    return spread <= 1e-6 * abs(centre) + 1e-8


def _numbers(name: str, entry: Any, field: str) -> np.ndarray:
    if not isinstance(entry, Mapping) or field not in entry:
        raise ValueError(f"The statistics of {name!r} have no {field!r}. The modes and what they need: {MODES}.")
    try:
        numbers = np.asarray(entry[field], np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The {field} of {name!r} must be an array of numbers: {error}") from error
    if not np.isfinite(numbers).all():
        raise ValueError(f"The {field} of {name!r} must be finite numbers, got {entry[field]!r}.")
    return numbers
