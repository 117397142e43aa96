"""A film of a grid of worlds, each framed in green from its first success."""

import math
import os
from pathlib import Path
from typing import Any, Self

import imageio_ffmpeg
import jax
import numpy as np

from jaxenvs.checks import check_choice
from jaxenvs.core import Env, State, select
from jaxenvs.evaluation import Progress, Score
from jaxenvs.transforms import ActionRepeat, applied

_ENCODERS: dict[str, dict[str, Any]] = {
    ".mp4": {"quality": 7},
    ".gif": {
        "codec": "gif",
        "pix_fmt_out": "pal8",
        "quality": None,
        "output_params": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"],
    },
}
_MOST_WORLDS, _MOST_FRAMES_PER_SECOND = 16, 25
_TILE_HEIGHT, _BORDER = 192, 4
_GREEN, _GREY = np.array([40, 200, 80], np.uint8), np.array([70, 70, 70], np.uint8)


def check_path(path: Path) -> None:
    """Refuse a file that could not be written, before any work is spent on it."""
    check_choice("video format", path.suffix.lower(), _ENCODERS)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The video's folder {path.parent} does not exist.")


class Film:
    """Streams frames to a file, in real time. A world whose episode has ended keeps its last picture."""

    def __init__(self, path: Path, env: Env, count: int) -> None:
        task: Any = env.unwrapped
        height, width = task.image_size
        size = (_TILE_HEIGHT, 2 * round(_TILE_HEIGHT * width / height / 2))
        self._count = min(count, _MOST_WORLDS)
        self._columns = math.ceil(math.sqrt(self._count))
        self._grid = np.zeros((math.ceil(self._count / self._columns), self._columns, *size, 3), np.uint8)
        self._draw = jax.jit(jax.vmap(lambda state: task.render(state, size=size)))
        self._task_state, self._keep = env.task_state, jax.jit(jax.vmap(select))
        self._shown: tuple[State, Score] | None = None
        rate = 1 / task.step_seconds / math.prod(inner.n for inner in applied(env) if isinstance(inner, ActionRepeat))
        self._stride, self._steps = math.ceil(rate / _MOST_FRAMES_PER_SECOND), 0
        self._writer = imageio_ffmpeg.write_frames(
            path.resolve(),  # or a name that starts with a dash would be read as an option
            (self._columns * size[1], len(self._grid) * size[0]),
            fps=rate / self._stride,
            macro_block_size=2,
            **_ENCODERS[path.suffix.lower()],
        )

    def __enter__(self) -> Self:
        # Its default way of starting ffmpeg runs Python after a fork, which can deadlock beside JAX's threads.
        os.environ.setdefault("IMAGEIO_FFMPEG_NO_PREVENT_SIGINT", "1")
        self._writer.send(None)
        return self

    def __exit__(self, *error: Any) -> None:
        self._writer.close()

    def add(self, progress: Progress) -> None:
        """Take in the next step of the batch."""
        if self._shown is not None and self._shown[1].ended.all():
            return
        # By way of the host, because the batch may be spread over devices and the film is drawn on one.
        latest = (self._task_state(progress.state), progress.score)
        latest = jax.tree.map(lambda column: np.asarray(column)[: self._count], latest)
        self._shown = latest if self._shown is None else self._keep(self._shown[1].ended, self._shown, latest)
        state, score = self._shown
        self._steps += 1
        if self._steps % self._stride == 0 or score.ended.all():
            tiles = self._grid.reshape(-1, *self._grid.shape[2:])[: self._count]
            tiles[:] = np.where(np.asarray(score.success)[:, None], _GREEN, _GREY)[:, None, None]
            inside = np.s_[:, _BORDER:-_BORDER, _BORDER:-_BORDER]
            tiles[inside] = np.asarray(self._draw(state))[inside]
            self._writer.send(np.ascontiguousarray(self._grid.swapaxes(1, 2)))
