"""How JAX calls Warp code: as one pure function, which replays recorded graphs on cached scratch space."""

import atexit
import collections
import contextlib
import functools
import inspect
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, TypeVar

import warp as wp

T = TypeVar("T")

_CALLING, _CALLED = threading.Lock(), threading.Event()
_QUIET_SECONDS, _MOST_SECONDS = 0.2, 30


def jax_function(function: Callable[..., None], num_outputs: int) -> Callable[..., Any]:
    """Return `function`, whose last arguments are its outputs, as a JAX function without side effects."""

    @functools.wraps(function)
    def watched(*arrays: wp.array) -> None:
        with _CALLING:
            _CALLED.set()
            function(*arrays)

    watched.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)  # or it prints a line per kernel
    # Warp's own graph modes record anew for each set of buffer addresses, and exist only on a GPU.
    return wp.jax_callable(watched, num_outputs=num_outputs, graph_mode=wp.JaxCallableGraphMode.NONE)


@atexit.register
def _wait_for_queued_calls() -> None:
    """Keep a program that ends on an unread result from hanging.

    JAX would wait for the queued calls only once Python, which they need, has gone. It has no way to ask for them
    sooner, so this waits until they stop coming. A daemon thread might send them for ever, hence the limit.
    """
    deadline = time.monotonic() + _MOST_SECONDS
    while time.monotonic() < deadline:
        with _CALLING:
            _CALLED.clear()
        if not _CALLED.wait(_QUIET_SECONDS):
            return


@contextlib.contextmanager
def setting_up() -> Iterator[None]:
    """The scope in which to allocate and record. On a GPU it is a stream of Warp's own.

    Warp frees a temporary array without waiting for foreign streams such as XLA's, and forgets such a stream after
    each call, along with what a graph may have kept there.
    """
    device = wp.get_device()
    try:
        with wp.ScopedStream(_own_stream(device.alias) if device.is_cuda else None, sync_enter=True, sync_exit=True):
            yield
    except KeyboardInterrupt as interrupt:  # Warp passes only an `Exception` on to JAX, which would otherwise go on
        raise InterruptedError("Interrupted while Warp was compiling.") from interrupt


@functools.cache
def _own_stream(device: str) -> wp.Stream:
    return wp.Stream(device)


def record(work: Callable[[], None]) -> Callable[[], None]:
    """Do `work` once, and return a function that does it again by replaying a graph."""
    work()  # kernels are compiled and loaded on first use, which older drivers forbid while recording
    with wp.ScopedCapture() as capture:
        work()
    return functools.partial(wp.capture_launch, capture.graph)


class ScratchCache(Generic[T]):
    """Keeps what `build` returns, by its arguments and the current device, dropping what is longest unused.

    Use it only inside a `jax_function`: Warp calls those under one lock of its own, which guards this too.
    """

    def __init__(self, build: Callable[..., T], capacity: int) -> None:
        self.build, self.capacity = build, capacity
        self.entries: collections.OrderedDict[tuple[Any, ...], T] = collections.OrderedDict()

    def __call__(self, *arguments: Hashable) -> T:
        key = (wp.get_device().alias, *arguments)
        if key not in self.entries:
            if len(self.entries) == self.capacity:
                oldest = next(iter(self.entries))
                wp.synchronize_device(oldest[0])  # its last call may still be running
                del self.entries[oldest]
            with setting_up():
                self.entries[key] = self.build(*arguments)
        self.entries.move_to_end(key)
        return self.entries[key]
