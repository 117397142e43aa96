"""LeRobot's evaluation and datasets. Importing this registers `--env.type=jaxenvs` with LeRobot's commands."""

import sys

from jaxenvs.bridges.extras import needs_extra

with needs_extra("lerobot"):
    if sys.version_info < (3, 12):  # on which the extra installs nothing
        raise ModuleNotFoundError("LeRobot needs Python 3.12 or newer", name="lerobot")

    from jaxenvs.bridges.lerobot.config import JaxenvsConfig

__all__ = ["JaxenvsConfig"]
