"""What rays need of a visual's geoms that is the same in every world: their meshes' trees, and boxes around them."""

import mujoco
import numpy as np
import warp as wp

from jaxenvs.rendering.meshes import Tree
from jaxenvs.rendering.visual import MOVING, STILL, Visual

_KINDS = mujoco.mjtGeom


@wp.struct
class Shape:
    """A geom that cameras see."""

    geom: int
    kind: int
    moves: bool
    casts_shadow: bool
    tree: int  # which of `Shapes.trees` has its triangles, or -1
    mesh: int  # the model's, or -1
    frame: wp.mat33  # of its tree, in the geom's
    # Its box in that frame. A primitive's is in units of its own extent, which a world may change.
    centre: wp.vec3
    half_size: wp.vec3


class Shapes:
    """The geoms that cameras see, on the current device.

    Attributes:
        shapes: A `Shape` for each.
        trees: The ids of the `Tree` of each mesh and height field among them.
        kinds: Their kinds of geom.
        movers: How many of them move.
    """

    def __init__(self, visual: Visual) -> None:
        model, geoms = visual.model, shown(visual)
        self.meshes: dict[tuple[bool, int], Tree] = {}
        self.shapes = wp.array([self._shape(visual, geom) for geom in geoms], dtype=Shape, shape=len(geoms))
        self.trees = wp.array([tree.mesh.id for tree in self.meshes.values()], dtype=wp.uint64)
        self.kinds = tuple(np.unique(model.geom_type[geoms]).tolist())
        self.movers = int((model.geom_group[geoms] == MOVING).sum())

    def _shape(self, visual: Visual, geom: int) -> Shape:
        model, shape = visual.model, Shape()
        shape.geom, shape.kind, shape.moves = geom, int(model.geom_type[geom]), bool(model.geom_group[geom] == MOVING)
        shape.casts_shadow = bool(model.geom_castshadow[geom])
        shape.tree, shape.mesh, shape.frame, shape.half_size = -1, -1, wp.mat33(np.eye(3)), wp.vec3(1.0)
        if shape.kind in (_KINDS.mjGEOM_MESH, _KINDS.mjGEOM_SDF, _KINDS.mjGEOM_HFIELD):
            key = field, index = shape.kind == _KINDS.mjGEOM_HFIELD, int(model.geom_dataid[geom])
            if key not in self.meshes:
                self.meshes[key] = Tree(model, *key)
            tree = self.meshes[key]
            shape.tree, shape.mesh = list(self.meshes).index(key), -1 if field else index
            shape.frame, shape.centre, shape.half_size = tree.frame, tree.centre, tree.half_size
        return shape


def shown(visual: Visual) -> list[int]:
    """Return the geoms that cameras see."""
    return np.flatnonzero(np.isin(visual.model.geom_group, (STILL, MOVING))).tolist()
