"""The rules that all tasks share: options, action clipping, episode ends, physics faults and observations."""

import abc
import dataclasses
import functools
import inspect
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs._internal.checks import check_choice, check_count, check_flag
from jaxenvs._internal.forks import is_stranded, refuse_fork
from jaxenvs._internal.prng import THREEFRY, as_key
from jaxenvs._internal.values import declares
from jaxenvs.core import UNKNOWN_LIMITS, Limits, Observation, Outcome, in_range, select, shaped
from jaxenvs.core.compiling import jit_by_env
from jaxenvs.core.seeds import Stream, keys
from jaxenvs.core.sharding import per_device
from jaxenvs.physics import BACKENDS
from jaxenvs.rendering import Picture, Size, as_size, check_batch_fits
from jaxenvs.shaping import DENSE_LIMITS, dense_reward
from jaxenvs.tasks import randomization
from jaxenvs.tasks.traits import Traits
from jaxenvs.transforms.trees import unbounded

PIXEL_OBS_TYPES = ("pixels", "pixels_agent_pos", "pixels_state")

# The methods that decide a reward. Bounds that were declared for other versions of them no longer hold.
_SCORING = {"advance", "simulate", "score"}

World = Any
"""A task's own pytree of float32 arrays."""


class Transition(NamedTuple):
    """One action's effect. `fault` says that the engine failed; non-finite numbers are noticed without it."""

    world: World
    reward: jax.Array
    success: jax.Array
    fault: ArrayLike = False


@struct.dataclass
class TaskState:
    """A world, the number of steps that its episode has had, and a key's raw data if `simulate` takes a key."""

    world: World
    steps: jax.Array
    stream: jax.Array | None = None

    def __post_init__(self) -> None:
        # A function that was jitted before a fork runs none of our code but this, on a result that will never come.
        if is_stranded() and hasattr(self.steps, "is_ready") and not self.steps.is_ready():
            refuse_fork()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Task(Traits):
    """Base of the tasks. A subclass says how its world begins, moves and looks; the fields are `make`'s options.

    Attributes:
        obs_type: One of the task's `obs_types`.
        backend: The physics engine: "mjx", "mujoco", or "auto" for MJX on an NVIDIA GPU and C MuJoCo elsewhere.
        episode_length: The step on which an episode is truncated, or None for never.
        reward: "reference" for the task's own, or "dense" for one that is easier to learn from: 0 on success, and
            otherwise -1 to -0.2 as `progress` grows. Success means the same under both.
        terminate_on_success: Whether success ends an episode.
        deterministic: Whether results repeat bit for bit on a GPU. On a CPU they always do.
        image_size: An integer or (height, width).
        cameras: Which of the task's `camera_names` a pixel observation shows. By default the first.
        depth: Whether a pixel observation also has "depth", in metres along each camera's axis.
        segmentation: Whether a pixel observation also has "segmentation", of indices into `segments`.
        randomize: What each reset samples from its key, such as `{"mass": (0.5, 2), "color": True}`. The names are
            from `randomizable`. A value is a range, or True for a usual one. `info` has what was sampled.
    """

    obs_types: ClassVar[tuple[str, ...]] = ("state",)
    spawn_size: ClassVar[int]
    step_seconds: ClassVar[float]
    """The simulated time of one step."""

    absolute_actions: ClassVar[bool] = False
    """Whether an action is a target for "agent_pos", rather than an increment."""

    least_lead: ClassVar[Any] = None
    """How far such a target must be able to lead "agent_pos" to work under load: a number, or one per dimension."""

    camera_names: ClassVar[tuple[str, ...]] = ()
    """The cameras that `draw` takes."""

    segments: ClassVar[Any] = ()
    """The names that a mask's values stand for. A task that has them gives a mask from `draw` if `segmentation`."""

    display: ClassVar[Any] = None
    """For `jaxenvs view`: a method that returns a world as a `jaxenvs.rendering.Display`."""

    randomizable: ClassVar[tuple[str, ...]] = ()
    """The names that `randomize` takes. `vary` samples them."""

    reward_range: ClassVar[tuple[float, float]] = UNKNOWN_LIMITS
    """Bounds on the reward that `simulate` gives. The lower one sets what a fault pays."""

    obs_type: str = "state"
    backend: str = "auto"
    episode_length: int | None = None
    reward: str = "reference"
    terminate_on_success: bool = True
    deterministic: bool = True
    image_size: Size = (96, 96)
    cameras: tuple[str, ...] = ()
    depth: bool = False
    segmentation: bool = False
    randomize: Any = ()

    def __post_init__(self) -> None:
        refuse_fork()
        if np.shape(self.reward_range) != (2,) or not self.reward_range[0] <= self.reward_range[1]:
            raise ValueError(f"reward_range must be (lowest, highest), got {self.reward_range!r}.")
        check_choice("obs_type", self.obs_type, self.obs_types)
        check_choice("backend", self.backend, BACKENDS)
        if self.episode_length is not None:
            check_count("episode_length", self.episode_length)
        check_choice("reward", self.reward, ("reference", "dense") if self.progress else ("reference",))
        check_flag("terminate_on_success", self.terminate_on_success)
        check_flag("deterministic", self.deterministic)
        object.__setattr__(self, "image_size", as_size("image_size", self.image_size))
        object.__setattr__(self, "cameras", self._chosen_cameras())
        for name in ("depth", "segmentation"):
            check_flag(name, getattr(self, name))
            if getattr(self, name) and self.obs_type not in PIXEL_OBS_TYPES:
                raise ValueError(f"{name} needs the obs_type {' or '.join(PIXEL_OBS_TYPES)}, got {self.obs_type!r}.")
        object.__setattr__(self, "randomize", randomization.parse(self.randomize, self.randomizable, self.camera_names))

    def _check_complete(self) -> None:
        randomization.check_segments(self.randomize, self)
        if self.segmentation and not self.segments:
            raise ValueError(f"{type(self).__name__} has no `segments`, so it has no segmentation.")

    def _chosen_cameras(self) -> tuple[str, ...]:
        names = [self.cameras] if isinstance(self.cameras, str) else self.cameras
        if not isinstance(names, Sequence):
            raise ValueError(f"cameras must be a list of names from: {', '.join(self.camera_names)}. Got {names!r}.")
        for name in names:
            check_choice("camera", name, self.camera_names)
        return tuple(dict.fromkeys(names)) or self.camera_names[:1]

    @abc.abstractmethod
    def draw_spawn(self, key: jax.Array) -> jax.Array:
        """Draw a start, as a float32 vector of `spawn_size`."""

    @abc.abstractmethod
    def begin(self, spawn: jax.Array) -> World:
        """Build the world of a start. A world with a non-finite number counts as a physics fault."""

    def draw_world(self, key: jax.Array) -> World:
        """Build the world of a drawn start. It must be cheap: under `AutoReset` it runs on every step."""
        return self.begin(self.draw_spawn(key))

    def vary(self, world: World, key: jax.Array) -> World:
        """Return a new episode's world with whatever is drawn besides its start."""
        return world

    def begin_varied(self, spawn: jax.Array, key: jax.Array) -> World:
        """Build the world of a given start, with what `vary` samples. Override it if `begin` depends on that."""
        return self.vary(self.begin(spawn), key)

    @property
    def known_by_color(self) -> Collection[str]:
        """The segments whose colour tells a policy what to do, which `randomize` with True changes only a little."""
        return ()

    @property
    def appearance_sampler(self) -> randomization.Sampler:
        """Samples what `randomize` says of colours, textures, light and cameras, for `vary` to keep in the world."""
        return randomization.Sampler(self.randomize, self.segments, self.camera_names, self.known_by_color)

    @abc.abstractmethod
    def simulate(self, world: World, action: jax.Array) -> Transition:
        """Apply an action that is finite and within bounds.

        A version with a further parameter `key` is given a random key, which depends on the episode's key and the step.
        """

    @abc.abstractmethod
    def measure(self, world: World) -> Observation:
        """Return the "state" observation of a world, as float32 arrays, whatever the `obs_type`."""

    def draw(self, world: World, camera: str, size: Size, depth: bool) -> Picture:
        """Return what one of `camera_names` sees. It must have no side effects, or it would run when unread."""
        raise NotImplementedError(f"{type(self).__name__} has `camera_names` but no `draw` method.")

    def calibration(self, world: World, camera: str, size: Size) -> tuple[jax.Array, jax.Array]:
        """Return the matrices of the camera that `draw` uses, for `camera_matrices`."""
        raise NotImplementedError(
            f"{type(self).__name__} has no camera matrices. The ALOHA and xArm tasks have, and so has every RobotTask."
        )

    def read_physics(self, world: World) -> tuple[jax.Array, jax.Array]:
        """Return a world's positions and velocities as two vectors. With `write_physics` it gives `get_physics`."""
        raise self._no_physics()

    def write_physics(self, world: World, qpos: jax.Array, qvel: jax.Array) -> World:
        """Return a world with these positions and velocities, and with all that follows from them."""
        raise self._no_physics()

    def _no_physics(self) -> NotImplementedError:
        return NotImplementedError(
            f"{type(self).__name__} does not say what its qpos and qvel are. Give it the methods "
            "`read_physics(world) -> (qpos, qvel)` and `write_physics(world, qpos, qvel) -> world`."
        )

    def get_physics(self, state: TaskState) -> tuple[jax.Array, jax.Array]:
        return self.read_physics(state.world)

    def set_physics(self, state: TaskState, qpos: ArrayLike, qvel: ArrayLike) -> TaskState:
        if jnp.ndim(state.steps):
            raise ValueError(f"set_physics takes one world, got a batch of {state.steps.shape}. Use jax.vmap.")
        old_qpos, old_qvel = self.get_physics(state)
        qpos, qvel = shaped("qpos", qpos, old_qpos.shape), shaped("qvel", qvel, old_qvel.shape)
        return per_device(self._set_physics, state, qpos.astype(jnp.float32), qvel.astype(jnp.float32))

    @jit_by_env()
    def _set_physics(self, state: TaskState, qpos: jax.Array, qvel: jax.Array) -> TaskState:
        # One bad number makes all of them NaN, so that no part of the observation looks sound.
        sound = in_range(qpos).all() & in_range(qvel).all()
        world = self.write_physics(state.world, jnp.where(sound, qpos, jnp.nan), jnp.where(sound, qvel, jnp.nan))
        return dataclasses.replace(state, world=world)

    def clip_action(self, action: jax.Array) -> jax.Array:
        """Bring a finite action within bounds."""
        return jnp.clip(action, self.action_space.low, self.action_space.high)

    def from_default_control(self, obs: Observation, action: jax.Array) -> jax.Array:
        """Return the action that does what this one does under the task's default options. Experts give those."""
        return action

    def holding_target(self, state: TaskState) -> jax.Array:
        """Return the target for "agent_pos" that keeps the robot where it is, and keeps hold of what it grips."""
        return self.state_obs(state)["agent_pos"]

    def state_obs(self, state: TaskState) -> Observation:
        return self.measure(state.world)

    def look(self, world: World) -> Observation:
        """Return the observation that `obs_type` names."""
        if self.obs_type not in PIXEL_OBS_TYPES:
            return self.measure(world)
        pictures = self._pictures(world, cameras=self.cameras, size=self.image_size, depth=self.depth)
        obs: Observation = {"pixels": self._by_camera([picture.rgb for picture in pictures])}
        if self.depth:
            obs["depth"] = self._by_camera([picture.depth for picture in pictures])
        if self.segmentation:
            if pictures[0].segmentation is None:
                raise NotImplementedError(f"{type(self).__name__} has `segments`, but its `draw` gave no segmentation.")
            obs["segmentation"] = self._by_camera([picture.segmentation for picture in pictures])
        if self.obs_type == "pixels_agent_pos":
            obs["agent_pos"] = self.measure(world)["agent_pos"]
        return self.measure(world) | obs if self.obs_type == "pixels_state" else obs

    @property
    def pixels_by_camera(self) -> bool:
        """Whether "pixels", "depth" and "segmentation" are dicts by camera, rather than images."""
        return len(self.camera_names) > 1

    def _by_camera(self, images: list[Any]) -> Any:
        return dict(zip(self.cameras, images, strict=True)) if self.pixels_by_camera else images[0]

    def render(self, state: TaskState, camera: str | None = None, size: int | Sequence[int] | None = None) -> jax.Array:
        camera, size = self._view("render", state, camera, size)
        draw = functools.partial(self._pictures, cameras=(camera,), size=size, depth=False)
        return per_device(draw, state.world)[0].rgb

    def camera_matrices(
        self, state: TaskState, camera: str | None = None, size: int | Sequence[int] | None = None
    ) -> tuple[jax.Array, jax.Array]:
        camera, size = self._view("camera_matrices", state, camera, size)
        return per_device(functools.partial(self._calibration, camera=camera, size=size), state.world)

    def _view(self, caller: str, state: TaskState, camera: str | None, size: Any) -> tuple[str, Size]:
        if jnp.ndim(state.steps):
            raise ValueError(f"{caller} takes one world, got a batch of {state.steps.shape}. Batch it with jax.vmap.")
        self._require_camera()
        camera = self.cameras[0] if camera is None else camera
        check_choice("camera", camera, self.camera_names)
        return camera, as_size("size", self.image_size if size is None else size)

    def _require_camera(self) -> None:
        if not self.camera_names:
            raise NotImplementedError(f"{type(self).__name__} has no camera. Give it `camera_names` and a `draw`.")

    @jit_by_env("camera", "size")
    def _calibration(self, world: World, *, camera: str, size: Size) -> tuple[jax.Array, jax.Array]:
        return self.calibration(world, camera, size)

    @jit_by_env("cameras", "size", "depth")
    def _pictures(self, world: World, *, cameras: tuple[str, ...], size: Size, depth: bool) -> list[Picture]:
        self._require_camera()
        check_batch_fits(world, len(cameras) * size[0] * size[1] * (3 + 4 * depth + self.segmentation))
        return [self.draw(world, camera, size, depth) for camera in cameras]

    def describe(self, world: World) -> dict[str, jax.Array]:
        """Return the task's own entries of `info`."""
        return {}

    @functools.cached_property
    def observation_space(self) -> spaces.Dict:
        return unbounded(jax.eval_shape(lambda: self.look(self.vary(self.draw_world(keys(0)), keys(0)))))

    @property
    def remembers(self) -> bool:
        return type(self).observe is not Task.observe

    def reward_limits(self) -> Limits:
        if self.reward == "dense":
            return DENSE_LIMITS
        low, high = self.reward_range if declares(self, "reward_range", despite=_SCORING) else UNKNOWN_LIMITS
        return float(low if low > -np.inf else UNKNOWN_LIMITS[0]), float(high if high < np.inf else UNKNOWN_LIMITS[1])

    def steps_left(self, state: TaskState) -> jax.Array | None:
        return None if self.episode_length is None else self.episode_length - state.steps

    # The three parts are jitted so that eager calls are quick and equal tasks share one trace.

    def start(self, key: jax.Array, spawn: ArrayLike | None) -> tuple[TaskState, Outcome]:
        if spawn is not None:
            spawn = shaped("spawn", spawn, (self.spawn_size,)).astype(jnp.float32)
        return self._start(as_key(key), spawn)

    @jit_by_env()
    def _start(self, key: jax.Array, spawn: jax.Array | None) -> tuple[TaskState, Outcome]:
        world, fault = self.vary(self.draw_world(key), key), jnp.bool(False)
        if spawn is not None:
            asked = self.begin_varied(spawn, key)
            fault = ~_finite((spawn, asked))
            world = select(fault, world, asked)
        return self._opened(self._ready(world), key, fault)

    @jit_by_env()
    def start_at(
        self, key: jax.Array, qpos: jax.Array, qvel: jax.Array, spawn: jax.Array | None
    ) -> tuple[TaskState, Outcome]:
        """Begin an episode at these positions and velocities. The rest is from `spawn`, or else drawn from `key`."""
        # Whatever `begin` simulates is overwritten, so XLA leaves it out.
        world = self.vary(self.draw_world(key) if spawn is None else self.begin(spawn), key)
        return self._opened(self.write_physics(world, qpos, qvel), key, jnp.bool(False))

    def _opened(self, world: World, key: jax.Array, fault: jax.Array) -> tuple[TaskState, Outcome]:
        stream = None
        if "key" in inspect.signature(self.simulate).parameters:
            stream = jax.random.bits(Stream.SIMULATION.of(key), (2,), jnp.uint32)
        state = TaskState(world, jnp.int32(0), stream)
        return state, self._outcome(state, jnp.float32(0), jnp.bool(False), fault)

    def _ready(self, world: World) -> World:
        """Return an episode's first world with all that follows from its positions."""
        return world

    @jit_by_env()
    def advance(self, state: TaskState, action: jax.Array) -> tuple[TaskState, Outcome]:
        # Both engines turn a NaN control into plausible numbers, so it is caught before them.
        sound = _finite(action)
        action = self.clip_action(jnp.where(sound, action, 0))
        keyed = {}
        if state.stream is not None:
            keyed["key"] = jax.random.fold_in(jax.random.wrap_key_data(state.stream, impl=THREEFRY), state.steps)
        world, reward, success, fault = self.simulate(state.world, action, **keyed)
        if self.reward == "dense":
            reward = dense_reward(self.progress(self.measure(world)), success)
        fault = ~(sound & _finite((world, reward))) | fault
        reward = jnp.where(fault, self.fault_reward(state), jnp.asarray(reward, jnp.float32))
        state = TaskState(select(fault, state.world, world), state.steps + 1, state.stream)
        return state, self._outcome(state, reward, success & ~fault, fault)

    @jit_by_env()
    def observe(self, state: TaskState) -> tuple[TaskState, Observation]:
        return state, self.look(state.world)

    def _outcome(self, state: TaskState, reward: jax.Array, success: jax.Array, fault: jax.Array) -> Outcome:
        timed_out = self.episode_length is not None and state.steps >= self.episode_length
        info = {"is_success": success, "physics_fault": fault, **self.describe(state.world)}
        if not isinstance(self.instruction, str):
            info["instruction"] = jnp.asarray(self.instruction_index(state.world), jnp.int32).reshape(())
        terminated = success & self.terminate_on_success
        return Outcome(reward=reward, terminated=terminated, truncated=fault | timed_out, info=info)


def _finite(tree: Any) -> jax.Array:
    return jnp.all(jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]))
