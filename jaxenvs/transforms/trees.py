"""Observation spaces as nested dicts of boxes, which `jax.tree` can walk beside an observation."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxenvs import spaces

MASK = "segmentation"
"""The entry of a task's observation whose values are labels."""


def boxes(space: spaces.Dict) -> dict[str, Any]:
    """Return the boxes of `space`, nested as its observations are."""
    return {name: boxes(space[name]) if isinstance(space[name], spaces.Dict) else space[name] for name in space}


def as_space(tree: Mapping[str, Any]) -> spaces.Dict:
    """Undo `boxes`."""
    return spaces.Dict({name: as_space(node) if isinstance(node, Mapping) else node for name, node in tree.items()})


def unbounded(obs: Mapping[str, Any]) -> spaces.Dict:
    """Return the space of all observations with these shapes and dtypes. For uint8 that is 0 to 255."""
    return as_space(jax.tree.map(lambda leaf: spaces.Box(-np.inf, np.inf, leaf.shape, leaf.dtype), obs))


def stacked(space: Any, count: int) -> Any:
    """Return the space of `count` values of a Box or a Dict of them, on a new leading axis."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: stacked(space[name], count) for name in space})
    return spaces.Box(space.low, space.high, (count, *space.shape), space.dtype)


def path_name(path: jax.tree_util.KeyPath) -> str:
    """Return the name of a nested entry, such as "pixels/top"."""
    return jax.tree_util.keystr(path, simple=True, separator="/")
