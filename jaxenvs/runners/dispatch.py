"""Cheap calls of compiled code on a CPU, where the step of a few worlds takes less time than calling it does."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_SMALL = 4096  # elements, up to which a copy costs less than passing one more array


class _Slot(NamedTuple):
    """Where in the joined arrays a leaf is."""

    array: int
    start: int
    stop: int
    shape: tuple[int, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Packed:
    """A pytree in few arrays, since each one that a compiled function takes or returns costs microseconds."""

    joined: list[Any]
    whole: list[Any]
    tree: Any = dataclasses.field(metadata={"static": True})
    slots: tuple[_Slot | None, ...] = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, tree: Any, join: bool) -> "Packed":
        """Pack JAX's or NumPy's arrays. With `join`, the small ones of each dtype become one."""
        leaves, structure = jax.tree.flatten(tree)
        groups: dict[Any, list[Any]] = {}
        slots: list[_Slot | None] = []
        for leaf in leaves:
            if join and leaf.size <= _SMALL and leaf.dtype.kind in "biuf":
                start = sum(map(len, groups.setdefault(leaf.dtype, [])))
                groups[leaf.dtype].append(leaf.ravel())
                slots.append(_Slot(list(groups).index(leaf.dtype), start, start + leaf.size, leaf.shape))
            else:
                slots.append(None)
        library: Any = np if all(isinstance(leaf, np.ndarray) for leaf in leaves) else jnp
        whole = [leaf for leaf, slot in zip(leaves, slots, strict=True) if slot is None]
        return cls([library.concatenate(group) for group in groups.values()], whole, structure, tuple(slots))

    def unpacked(self, fetch: Callable[[Any], Any] = lambda array: array) -> Any:
        """Return the tree. Each of the `joined` arrays goes through `fetch` before it is cut up."""
        joined, whole = list(map(fetch, self.joined)), iter(self.whole)
        leaves = []
        for slot in self.slots:
            if slot is None:
                leaves.append(next(whole))
            else:
                index, start, stop, shape = slot
                part = joined[index][start:stop]
                leaves.append(part if len(shape) == 1 else part.reshape(shape))
        return self.tree.unflatten(leaves)


def on_calling_thread(counts: jax.Array) -> jax.Array:
    """Return unsigned `counts` as they are, and have the program that they are part of run on its caller's thread.

    JAX hands any other program to a worker, and waking that and then the caller takes longer than a small step. It
    makes an exception for one with a callback, even if that is never reached, as here.
    """
    never = ~counts.min() == 0
    return jax.lax.cond(never, lambda: jax.pure_callback(np.asarray, counts, counts), lambda: counts)
