"""Headless Chromium, driven over its DevTools protocol."""

import base64
import contextlib
import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
from PIL import Image
from websockets.sync.client import connect

_FLAGS = (
    "--headless --use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --remote-debugging-port=0"
)
_KEY_CODES = {"Space": 32, "ArrowLeft": 37, "ArrowRight": 39}


def until(condition, what):
    """Return the first true result of a function. The deadline only ends a test that would hang."""
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting until {what}."
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def browsing(url, folder, width, height):
    """Give the page at `url`, in a browser whose profile is in `folder`."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "This test needs Chromium on the PATH. On Debian: apt-get install chromium"
    command = [program, *_FLAGS.split(), *(["--no-sandbox"] if os.geteuid() == 0 else []), f"--user-data-dir={folder}"]
    with subprocess.Popen([*command, "about:blank"], stderr=subprocess.DEVNULL, start_new_session=True) as browser:
        try:
            address = folder / "DevToolsActivePort"
            port, path = until(lambda: address.exists() and address.read_text().split(), "Chromium listens")
            with connect(f"ws://127.0.0.1:{port}{path}", max_size=None, proxy=None, ping_interval=None) as socket:
                yield Page(socket, url, width, height)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)


class Page:
    def __init__(self, socket, url, width, height):
        self._socket, self._ids, self._session = socket, itertools.count(), {}
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **target, flatten=True)
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self._call("Page.enable")
        self._call("Page.navigate", url=url)
        while json.loads(socket.recv(timeout=300)).get("method") != "Page.loadEventFired":
            pass

    def _call(self, method, **params):
        self._socket.send(
            json.dumps({"id": (own := next(self._ids)), "method": method, "params": params} | self._session)
        )
        while (reply := json.loads(self._socket.recv(timeout=300))).get("id") != own:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def screenshot(self):
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(self._call("Page.captureScreenshot")["data"]))))

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            name = " " if key == "Space" else key
            self._call("Input.dispatchKeyEvent", type=kind, code=key, key=name, windowsVirtualKeyCode=_KEY_CODES[key])
