"""What the tests of the bridges share."""

import jax
import numpy as np

import jaxenvs
from jaxenvs.bridges.torch import to_numpy

# Few distinct envs and batch sizes, since each pair is compiled once for all the tests.
WORLDS, LENGTH = 3, 4
PUSHT = jaxenvs.make("pusht", episode_length=LENGTH)

# PushT's spawn with the T on its goal, so that the first step succeeds, and with the T far from it.
SOLVED = np.array([60, 60, 256, 256, np.pi / 4], np.float32)
UNSOLVED = np.array([60, 60, 350, 150, 0], np.float32)


def pushes(steps, worlds=WORLDS):
    """Return PushT actions for a number of steps."""
    return np.random.default_rng(0).uniform(100, 400, (steps, worlds, 2)).astype(np.float32)


def assert_close(actual, expected, atol=1e-3):
    """Compare two trees of any arrays. Programs that are compiled apart may round differently."""
    actual, expected = to_numpy(actual), to_numpy(expected)
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for (path, leaf), other in zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True):
        assert leaf.shape == other.shape, path
        np.testing.assert_allclose(leaf, other, rtol=0, atol=atol, err_msg=str(path))
