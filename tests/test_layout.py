"""Imports go one way."""

import ast
import inspect
from pathlib import Path

import pytest

import jaxenvs
from tests.helpers import NEW_TASKS, ROOT

# Each line imports only from itself and the lines above it.
LAYERS = [
    "_internal arithmetic shaping",
    "spaces",
    "core",
    "native",
    "physics",
    "rendering",
    "robots",
    "transforms",
    "tasks",
    "runners",
    "bridges testing",
    "diagnosis training",
    "evaluation",
    "cli",
    "__init__ __main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
PACKAGE = ROOT / "jaxenvs"

# These are written as a user's tasks are, on the public names, and are imported after all of those.
AS_A_USER = [Path(inspect.getfile(type(jaxenvs.make(task)))) for task in NEW_TASKS]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", sorted({path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}))
def test_imports_come_from_above(part):
    own = part.removesuffix(".py")
    for path in [PACKAGE / part] if part.endswith(".py") else (PACKAGE / part).rglob("*.py"):
        for name in imported(path):
            package, _, rest = name.partition(".")
            assert package not in ("tests", "benchmarks"), f"{path} imports {name}"
            if package == "jaxenvs" and path not in AS_A_USER:
                assert LEVEL[rest.partition(".")[0] or "__init__"] <= LEVEL[own], f"{path} imports {name}"
