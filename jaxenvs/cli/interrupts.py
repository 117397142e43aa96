"""How a command stops on Ctrl-C.

KeyboardInterrupt cannot be left to do it. Raised in a callback of JAX, Warp or the garbage collector, it is ignored or
turned into another error.
"""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from jaxenvs._internal import files

_STOPPING = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def report() -> int:
    """Say that the command was interrupted, and return its exit status."""
    os.write(2, b"\nInterrupted.\n")  # `print` may be the very thing that was interrupted
    return 130


def immediate(last_act: Callable[[], None] | None = None) -> contextlib.AbstractContextManager[None]:
    """Return a context in which Ctrl-C ends the process at once. Write files there through `files.replacing`.

    A `last_act` is done first, and then also for the other signals that ask us to stop. It must not call JAX.
    """

    def stop(*_: Any) -> NoReturn:
        files.remove_litter()
        try:
            if last_act:
                last_act()
        finally:
            os._exit(report())

    return _handling(_STOPPING if last_act else [signal.SIGINT], stop)


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], None]]:
    """Hold back the signals that ask us to stop, and give a function that raises KeyboardInterrupt if one has come."""
    received: list[int] = []

    def check() -> None:
        if received:
            raise KeyboardInterrupt

    with _handling(_STOPPING, lambda number, _: received.append(number)):
        yield check


@contextlib.contextmanager
def _handling(numbers: list[signal.Signals], handler: Callable[..., Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for number in numbers:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, which means to go on
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
