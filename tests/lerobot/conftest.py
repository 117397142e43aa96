import os
import tempfile

# Set before LeRobot is imported, and inherited by the commands that the tests start.
_CACHE = tempfile.TemporaryDirectory()
os.environ.update(HF_HOME=_CACHE.name, HF_HUB_OFFLINE="1")


def pytest_unconfigure():
    _CACHE.cleanup()
