"""Keeps other web pages out of the viewer.

Loopback alone does not: any page in the user's browser may open a WebSocket to it, and Studio's server admits them all.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any

from mujoco.studio.web import web_server

# Any port, since a tunnel may lead here from another.
_LOCAL = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)


@contextlib.contextmanager
def own_page_only(on_visit: Callable[[], None]) -> Iterator[None]:
    """Have a server that Studio starts in this context answer only its own page, and take no uploads.

    Args:
        on_visit: Called, on the server's thread, whenever a page connects to the stream of poses.
    """
    serve = web_server.serve

    def guarded(*arguments: Any, process_request: Callable[..., Any], **keywords: Any) -> Any:
        def check(connection: Any, request: Any) -> Any:
            hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
            # A page whose own name was pointed at loopback gives that name as the host.
            if len(hosts) != 1 or not _LOCAL.fullmatch(hosts[0]) or origins not in ([], [f"http://{hosts[0]}"]):
                return connection.respond(HTTPStatus.FORBIDDEN, "Open the viewer at http://localhost, by itself.\n")
            if "/drop" in request.path:
                return connection.respond(HTTPStatus.FORBIDDEN, "The viewer shows its task, and loads no files.\n")
            if request.path.startswith("/state"):
                on_visit()
            return process_request(connection, request)

        return serve(*arguments, process_request=check, **keywords)

    web_server.serve = guarded  # Studio has no option for this
    try:
        yield
    finally:
        web_server.serve = serve
