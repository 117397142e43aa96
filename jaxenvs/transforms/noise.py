"""Sensors that err."""

import dataclasses
import math
import numbers
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenvs import spaces
from jaxenvs._internal.checks import check_choice
from jaxenvs._internal.prng import THREEFRY
from jaxenvs.arithmetic import product
from jaxenvs.core import Env, Observation, Outcome, State
from jaxenvs.core.seeds import Stream
from jaxenvs.spaces.box import Numbers
from jaxenvs.transforms.base import StatefulTransform, applied
from jaxenvs.transforms.observations import mask_keys, refuse_mask
from jaxenvs.transforms.trees import boxes, path_name

# With less, rounding leaves over 99% of an integer entry as it was.
_LEAST_FOR_INTEGERS = 0.19


@struct.dataclass
class ObservationNoiseState:
    """`stream` is the raw data of the key of this step's noise."""

    inner: State
    stream: jax.Array


@dataclasses.dataclass(frozen=True)
class ObservationNoise(StatefulTransform):
    """Adds fresh Gaussian noise to the observation of every step, and clips the result to its space.

    Attributes:
        std: A dict of standard deviations by entry, such as `{"agent_pos": 0.01, "pixels/top": 5}`, or one number for
            all entries but masks. Each is in its entry's own units, which for uint8 pixels are levels from 0 to 255.
            In a dict it may also be one number per dimension of the last axis.
    """

    may_follow_reset: ClassVar[bool] = True
    remembers_physics: ClassVar[bool] = False

    std: float | Mapping[str, Numbers]

    def __post_init__(self) -> None:
        std: Any = self.std
        by_entry = isinstance(std, Mapping | tuple)
        try:
            arrays = {name: np.asarray(value) for name, value in (dict(std) if by_entry else {"": std}).items()}
        except (TypeError, ValueError):
            arrays = {}
        if not arrays or not all(
            array.dtype.kind in "iuf" and array.ndim <= by_entry and ((array >= 0) & (array < math.inf)).all()
            for array in arrays.values()
        ):
            raise ValueError(
                f"std must be a finite number from 0 up, or a dict of them such as {{'agent_pos': 0.01}}, got {std!r}."
            )
        frozen = ((name, tuple(map(float, a)) if a.ndim else float(a)) for name, a in arrays.items())
        object.__setattr__(self, "std", tuple(sorted(frozen, key=str)) if by_entry else float(std))

    def observation_space(self, env: Env) -> spaces.Dict:
        self._by_leaf(env)
        return env.observation_space

    def start(self, env: Env, key: jax.Array, spawn: ArrayLike | None) -> tuple[ObservationNoiseState, Outcome]:
        inner, outcome = env.start(key, spawn)
        earlier = sum(isinstance(transform, ObservationNoise) for transform in applied(env))
        state = ObservationNoiseState(inner, _stream(Stream.OBSERVATION_NOISE.of(key), earlier))
        return state, self._with_final_obs(env, state, outcome)

    def advance(
        self, env: Env, state: ObservationNoiseState, action: jax.Array
    ) -> tuple[ObservationNoiseState, Outcome]:
        inner, outcome = env.advance(state.inner, action)
        state = ObservationNoiseState(inner, _stream(_key(state.stream), 0))
        return state, self._with_final_obs(env, state, outcome)

    def observe(self, env: Env, state: ObservationNoiseState) -> tuple[ObservationNoiseState, Observation]:
        state, obs = super().observe(env, state)
        return state, self._noisy(env, obs, state.stream)

    def _with_final_obs(self, env: Env, state: ObservationNoiseState, outcome: Outcome) -> Outcome:
        if outcome.final_obs is None:
            return outcome
        # It is `obs` itself, unless that opens a new episode.
        stream = jnp.where(outcome.done, _stream(_key(state.stream), 1), state.stream)
        return dataclasses.replace(outcome, final_obs=self._noisy(env, outcome.final_obs, stream))

    def _noisy(self, env: Env, obs: Observation, stream: jax.Array) -> Observation:
        stds = self._by_leaf(env)

        def noisy(path: jax.tree_util.KeyPath, leaf: jax.Array, box: spaces.Box) -> jax.Array:
            if (name := path_name(path)) not in stds:
                return leaf
            key = jax.random.fold_in(_key(stream), zlib.crc32(name.encode()))  # whatever other entries there are
            value = leaf.astype(jnp.float32) + product(stds[name], jax.random.normal(key, box.shape, jnp.float32))
            value = jnp.round(value) if jnp.issubdtype(leaf.dtype, jnp.integer) else value
            return jnp.clip(value, *box.float_bounds(np.float32)).astype(leaf.dtype)

        return jax.tree.map_with_path(noisy, obs, boxes(env.observation_space))

    def _by_leaf(self, env: Env) -> dict[str, np.ndarray]:
        """Return the standard deviation of each array that gets noise, by its full name."""
        leaves = {path_name(path): box for path, box in jax.tree.leaves_with_path(boxes(env.observation_space))}
        masks = {name for name in leaves if name.partition("/")[0] in mask_keys(env)}

        def felt(name: str, std: Any) -> bool:
            kind = leaves[name].dtype.kind
            return kind != "b" and (kind not in "iu" or not 0 < np.max(std) < _LEAST_FOR_INTEGERS)

        given: Any = self.std
        if isinstance(given, numbers.Real):
            plain = [name for name in leaves if name not in masks]
            given = dict.fromkeys([name for name in plain if felt(name, given)] or plain or leaves, given)
        stds = {}
        for entry, std in sorted(dict(given).items(), key=lambda pair: len(str(pair[0]))):  # "pixels/top" has the say
            check_choice("observation key", entry, dict.fromkeys([*env.observation_space, *leaves]))
            for name in (name for name in leaves if f"{name}/".startswith(f"{entry}/")):
                box = leaves[name]
                if name in masks:
                    refuse_mask(self, name)
                if np.shape(std) not in ((), box.shape[-1:]):
                    raise ValueError(f"A std of {len(std)} numbers does not fit {name!r}, which has shape {box.shape}.")
                if not felt(name, std):
                    raise ValueError(
                        f"A std of {std} would leave {name!r} as it is, since that is rounded to {box.dtype}. Give it "
                        "in the entry's own units: for pixels, levels from 0 to 255."
                    )
                stds[name] = np.array(std, np.float32, ndmin=len(box.shape))
        return {name: std for name, std in stds.items() if std.any()}


def _key(stream: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(stream, impl=THREEFRY)


def _stream(key: jax.Array, branch: int) -> jax.Array:
    return jax.random.bits(jax.random.fold_in(key, branch), (2,), jnp.uint32)
