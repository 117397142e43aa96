"""Options of `make` that come from several places, such as a command line, a config and a checkpoint."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxenvs.tasks.base import Task


def own_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that not every task has, such as `control`. They are valid whatever the `obs_type`."""
    common = {field.name for field in dataclasses.fields(Task)}
    return {name: value for name, value in options.items() if name not in common}


def joined(*sources: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the options of all the sources. Dicts, such as `randomize`, are joined entry by entry.

    Raises:
        ValueError: If two of them have different values for one option. `prefix` goes before its name.
    """
    options: dict[str, Any] = {}
    for source in sources:
        for name, value in source.items():
            earlier = options.get(name, value)
            if isinstance(earlier, Mapping) and isinstance(value, Mapping):
                value = joined(earlier, value, prefix=f"{prefix}{name}.") if name in options else value
            elif not _same(earlier, value):
                raise ValueError(f"The option {prefix}{name} is given twice, as {earlier!r} and {value!r}. Keep one.")
            options[name] = value
    return options


def updated(defaults: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `defaults` with `options` in their place. Dicts are updated entry by entry."""
    nested = [name for name in options if all(isinstance(side.get(name), Mapping) for side in (defaults, options))]
    return {**defaults, **options, **{name: updated(defaults[name], options[name]) for name in nested}}


def _same(one: Any, other: Any) -> bool:
    """Whether two values are equal, if lists, tuples and arrays are not told apart."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return one is other or np.array_equal(one, other)
