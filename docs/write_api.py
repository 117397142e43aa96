"""Write docs/api.md from the source: `python docs/write_api.py`. A test fails while it is out of date."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
MODULES = (
    "jaxenvs",
    "jaxenvs.robots",
    "jaxenvs.robots.aloha.scripting",
    "jaxenvs.robots.xarm.scripting",
    "jaxenvs.shaping",
    "jaxenvs.arithmetic",
    "jaxenvs.testing",
    "jaxenvs.transforms",
    "jaxenvs.spaces",
    "jaxenvs.physics",
    "jaxenvs.rendering",
    "jaxenvs.training",
    "jaxenvs.bridges.gymnasium",
    "jaxenvs.bridges.torch",
    "jaxenvs.bridges.torchrl",
    "jaxenvs.bridges.sb3",
    "jaxenvs.bridges.brax",
    "jaxenvs.bridges.lerobot",
)
UNLISTED = {"Traits": "jaxenvs.tasks.traits", "RobotScene": "jaxenvs.tasks.robot_scene"}


def source(module: str) -> Path:
    path = ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def documented(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    """Yield the name, the node and the first paragraph of each public definition that has a docstring."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            name, text = node.name, ast.get_docstring(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
            name = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            text = getattr(following.value, "value", None)
        else:
            continue
        if isinstance(text, str) and not name.startswith("_"):
            yield name, node, " ".join(text.split("\n\n")[0].split())


def definitions(module: str) -> dict[str, tuple[Path, ast.stmt, str]]:
    """Return what a module defines, and what it imports to list in `__all__`."""
    tree = ast.parse(source(module).read_text())
    found = {name: (source(module), node, text) for name, node, text in documented(tree.body)}
    listed = [node.value for node in tree.body if ast.unparse(node).startswith("__all__")]
    public = ast.literal_eval(listed[0]) if listed else list(found)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("jaxenvs."):
            names = {alias.name for alias in node.names if alias.name in public} - found.keys()
            found |= {name: entry for name, entry in definitions(node.module).items() if name in names} if names else {}
    return {name: found[name] for name in sorted(public, key=str.lower) if name in found}


def signature(name: str, node: ast.stmt) -> str:
    """Return how a name is used, without types. A class shows the options that it declares itself."""
    if isinstance(node, ast.ClassDef):
        init = [part for part in node.body if getattr(part, "name", "") == "__init__"]
        if init:
            return signature(name, init[0])
        fields = [part for part in node.body if isinstance(part, ast.AnnAssign) and "ClassVar" not in ast.unparse(part)]
        return f"{name}({', '.join(ast.unparse(field.target) for field in fields)})" if fields else name
    if not isinstance(node, ast.FunctionDef) or re.match(r"@.*(property|shared_by)", ast.unparse(node)):
        return name
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{name}({re.sub('^(self|cls)(, )?', '', ast.unparse(node.args))})"


def members(node: ast.stmt) -> list[tuple[str, ast.stmt, str]]:
    """Return a class's own members, and those of its base if that is not listed itself."""
    if not isinstance(node, ast.ClassDef):
        return []
    bases = [definitions(UNLISTED[base])[base][1] for base in map(ast.unparse, node.bases) if base in UNLISTED]
    return [*documented(node.body), *(member for base in bases for member in members(base))]


def page() -> str:
    lines = ["# API reference", "", "Written by `python docs/write_api.py`. `help()` has each whole docstring."]
    for module in MODULES:
        lines += [
            "",
            f"## `{module}`",
            "",
            str(ast.get_docstring(ast.parse(source(module).read_text()))).split("\n")[0],
            "",
        ]
        for name, (path, node, text) in definitions(module).items():
            lines.append(f"- [`{signature(name, node)}`](../{path.relative_to(ROOT).as_posix()}): {text}")
            lines += [f"  - `{signature(member, part)}`: {summary}" for member, part, summary in members(node)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
