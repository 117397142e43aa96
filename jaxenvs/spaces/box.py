"""Arrays between two bounds."""

import numbers
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

from jaxenvs._internal.prng import as_key
from jaxenvs.arithmetic import between
from jaxenvs.spaces.base import MismatchError, Space

Numbers = ArrayLike | Sequence[Any]


class Box(Space):
    """Arrays whose entries lie between `low` and `high`, both included.

    Samples are uniform where both bounds are finite, exponential where one is, and normal where neither is.

    Args:
        low: The lower bound, broadcast to `shape`. For integers, infinity stands for the limit of `dtype`.
        high: The upper bound, likewise.
        shape: By default that of the bounds.
        dtype: A float, integer or boolean type. Samples narrow it as JAX does; the space keeps it.
    """

    def __init__(
        self, low: Numbers, high: Numbers, shape: Sequence[int] | None = None, dtype: DTypeLike = np.float32
    ) -> None:
        self.dtype = np.dtype(dtype).newbyteorder("=")
        if not _is_real(self.dtype):
            raise ValueError(f"dtype must be a float, integer or boolean type, got {self.dtype}.")
        low, high = _bound("low", low, self.dtype), _bound("high", high, self.dtype)
        self.shape = np.broadcast_shapes(low.shape, high.shape) if shape is None else as_shape(shape)
        try:
            self.low, self.high = np.broadcast_to(low, self.shape), np.broadcast_to(high, self.shape)
        except ValueError:
            raise ValueError(f"Bounds of shapes {low.shape} and {high.shape} do not fit shape {self.shape}.") from None
        if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
            raise ValueError(f"low must be at most high, with a finite number between them, got {low} and {high}.")

    @property
    def bounded(self) -> bool:
        """Whether every bound is finite."""
        return bool(np.isfinite(self.low).all() and np.isfinite(self.high).all())

    def sample(self, key: jax.Array) -> jax.Array:
        key, dtype = as_key(key), jax.dtypes.canonicalize_dtype(self.dtype)
        if not _is_float(dtype):
            return self._sample_integers(key).astype(dtype)
        # Rounding, here or in the change of type, can step over a bound.
        return jnp.clip(self._sample_floats(key).astype(dtype), *self.float_bounds(dtype))

    def _sample_floats(self, key: jax.Array) -> jax.Array:
        low, high = self.float_bounds(np.float32)
        has_low, has_high = np.isfinite(low), np.isfinite(high)
        low, high = np.where(has_low, low, 0), np.where(has_high, high, 0)
        share = jax.random.uniform(key, self.shape, jnp.float32)
        inside = between(low, high, share)
        if has_low.all() and has_high.all():
            return inside
        tail, normal = -jnp.log1p(-share), jax.random.normal(key, self.shape, jnp.float32)
        return jnp.select([has_low & has_high, has_low, has_high], [inside, low + tail, high - tail], normal)

    def _sample_integers(self, key: jax.Array) -> jax.Array:
        dtype = np.dtype(np.int32 if self.dtype.kind == "i" else np.uint32)
        low, high, possible = self._integer_bounds(dtype)
        if not possible:
            raise ValueError(f"Samples are drawn in 32 bits, and {self} has no value that {dtype} holds.")
        first, count = low.astype(np.uint32), (high.astype(np.int64) - low + 1).astype(np.uint32)
        offset = jax.random.randint(key, self.shape, np.uint32(0), count, jnp.uint32)
        if not count.all():  # a count of 2**32 has wrapped to 0
            offset = jnp.where(count == 0, jax.random.bits(key, self.shape, jnp.uint32), offset)
        return jax.lax.bitcast_convert_type(first + offset, dtype)

    def _holds(self, x: Any) -> Any:
        x = as_array(x, self.shape)
        if _is_float(self.dtype):
            dtype = jax.dtypes.canonicalize_dtype(self.dtype)
            (low, high), possible = self.float_bounds(dtype), True
        elif _is_float(x.dtype):
            raise MismatchError
        else:
            dtype = x.dtype
            low, high, possible = self._integer_bounds(dtype)
        with np.errstate(over="ignore"):
            x = x.astype(dtype)
        return ((x >= low) & (x <= high)).all() & possible

    def float_bounds(self, dtype: DTypeLike) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):
            return _compact(self.low).astype(dtype), _compact(self.high).astype(dtype)

    def _integer_bounds(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return the bounds cut to what `dtype` holds, and whether that leaves a value for every entry."""
        floors, ceilings = zip(_limits(dtype), _limits(self.dtype), strict=True)
        least, most = np.array([max(floors), min(ceilings)], self.dtype)
        low, high = _compact(self.low), _compact(self.high)
        possible = bool(np.all((low <= most) & (high >= least)))
        return np.clip(low, least, most).astype(dtype), np.clip(high, least, most).astype(dtype), possible

    def _arguments(self) -> tuple[Any, ...]:
        return _compact(self.low).tolist(), _compact(self.high).tolist(), self.shape, self.dtype.name


def as_shape(shape: Any) -> tuple[int, ...]:
    """Return `shape` as a tuple of Python integers."""
    if not isinstance(shape, Sequence) or not all(isinstance(n, numbers.Integral) and int(n) >= 0 for n in shape):
        raise ValueError(f"shape must be a sequence of integers from 0 up, got {shape!r}.")
    return tuple(map(int, shape))


def as_array(x: Any, shape: tuple[int, ...]) -> Any:
    """Return `x` as a real array of `shape`, or raise MismatchError. Host values keep their 64 bits."""
    try:
        on_device = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(x))
        array = jnp.asarray(x) if on_device else np.asarray(x)
    except (TypeError, ValueError):
        raise MismatchError from None
    if array.shape != shape or not _is_real(array.dtype):
        raise MismatchError
    return array


def _is_float(dtype: DTypeLike) -> bool:
    return jnp.issubdtype(dtype, jnp.floating)  # NumPy's own test leaves out bfloat16


def _is_real(dtype: np.dtype) -> bool:
    return _is_float(dtype) or (isinstance(dtype, np.dtype) and dtype.kind in "biu")


def _limits(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _compact(bound: np.ndarray) -> np.ndarray:
    """Return a uniform bound as one number, so that an image's is not compiled in pixel by pixel."""
    return np.asarray(bound.flat[0]) if bound.size and (bound == bound.flat[0]).all() else bound


def _bound(name: str, value: Numbers, dtype: np.dtype) -> np.ndarray:
    given = np.asarray(value)
    if not _is_real(given.dtype) or np.isnan(given).any():
        raise ValueError(f"{name} must be numbers, got {value!r}.")
    with np.errstate(over="ignore", invalid="ignore"):
        bound = given.astype(dtype)
    if not _is_float(dtype):
        if not np.all((bound == given) | np.isinf(given)):
            raise ValueError(f"{name} must be whole numbers that {dtype} holds, got {value!r}.")
        bound[given == -np.inf], bound[given == np.inf] = _limits(dtype)
    return bound
