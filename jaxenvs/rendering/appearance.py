"""How one world's pictures differ from what its visual alone would give."""

from typing import NamedTuple

import jax


class Appearance(NamedTuple):
    """One world's colours, textures, light, camera and object size. An entry that is None is the model's, at no cost.

    All are float32. `S` is the number of the visual's `segments`, of which the first is the background.

    Attributes:
        color: (S, 4). For each segment a colour from 0 to 1, and the share of its own colour that this replaces.
        texture: (S, 6). For each segment a generated pattern that is fixed to its surfaces: a second colour (3), the
            contrast from 0 for none to 1, the pattern's period in metres, and a number from 0 to 1 that picks it.
        light_turn: (3,). A rotation vector in the world frame, which turns the direction of the scene's lights.
        light_gain: (3,). Factors on the red, green and blue of all light.
        camera_shift: (3,). A move of the camera along the axes of its own frame in MuJoCo, in metres.
        camera_turn: (3,). A rotation vector in that frame.
        camera_fov: (). A factor on the tangent of half the camera's field of view.
        size: (). A factor on the lengths of every body tree that has a free joint, about its root's origin.
    """

    color: jax.Array | None = None
    texture: jax.Array | None = None
    light_turn: jax.Array | None = None
    light_gain: jax.Array | None = None
    camera_shift: jax.Array | None = None
    camera_turn: jax.Array | None = None
    camera_fov: jax.Array | None = None
    size: jax.Array | None = None
