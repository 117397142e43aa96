"""What a task may say of itself to datasets, configs, training and commands. All of it is optional."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxenvs.core import Env, Policy
from jaxenvs.core.adapters import Adapter, plain_adapter
from jaxenvs.tasks.reference import ReferencePackage


class StagedEpisode(NamedTuple):
    """The arguments of `rollout` for an episode that is hashed. A `length` of None is the whole episode."""

    policy: Policy
    carry: Any = None
    spawn: jax.Array | None = None
    length: int | None = None


class Traits(Env):
    """The optional declarations of a `Task`, with their defaults."""

    progress: ClassVar[Any] = None
    """How near to success a "state" observation is, from 0 to 1: a method, or a function of the observation alone. A
    task that has it offers the dense reward."""

    expert: ClassVar[Any] = None
    """A scripted policy that reads the "state" observation: a method `(self, carry, obs, key)`, or a function."""

    demonstrator: ClassVar[Any] = None
    """The `Demonstrator` of `jaxenvs.demonstrations`, or a property that gives it. By default the expert plays."""

    instruction: ClassVar[str | tuple[str, ...]] = ""
    """What a policy that reads language is told. Of several sentences, `instruction_index` picks an episode's."""

    reference_package: ClassVar[ReferencePackage | None] = None
    """How the package that the task comes from presents it in Gymnasium, if there is one."""

    robot_type: ClassVar[str] = ""
    state_names: ClassVar[tuple[str, ...]] = ()
    action_names: ClassVar[tuple[str, ...]] = ()
    """What datasets call the robot, and each entry of "agent_pos" and of an action."""

    config_state: ClassVar[tuple[str, ...] | None] = None
    """The entries of the "state" observation that `make_env` joins into its vector. By default all."""

    training_settings: ClassVar[Mapping[str, Any]] = {}
    """The settings of `jaxenvs train` that differ from the base class's. Those under "cpu" or "gpu" hold only there."""

    reward_stages: ClassVar[tuple[float, ...]] = ()
    """Rewards that `jaxenvs hashes` requires of the staged episodes, besides success."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _allow_function(cls, "progress", "obs")
        _allow_function(cls, "expert", "carry", "obs", "key")
        if not isinstance(cls.instruction, str | property) and cls.instruction_index is Traits.instruction_index:
            raise TypeError(f"{cls.__name__} has several instructions, so it needs `instruction_index(self, world)`.")

    def reference_spawn(self, seed: int) -> np.ndarray:
        """Return the start that the task's reference package draws for `reset(seed=seed)`."""
        raise NotImplementedError(f"{type(self).__name__} has no reference package.")

    def instruction_index(self, world: Any) -> ArrayLike:
        """Return which of several sentences in `instruction` is this episode's. `info["instruction"]` has it."""
        raise NotImplementedError

    @property
    def policy_adapter(self) -> Adapter:
        """What the network of `jaxenvs train` is shown, and what its outputs mean."""
        return plain_adapter(self.action_space)

    def staged_episode(self, key: jax.Array, second: jax.Array) -> StagedEpisode:
        """Return how `jaxenvs hashes` plays the first or the second of two episodes. By default the expert does."""
        return StagedEpisode(self.expert)


def _allow_function(kind: type, name: str, *parameters: str) -> None:
    """Let a class attribute be a plain function of these parameters, or a method that takes them."""
    entry, listed = getattr(kind, name), ", ".join(parameters)
    if entry is None or isinstance(entry, property | functools.cached_property):
        return
    if _takes(entry, len(parameters)):
        if not inspect.ismethod(entry):
            setattr(kind, name, staticmethod(entry))
    elif not _takes(entry, len(parameters) + 1):
        raise TypeError(f"{kind.__name__}.{name} must be a method (self, {listed}) or a function ({listed}).")


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True
