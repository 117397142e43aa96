"""Transforms that change each observation by itself."""

import abc
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs._internal.checks import check_choice
from jaxenvs._internal.values import replaced
from jaxenvs.core import Env, Observation, Outcome, State
from jaxenvs.transforms.base import Transform, Transformed, applied, check_env, out_of_order
from jaxenvs.transforms.trees import MASK, as_space, boxes, unbounded


class ObservationTransform(Transform, abc.ABC):
    """Base of the transforms that are a function of one observation. It applies that to `final_obs` too.

    By default the space has the shapes and dtypes of the function's result, and no bounds.
    """

    may_follow_reset: ClassVar[bool] = True

    @abc.abstractmethod
    def convert(self, obs: Observation) -> Observation:
        """Return the new observation."""

    def observation_space(self, env: Env) -> spaces.Dict:
        inner = jax.tree.map(lambda box: jax.ShapeDtypeStruct(box.shape, box.dtype), boxes(env.observation_space))
        obs = jax.eval_shape(self.convert, inner)
        if not isinstance(obs, dict):
            raise TypeError(f"An observation must be a dict, but {self.name} gives {obs}.")
        return unbounded(obs)

    def start(self, env: Env, key: jax.Array, spawn: ArrayLike | None) -> tuple[State, Outcome]:
        return self._with_final_obs(*env.start(key, spawn))

    def advance(self, env: Env, state: State, action: jax.Array) -> tuple[State, Outcome]:
        return self._with_final_obs(*env.advance(state, action))

    def observe(self, env: Env, state: State) -> tuple[State, Observation]:
        state, obs = env.observe(state)
        return state, self.convert(obs)

    def _with_final_obs(self, state: State, outcome: Outcome) -> tuple[State, Outcome]:
        if outcome.final_obs is None:
            return state, outcome
        return state, dataclasses.replace(outcome, final_obs=self.convert(outcome.final_obs))


class _Monotone(ObservationTransform):
    """Its bounds are the converted inner bounds. So `convert` must keep order, and take NumPy arrays too."""

    def observation_space(self, env: Env) -> spaces.Dict:
        inner = boxes(env.observation_space)
        low = self.convert(jax.tree.map(lambda box: box.low, inner))
        high = self.convert(jax.tree.map(lambda box: box.high, inner))
        return as_space(jax.tree.map(lambda low, high: spaces.Box(low, high, dtype=low.dtype), low, high))


@dataclasses.dataclass(frozen=True, init=False)
class SelectKeys(_Monotone):
    """Keeps only the named entries of the observation: `SelectKeys("agent_pos", "pixels")`."""

    keys: tuple[str, ...]

    def __init__(self, *keys: str) -> None:
        object.__setattr__(self, "keys", _names(keys))

    def convert(self, obs: Observation) -> Observation:
        return _pick(obs, self.keys)


@dataclasses.dataclass(frozen=True, init=False)
class RenameKeys(_Monotone):
    """Renames entries of the observation and keeps the others: `RenameKeys({"agent_pos": "state"})`."""

    names: tuple[tuple[str, str], ...]

    def __init__(self, names: Mapping[str, str]) -> None:
        if not isinstance(names, Mapping):
            raise TypeError(f"RenameKeys takes a dict from old names to new ones, got {names!r}.")
        object.__setattr__(self, "names", tuple(zip(_names(names), _names(names.values()), strict=True)))

    def convert(self, obs: Observation) -> Observation:
        names = dict(self.names)
        return _replace(obs, names, {names[old]: value for old, value in _pick(obs, names).items()})


@dataclasses.dataclass(frozen=True)
class Flatten(_Monotone):
    """Joins entries of the observation into one float32 vector, and keeps the others.

    Attributes:
        keys: The entries, in order. By default all of them, in alphabetical order.
        into: The vector's name.
    """

    keys: Sequence[str] | None = None
    into: str = "state"

    def __post_init__(self) -> None:
        object.__setattr__(self, "keys", None if self.keys is None else _names(self.keys))

    def convert(self, obs: Observation) -> Observation:
        parts = _pick(obs, self.keys or sorted(obs))
        leaves = [leaf.astype(np.float32).ravel() for leaf in jax.tree.leaves(list(parts.values()))]
        join: Any = np.concatenate if isinstance(leaves[0], np.ndarray) else jnp.concatenate
        return _replace(obs, parts, {self.into: join(leaves)})


@dataclasses.dataclass(frozen=True)
class ScaleImage(_Monotone):
    """Turns every uint8 entry of the observation into float32 from 0 to 1, apart from masks.

    Attributes:
        masks: The entries to leave alone. The task's "segmentation" is added, under whatever name it has by then.
    """

    masks: Sequence[str] = (MASK,)

    def __post_init__(self) -> None:
        object.__setattr__(self, "masks", _names(self.masks) if self.masks else ())

    def __call__(self, env: Env) -> Env:
        check_env(env)
        renamed = sorted(mask_keys(env) - set(self.masks))
        return replaced(self, masks=(*self.masks, *renamed))(env) if renamed else super().__call__(env)

    def observation_space(self, env: Env) -> spaces.Dict:
        space = super().observation_space(env)
        if space == env.observation_space:
            _refuse_after_flatten(self, env)
            raise ValueError(f"ScaleImage found no uint8 image among: {', '.join(env.observation_space)}.")
        return space

    def convert(self, obs: Observation) -> Observation:
        def scaled(leaf: Any) -> Any:
            return leaf.astype(np.float32) / 255 if leaf.dtype == np.uint8 else leaf

        return {key: entry if key in self.masks else jax.tree.map(scaled, entry) for key, entry in obs.items()}


@dataclasses.dataclass(frozen=True)
class ChannelsFirst(_Monotone):
    """Turns images of `(..., height, width, channels)` into `(..., channels, height, width)`.

    Attributes:
        keys: The entries that hold images.
    """

    keys: Sequence[str] = ("pixels",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "keys", _names(self.keys))

    def observation_space(self, env: Env) -> spaces.Dict:
        if not set(self.keys) <= set(env.observation_space):
            _refuse_after_flatten(self, env)
        return super().observation_space(env)

    def convert(self, obs: Observation) -> Observation:
        def move(image: Any) -> Any:
            if image.ndim < 3 or image.shape[-1] > 4:
                raise ValueError(f"ChannelsFirst needs images with 1 to 4 channels last, got shape {image.shape}.")
            return image.swapaxes(-1, -2).swapaxes(-2, -3)

        return {**obs, **jax.tree.map(move, _pick(obs, self.keys))}


def mask_keys(env: Env) -> set[str]:
    """Return the entries of the observation that have the task's "segmentation" in them, renamed or flattened."""
    keys: set[str] = set()
    if isinstance(env, Transformed):
        keys, last = mask_keys(env.env), env.transform
        if isinstance(last, RenameKeys):
            keys = {dict(last.names).get(key, key) for key in keys}
        elif isinstance(last, Flatten) and keys & set(last.keys or keys):
            keys.add(last.into)
    return {MASK, *keys} & set(env.observation_space)


def refuse_mask(transform: Transform, name: str) -> NoReturn:
    """Raise ValueError for a transform that was asked to change the values of a mask."""
    raise ValueError(
        f"{transform.name} cannot change {name!r}, which holds the labels of a segmentation. Leave it out, and "
        "keep masks out of any Flatten before it."
    )


def _refuse_after_flatten(transform: Transform, env: Env) -> None:
    if any(isinstance(inner, Flatten) for inner in applied(env)):
        raise out_of_order(transform.name, "Flatten", "which leaves it no image")


def _names(keys: Iterable[str]) -> tuple[str, ...]:
    names = (keys,) if isinstance(keys, str) else tuple(keys)
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError(f"Observation keys must be one or more different strings, got {names!r}.")
    return names


def _pick(obs: Observation, keys: Iterable[str]) -> Observation:
    for key in keys:
        check_choice("observation key", key, obs)
    return {key: obs[key] for key in keys}


def _replace(obs: Observation, removed: Iterable[str], added: Observation) -> Observation:
    kept = {key: value for key, value in obs.items() if key not in removed}
    if taken := kept.keys() & added.keys():
        raise ValueError(f"The observation already has {', '.join(sorted(taken))}. Choose another name.")
    return {**kept, **added}
