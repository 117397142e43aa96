"""Trees of triangles with eight branches a node, which a CPU tests at once with vector instructions.

Walking Warp's binary tree, one box at a time, would be most of a frame's time there. That tree suits a GPU, which keeps
it. Both give the same hits, as tests/rendering/test_meshes.py holds.

A tree is rows of eight numbers, with its root first. A node has three rows for the low corners of its children's boxes,
three for the high corners, and one for the row where each child begins, negated for a leaf. A leaf has three rows for
each corner of its triangles, and one for their indices.
"""

# mypy: disable-error-code="empty-body, valid-type"

import math

import numpy as np
import warp as wp

_WIDTH, _NODE_ROWS, _LEAF_ROWS = 8, 8, 10

# Deeper than this a range is just halved, which bounds the depth and so the stack below.
_MOST_UNEVEN_LEVELS = 32

_WALK = """
#ifndef __CUDA_ARCH__
typedef float floats __attribute__((ext_vector_type(8), aligned(4)));
typedef int ints __attribute__((ext_vector_type(8), aligned(4)));
typedef bool flags __attribute__((ext_vector_type(8)));
auto bits = [](ints lanes) { return __builtin_bit_cast(unsigned char, __builtin_convertvector(lanes, flags)); };
const floats* rows = (const floats*)tree;

// The triangle test is that of Woop, Benthin and Wald, as in Warp. It leaves no crack between neighbours.
const int z = longest, swap = direction[z] < 0.0f;
const int x = (z + 1 + swap) % 3, y = (z + 2 - swap) % 3;
const float shear_z = 1.0f / direction[z], shear_x = direction[x] * shear_z, shear_y = direction[y] * shear_z;
float inverse[3];
int entry[3];
for (int axis = 0; axis < 3; ++axis) {
    inverse[axis] = 1.0f / (direction[axis] == 0.0f ? 1.0e-20f : direction[axis]);
    entry[axis] = inverse[axis] < 0.0f ? 3 : 0;
}

struct Waiting { int row; float distance; } stack[512];
int waiting = 0, row = 0, found = 0, found_lane = 0;
float u = 0.0f, v = 0.0f;
while (true) {
    if (row >= 0) {
        const floats* node = rows + row;
        floats near = 0.0f, far = reach;
        for (int axis = 0; axis < 3; ++axis) {
            const floats in = (node[axis + entry[axis]] - origin[axis]) * inverse[axis];
            const floats out = (node[axis + 3 - entry[axis]] - origin[axis]) * inverse[axis];
            near = near > in ? near : in;
            far = far < out ? far : out;
        }
        if (unsigned met = bits(near <= far * 1.000001f)) {
            const int* children = (const int*)(node + 6);
            int lane = __builtin_ctz(met);
            Waiting nearest = {children[lane], near[lane]};
            for (const int base = waiting; met &= met - 1;) {
                lane = __builtin_ctz(met);
                Waiting other = {children[lane], near[lane]};
                if (!first_hit && other.distance < nearest.distance) {
                    const Waiting farther = nearest;
                    nearest = other, other = farther;
                }
                int place = waiting++;
                for (; !first_hit && place > base && stack[place - 1].distance < other.distance; --place)
                    stack[place] = stack[place - 1];
                stack[place] = other;
            }
            row = nearest.row;
            continue;
        }
    } else {
        const floats* leaf = rows - row;
        floats px[3], py[3], pz[3];
        for (int corner = 0; corner < 3; ++corner) {
            pz[corner] = leaf[3 * corner + z] - origin[z];
            px[corner] = leaf[3 * corner + x] - origin[x] - shear_x * pz[corner];
            py[corner] = leaf[3 * corner + y] - origin[y] - shear_y * pz[corner];
        }
        const floats a = px[2] * py[1] - py[2] * px[1], b = px[0] * py[2] - py[0] * px[2];
        const floats c = px[1] * py[0] - py[1] * px[0], area = a + b + c;
        ints within = (a >= 0.0f) & (b >= 0.0f) & (c >= 0.0f);
        if (first_hit)  // the back of a triangle casts a shadow too
            within |= (a <= 0.0f) & (b <= 0.0f) & (c <= 0.0f);
        const floats distance = (a * pz[0] + b * pz[1] + c * pz[2]) * shear_z / area;
        for (unsigned met = bits(within & (distance >= 0.0f) & (distance < reach)); met; met &= met - 1) {
            const int lane = __builtin_ctz(met);
            if (first_hit)
                return wp::mat_t<2, 4, float>(0.0f);
            if (distance[lane] < reach) {
                reach = distance[lane], found = -row, found_lane = lane;
                u = a[lane] / area[lane], v = b[lane] / area[lane];
            }
        }
    }
    while (waiting && stack[waiting - 1].distance > reach)
        --waiting;
    if (!waiting)
        break;
    row = stack[--waiting].row;
}
if (found) {
    const float* numbers = (const float*)(rows + found) + found_lane;
    wp::vec3 corners[3];
    for (int index = 0; index < 9; ++index)
        corners[index / 3][index % 3] = numbers[8 * index];
    const wp::vec3 normal = wp::cross(wp::sub(corners[1], corners[0]), wp::sub(corners[2], corners[0]));
    return wp::mat_t<2, 4, float>({reach, u, v, numbers[72], normal[0], normal[1], normal[2], 0.0f});
}
#endif
return wp::mat_t<2, 4, float>(-1.0f);
"""

_Found = wp.types.matrix((2, 4), float)


@wp.func_native(_WALK)
def walk(tree: wp.uint64, origin: wp.vec3, direction: wp.vec3, longest: int, reach: float, first_hit: bool) -> _Found:
    """Return the rows (distance, two corners' weights, triangle) and (normal, 0). For a miss all are -1.

    `longest` is the axis along which the ray moves most.
    """


def build(triangles: np.ndarray) -> np.ndarray:
    """Return the rows of the tree of some triangles, (n, 3, 3)."""
    boxes = np.hstack([-triangles.min(axis=1), triangles.max(axis=1)]).T.astype(np.float64)
    order, ranges, halves = _split(boxes)
    bounds = np.maximum.reduceat(np.pad(boxes[:, order], ((0, 0), (0, 1))), ranges.ravel(), axis=1)[:, ::2]
    nodes, children = _widen(halves.tolist(), _area(bounds).tolist())
    leaves = np.flatnonzero(halves == 0)

    first_row = np.zeros(len(ranges), np.int32)
    first_row[nodes] = _NODE_ROWS * np.arange(len(nodes))
    first_row[leaves] = -_NODE_ROWS * len(nodes) - _LEAF_ROWS * np.arange(len(leaves))
    node_rows = np.zeros((len(nodes), _NODE_ROWS, _WIDTH), np.float32)
    corners = np.where(children >= 0, bounds[:, children], -np.inf).swapaxes(0, 1)
    node_rows[:, :3], node_rows[:, 3:6] = -corners[:, :3], corners[:, 3:]
    node_rows[:, 6] = first_row[np.where(children >= 0, children, leaves[0])].view(np.float32)

    faces = order[np.minimum(ranges[leaves, :1] + np.arange(_WIDTH), ranges[leaves, 1:] - 1)]  # the last may repeat
    leaf_rows = np.dstack([triangles.reshape(-1, 9)[faces], faces]).swapaxes(1, 2)
    return np.vstack([node_rows.reshape(-1, _WIDTH), leaf_rows.reshape(-1, _WIDTH)], dtype=np.float32)


def _area(boxes: np.ndarray) -> np.ndarray:
    """Return half the surface of boxes. A box is a column: its low corner negated, and then its high one."""
    x, y, z = boxes[:3] + boxes[3:]
    return x * y + (x + y) * z


def _split(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a binary tree of boxes, by the surface area heuristic, built a level at a time.

    Returns:
        An order of the boxes, each node's range in that order, and the first of its two children, or 0 for a leaf.
    """
    boxes = boxes / (4 * np.abs(boxes).max() or 1)
    order, level = np.arange(boxes.shape[1]), np.array([[0, boxes.shape[1]]])
    ranges, halves = [], []
    while len(level):
        large = level[:, 1] - level[:, 0] > _WIDTH
        ranges.append(level)
        halves.append(large * (sum(map(len, ranges)) + 2 * np.cumsum(large) - 2))
        starts, ends = level[large].T
        uneven = len(starts) and len(ranges) < _MOST_UNEVEN_LEVELS
        cuts = _cut(boxes, order, starts, ends) if uneven else (starts + ends) // 2
        level = np.stack([starts, cuts, cuts, ends], axis=1).reshape(-1, 2)
    return order, np.concatenate(ranges), np.concatenate(halves)


def _cut(boxes: np.ndarray, order: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Sort each of some ranges of `order` along its best axis, and return where it is best cut in two."""
    counts = ends - starts
    firsts, node = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    before = np.arange(len(node)) - firsts[node]
    places = starts[node] + before
    members, orders, costs = order[places], [], []
    for axis in range(3):
        # The boxes lie within half a unit, so adding its number keeps each node's sort and running maximum to itself.
        orders.append(members[np.argsort(node + (boxes[axis + 3] - boxes[axis])[members] / 2, kind="stable")])
        lined_up = boxes[:, orders[-1]]
        left = _area(np.maximum.accumulate(lined_up + node, axis=1) - node)
        right = _area(np.maximum.accumulate((lined_up - node)[:, ::-1], axis=1)[:, ::-1] + node)
        costs.append(np.roll(left, 1) * np.ceil(before / _WIDTH) + right * np.ceil((counts[node] - before) / _WIDTH))
    cost = np.where(before > 0, np.min(costs, axis=0), math.inf)
    best = np.flatnonzero(cost == np.minimum.reduceat(cost, firsts)[node])
    best = best[np.searchsorted(best, firsts)]
    order[places] = np.choose(np.argmin(np.array(costs)[:, best], axis=0)[node], orders)
    return places[best]


def _widen(halves: list[int], areas: list[float]) -> tuple[list[int], np.ndarray]:
    """Return the nodes of a binary tree that the wide one keeps, and the children of each, padded with -1."""
    nodes, children = [0], []
    for node in nodes:
        group = [node]
        while len(group) < _WIDTH and (inner := [member for member in group if halves[member]]):
            group.remove(largest := max(inner, key=areas.__getitem__))
            group += halves[largest], halves[largest] + 1
        nodes += [member for member in group if halves[member]]
        children.append(group + [-1] * (_WIDTH - len(group)))
    return nodes, np.array(children)
