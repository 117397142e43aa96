"""Camera images of MuJoCo scenes as a pure function of `qpos`, by MJX's ray caster."""

from jaxenvs.rendering.appearance import Appearance
from jaxenvs.rendering.display import Display
from jaxenvs.rendering.drawing import Picture, camera_matrices, draw
from jaxenvs.rendering.lenses import DEPTH_OFFSET
from jaxenvs.rendering.sizes import Size, as_size, check_batch_fits, check_fits
from jaxenvs.rendering.visual import Visual

__all__ = [
    "DEPTH_OFFSET",
    "Appearance",
    "Display",
    "Picture",
    "Size",
    "Visual",
    "as_size",
    "camera_matrices",
    "check_batch_fits",
    "check_fits",
    "draw",
]
