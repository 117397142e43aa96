"""Camera images of MuJoCo scenes as a pure function of `qpos`, by MJX's ray caster."""

from jaxenvs.rendering.drawing import Picture, draw
from jaxenvs.rendering.sizes import Size, as_size, check_batch_fits, check_fits
from jaxenvs.rendering.visual import Visual

__all__ = ["Picture", "Size", "Visual", "as_size", "check_batch_fits", "check_fits", "draw"]
