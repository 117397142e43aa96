"""The rules that all tasks share: options, action clipping, episode ends and physics faults."""

import abc
import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs.checks import check_choice, check_count, check_flag
from jaxenvs.core import Env, Observation, Outcome, select, shaped
from jaxenvs.physics import BACKENDS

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
    """A world, and the number of steps that its episode has had."""

    world: World
    steps: jax.Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class Task(Env):
    """Base of the tasks. A subclass says how its world begins, moves and looks; the fields are `make`'s options.

    Attributes:
        obs_type: One of the task's `obs_types`.
        backend: The physics engine: "mjx", "mujoco", or "auto" for MJX on an NVIDIA GPU and C MuJoCo elsewhere.
        episode_length: The step on which an episode is truncated, or None for never.
        terminate_on_success: Whether success ends an episode.
        deterministic: Whether results repeat bit for bit on a GPU. On a CPU they always do.
    """

    obs_types: ClassVar[tuple[str, ...]] = ("state",)
    spawn_size: ClassVar[int]
    absolute_actions: ClassVar[bool] = False
    """Whether an action is a target for "agent_pos", rather than an increment."""

    obs_type: str = "state"
    backend: str = "auto"
    episode_length: int | None = None
    terminate_on_success: bool = True
    deterministic: bool = True

    def __post_init__(self) -> None:
        check_choice("obs_type", self.obs_type, self.obs_types)
        check_choice("backend", self.backend, BACKENDS)
        if self.episode_length is not None:
            check_count("episode_length", self.episode_length)
        check_flag("terminate_on_success", self.terminate_on_success)
        check_flag("deterministic", self.deterministic)

    @abc.abstractmethod
    def draw_spawn(self, key: jax.Array) -> jax.Array:
        """Draw a start, as a float32 vector of `spawn_size`."""

    def reference_spawn(self, seed: int) -> np.ndarray:
        """Return the start that the task's reference package draws for `reset(seed=seed)`."""
        raise NotImplementedError(f"{type(self).__name__} has no reference package.")

    @abc.abstractmethod
    def begin(self, spawn: jax.Array) -> World:
        """Build the world of a start. A world with a non-finite number counts as a physics fault."""

    def draw_world(self, key: jax.Array) -> World:
        """Build the world of a drawn start. It must be cheap: under `AutoReset` it runs on every step."""
        return self.begin(self.draw_spawn(key))

    @abc.abstractmethod
    def simulate(self, world: World, action: jax.Array) -> Transition:
        """Apply an action that is finite and within bounds."""

    @abc.abstractmethod
    def measure(self, world: World) -> Observation:
        """Return the observation of a world, as float32 arrays."""

    def describe(self, world: World) -> dict[str, jax.Array]:
        """Return the task's own entries of `info`."""
        return {}

    @functools.cached_property
    def observation_space(self) -> spaces.Dict:
        obs = jax.eval_shape(lambda: self.measure(self.draw_world(jax.random.key(0))))
        return spaces.Dict({name: spaces.Box(-np.inf, np.inf, leaf.shape) for name, leaf in obs.items()})

    # The three parts are jitted so that eager calls are quick and equal tasks share one trace.

    def start(self, key: jax.Array, spawn: ArrayLike | None) -> tuple[TaskState, Outcome]:
        if spawn is not None:
            spawn = shaped("spawn", spawn, (self.spawn_size,)).astype(jnp.float32)
        return self._start(key, spawn)

    @functools.partial(jax.jit, static_argnums=0)
    def _start(self, key: jax.Array, spawn: jax.Array | None) -> tuple[TaskState, Outcome]:
        world, fault = self.draw_world(key), jnp.bool(False)
        if spawn is not None:
            asked = self.begin(spawn)
            fault = ~_finite((spawn, asked))
            world = select(fault, world, asked)
        state = TaskState(world, jnp.int32(0))
        return state, self._outcome(state, jnp.float32(0), jnp.bool(False), fault)

    @functools.partial(jax.jit, static_argnums=0)
    def advance(self, state: TaskState, action: jax.Array) -> tuple[TaskState, Outcome]:
        # Both engines turn a NaN control into plausible numbers, so it is caught before them.
        sound = _finite(action)
        action = jnp.clip(jnp.where(sound, action, 0), self.action_space.low, self.action_space.high)
        world, reward, success, fault = self.simulate(state.world, action)
        fault = ~(sound & _finite((world, reward))) | fault
        state = TaskState(select(fault, state.world, world), state.steps + 1)
        return state, self._outcome(state, jnp.where(fault, 0, reward).astype(jnp.float32), success & ~fault, fault)

    @functools.partial(jax.jit, static_argnums=0)
    def observe(self, state: TaskState) -> tuple[TaskState, Observation]:
        return state, self.measure(state.world)

    def _outcome(self, state: TaskState, reward: jax.Array, success: jax.Array, fault: jax.Array) -> Outcome:
        timed_out = self.episode_length is not None and state.steps >= self.episode_length
        return Outcome(
            reward=reward,
            terminated=success & self.terminate_on_success,
            truncated=fault | timed_out,
            info={"is_success": success, "physics_fault": fault, **self.describe(state.world)},
        )


def _finite(tree: Any) -> jax.Array:
    return jnp.all(jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]))
