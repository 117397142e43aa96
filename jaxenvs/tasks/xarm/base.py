"""What the four tasks of gym-xarm share: their starts and their state vector. Positions are in the world frame."""

import abc
import dataclasses
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs._internal import machine, values
from jaxenvs.arithmetic import between, dot, norm, product
from jaxenvs.core.adapters import Adapter, bounded_state
from jaxenvs.core.sharding import varying_alike
from jaxenvs.physics import Controls, PhysicsState, Scene, editing
from jaxenvs.robots.xarm.hand import POINTING_DOWN
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.robot_task import RobotTask
from jaxenvs.tasks.xarm import starts

TABLE_CENTRE = np.array([1.655, 0.3, 0.63625], np.float32)
"""The origin of the positions in `environment_state`."""

MOCAP, MOCAP_SPREAD = [1.28, 0.295, 0.735], [starts.SPREAD] * 3
CUBE_HEIGHT = 0.56625
NEAR = 0.05

_SETTLING_STEPS = 5  # 200 of the reference's substeps


class XarmReference(RobotTask):
    """A seven-joint arm whose hand points down and is moved in straight lines.

    Observation: `agent_pos` is the grasp point in the world frame and then the knuckle's angle (0 open, 0.85 closed),
    and `agent_vel` its rate per second. `environment_state` is the reference's state vector, with positions taken
    from `TABLE_CENTRE` and velocities as distances per half step. `pixels` is one camera's image, by default at
    84 x 84.

    Action: the hand's move along x, y and z, from -1 to 1, in units of about 46 mm.

    End: truncated after 50 steps. Success does not end it, since every further step is paid.

    Spawn: begins with the mocap position, which the arm settles on; the grasp point is 0.16 m below it.
    """

    spawn_centre: ClassVar[np.ndarray]
    spawn_spread: ClassVar[np.ndarray]
    """A spawn is uniform within this distance of the centre. The reference draws its varying entries in order."""

    standing: ClassVar[str | None] = None
    """The object that stands on the table."""

    closing_steps: ClassVar[int] = 0
    """Steps that a reset spends closing the gripper, after settling."""

    contacts = ()
    config_state = ("environment_state",)  # which includes the hand
    episode_length = 50
    terminate_on_success = False

    @abc.abstractmethod
    def task_parts(self, world: World) -> dict[str, jax.Array]:
        """Return the parts of `environment_state` between the hand's velocity and the knuckle's angle."""

    def build(self, spec: mujoco.MjSpec) -> None:
        for site in ("object_site", "box_site"):
            if spec.site(site):
                editing.add_frame_sensors(spec, mujoco.mjtObj.mjOBJ_SITE, site, "position", "velocity", "spin")
        if disc := spec.site("target0"):
            disc.name = "goal"
        if cube := spec.body("object"):
            cube.name = cube.geoms[0].name = "cube"

    def spawn_at(self, offsets: Any) -> Any:
        """Return the spawn that these offsets from `spawn_centre` stand for, in NumPy or in JAX."""
        return self.spawn_centre.astype(offsets.dtype) + offsets

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        spread = self.spawn_spread.astype(np.float32)
        return self.spawn_at(between(-spread, spread, jax.random.uniform(key, spread.shape, jnp.float32)))

    def reference_spawn(self, seed: int) -> np.ndarray:
        generator = np.random.default_rng(seed)
        return self.spawn_at(np.array([spread and generator.uniform(-spread, spread) for spread in self.spawn_spread]))

    def begin(self, spawn: jax.Array) -> World:
        return self._settle(self.place(spawn))

    def begin_varied(self, spawn: jax.Array, key: jax.Array) -> World:
        if not self.resizes or type(self).begin is not XarmReference.begin:
            return super().begin_varied(spawn, key)
        return self._settle(self.vary(self.place(spawn), key))  # the fingers may come down on an object

    def first_target(self, spawn: jax.Array) -> jax.Array:
        """Return the mocap position that the arm settles on."""
        return spawn[:3]

    def _settle(self, world: World) -> World:
        spawn = world.spawn
        hold = Controls(jnp.zeros(2, jnp.float32), self.first_target(spawn), jnp.asarray(POINTING_DOWN))

        def settle(state: PhysicsState, closing: jax.Array) -> tuple[PhysicsState, jax.Array]:
            close = self.controller.apply(self.scene, state, None, jnp.zeros(self.action_space.shape, jnp.float32))[1]
            return self.step_physics(state, jax.tree.map(functools.partial(jnp.where, closing), close, hold))

        closing = jnp.arange(_SETTLING_STEPS + self.closing_steps) >= _SETTLING_STEPS
        state, faults = jax.lax.scan(settle, varying_alike(world.physics, spawn), closing)
        qvel = jnp.where(faults.any(), jnp.nan, state.qvel)
        return dataclasses.replace(world, physics=dataclasses.replace(state, qvel=qvel))

    def home(self) -> np.ndarray:
        return self.scene.model.qpos0

    def draw_world(self, key: jax.Array) -> World:
        if not self.has_sensed_starts:  # the table is right only for the reference's scene and range of starts
            return super().draw_world(key)
        spawn = self.draw_spawn(key)
        state = starts.interpolate(_settled(self), self.first_target(spawn) - self.spawn_centre[:3].astype(np.float32))
        world = dataclasses.replace(self.place(spawn), physics=state)
        if not self.standing:
            return world
        # It settles alike wherever it stands.
        shift = self.spawned(world)[self.standing][:2] - self.pose(world, self.standing)[:2]
        sensor = self.scene.model.sensor("box_site/position" if self.standing == "box" else "object_site/position")
        qpos = state.qpos.at[self.layout.objects[self.standing] + np.arange(2)].add(shift)
        sensordata = state.sensordata.at[sensor.adr + np.arange(2)].add(shift)
        return dataclasses.replace(world, physics=dataclasses.replace(state, qpos=qpos, sensordata=sensordata))

    def state_parts(self, world: World) -> dict[str, jax.Array]:
        robot = self.robot.measure(self.scene, world.physics)["agent_pos"]
        hand = {"hand": robot[:3] - TABLE_CENTRE, "hand_velocity": self._travel(world, "grasp/velocity")}
        return hand | self.task_parts(world) | {"knuckle": robot[3]}

    @property
    def policy_adapter(self) -> Adapter:
        return super().policy_adapter._replace(features=bounded_state)

    def object_motion(self, world: World, name: str) -> dict[str, jax.Array]:
        """Return the position, quaternion, velocity and spin of the cube or peg, as `environment_state` has them."""
        return {
            name: self.position(world, "object_site") - TABLE_CENTRE,
            f"{name}_quaternion": self.pose(world, name)[3:],
            f"{name}_velocity": self._travel(world, "object_site/velocity"),
            f"{name}_spin": self._travel(world, "object_site/spin"),
        }

    def carrying_parts(self, world: World, name: str, goal: jax.Array) -> dict[str, jax.Array]:
        """Return the `task_parts` of a task that brings the cube or peg to a goal."""
        hand, thing = self.gripper(world), self.position(world, "object_site")
        gaps = {"hand_from_goal": hand - goal, f"hand_from_{name}": hand - thing, f"{name}_from_goal": thing - goal}
        lengths = {f"{gap}_distance": norm(vector) for gap, vector in gaps.items()}
        return {"goal": goal - TABLE_CENTRE} | self.object_motion(world, name) | gaps | lengths

    def _travel(self, world: World, sensor: str) -> jax.Array:
        return self.sensor(world, sensor) * (self.step_seconds / 2)


def approach(gap: jax.Array, action: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the reward and the success of closing a gap."""
    return -norm(gap) - product(0.15, dot(action, action)), norm(gap) <= NEAR


_TABLES: dict[tuple[type[XarmReference], Scene], PhysicsState] = {}


def _settled(task: XarmReference) -> PhysicsState:
    if (name := (type(task), task.scene)) not in _TABLES:
        _TABLES[name] = _tabulate(task)
    return _TABLES[name]


def _tabulate(task: XarmReference) -> PhysicsState:
    # C MuJoCo takes a second, with no kernels to compile. JAX_PLATFORMS=cuda leaves JAX no way to it.
    cpu = machine.cpu_device()
    twin = values.replaced(task, backend="mujoco" if cpu else "mjx", randomize=())

    def settle(mocap: jax.Array) -> PhysicsState:
        return twin.begin(twin.spawn_at(jnp.pad(mocap, (0, twin.spawn_size - 3)))).physics

    with jax.default_device(cpu):
        return starts.tabulate(settle)
