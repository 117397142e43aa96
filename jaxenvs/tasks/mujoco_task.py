"""What the tasks with a MuJoCo scene share: stepping it, and domain randomisation."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco

from jaxenvs import physics
from jaxenvs._internal.values import declares
from jaxenvs.core.seeds import Stream
from jaxenvs.physics import Controls, PhysicsState, Scene, resizing
from jaxenvs.physics.scaling import QUANTITIES
from jaxenvs.tasks.base import Task, World
from jaxenvs.tasks.randomization import within

# What decides a start's sensor readings.
_STARTS = {"scene", "robot", "build", "simplify", "contacts", "home", "place", "begin", "draw_world", "vary"}
_STARTS |= {"draw_spawn", "spawn_at", "spawn_box", "spawn_centre", "spawn_spread", "spawn_parts", "closing_steps"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class MujocoTask(Task):
    """Base of the tasks whose world is, or has in it, one `PhysicsState`.

    `randomize` takes ranges of factors on the objects' "mass" and "size", on all "friction" and on the actuators'
    "gain". `info` has the factors as "mass_scale" and so on.
    """

    sensed_starts: ClassVar[bool] = False
    """Whether `begin` and `draw_world` give true sensor readings, which spares a reset from reading them."""

    # A task's own `draw` would not show another size, unless the task says so.
    randomizable: ClassVar[Any] = property(
        lambda self: tuple(name for name in QUANTITIES if name != "size" or not self.camera_names)
    )

    @property
    def resizes(self) -> bool:
        """Whether `randomize` has "size"."""
        return "size" in dict(self.randomize)

    def _check_complete(self) -> None:
        super()._check_complete()
        if self.resizes:
            resizing.check(self.scene.model)

    @property
    @abc.abstractmethod
    def scene(self) -> Scene:
        """The scene that is simulated."""

    def step_physics(self, state: PhysicsState, controls: Controls) -> tuple[PhysicsState, jax.Array]:
        """Hold `controls` for one step. Return the new state, and whether the physics failed."""
        return physics.step(self.scene, state, controls, backend=self.backend, deterministic=self.deterministic)

    def resting_controls(self, physics: PhysicsState) -> Controls | None:
        """Return the controls under which forces are sensed without a step. None is zero, and the mocaps' defaults."""
        return None

    def sensed(self, world: World) -> World:
        """Return a world whose sensors are read at its `qpos` and `qvel`."""
        sense = functools.partial(physics.sense, self.scene, backend=self.backend, deterministic=self.deterministic)
        world = _with_physics(world, sense)
        if (self.scene.model.sensor_needstage < int(mujoco.mjtStage.mjSTAGE_ACC)).all():
            return world
        # Forces depend on the controls, which may in turn depend on the sensors of positions.
        return _with_physics(world, lambda state: sense(state, self.resting_controls(state)))

    @property
    def has_sensed_starts(self) -> bool:
        """Whether `sensed_starts` is set, and no subclass has since changed the scene or the starts."""
        return self.sensed_starts and declares(self, "sensed_starts", despite=_STARTS)

    def vary(self, world: World, key: jax.Array) -> World:
        draws = jax.random.uniform(Stream.RANDOMIZATION.of(key), (len(QUANTITIES),), jnp.float32)
        ranges = {name: ends for name, ends in self.randomize if name in QUANTITIES}
        scales = {name: within(ends, draws[QUANTITIES.index(name)]) for name, ends in ranges.items()}
        world = _with_physics(world, functools.partial(dataclasses.replace, scales=scales))
        return self.resized(world, scales["size"]) if "size" in scales else world

    def resized(self, world: World, factor: jax.Array) -> World:
        """Return a start whose objects, which have just grown by `factor`, are moved so that they rest as before."""

        def moved(state: PhysicsState) -> PhysicsState:
            return dataclasses.replace(state, qpos=resizing.resized_qpos(self.scene.model, state.qpos, factor))

        return _with_physics(world, moved)

    def _ready(self, world: World) -> World:
        return world if self.has_sensed_starts and not self.resizes else self.sensed(world)

    def describe(self, world: World) -> dict[str, jax.Array]:
        return {f"{name}_scale": scale for name, scale in _physics_of(world).scales.items()}

    def read_physics(self, world: World) -> tuple[jax.Array, jax.Array]:
        return _physics_of(world).qpos, _physics_of(world).qvel

    def write_physics(self, world: World, qpos: jax.Array, qvel: jax.Array) -> World:
        def moved(state: PhysicsState) -> PhysicsState:
            return dataclasses.replace(state, qpos=qpos, qvel=qvel, warm_start=jnp.zeros_like(qvel))

        def voided(state: PhysicsState) -> PhysicsState:
            # For a world of NaN the engine gives the readings of the rest pose.
            return dataclasses.replace(state, sensordata=jnp.where(jnp.isnan(qpos).any(), jnp.nan, state.sensordata))

        return _with_physics(self.sensed(_with_physics(world, moved)), voided)


def _is_physics(part: Any) -> bool:
    return isinstance(part, PhysicsState)


def _physics_of(world: World) -> PhysicsState:
    (state,) = filter(_is_physics, jax.tree.leaves(world, _is_physics))
    return state


def _with_physics(world: World, change: Callable[[PhysicsState], PhysicsState]) -> World:
    return jax.tree.map(lambda part: change(part) if _is_physics(part) else part, world, is_leaf=_is_physics)
