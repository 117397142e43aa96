"""A client of policy servers that speak openpi's protocol: msgpack over a websocket, one observation at a time."""

import contextlib
import numbers
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxenvs._internal.checks import check_choice, check_count, check_flag
from jaxenvs.bridges.extras import needs_extra
from jaxenvs.bridges.instructions import told
from jaxenvs.bridges.views import Shown
from jaxenvs.core import Env, Observation
from jaxenvs.runners.host import ChunkPlayer
from jaxenvs.runners.players import Progress

with needs_extra("openpi"):
    import msgpack
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect

# What openpi's ALOHA policies call those cameras.
_CAMERAS = {"top": "cam_high", "left_wrist": "cam_left_wrist", "right_wrist": "cam_right_wrist"}

_MOST_BYTES = 2**28


class ServerPlayer(ChunkPlayer):
    """Asks a server for the actions of each world that goes on.

    A request has "state", "images" by camera as [3, height, width], and "prompt". The answer has "actions".

    Args:
        env: The environment of one world.
        url: Such as "ws://localhost:8000".
        timeout: The seconds that an answer may take.
        action_steps: How many actions of a chunk are played. By default all.
        images: Whether to send images. Without them, a request has "environment_state".
        rename: The server's names for cameras.
        prompt: In place of the task's instruction.
        api_key: Sent in the header "Authorization".
        request: Turns a request into the one that is sent, for a server that reads other keys.
    """

    def __init__(
        self,
        env: Env,
        url: str,
        timeout: float = 60,
        action_steps: int | None = None,
        images: bool = True,
        rename: Mapping[str, str] | None = None,
        prompt: str | None = None,
        api_key: str | None = None,
        request: Callable[[dict[str, Any]], Any] = dict,
    ) -> None:
        task: Any = env.unwrapped
        if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or not 0 < timeout < 1e9:
            raise ValueError(f"timeout must be a positive number of seconds, got {timeout!r}.")
        if action_steps is not None:
            check_count("action_steps", action_steps)
        check_flag("images", images)
        if not callable(request) or not isinstance(rename or {}, Mapping):
            raise ValueError(f"request must be a function and rename a dict, got {request!r} and {rename!r}.")
        for camera in rename or {}:
            check_choice("camera", camera, task.camera_names)
        cameras = task.cameras if images else ()
        sizes = tuple((camera, task.image_size) for camera in cameras)
        super().__init__(env, Shown(sizes, ("agent_pos",) if cameras else ("agent_pos", "environment_state"))(env))
        self._names: dict[str, str] = {
            camera: (_CAMERAS | dict(rename or {})).get(camera, camera) for camera in cameras
        }
        self._action_steps: int | None = action_steps
        self._prompt: str | None = prompt
        self._request: Callable[..., Any] = request
        self._server: _Server = _Server(url, timeout, api_key)

    @property
    def most_worlds(self) -> int:
        """One, since the protocol has no batches, and a server with memory could not tell the worlds apart."""
        return 1

    def reset(self, progress: Progress) -> None:
        super().reset(progress)
        self._prompts = told(self.env, progress)

    def plan(self, progress: Progress, obs: Observation) -> np.ndarray:
        obs = jax.device_get(obs)
        chunks = {world: self._ask(obs, world) for world in np.flatnonzero(~np.asarray(progress.score.ended)).tolist()}
        # Where chunks differ in length, the worlds all ask again once the shortest is played.
        steps = min(map(len, chunks.values()), default=1)
        actions = np.repeat(np.asarray(progress.action)[:, None], steps, axis=1)
        for world, chunk in chunks.items():
            actions[world] = chunk[:steps]
        return actions

    def _ask(self, obs: Observation, world: int) -> np.ndarray:
        request = {
            "state": obs["agent_pos"][world],
            "images": {name: obs["pixels"][camera][world].transpose(2, 0, 1) for camera, name in self._names.items()},
            "prompt": self._prompts[world] if self._prompt is None else str(self._prompt),
        } | ({} if self._names else {"environment_state": obs["environment_state"][world]})
        answer, sender = self._server.exchange(self._request(request)), f"The server at {self._server.url}"
        if not isinstance(answer, dict) or "actions" not in answer:
            found = f"the keys {list(answer)}" if isinstance(answer, dict) else f"a {type(answer).__name__}"
            raise ValueError(f'{sender} must answer with a map that has "actions", got {found}.')
        return self.as_chunks(answer["actions"], (), sender)[: self._action_steps]

    def __exit__(self, *error: Any) -> None:
        self._server.close()


class _Server:
    """A connection, on which the server speaks first, with its metadata."""

    def __init__(self, url: str, timeout: float, api_key: str | None) -> None:
        self.url, self._timeout = url, timeout
        headers = {"Authorization": f"Api-Key {api_key}"} if api_key else None
        # No pings: openpi's server does not answer them while its policy computes, or compiles.
        options: dict[str, Any] = {"compression": None, "proxy": None, "ping_interval": None, "max_size": _MOST_BYTES}
        with contextlib.ExitStack() as stack:
            try:
                opening = connect(url, additional_headers=headers, open_timeout=timeout, close_timeout=1, **options)
                self._connection = stack.enter_context(opening)
            except (OSError, WebSocketException) as error:
                raise ConnectionError(f"No policy server could be reached at {url}: {error}") from error
            self.exchange(None)
            self.close = stack.pop_all().close

    def exchange(self, request: Any) -> Any:
        """Send a request, unless it is None, and return the server's next message."""
        stalled = threading.Event()

        def cut() -> None:  # `send` has no timeout, and blocks if the server has stopped reading
            stalled.set()
            with contextlib.suppress(OSError):
                self._connection.socket.shutdown(socket.SHUT_RDWR)

        watchdog = threading.Timer(self._timeout, cut)
        watchdog.start()
        try:
            if request is not None:
                self._connection.send(msgpack.packb(request, default=_encoded))
            message = self._connection.recv()
        except (OSError, WebSocketException) as error:
            if stalled.is_set():
                raise TimeoutError(
                    f"The server at {self.url} did not answer in {self._timeout} s. If it needs longer, raise the "
                    "policy's setting timeout."
                ) from None
            raise ConnectionError(f"The server at {self.url} closed the connection: {error}") from error
        finally:
            watchdog.cancel()
        if isinstance(message, str):  # its traceback
            raise ConnectionError(f"The server at {self.url} failed:\n{message.strip()}")
        try:
            return msgpack.unpackb(message, object_hook=_decoded, strict_map_key=False)
        except (ValueError, TypeError, KeyError, OverflowError, msgpack.UnpackException) as error:
            raise ValueError(f"The server at {self.url} sent a message that is not openpi's: {error!r}") from error


def _encoded(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"A request can hold numbers, strings and arrays of numbers, got {value!r:.200}.")
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def _decoded(entries: dict[Any, Any]) -> Any:
    """Return the array or the number that a map stands for. NumPy refuses to read objects from bytes."""
    if b"__ndarray__" in entries:
        return np.frombuffer(entries[b"data"], np.dtype(entries[b"dtype"])).reshape(entries[b"shape"])
    return entries[b"data"] if b"__npgeneric__" in entries else entries
