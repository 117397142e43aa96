"""The numbers that make one world's picture. Those that are given reach Warp side by side, as one row of floats."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.rendering.appearance import Appearance
from jaxenvs.rendering.visual import Visual

COLOURING = ("color", "texture", "light_turn", "light_gain")
"""The inputs that change only the colours of what a camera sees."""

AIMING = ("camera_shift", "camera_turn", "camera_fov")
"""The inputs that change only where it looks."""


def shapes(visual: Visual) -> dict[str, tuple[int, ...]]:
    """Return the shape of each input."""
    model, segments = visual.model, len(visual.segments)
    return {
        "qpos": (model.nq,),
        "mocap_pos": (model.nmocap, 3),
        "mocap_quat": (model.nmocap, 4),
        "color": (segments, 4),
        "texture": (segments, 6),
        **dict.fromkeys(("light_turn", "light_gain", "camera_shift", "camera_turn"), (3,)),
        **dict.fromkeys(("camera_fov", "size"), ()),
    }


def checked(
    visual: Visual,
    qpos: jax.Array,
    mocap_pos: jax.Array | None,
    mocap_quat: jax.Array | None,
    appearance: Appearance | None,
) -> dict[str, jax.Array]:
    """Return the inputs that are given as float32, by name. Raise ValueError if one has the wrong shape."""
    if not isinstance(appearance, Appearance | None):
        raise ValueError(f"appearance must be a jaxenvs.rendering.Appearance or None, got {type(appearance).__name__}.")
    optional = {"mocap_pos": mocap_pos, "mocap_quat": mocap_quat, **(appearance or Appearance())._asdict()}
    given, wanted = {"qpos": qpos} | {name: v for name, v in optional.items() if v is not None}, shapes(visual)
    for name, value in given.items():
        if (shape := np.shape(value)) != wanted[name]:
            rows = f", a row for each of {', '.join(visual.segments)}" if name in ("color", "texture") else ""
            batch = " That is for one world: batch the call with jax.vmap." if len(shape) > len(wanted[name]) else ""
            raise ValueError(f"{name} must have the shape {wanted[name]}{rows}, got {shape}.{batch}")
    return {name: jnp.asarray(value).astype(jnp.float32) for name, value in given.items()}
