"""Observations and actions on the scale of a dataset's statistics."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxenvs import spaces
from jaxenvs._internal.checks import check_choice
from jaxenvs.arithmetic import product
from jaxenvs.core import Env, Observation, State
from jaxenvs.transforms.actions import ActionTransform
from jaxenvs.transforms.base import Transform, applied, out_of_order
from jaxenvs.transforms.observations import Flatten, ObservationTransform, mask_keys, refuse_mask
from jaxenvs.transforms.statistics import Scaling, Stats, read_stats
from jaxenvs.transforms.trees import as_space, boxes, path_name

# Columns of a LeRobot dataset that are neither an observation nor the action. The last three are `jaxenvs record`'s.
_BOOKKEEPING = re.compile(r"next\..*|timestamp|(\w+_)?index|spawn|seed|played_action")


@dataclasses.dataclass(frozen=True, init=False)
class Normalize(Transform):
    """Normalises observations, and takes normalised actions.

    Args:
        stats: A dict or a JSON file, such as LeRobot's `stats.json`, with `mean` and `std` or `min` and `max` for
            each key. Keys are "action", those of the observation ("pixels/top" if nested), or LeRobot's for them.
        mode: "mean_std", or "min_max" for -1 to 1. A dict from keys of `stats` to modes normalises those keys alone.
    """

    scalings: tuple[tuple[str, Scaling], ...]
    chosen: bool

    def __init__(self, stats: Stats, mode: str | Mapping[str, str] = "mean_std") -> None:
        entries = read_stats(stats)
        modes = mode if isinstance(mode, Mapping) else {key: mode for key in entries if not _BOOKKEEPING.fullmatch(key)}
        if not modes:
            raise ValueError("Normalize needs the statistics of an observation or of the action, and got none.")
        for key in modes:
            check_choice("key of the statistics", key, entries)
        object.__setattr__(self, "scalings", tuple((key, Scaling.of(key, entries[key], modes[key])) for key in modes))
        object.__setattr__(self, "chosen", isinstance(mode, Mapping))

    def __call__(self, env: Env) -> Env:
        scalings = dict(self.scalings)
        action = scalings.pop("action", None)
        if scalings:
            env = _NormalizeObservation(self._matched(scalings, env))(env)
        return env if action is None else _NormalizeAction(action.fitted("action", env.action_space.shape))(env)

    def _matched(self, scalings: dict[str, Scaling], env: Env) -> tuple[tuple[str, Scaling], ...]:
        """Return the scalings under the names of the observations that they are for."""
        leaves = {path_name(path): box for path, box in jax.tree.leaves_with_path(boxes(env.observation_space))}
        flattened = {inner.into for inner in applied(env) if isinstance(inner, Flatten)}
        matched, missing = {}, []
        for key, scaling in scalings.items():
            # A flattened vector is not LeRobot's state, even if it has that name.
            names = [key, *(name for name in _our_names(key) if name not in flattened)]
            name = next((name for name in names if name in leaves), None)
            if name is None:
                missing.append(key)
            elif name.partition("/")[0] in mask_keys(env):
                if self.chosen or name in flattened:
                    refuse_mask(self, name)
            elif leaves[name].dtype == np.uint8:
                raise out_of_order("ScaleImage", "Normalize", f"as the statistics of {name!r} are for values of 0 to 1")
            else:
                matched[name] = scaling.fitted(name, leaves[name].shape)
        # A dataset may well have a camera that the env is run without.
        unknown = [key for key in missing if self.chosen or not matched or not _our_names(key)]
        if unknown:
            hint = " Normalize must come before a Flatten that joins them." if flattened else ""
            raise ValueError(
                f"The statistics {', '.join(map(repr, unknown))} match no observation of: {', '.join(leaves)}.{hint} "
                'To use only some keys, name them: mode={"action": "mean_std", ...}.'
            )
        return tuple(matched.items())


def normalized_keys(transform: Transform) -> set[str]:
    """Return the entries of the observation that one of an env's `applied` transforms normalises."""
    scalings = transform.scalings if isinstance(transform, _NormalizeObservation) else ()
    return {name.partition("/")[0] for name, _ in scalings}


def _our_names(key: str) -> list[str]:
    """Return what a task, and then what `make_env`, calls one of LeRobot's observations."""
    match key.split(".", 2):
        case ["observation", "state"]:
            return ["agent_pos", "state"]
        case ["observation", "environment_state" | "agent_vel" as name]:
            return [name]
        case ["observation", "image"]:
            return ["pixels", "image"]
        case ["observation", "images", camera]:
            return [f"pixels/{camera}", f"image/{camera}"]
    return []


@dataclasses.dataclass(frozen=True)
class _NormalizeObservation(ObservationTransform):
    name = "Normalize"

    scalings: tuple[tuple[str, Scaling], ...]

    def observation_space(self, env: Env) -> spaces.Dict:
        def unbounded(path: jax.tree_util.KeyPath, box: spaces.Box) -> spaces.Box:
            return spaces.Box(-np.inf, np.inf, box.shape) if path_name(path) in dict(self.scalings) else box

        return as_space(jax.tree.map_with_path(unbounded, boxes(env.observation_space)))

    def convert(self, obs: Observation) -> Observation:
        def scaled(path: jax.tree_util.KeyPath, leaf: Any) -> Any:
            scaling = dict(self.scalings).get(path_name(path))
            return leaf if scaling is None else scaling.normalize(leaf.astype(np.float32))

        return jax.tree.map_with_path(scaled, obs)


@dataclasses.dataclass(frozen=True)
class _NormalizeAction(ActionTransform):
    name = "Normalize"

    scaling: Scaling

    def action_space(self, env: Env) -> spaces.Box:
        return spaces.Box(self.scaling.normalize(env.action_space.low), self.scaling.normalize(env.action_space.high))

    def convert(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        centre, spread = (np.array(part, ndmin=action.ndim) for part in self.scaling.arrays())
        return centre + product(spread, action)

    def holding_action(self, env: Env, inner: jax.Array) -> jax.Array:
        return self.scaling.normalize(inner)
