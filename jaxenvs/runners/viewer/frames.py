"""A policy's episodes as what a viewer shows: a model, and for each step the poses of its worlds."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

from jaxenvs.core.seeds import keys
from jaxenvs.rendering import Display
from jaxenvs.rendering.visual import HIDDEN
from jaxenvs.runners.batch import batched
from jaxenvs.runners.players import Player
from jaxenvs.tasks.base import Task, TaskState
from jaxenvs.tasks.mujoco_task import MujocoTask

_END_SECONDS = 1.0
_DEFAULT_STEP_SECONDS = 1 / 30


class Frame(NamedTuple):
    """A batch at one step.

    Attributes:
        qpos: A row per world.
        fields: The arrays of the model that differ between worlds, with a row per world.
        seconds: How long it is shown in real time.
        caption: The seeds, the step and the successes so far.
    """

    qpos: np.ndarray
    fields: dict[str, np.ndarray]
    seconds: float
    caption: str


def model_of(task: Task) -> mujoco.MjModel:
    """Return a copy of the shapes that a task's `display` gives, or else of the scene that it simulates."""
    if task.display:
        visual = jax.eval_shape(lambda: task.display(task.draw_world(keys(0)))).visual
        model = copy.copy(visual.model)
        if visual.strands:  # which only the cameras place, whereas Studio shows the tendons themselves
            model.geom_group[[strand.geom for strand in visual.strands]], model.tendon_group = HIDDEN, 0
    elif isinstance(task, MujocoTask):
        model = copy.copy(task.scene.model)
    else:
        raise ValueError(
            f"{type(task).__name__} has no 3-D scene. Give it a method `display(self, world)` that returns a "
            "jaxenvs.rendering.Display."
        )
    model.vis.headlight.active, model.vis.headlight.diffuse = True, 0.8  # its own lights suit only its cameras
    model.opt.timestep = getattr(task, "step_seconds", _DEFAULT_STEP_SECONDS)  # by which the timeline counts steps
    return model


def frames(player: Player, first_seed: int, count: int, step_seconds: float) -> Iterator[Frame]:
    """Yield the steps of `count` worlds without end. Once all their episodes have ended, the next seeds begin."""
    for seed in itertools.count(first_seed, count):
        seeds = f"Seeds {seed} to {seed + count - 1}" if count > 1 else f"Seed {seed}"
        progress = player.begin(range(seed, seed + count))
        shown = _shown(player, progress, count)
        qpos, fields, ended = np.asarray(shown.qpos), _fields(shown), np.zeros(count, bool)
        for step in itertools.count():
            qpos = np.where(ended[:, None], qpos, shown.qpos)  # a world stays as its episode ended
            ended, success = (np.asarray(column)[:count] for column in (progress.score.ended, progress.score.success))
            caption = f"{seeds}, step {step}: {success.sum()} succeeded, {(ended & ~success).sum()} failed"
            yield Frame(qpos, fields, _END_SECONDS if ended.all() else step_seconds, caption)
            if ended.all():
                break
            progress = player.advance(progress)
            shown = _shown(player, progress, count)


def _shown(player: Player, progress: Any, count: int) -> Display:
    batch = _display(player.env.unwrapped, player.env.task_state(progress.state))
    return jax.tree.map(lambda rows: np.asarray(rows)[:count], batch)


@batched()
def _display(task: Any, state: TaskState) -> Display:
    if task.display:
        return task.display(state.world)
    return Display(None, task.get_physics(state)[0])  # type: ignore[arg-type]


def _fields(shown: Display) -> dict[str, np.ndarray]:
    """Return the model's arrays that give each world its colours and the size of its objects."""
    appearance: Any = shown.appearance
    fields: dict[str, np.ndarray] = {}
    if appearance.color is not None:
        own = shown.visual.model.geom_rgba
        color, share = np.split(appearance.color[:, shown.visual.geom_segment], [3], axis=-1)
        fields["geom_rgba"] = np.repeat(own[None], len(color), axis=0)
        fields["geom_rgba"][..., :3] += share * (color - own[:, :3])
    if appearance.size is not None:
        model = shown.visual.model
        loose = np.isin(model.body_rootid, model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
        scaled = {
            "body_pos": loose & (model.body_parentid > 0),
            "jnt_pos": loose[model.jnt_bodyid],
            "geom_pos": loose[model.geom_bodyid],
            "geom_size": loose[model.geom_bodyid],
        }
        for name, rows in scaled.items():
            fields[name] = getattr(model, name) * np.where(rows[:, None], appearance.size[:, None, None], 1)
    return fields
