"""What the ALOHA cameras see."""

import functools

from jaxenvs.rendering import Visual
from jaxenvs.tasks.aloha import scene

CAMERAS = ("top", "angle", "front_close", "left_pillar", "right_pillar", "left_wrist", "right_wrist")


@functools.cache
def visual(task: str) -> Visual:
    """Return the look of "transfer_cube" or "insertion"."""
    spec = scene.stock(task)
    # OpenGL lights a mesh at its vertices. The table's are at its corners, so it never shows a highlight.
    spec.geom("table").material = spec.add_material(name="matte", specular=0).name
    return Visual.of(spec)
