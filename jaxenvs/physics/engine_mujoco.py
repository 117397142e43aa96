"""The "mujoco" engine: C MuJoCo on all CPU cores, called back from compiled code."""

import contextlib
import copy
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import mujoco
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from mujoco import batch

from jaxenvs._internal.forks import refuse_fork
from jaxenvs._internal.machine import usable_cores
from jaxenvs.physics import sensors
from jaxenvs.physics.scene import Scene

_DISABLE = mujoco.mjtDisableBit
_INPUTS = ("qpos", "qvel", "act", "qacc_warmstart", "ctrl", "mocap_pos", "mocap_quat")
_CACHED_BATCHES = 16

# One call at a time: a batch is scratch space, and each call fills every core by itself.
_LOCK = threading.Lock()


def build(scene: Scene, fields: tuple[str, ...], substeps: int) -> Callable[[jax.Array], Any]:
    """Return the engine of a scene, in which each world has its own values of these model fields."""

    def on_host(rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        refuse_fork()
        rows = np.asarray(rows)
        with _LOCK, _silence():
            return _worlds(scene, fields, len(rows)).step(rows, substeps)

    def in_place(context: Any, outputs: Any, rows: Any) -> None:
        for output, result in zip(outputs, on_host(rows), strict=True):
            np.asarray(output)[...] = result

    def engine(rows: jax.Array) -> Any:
        results = (
            jax.ShapeDtypeStruct((len(rows), scene.state_size), np.float32),
            jax.ShapeDtypeStruct((len(rows), scene.model.nsensordata), np.float32),
            jax.ShapeDtypeStruct((len(rows),), bool),
        )
        # Buffers that are on the host already need none of `pure_callback`'s transfers, which outweigh a small step.
        return jax.lax.platform_dependent(
            rows, cpu=buffer_callback(in_place, results), default=functools.partial(jax.pure_callback, on_host, results)
        )

    return engine


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Keep MuJoCo from printing its warnings and from leaving a log file in the working directory."""
    usual, silent = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    silent.logto_console = silent.logto_file = False
    silent.set()
    try:
        yield
    finally:
        usual.set()


class _Worlds:
    """Scratch space for stepping a fixed number of worlds. Nothing in it carries over between calls."""

    def __init__(self, scene: Scene, fields: tuple[str, ...], count: int) -> None:
        moving = copy.copy(scene.model)
        resized = "geom_size" in fields
        if resized:  # the boxes that the midphase has for a body's geoms are those of the model's own sizes
            moving.opt.disableflags |= _DISABLE.mjDSBL_MIDPHASE
        # After `mj_step` the sensors lag by a substep. They are read afresh, without the constraints if they need none.
        sensing, dynamic = copy.copy(moving), sensors.need_dynamics(scene.model)
        moving.opt.disableflags |= _DISABLE.mjDSBL_SENSOR
        if not dynamic:
            sensing.opt.disableflags |= _DISABLE.mjDSBL_EQUALITY | _DISABLE.mjDSBL_FRICTIONLOSS | _DISABLE.mjDSBL_LIMIT
            sensing.opt.disableflags |= _DISABLE.mjDSBL_ISLAND
        self.stage = int(scene.model.sensor_needstage.max(initial=0))

        threads = min(count, usable_cores())
        self.moving, self.sensing = batch.Batch(moving, count, threads), batch.Batch(sensing, count, threads)
        self.sensordata = self.sensing.bind("sensordata")
        # The columns of a batch's state that the start of a row goes to.
        self.moving.state[0] = np.arange(self.moving.nstate)
        self.columns = np.concatenate([self.moving.bind(name)[0] for name in _INPUTS], axis=None).astype(int)
        self.moving.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.inputs, *columns = scene.columns(fields)
        self.solving = [self.moving, self.sensing] if dynamic else [self.moving]
        self.fields = [
            (worlds.expand(name), part)
            for worlds in ([self.moving, self.sensing] if resized else self.solving)
            for name, part in zip(fields, columns, strict=True)
        ]
        self.state_columns = self.columns[: scene.state_size]

    def step(self, rows: np.ndarray, substeps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.moving.state[:, self.columns] = rows[:, self.inputs]
        for values, columns in self.fields:
            values[:] = rows[:, columns].reshape(values.shape)
        for worlds in self.solving:
            worlds.warning[:] = 0
        fault = np.zeros(len(rows), bool)
        if substeps:
            _run(self.moving.step, fault, nstep=substeps)
        self.sensing.state[:] = self.moving.state
        _run(self.sensing.forward, fault, stage=self.stage)
        for worlds in self.solving:  # MuJoCo answers a blow-up or a full buffer with a warning, and goes on
            fault |= worlds.warning.reshape(len(rows), -1).any(axis=1)
        return self.moving.state[:, self.state_columns].astype(np.float32), self.sensordata.astype(np.float32), fault


def _run(call: Callable[..., None], fault: np.ndarray, **options: int) -> None:
    """Flag the worlds in which MuJoCo raises an error, as it does when their memory runs out."""
    try:
        call(**options)
    except batch.SimulationError as error:
        fault[error.ids] = True


_worlds = functools.lru_cache(_CACHED_BATCHES)(_Worlds)
