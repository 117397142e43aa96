"""PushT's segments and their colours."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import between, norm, product
from jaxenvs.core.seeds import Stream

SEGMENTS = ("background", "wall", "goal", "block", "agent")


class Palette(NamedTuple):
    """What each part is painted with. The segments come first, in their order."""

    background: Any
    wall: Any
    goal: Any
    block: Any
    agent: Any
    block_rim: Any
    agent_rim: Any


_PACKED = np.array([0xFFFFFF, 0xD3D3D3, 0x90EE90, 0x8FA3B8, 0x4E7EFF, 0x778899, 0x4169E1], np.uint32)
_SHIFTS = np.array([16, 8, 0], np.uint32)
_SEGMENT = np.array([SEGMENTS.index(part.removesuffix("_rim")) for part in Palette._fields], np.uint8)

# A rim stays darker than what it surrounds.
_SHADE = np.array([[5 / 6 if part.endswith("_rim") else 1] for part in Palette._fields], np.float32)

RGB = ((_PACKED[:, None] >> _SHIFTS) & 0xFF).astype(np.float32) / 255
PAINTED_SEGMENTS = Palette(*_SEGMENT)

# The parts that a policy has to tell apart, and the distance in RGB that is enough for it.
_PAIRS = np.array([0, 2, 3, 4], np.int32)[np.stack(np.triu_indices(4, 1))]
_CONTRAST = 0.25
_TRIES = 8


def palette(color: jax.Array | None) -> Palette:
    """Return the parts' colours as 0xRRGGBB, under `info["color"]` if there is one."""
    if color is None:
        return Palette(*_PACKED)
    levels = jnp.round(255 * _blended(color)).astype(jnp.uint32)
    return Palette(*(levels << _SHIFTS[None]).sum(1, dtype=jnp.uint32))


def sample(sampler: Callable[[jax.Array], Mapping[str, jax.Array]], key: jax.Array) -> jax.Array:
    """Return the first of a few samples of `info["color"]` in which the parts stand out, or else the best."""

    def attempt(index: jax.Array) -> tuple[jax.Array, jax.Array]:
        color = sampler(jax.random.fold_in(Stream.APPEARANCE.of(key), index))["color"]
        one, other = _blended(color)[_PAIRS]
        return color, jnp.minimum(norm((one - other).T).min(), _CONTRAST)

    samples, contrasts = jax.vmap(attempt)(jnp.arange(_TRIES, dtype=jnp.uint32))
    return samples[contrasts.argmax()]


def _blended(color: jax.Array) -> jax.Array:
    return between(RGB, product(_SHADE, color[_SEGMENT, :3]), color[_SEGMENT, 3:])
