"""Films of a grid of worlds, each framed in green from its first success."""

import contextlib
import math
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs._internal.checks import check_choice, check_count
from jaxenvs.core import Env, State
from jaxenvs.core.rollouts import Rollout
from jaxenvs.rendering import Size, as_size
from jaxenvs.runners.batch import batched
from jaxenvs.runners.encoding import encoding
from jaxenvs.runners.players import Progress
from jaxenvs.transforms import applied
from jaxenvs.transforms.action_repeat import MultiStep

_MOST_WORLDS, _MOST_FRAMES_PER_SECOND = 16, 25
_TILE_HEIGHT, _SINGLE_HEIGHT, _BORDER = 192, 288, 4
_GREEN, _GREY = np.array([40, 200, 80], np.uint8), np.array([70, 70, 70], np.uint8)


def film(
    env: Env,
    run: Rollout | State,
    path: str | os.PathLike[str],
    camera: str | None = None,
    size: int | Sequence[int] | None = None,
) -> None:
    """Write an .mp4 or a .gif that plays in real time, of one world or of a grid of the first 16.

    Args:
        env: The environment that was played, whatever its observation.
        run: A `rollout` with `keep_states=True`, whose worlds stop at their episodes' ends and are framed in green from
            their first success. Or any states, stacked as [time] or as [world, time].
        path: It is replaced only once the film is whole.
        camera: By default the first of the task's `cameras`.
        size: A world's height and width in pixels, or one number for both.
    """
    if isinstance(run, Rollout) and run.states is None:
        raise ValueError("This rollout has no states to film. Make it with keep_states=True.")
    states = jax.device_get(env.task_state(run.states if isinstance(run, Rollout) else run))
    flags = np.zeros((2, *states.steps.shape), bool)
    if flags.ndim not in (2, 3) or not flags.size:
        raise ValueError(f"The states must be stacked as [time] or [world, time], got the axes {states.steps.shape}.")
    if isinstance(run, Rollout):
        flags[..., 1:] = np.logical_or.accumulate([run.steps.info["is_success"], run.steps.done], axis=-1)
    columns = states, *flags
    if flags.ndim == 2:
        columns = jax.tree.map(operator.itemgetter(None), columns)
    count, length = columns[1].shape
    with filming(Path(path), env, count, camera, size) as reel:
        for step in range(length):
            reel.add(*jax.tree.map(operator.itemgetter(np.s_[:, step]), columns))


def check_filmable(env: Env) -> None:
    """Raise ValueError unless the task has a camera and a rate."""
    task: Any = env.unwrapped
    if not task.camera_names or not hasattr(task, "step_seconds"):
        lack = "`step_seconds`" if task.camera_names else "`camera_names` and a `draw` method"
        raise ValueError(f"{type(task).__name__} cannot be filmed. Give it {lack}.")


@contextlib.contextmanager
def filming(
    path: Path, env: Env, count: int, camera: str | None = None, size: int | Sequence[int] | None = None
) -> Iterator["Reel"]:
    """Give a reel for the first of `count` worlds, which is streamed to a file. The other arguments are `film`'s."""
    check_filmable(env)
    task: Any = env.unwrapped
    if camera is not None:
        check_choice("camera", camera, task.camera_names)
    count, height = min(count, _MOST_WORLDS), _SINGLE_HEIGHT if count == 1 else _TILE_HEIGHT
    sides = (height, height * task.image_size[1] / task.image_size[0]) if size is None else as_size("size", size)
    height, width = (2 * max(round(side / 2), 1) for side in sides)  # H.264 takes no odd sizes
    columns = math.ceil(math.sqrt(count))
    grid = np.zeros((math.ceil(count / columns), columns, height, width, 3), np.uint8)
    rate = 1 / task.step_seconds / math.prod(inner.n for inner in applied(env) if isinstance(inner, MultiStep))
    stride = math.ceil(rate / _MOST_FRAMES_PER_SECOND)
    with encoding(path, (len(grid) * height, columns * width), rate / stride, _GREEN) as append:
        yield Reel(
            lambda states: _render(task, states, camera=camera, size=(height, width)), count, grid, stride, append
        )


@batched("camera", "size")
def _render(task: Env, state: State, *, camera: str | None, size: Size) -> jax.Array:
    return task.render(state, camera, size)


class Reel:
    """Renders every `stride`th step of `count` worlds into the tiles of `grid`. An ended one keeps its last picture."""

    def __init__(
        self, render: Callable[[State], Any], count: int, grid: np.ndarray, stride: int, append: Callable[..., None]
    ) -> None:
        self._render, self._count, self._grid, self._stride, self._append = render, count, grid, stride, append
        self._shown: Any = None
        self._steps = 0

    def add(self, states: State, success: Any, ended: Any) -> None:
        """Take in the task's states at the next step, and whether each world has succeeded or ended by then."""
        if self._shown is not None and self._shown[2].all():
            return
        # By way of the host, because the batch may be spread over devices and the film is rendered on one.
        latest = jax.tree.map(lambda column: np.array(np.asarray(column)[: self._count]), (states, success, ended))
        for new, old in zip(jax.tree.leaves(latest), jax.tree.leaves(self._shown), strict=False):
            new[self._shown[2]] = old[self._shown[2]]
        states, success, ended = self._shown = latest
        if self._steps % self._stride == 0 or ended.all():
            tiles = self._grid.reshape(-1, *self._grid.shape[2:])[: self._count]
            tiles[:] = np.where(success[:, None], _GREEN, _GREY)[:, None, None]
            inside = np.s_[:, _BORDER:-_BORDER, _BORDER:-_BORDER]
            tiles[inside] = np.asarray(self._render(states))[inside]
            self._append(self._grid.swapaxes(1, 2))
        self._steps += 1


class Failures:
    """Films the first `most` episodes that fail, each as seed_SEED.mp4 in a folder.

    A batch's states are kept until it ends, so nothing is rendered for an episode that succeeds.
    """

    def __init__(self, env: Env, folder: str | os.PathLike[str], most: int) -> None:
        check_filmable(env)
        check_count("The number of films", most)
        self._env, self._folder, self._left = env, Path(folder), most
        self._states: list[State] = []
        self._folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, seeds: Sequence[int], progress: Progress, last: bool) -> None:
        """Take in what `Evaluation.steps` yields."""
        if not self._left:
            return
        self._states.append(jax.device_get(self._env.task_state(progress.state)))
        if not last:
            return
        score = jax.device_get(progress.score)
        for world in np.flatnonzero(~score.success[: len(seeds)])[: self._left]:
            with filming(self._folder / f"seed_{seeds[world]}.mp4", self._env, 1) as reel:
                for step, states in enumerate(self._states[: score.length[world] + 1]):
                    own = jax.tree.map(operator.itemgetter(np.s_[world : world + 1]), states)
                    reel.add(own, np.array([False]), np.array([step == score.length[world]]))
            self._left -= 1
        self._states.clear()
