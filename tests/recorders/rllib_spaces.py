"""Record what RLlib writes for a set of spaces, as tests/fixtures/rllib_spaces.json.

Run it in an environment of its own that has ray[rllib]: python tests/recorders/rllib_spaces.py
"""

import json
from pathlib import Path

import numpy as np
import ray
from gymnasium import spaces
from ray.rllib.utils.serialization import space_to_dict
from ray.rllib.utils.spaces.repeated import Repeated
from ray.rllib.utils.spaces.simplex import Simplex


def examples():
    nested = spaces.Dict([("z", spaces.Discrete(2)), ("a", spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(3)]))])
    flattened = spaces.Box(0, 1, (7,))
    flattened.original_space = nested
    return {
        "box": spaces.Box(np.float32([-np.inf, 0, -1.5]), np.float32([np.inf, np.inf, 2])),
        "scalar": spaces.Box(-1, 1, (), np.float64),
        "image": spaces.Box(0, 255, (4, 6, 3), np.uint8),
        "unbounded_integers": spaces.Box(-np.inf, np.inf, (2,), np.int64),
        "discrete": spaces.Discrete(5, start=-2),
        "multi_discrete": spaces.MultiDiscrete([[2, 3], [4, 5]]),
        "multi_binary": spaces.MultiBinary(3),
        "multi_binary_grid": spaces.MultiBinary([2, 3]),
        "simplex": Simplex((2, 3), np.array([0.5, 1, 2])),
        "repeated": Repeated(spaces.Box(-1, 1, (2,)), 4),
        "nested": nested,
        "flattened": flattened,
    }


if __name__ == "__main__":
    record = {"ray": ray.__version__, "spaces": {name: space_to_dict(space) for name, space in examples().items()}}
    # RLlib leaves a simplex's concentration as an array.
    text = json.dumps(record, indent=1, default=np.ndarray.tolist)
    (Path(__file__).parents[1] / "fixtures/rllib_spaces.json").write_text(text + "\n")
