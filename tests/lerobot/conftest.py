import os
import tempfile

import pytest

from tests.bridges.own_tasks import OWN, registered

# Set before LeRobot is imported, and inherited by the commands that the tests start.
_CACHE = tempfile.TemporaryDirectory()
os.environ.update(HF_HOME=_CACHE.name, HF_HUB_OFFLINE="1")


def pytest_unconfigure():
    _CACHE.cleanup()


@pytest.fixture(scope="module")
def own_tasks_registered():
    with registered(**OWN):
        yield
