"""`make_env`: the batched environment of a LeRobot-style config."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs._internal.forks import refuse_fork
from jaxenvs.core import Env, State, TimeStep
from jaxenvs.rendering import as_size
from jaxenvs.runners.batch import Batch, batched
from jaxenvs.runners.config import Config, EnvConfig, load_config
from jaxenvs.runners.inspection import pixel_types, state_shapes
from jaxenvs.runners.options import joined, own_options
from jaxenvs.tasks.base import PIXEL_OBS_TYPES, Task
from jaxenvs.tasks.capacity import check_capacity, observation_bytes
from jaxenvs.tasks.registry import make
from jaxenvs.transforms import (
    ActionRepeat,
    ChannelsFirst,
    Compose,
    Flatten,
    FrameStack,
    RenameKeys,
    SelectKeys,
    StepCounter,
    Transform,
)
from jaxenvs.transforms.trees import stacked


@dataclasses.dataclass(frozen=True)
class BatchedEnv(Batch):
    """Many worlds of one environment, with `reset` and `step` batched and jitted. Both also work inside a larger jit.

    Attributes:
        seed: The seed that `reset` takes by default.
    """

    seed: int

    @functools.cached_property
    def observation_space(self) -> spaces.Dict:
        """The space of the whole batch's observations."""
        return stacked(self.env.observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> spaces.Box:
        """The space of the whole batch's actions."""
        return stacked(self.env.action_space, self.num_envs)

    def reset(self, seed: int | jax.Array | None = None) -> tuple[State, TimeStep]:
        """Begin an episode in every world. World `i` starts where the reference package does for `seed + i`."""
        refuse_fork()
        first = self.seed if seed is None else seed
        if getattr(first, "shape", ()) or isinstance(first, list | tuple | range):
            raise ValueError(f"seed must be one integer, to which world i adds i, got {seed!r}.")
        return _reset(self.env, *self.starts(first))

    def step(self, state: State, actions: ArrayLike) -> tuple[State, TimeStep]:
        """Apply one action in every world."""
        refuse_fork()
        if not isinstance(actions, jax.Array):
            actions = jnp.asarray(actions)
        self.check_actions(actions)
        return _step(self.env, state, actions)

    @property
    def segments(self) -> tuple[str, ...]:
        """The names that the values of a "segmentation" stand for."""
        return self.env.segments

    def camera_matrices(
        self, state: State, camera: str | None = None, size: int | Sequence[int] | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Return each world's intrinsics, `(num_envs, 3, 3)`, and its camera-to-world pose, `(num_envs, 4, 4)`."""
        return jax.vmap(functools.partial(self.env.camera_matrices, camera=camera, size=size))(state)


@batched()
def _reset(env: Env, key: jax.Array, spawn: jax.Array | None) -> tuple[State, TimeStep]:
    return env.reset(key, spawn)


@batched()
def _step(env: Env, state: State, action: jax.Array) -> tuple[State, TimeStep]:
    return env.step(state, action)


def make_env(cfg: Any, transform: Transform | None = None, **options: Any) -> BatchedEnv:
    """Return the batched environment of a config. It resets by itself only if `transform` has an `AutoReset`.

    Args:
        cfg: Whatever `load_config` takes: an attribute-style object, a mapping, a YAML path or a config's name.
        transform: Applied last, after the config's action repeat, step counter and frame stack.
        **options: Further options of `make`, such as `randomize`. They may not contradict the config.
    """
    config = load_config(cfg)
    batch = BatchedEnv(world_of(config, transform, **options), config.rollout_batch_size, config.seed)
    batch.check_fits("rollout_batch_size")
    return batch


def world_of(config: Config, transform: Transform | None = None, **options: Any) -> Env:
    """Return the environment of one of a config's worlds. The other arguments are those of `make_env`."""
    last = Compose() if transform is None else Compose(transform)
    options = joined(config.env.options, options)
    _check_agree(config.env, options)
    task, renaming = _observed(config, options | {"episode_length": None})
    env = Compose(
        *([ActionRepeat(config.env.action_repeat)] if config.env.action_repeat > 1 else []),
        StepCounter(config.env.episode_length),
        renaming,
    )(task)
    if config.n_obs_steps > 1:
        check_capacity("n_obs_steps", config.n_obs_steps, 5 * observation_bytes(env))  # as `world_bytes` counts a frame
        env = FrameStack(config.n_obs_steps)(env)
    return last(env)


def _check_agree(env: EnvConfig, options: dict[str, Any]) -> None:
    """Raise ValueError if an option contradicts a field of the config."""
    agrees = {"episode_length": lambda length: length == env.episode_length}
    if env.from_pixels:
        agrees["image_size"] = lambda size: list(as_size("image_size", size)) == env.image_size[1:]
    for name in agrees.keys() & options.keys():
        if not agrees[name](options[name]):
            raise ValueError(f"The option {name} is {options[name]}, but env.{name} is {getattr(env, name)}. Set that.")
    if (given := options.get("obs_type")) is not None:
        pixels, only = given in PIXEL_OBS_TYPES, given == "pixels"
        if pixels != env.from_pixels or (pixels and only != env.pixels_only):
            needs = f"env.from_pixels={pixels}" + (f" and env.pixels_only={only}" if pixels else "")
            raise ValueError(f"The option obs_type is {given!r}, which needs {needs}.")


def _observed(config: Config, options: dict[str, Any]) -> tuple[Task, Transform]:
    """Return a config's task, and what turns its observation into `state` and `image`."""
    env = config.env
    if not env.from_pixels:
        task = make(config.task, **{"obs_type": "state"} | options)
        return task, Compose(Flatten(task.config_state if task.obs_type == "state" else None), SelectKeys("state"))
    obs_type = options.get("obs_type", "pixels" if env.pixels_only else "pixels_agent_pos")
    offered = pixel_types(make(config.task, **own_options(options)))
    if not offered or (obs_type == "pixels_agent_pos" and obs_type not in offered):
        lack, fix = ('"agent_pos"', "pixels_only=true") if offered else ("pixel observations", "from_pixels=false")
        raise ValueError(f"{config.task} has no {lack}. Set env.{fix}.")
    task = make(config.task, **options | {"obs_type": obs_type, "image_size": tuple(env.image_size[1:])})
    images = Compose(ChannelsFirst(), RenameKeys({"pixels": "image"}))
    if obs_type != "pixels_state":
        return task, images if env.pixels_only else Compose(images, RenameKeys({"agent_pos": "state"}))
    entries = sorted(state_shapes(task))
    kept = [name for name in task.observation_space if name not in entries]
    return task, Compose(Flatten(task.config_state or entries), SelectKeys("state", *kept), images)
