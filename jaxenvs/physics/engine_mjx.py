"""The "mjx" engine: MJX's Warp implementation, on a GPU or a CPU.

`mjx.step` hands every field of the model and the data to Warp on each substep. Here they stay with Warp, and a whole
step is one call that replays one recorded graph, so JAX traces, compiles and carries only the small state.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import mujoco
import numpy as np
import warp as wp
from mujoco.mjx.third_party import mujoco_warp as mjw

from jaxenvs.physics.scene import STATE, STATE_AND_CONTROLS, Scene
from jaxenvs.physics.thinning import Thinning
from jaxenvs.physics.warp_calls import ScratchCache, jax_function, record

_CACHED_BATCHES = 8

# The contact buffer is shared. Spare room for this many worlds lets a few crowded ones exceed their share.
_SPARE_WORLDS = 8

# Reaching an iteration limit only makes a step less exact.
_FAULTS = int(mjw.OverflowType.ALL & ~(mjw.OverflowType.ITERATIONS | mjw.OverflowType.LS_ITERATIONS))

# Sorted contacts and rows. Ordering the atomic sums as well would turn off the solver's fused kernel.
_REPEATABLE = mjw.DeterminismType.CONTACTS | mjw.DeterminismType.CONSTRAINT


def build(scene: Scene, fields: tuple[str, ...], deterministic: bool) -> Callable[[jax.Array], Any]:
    """Return the engine of a scene, in which each world has its own values of these model fields."""

    def in_warp(
        rows: wp.array2d[float], state: wp.array2d[float], sensordata: wp.array2d[float], overflow: wp.array[int]
    ) -> None:
        _worlds(scene, fields, deterministic, len(rows)).step(rows, state, sensordata, overflow)

    call = jax_function(in_warp, num_outputs=3)

    def engine(rows: jax.Array) -> Any:
        count = len(rows)
        shapes = {"state": (count, scene.state_size), "sensordata": (count, scene.model.nsensordata), "overflow": count}
        state, sensordata, overflow = call(rows, output_dims=shapes)
        return state, sensordata, overflow & _FAULTS != 0

    return engine


class _Worlds:
    """Scratch space for stepping a fixed number of worlds. Nothing in it carries over between calls."""

    def __init__(self, scene: Scene, fields: tuple[str, ...], deterministic: bool, count: int) -> None:
        inputs, *columns = scene.columns(fields)
        # MJX has no use for some of C MuJoCo's derived constants.
        known = {field.name for field in dataclasses.fields(mjw.Model)}
        varied = {name: part for name, part in zip(fields, columns, strict=True) if name in known}
        self.scene, self.model = scene, mjw.put_model(scene.model, batch_sizes=dict.fromkeys(varied, count))
        self.model.opt.warn_overflow = 0
        self.model.opt.run_qacc_smooth = False  # the solver starts from the warm start and never reads it
        self.model.opt.deterministic = _REPEATABLE if deterministic else mjw.DeterminismType.NONE
        room = {"naconmax": scene.max_contacts * (count + _SPARE_WORLDS), "njmax": scene.max_rows}
        self.data = mjw.make_data(scene.model, nworld=count, **room)
        self.thinning = Thinning(scene, self.model, self.data)

        self.rows = wp.array(np.tile(scene.idle_row, (count, 1)), dtype=float)
        # Where each part of an input row goes. A per-world field is seen as plain rows of floats.
        self.inputs = [(self.rows, inputs)] + [
            (wp.array(ptr=getattr(self.model, name).ptr, dtype=float, shape=(count, part.stop - part.start)), part)
            for name, part in varied.items()
        ]
        self.state = wp.empty((count, scene.state_size), dtype=float)
        self.replay = record(self._step)

    def step(self, rows: wp.array, state: wp.array, sensordata: wp.array, overflow: wp.array) -> None:
        for target, columns in self.inputs:
            wp.copy(target, rows if target.shape == rows.shape else rows[:, columns])
        self.replay()
        for output, result in ((state, self.state), (sensordata, self.data.sensordata), (overflow, self.data.overflow)):
            wp.copy(output, result)

    def _step(self) -> None:
        model, data = self.model, self.data
        mjw.set_state(model, data, self.rows, int(STATE_AND_CONTROLS))
        data.overflow.zero_()

        model.opt.disableflags |= mjw.DisableBit.SENSOR
        model.callback.contactfilter = self.thinning
        for _ in range(self.scene.substeps):
            mjw.step(model, data)
        model.opt.disableflags &= ~mjw.DisableBit.SENSOR
        model.callback.contactfilter = None
        mjw.get_state(model, data, self.state, int(STATE))

        # The sensors are read at the new state; in `mjw.step` they would lag by a substep.
        mjw.kinematics(model, data)
        if (self.scene.model.sensor_type == mujoco.mjtSensor.mjSENS_CONTACT).any():
            mjw.collision(model, data, sort_contacts=False)
        for stage in (mjw.com_pos, mjw.com_vel, mjw.sensor_pos, mjw.sensor_vel):
            stage(model, data)


_worlds = ScratchCache(_Worlds, _CACHED_BATCHES)
