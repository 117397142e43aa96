"""The named parts of a scene, which masks tell apart and which are coloured as one."""

from collections.abc import Mapping

import mujoco
import numpy as np

BACKGROUND = "background"


def segment(model: mujoco.MjModel, shown: np.ndarray, names: Mapping[str, str]) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the segments' names, and the index of each geom's segment.

    By default each child of the world is a segment with all that is below it, and so is each geom of the world.
    One without a name is called after its kind and its id, such as "body3".

    Args:
        model: The scene.
        shown: Which geoms cameras see. The others belong to the background.
        names: The segment of a geom, or of a body and all that is below it, by its name. Several may share one.
    """
    found, indices = {BACKGROUND: 0}, np.zeros(model.ngeom, np.int32)
    for geom in np.flatnonzero(shown):
        chain, body = [model.geom(geom).name or f"geom{geom}"], model.geom_bodyid[geom]
        while body:
            chain.append(model.body(body).name or f"body{body}")
            body = model.body_parentid[body]
        name = next((names[link] for link in chain if link in names), chain[-1])
        indices[geom] = found.setdefault(name, len(found))
    return tuple(found), indices
