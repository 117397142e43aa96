"""What every environment is: two pure functions for one world, and the record that they return."""

import abc
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from flax import struct
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs._internal.forks import refuse_fork
from jaxenvs._internal.prng import as_key
from jaxenvs._internal.values import Value
from jaxenvs.core.compiling import jit_by_env
from jaxenvs.core.sharding import by_device, on_explicit_mesh

State = Any
"""A pytree of plain arrays. Its structure is the environment's own business."""

Observation = dict[str, Any]

Policy = Callable[[Any, Observation, jax.Array], tuple[Any, jax.Array]]
"""`(carry, obs, key) -> (carry, action)`, for one world."""

Limits = tuple[ArrayLike, ArrayLike]
"""The least and the most that a step without a fault can pay."""

UNKNOWN_LIMITS = (-1e6, 1e6)

# The steps that an episode without a limit counts as having left: the horizon of a discount of 0.999.
_ENDLESS = 1000


@struct.dataclass(kw_only=True)
class Outcome:
    """What a step came to, apart from its observation.

    Attributes:
        reward: float32; 0 at a reset.
        terminated: The task ended by its own rule.
        truncated: The episode was cut short, by its length or by a physics fault.
        info: Always has the flags `is_success` and `physics_fault`.
        final_obs: Under `AutoReset(final_obs=True)`, the observation from before any reset. Otherwise None.
    """

    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    info: dict[str, jax.Array]
    final_obs: Observation | None = None

    @property
    def done(self) -> jax.Array:
        """Whether the episode ended, for either reason."""
        return self.terminated | self.truncated


@struct.dataclass(kw_only=True)
class TimeStep(Outcome):
    """An outcome with its observation. `reset` and `step` give it the same structure, shapes and dtypes."""

    obs: Observation


class Env(Value):
    """An immutable description of one world. Batch it with `jax.vmap` and compile it with `jax.jit`.

    Users call `reset` and `step`. Tasks and transforms supply the three parts that those are made of: `start`,
    `advance` and `observe`. Keeping the last apart lets a transform advance many times and observe once.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        refuse_whole_steps(cls)

    @property
    @abc.abstractmethod
    def observation_space(self) -> spaces.Dict:
        """The space of `TimeStep.obs`."""

    @property
    @abc.abstractmethod
    def action_space(self) -> spaces.Box:
        """The space of one action."""

    @abc.abstractmethod
    def start(self, key: jax.Array, spawn: ArrayLike | None) -> tuple[State, Outcome]:
        """Begin an episode."""

    @abc.abstractmethod
    def advance(self, state: State, action: jax.Array) -> tuple[State, Outcome]:
        """Apply one action, which has the shape and dtype of `action_space`."""

    @abc.abstractmethod
    def observe(self, state: State) -> tuple[State, Observation]:
        """Look at the world, once per `reset` or `step`. The state may remember what was seen."""

    @property
    def remembers(self) -> bool:
        """Whether `observe` may change the state."""
        return True

    def reward_limits(self) -> Limits:
        """Return bounds on the reward of a step without a fault."""
        return UNKNOWN_LIMITS

    def steps_left(self, state: State) -> jax.Array | None:
        """Return how many more steps the episode may have, or None if it has no limit."""
        return None

    def fault_reward(self, state: State) -> jax.Array:
        """Return what a step from `state` pays if it faults: no more than the rest of the episode could come to.

        A fault ends the episode, so anything milder would pay a policy for escaping negative rewards.
        """
        left = self.steps_left(state)
        steps = jnp.float32(_ENDLESS if left is None else jnp.maximum(left, 1))
        return steps * jnp.clip(jnp.float32(self.reward_limits()[0]), -1e25, 0)

    @property
    def unwrapped(self) -> "Env":
        """The task under any transforms."""
        return self

    def task_state(self, state: State) -> State:
        """Return the part of `state` that belongs to `unwrapped`."""
        return state

    def state_obs(self, state: State) -> Observation:
        """Return the task's own "state" observation, whatever its `obs_type` and the transforms show."""
        if self.unwrapped is self:
            return self.observe(state)[1]
        return self.unwrapped.state_obs(self.task_state(state))

    def get_physics(self, state: State) -> tuple[jax.Array, jax.Array]:
        """Return one world's positions and velocities, `(qpos, qvel)`."""
        if self.unwrapped is self:
            raise NotImplementedError(f"{type(self).__name__} has no `get_physics`.")
        return self.unwrapped.get_physics(self.task_state(state))

    def set_physics(self, state: State, qpos: ArrayLike, qvel: ArrayLike) -> State:
        """Return `state` with these positions and velocities, and with sensors, targets and frames that agree.

        The episode goes on: its step count, goal and randomisation stay. `env.observe(state)[1]` is the observation.
        """
        raise NotImplementedError(f"{type(self).__name__} has no `set_physics`.")

    def reset(self, key: jax.Array, spawn: ArrayLike | None = None) -> tuple[State, TimeStep]:
        """Begin an episode at `spawn`, or else at a start drawn from `key`."""
        key = as_key(key)
        if on_explicit_mesh(key, spawn):
            return self._by_device(key, None if spawn is None else jnp.asarray(spawn), part="start")
        return self._observed(*self.start(key, spawn))

    def step(self, state: State, action: ArrayLike) -> tuple[State, TimeStep]:
        """Apply one action. Past the end of an episode the world simply goes on."""
        refuse_fork()
        action = shaped("action", action, self.action_space.shape).astype(self.action_space.dtype)
        if on_explicit_mesh(state, action):
            return self._by_device(state, action, part="advance")
        return self._observed(*self.advance(state, action))

    def render(self, state: State, camera: str | None = None, size: int | Sequence[int] | None = None) -> jax.Array:
        """Return a uint8 image of one world, (height, width, 3), whatever its observation is.

        Args:
            state: What `reset` or `step` returned.
            camera: By default the first of the task's `cameras`.
            size: An integer or (height, width). By default the task's `image_size`.
        """
        if self.unwrapped is self:
            raise NotImplementedError(f"{type(self).__name__} has no camera.")
        return self.unwrapped.render(self.task_state(state), camera, size)

    @property
    def segments(self) -> tuple[str, ...]:
        """The names that the values of a "segmentation" stand for. The first is "background"."""
        return () if self.unwrapped is self else self.unwrapped.segments

    def camera_matrices(
        self, state: State, camera: str | None = None, size: int | Sequence[int] | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Return a camera's 3 x 3 intrinsics and its 4 x 4 camera-to-world pose in one world, as OpenCV has them.

        The arguments are those of `render`.
        """
        if self.unwrapped is self:
            raise NotImplementedError(f"{type(self).__name__} has no camera.")
        return self.unwrapped.camera_matrices(self.task_state(state), camera, size)

    @jit_by_env("part")
    def _by_device(self, *arguments: Any, part: str) -> Any:
        return by_device(lambda *local: self._observed(*getattr(self, part)(*local)), *arguments)

    def _observed(self, state: State, outcome: Outcome) -> tuple[State, TimeStep]:
        state, obs = self.observe(state)
        return state, TimeStep(obs=obs, **vars(outcome))


def refuse_whole_steps(kind: type) -> None:
    """Raise TypeError for a class with its own `reset` or `step`, which transforms and bridges would pass by."""
    for name, part in (("reset", "start"), ("step", "advance")):
        method = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(method) and method is not vars(Env)[name]:
            raise TypeError(
                f"{kind.__name__} defines `{name}`, which transforms and bridges never call. Define `{part}` or "
                "`observe`, or in a task `begin`, `simulate` or `measure`."
            )


def shaped(name: str, value: ArrayLike, shape: tuple[int, ...]) -> jax.Array:
    """Return `value` as an array, or say what shape one world's `name` must have."""
    array = jnp.asarray(value)
    if array.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape}, got {array.shape}. An env is one world: batch it with jax.vmap."
        )
    return array


def in_range(values: Any) -> Any:
    """Return which positions or velocities can be simulated. NaN cannot, and from a million up they mean a blow-up."""
    return abs(values) < 1e6


def select(condition: jax.Array, if_true: Any, if_false: Any) -> Any:
    """Choose between two pytrees of one world."""
    return jax.tree.map(lambda a, b: jax.lax.select(condition, a, b), if_true, if_false)


def refusing_gradients(simulation: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that has no derivative, made to say so in place of failing deep inside JAX."""

    def refuse(primals: Any, tangents: Any) -> NoReturn:
        raise TypeError("A step cannot be differentiated. Pass the state and the action through jax.lax.stop_gradient.")

    guarded = jax.custom_jvp(simulation)
    guarded.defjvp(refuse)
    return guarded
