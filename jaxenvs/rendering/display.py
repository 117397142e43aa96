"""What a task hands to the 3-D viewer."""

import jax
from flax import struct

from jaxenvs.rendering.appearance import Appearance
from jaxenvs.rendering.visual import Visual


@struct.dataclass
class Display:
    """One world as shapes, which a task's method `display(world)` returns for `jaxenvs view`.

    Attributes:
        visual: The shapes. It is the same object for every world.
        qpos: Where they are.
        appearance: The world's own colours and object size.
    """

    visual: Visual = struct.field(pytree_node=False)
    qpos: jax.Array
    appearance: Appearance = Appearance()
