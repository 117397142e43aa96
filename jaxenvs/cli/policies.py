"""The `--policy` option."""

import argparse
import contextlib
import dataclasses
import gc
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from jaxenvs._internal.checks import check_choice
from jaxenvs.evaluation import policies
from jaxenvs.evaluation.policies import LoadedPolicy
from jaxenvs.runners.overrides import parsed
from jaxenvs.tasks.registry import import_source


class _Listed(argparse.Action):
    """Keeps each `--policy` in `policies`, as a list of its word and its settings. `policy` is the last word."""

    def __call__(self, parser: argparse.ArgumentParser, args: Any, word: Any, option: str | None = None) -> None:
        if self.dest == "policy":
            args.policy, args.policies = word, [*args.policies, [word]]
        elif args.policies:
            args.policies[-1].append(word)
        else:
            parser.error("--policy-set must come after the --policy that it is for")


def add_argument(parser: argparse.ArgumentParser, remark: str = "default: expert") -> None:
    """Add `--policy` and `--policy-set`."""
    parser.set_defaults(policies=[])
    parser.add_argument("--policy", action=_Listed, help=f"{policies.KINDS} or FILE.py:NAME; {remark}")
    parser.add_argument(
        "--policy-set",
        action=_Listed,
        metavar="NAME=VALUE",
        help="a setting of the --policy before it, such as LeRobot's n_action_steps=50 or a server's timeout=300",
    )


def load(args: argparse.Namespace, task: str, seed: int = 0, default: str = "expert") -> LoadedPolicy:
    """Return the policy of a command that takes one."""
    if len(args.policies) > 1:
        raise ValueError("Give one --policy. Only jaxenvs eval takes several.")
    return load_all(args, task, seed, default)[0]


def load_all(args: argparse.Namespace, task: str, seed: int, default: str = "expert") -> list[LoadedPolicy]:
    """Return each `--policy`, or else the built-in `default`."""
    return [_load(word, settings, task, seed) for word, *settings in args.policies or [[f"builtin:{default}"]]]


def _load(word: str, words: Sequence[str], task: str, seed: int) -> LoadedPolicy:
    source, _, attribute = word.rpartition(":")
    own = source.endswith(".py")
    if os.environ.get("MUJOCO_GL") == "osmesa":
        # Torch's imports reach Triton, which crashes on loading once OSMesa has loaded another LLVM.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    with _importing():
        settings = parsed(words, "setting")
        policy, settings = _imported(source, attribute, settings) if own else (word, settings)
        loaded = policies.load(policy, task, seed, settings)
    shown = [setting for setting in words if not setting.startswith("api_key=")]
    return dataclasses.replace(loaded, name=" ".join([word if own else loaded.name, *shown]))


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    """Spare torch's import the garbage collector, which would spend seconds going over objects that all stay."""
    fresh, collecting = "torch" not in sys.modules, gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if fresh and "torch" in sys.modules:
            gc.freeze()
        if collecting:
            gc.enable()


def _imported(source: str, attribute: str, settings: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return a file's policy, and the settings that are left. A class is called with those that it names."""
    found = {name: entry for name, entry in vars(import_source(source)).items() if callable(entry)}
    check_choice(f"policy of {source}", attribute, found)
    if not isinstance(policy := found[attribute], type):
        return policy, settings
    signature = inspect.signature(policy)
    arguments = {name: value for name, value in settings.items() if name in signature.parameters}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise ValueError(f"{attribute} is {error}. Give it with --policy-set NAME=VALUE.") from None
    return policy(**arguments), {name: value for name, value in settings.items() if name not in arguments}
