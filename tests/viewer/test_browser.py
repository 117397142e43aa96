"""The real command, in a real browser."""

import ipaddress
import re
import signal
import struct

import numpy as np
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.helpers import start_python
from tests.viewer.browser import browsing, until

pytestmark = pytest.mark.slow

# Of a window of 400 x 300, what lies between the panels. Only the arms, which are meshes, reach into the upper part.
SCENE, ABOVE_THE_TABLE = np.s_[130:265, :330], np.s_[:20]


def differ(one, other):
    """Return whether two pictures differ by more than the renderer's dither, which changes a few pixels."""
    return (np.abs(one.astype(int) - other).max(axis=-1) > 16).sum() > 40


def shown_time(port):
    """Return the simulated time that the server streams, which follows a header of 24 bytes."""
    with connect(f"ws://localhost:{port}/state", proxy=None) as stream:
        return struct.unpack_from("<d", next(message for message in stream if isinstance(message, bytes)), 24)[0]


def test_meshes_move_pause_and_step_on_loopback_alone(tmp_path, request):
    # A shell starts its background jobs with SIGINT ignored, which the command would respect.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    arguments = "view", "aloha_transfer_cube", "--policy=random", "--backend=mujoco", "--set=episode_length=1000000"
    with start_python("-m", "jaxenvs", *arguments, HOME=str(tmp_path)) as server:  # Studio keeps its layout there
        request.addfinalizer(server.kill)
        try:
            port = next(int(found[1]) for line in server.stdout if (found := re.search(r"localhost:(\d+)", line)))
            next(line for line in server.stdout if "Model changed" in line)
            watch(server, port, tmp_path / "profile")
        finally:
            server.send_signal(signal.SIGINT)
            errors = server.communicate()[1]
            print(errors)
    assert server.returncode == 130 and "Traceback" not in errors


def watch(server, port, profile):
    with browsing(f"http://localhost:{port}/", profile, 400, 300) as page:

        def scene():
            return page.screenshot()[SCENE]

        def with_arms():
            picture = scene()
            return [picture] if 0.01 < (picture[ABOVE_THE_TABLE].max(axis=-1) > 60).mean() < 0.5 else None

        (first,) = until(with_arms, "the arms appear")
        until(lambda: differ(scene(), first), "the picture moves")

        def at_rest():
            time, picture = shown_time(port), scene()
            return (time, picture) if not differ(scene(), picture) and shown_time(port) == time else None

        page.press("Space")
        paused, still = until(at_rest, "it pauses")
        page.press("ArrowRight")
        until(lambda: shown_time(port) != paused and differ(scene(), still), "it steps")
        assert shown_time(port) - paused == pytest.approx(0.02)

        process = psutil.Process(server.pid)
        sockets = [found for part in (process, *process.children(True)) for found in part.net_connections("inet")]
        assert [found.laddr.port for found in sockets if found.status == psutil.CONN_LISTEN] == [port]
        assert all(ipaddress.ip_address(found.laddr.ip).is_loopback for found in sockets)
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://localhost:{port}/ui", origin="http://another.invalid", proxy=None)
