import pytest

from jaxenvs import machine


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not machine.on_nvidia_gpu():
        pytest.skip("needs an NVIDIA GPU")
