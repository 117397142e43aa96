"""Observations for libraries that take no nested dict."""

from collections.abc import Mapping
from typing import Any


def flat(tree: Any, separator: str = "/") -> Any:
    """Return an observation or its space with nested entries as "outer/inner". An array or a box stays as it is."""
    if not isinstance(tree, Mapping):
        return tree
    entries: dict[str, Any] = {}
    for name in tree:
        entry = flat(tree[name], separator)
        entries |= {f"{name}{separator}{k}": v for k, v in entry.items()} if isinstance(entry, dict) else {name: entry}
    return entries
