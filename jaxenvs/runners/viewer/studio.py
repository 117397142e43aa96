"""Frames into Studio, whose buttons pause, step, rewind and pace them."""

import collections
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np
from mujoco.studio import app, batch_source, launch_web, messages, plugin, sim, sim_history, ux, viewer_protocol
from mujoco.studio.dear_imgui import dear_imgui as imgui

from jaxenvs.rendering.visual import HIDDEN
from jaxenvs.runners.viewer.frames import Frame
from jaxenvs.runners.viewer.guard import own_page_only

_HISTORY = 1000
_POLL_SECONDS = 0.02
_PLAYING, _PAUSED = sim.PauseState.UNPAUSED, sim.PauseState.NORMAL_PAUSED


def serve(model: mujoco.MjModel, play: Callable[[], Iterator[Frame]], count: int, port: int, title: str) -> None:
    """Show worlds at http://localhost:`port`, until the page's File > Quit.

    Args:
        model: The shapes of one world.
        play: Returns the frames from their beginning.
        count: The number of worlds.
        port: 0 for the first free one from 8080.
        title: The page's.

    Raises:
        OSError: If the port is taken.
    """
    config = viewer_protocol.ViewerConfig(title=title, gfx="web", http_port=port, private=True)
    page, visited = _Page(count), threading.Event()
    playback = Playback(play, page.say)
    with own_page_only(visited.set), launch_web.launch(config, plugins=[page.app, page, playback]) as handle:
        try:
            while not page.listening.wait(_POLL_SECONDS) and handle.is_running():
                pass
        except RuntimeError as error:
            raise OSError(str(error)) from error
        playback.restart()
        handle.batch = playback
        handle.set_model(model)
        while handle.is_running():
            handle.sync()
            # The first episodes wait for someone to see them.
            time.sleep(playback.tick() if visited.is_set() else _POLL_SECONDS)


class _Page(plugin.ViewerPlugin):
    """Studio's own controls, less the panels that would edit a simulation, and a camera that takes in all worlds."""

    def __init__(self, count: int) -> None:
        self.app = app.App(app.Config(show_toolbar=True, show_options=False, show_inspector=False))
        self.listening, self._caption = threading.Event(), "Compiling"
        self._columns = math.ceil(math.sqrt(count))
        self._rows = math.ceil(count / self._columns)

    def say(self, text: str) -> None:
        self._caption = text

    @messages.handler
    def _on_gui(self, _: messages.BuildGuiEvent) -> None:
        """Studio has its step button and timeline among physics settings, so here they are by themselves."""
        imgui.SetNextWindowPos(imgui.Vec2(8, 68))
        imgui.SetNextWindowSize(imgui.Vec2(380, 0))
        imgui.Begin("Episode", flags=int(imgui.WindowFlags.NoDecoration) | int(imgui.WindowFlags.NoSavedSettings))
        imgui.TextUnformatted(self._caption)
        if imgui.Button("Step"):
            self.viewer.send_to_sim(messages.SingleStepEvent())
        imgui.SameLine()
        state = self.app.ux_state
        with self.viewer.send_if_changes(lambda: sim_history.SimHistorySnapshot.from_ux_state(state)):
            ux.timeline_scrubber_gui(self.viewer.model, self.viewer.data, self.app.step_control_state, state)
        imgui.End()

    @messages.handler
    def _on_init(self, _: plugin.ViewerInitEvent) -> None:
        self.listening.set()

    @messages.handler(priority=messages.Priority.LOWEST)
    def _on_model(self, event: messages.PostModelEvent) -> None:
        centre, width = _bounds(event.model, event.data)
        self.viewer.batch.layout.spacing = spacing = 1.1 * width
        camera = self.viewer.camera
        camera.lookat = centre + spacing * np.array([self._columns - 1, self._rows - 1, 0]) / 2
        camera.distance, camera.azimuth, camera.elevation = spacing * (self._columns + 0.1), 90, -35


def _bounds(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[np.ndarray, float]:
    """Return the centre and the width of what can be seen, apart from endless floors."""
    seen = (model.geom_rbound > 0) & (model.geom_group < HIDDEN)
    if not seen.any():
        return model.stat.center, model.stat.extent
    turns, boxes = data.geom_xmat[seen].reshape(-1, 3, 3), model.geom_aabb[seen]
    centres = data.geom_xpos[seen] + np.einsum("gij,gj->gi", turns, boxes[:, :3])
    reaches = np.einsum("gij,gj->gi", np.abs(turns), boxes[:, 3:])
    low, high = (centres - reaches).min(axis=0), (centres + reaches).max(axis=0)
    return np.append((low + high)[:2] / 2, np.median(centres[:, 2])), float((high - low).max())


class Playback(plugin.SimPlugin, batch_source.BatchSource):
    """Takes the place of Studio's physics, and keeps the last frames so that its timeline can go back."""

    def __init__(self, play: Callable[[], Iterator[Frame]], say: Callable[[str], None]) -> None:
        self._play, self._say = play, say
        self._control = messages.StepControlSnapshot()
        self._active, self._due = 0, 0.0

    def restart(self) -> None:
        """Go back to the first frame. The first time, this compiles."""
        self._frames = self._play()
        self._history = collections.deque([(0.0, next(self._frames))], maxlen=_HISTORY)
        self._show(0)

    def tick(self) -> float:
        """Take a step if one is due, and return the seconds to wait before asking again."""
        now = time.monotonic()
        if self._control.pause_state != _PLAYING:
            return _POLL_SECONDS
        if now < self._due:
            return min(self._due - now, _POLL_SECONDS)
        self._step()
        # Late frames are not made up for, so a slow policy plays slowly rather than in bursts.
        self._due = max(self._due, now - _POLL_SECONDS) + self.frame.seconds * 100 / self._control.speed
        return 0

    @property
    def frame(self) -> Frame:
        """The one that is shown."""
        return self._history[self._index - 1][1]

    def _step(self) -> None:
        if self._index == 0:
            self._history.append((self._history[-1][0] + self.frame.seconds, next(self._frames)))
        self._show(self._index + 1)

    def _pause(self) -> None:
        self._control = messages.StepControlSnapshot(_PAUSED, self._control.speed)
        self.handle.send_to_viewer(self._control)

    def _show(self, index: int) -> None:
        """Show the newest frame for 0, the one before it for -1, and so on."""
        size, times = len(self._history), {"head_time": self._history[-1][0], "tail_time": self._history[0][0]}
        self._index = min(max(index, 1 - size), 0)
        self._say(self.frame.caption)
        self.handle.send_to_viewer(sim_history.SimHistorySnapshot(size=size, index=self._index, **times))

    @messages.handler
    def _on_control(self, control: messages.StepControlSnapshot) -> None:
        self._control, self._due = control, 0.0

    @messages.handler
    def _on_single_step(self, _: messages.SingleStepEvent) -> None:
        self._pause()
        self._step()

    @messages.handler
    def _on_rewind(self, request: sim_history.SimHistorySnapshot) -> None:
        self._pause()
        self._show(request.index)

    @messages.handler
    def _on_reset(self, _: messages.ResetEvent) -> None:
        self.restart()

    # What Studio asks of a batch.

    nsim = default_shown_nsim = property(lambda self: len(self.frame.qpos))
    active_sim = property(lambda self: self._active)

    def set_active_sim(self, world: int | None, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._active = min(world or 0, self.nsim - 1)

    def states(self, model: mujoco.MjModel, ids: np.ndarray) -> tuple[np.ndarray, int]:
        return self.frame.qpos[ids].astype(np.float64), int(mujoco.mjtState.mjSTATE_QPOS)

    def model_fields(self, model: mujoco.MjModel, ids: np.ndarray) -> dict[str, Any]:
        return {name: rows[ids] for name, rows in self.frame.fields.items()}

    def sync_active(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        data.qpos, data.time = self.frame.qpos[self._active], self._history[self._index - 1][0]
