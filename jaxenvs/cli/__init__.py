"""The `jaxenvs` command."""

import argparse
import sys
from collections.abc import Sequence

from jaxenvs.cli import check, eval, hashes, interrupts, listing, record, run, train, view

_COMMANDS = {
    "list": listing,
    "run": run,
    "train": train,
    "eval": eval,
    "record": record,
    "view": view,
    "check": check,
    "hashes": hashes,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = argparse.ArgumentParser(prog="jaxenvs", description="ALOHA, xArm and PushT as pure JAX functions.")
    parser.add_argument("command", choices=_COMMANDS, help="; ".join(f"{n}: {m.HELP}" for n, m in _COMMANDS.items()))
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see jaxenvs COMMAND --help")
    chosen = parser.parse_args(argv)

    # A parser of its own rather than a subparser, which could not take key=value overrides between options.
    command = _COMMANDS[chosen.command]
    parser = argparse.ArgumentParser(prog=f"jaxenvs {chosen.command}", description=command.HELP)
    command.add_arguments(parser)
    try:
        with interrupts.immediate():
            return command.main(parser.parse_intermixed_args(chosen.arguments))
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return interrupts.report()
