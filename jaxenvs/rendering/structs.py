"""Arrays of Warp structs, from columns."""

from typing import Any

import numpy as np
import warp as wp


def table(kind: Any, count: int, /, **columns: Any) -> wp.array:
    """Return an array of structs of this kind, whose fields have these values, or else 0."""
    rows = np.zeros(count, kind.numpy_dtype())
    for name, column in columns.items():
        rows[name] = column
    return wp.array(rows, dtype=kind)
