import mujoco
import pytest

from jaxenvs.rendering import kernels

ALL_KINDS = tuple(range(mujoco.mjtGeom.mjGEOM_SDF))


@pytest.fixture
def few_kernels(monkeypatch):
    """Compile for all kinds of geom and for shadows, so that many scenes share few kernels."""
    cast = kernels.cast
    monkeypatch.setattr(kernels, "cast", lambda _, used: cast(ALL_KINDS, used._replace(shadows=True)))
