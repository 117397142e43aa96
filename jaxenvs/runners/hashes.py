"""Rollout hashes, which show any change to what a task does.

Bits depend on the backend, the processor and the libraries, so hashes are kept per platform. The first steps are also
kept as numbers, which hold on every platform within a tolerance.
"""

import hashlib
import json
import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenvs._internal import machine
from jaxenvs._internal.files import replacing
from jaxenvs.core import Env
from jaxenvs.core.rollouts import Rollout, random_policy, rollout
from jaxenvs.core.seeds import keys
from jaxenvs.runners import staged
from jaxenvs.tasks.registry import make
from jaxenvs.transforms import AutoReset

FILE = Path(__file__).parents[1] / "rollout.json"
FORMAT = 1

_STEPS, _EPISODE_LENGTH = 100, 30
_KEPT_STEPS, _TOLERANCE = 3, 1e-3
_STAGED = "staged"
_IMAGES = ("pixels", "depth", "segmentation")


class Fingerprint(NamedTuple):
    """The SHA-256 of each part of a rollout, the positions of its first steps, and the reward stages that it missed."""

    hashes: dict[str, str]
    trajectory: list[list[float]]
    missed: Sequence[str] = ()


def task_fingerprint(task: str, backend: str, **options: Any) -> Fingerprint:
    """Return the fingerprint of a task's random rollout and, if it has an expert, of its staged episodes.

    Those are staged for the default options, so with `options` there is only the random rollout.
    """
    if options:
        return fingerprint(hashed_env(task, backend, **options))
    found, env = fingerprint(hashed_env(task, backend)), make(task, backend=backend, obs_type="state")
    if env.expert is None:
        return found
    run = staged.play(env)
    hashes = found.hashes | {f"{_STAGED} {part}": value for part, value in _hashes(run).items()}
    return Fingerprint(hashes, found.trajectory, staged.missed(env, run))


def fingerprint(env: Env) -> Fingerprint:
    """Roll random actions from seed 0 through an environment that resets by itself."""
    run = jax.jit(lambda key: rollout(env, random_policy(env), key, _STEPS))(keys(0))
    numbers = {name: entry for name, entry in run.steps.obs.items() if name not in _IMAGES}
    kept = [numbers[name] for name in ("agent_pos", "environment_state") if name in numbers] or numbers
    rows = [np.reshape(leaf[:_KEPT_STEPS], (_KEPT_STEPS, -1)) for leaf in jax.tree.leaves(kept or run.steps.reward)]
    return Fingerprint(_hashes(run), np.hstack(rows).astype(float).round(6).tolist())


def _hashes(run: Rollout) -> dict[str, str]:
    parts = {
        "observations": (run.first.obs, run.steps.obs),
        "actions": run.actions,
        "rewards": run.steps.reward,
        "done": (run.steps.terminated, run.steps.truncated),
    }
    return {name: digest(part) for name, part in parts.items()}


def hashed_env(task: str, backend: str, **options: Any) -> Env:
    """Return the environment whose rollout stands for a task. Its episodes are short, so that it crosses resets."""
    return AutoReset()(
        make(task, backend=backend, **{"obs_type": "state", "episode_length": _EPISODE_LENGTH} | options)
    )


def digest(tree: Any) -> str:
    """Return the SHA-256 of a pytree's names, dtypes, shapes and bytes."""
    sha = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        array = np.asarray(leaf)
        sha.update(f"{jax.tree_util.keystr(path)} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return sha.hexdigest()


def platform_key() -> str:
    """Return everything besides the task and the backend that decides the bits."""
    device = jax.devices()[0]
    hardware = [machine.processor(), f"features {hashlib.sha256(machine.features().encode()).hexdigest()[:8]}"]
    libraries = [f"{name} {metadata.version(name)}" for name in ("jaxlib", "mujoco-core", "mujoco-mjx", "warp-lang")]
    return ", ".join([device.device_kind, *hardware, " ".join(platform.libc_ver()).strip(), *libraries])


def load(path: Path) -> dict[str, Any]:
    """Return the entries of a hash file, by task and then by backend."""
    try:
        stored = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT or not isinstance(stored.get("tasks"), dict):
        raise ValueError(f"{path} is not a rollout hash file of format {FORMAT}.")
    return stored["tasks"]


def save(path: Path, tasks: dict[str, Any]) -> None:
    """Write a hash file, replacing any old one only once the new one is whole."""
    with replacing(path) as file:
        file.write(json.dumps({"format": FORMAT, "tasks": tasks}, indent=1, sort_keys=True).encode() + b"\n")


def problems(entry: dict[str, Any] | None, found: Fingerprint) -> list[str]:
    """Return how a fingerprint departs from the entry of its task and backend."""
    if not entry or not entry["platforms"]:
        return ["no entry for any platform"]
    stored = entry["platforms"].get(platform_key(), found.hashes)
    parts = [part for part in found.hashes if has_staged(stored) or not part.startswith(_STAGED)]
    changed = [f"the {part} hash differs" for part in parts if stored.get(part) != found.hashes[part]]
    return changed if _close(entry, found) else [*changed, f"the first steps differ by more than {_TOLERANCE}"]


def has_staged(stored: dict[str, str]) -> bool:
    """Return whether a platform's hashes include the staged episodes'. A file may have the random rollout's alone."""
    return any(part.startswith(_STAGED) for part in stored)


def updated(entry: dict[str, Any] | None, found: Fingerprint) -> dict[str, Any]:
    """Return an entry with this platform's fingerprint. Other platforms' are dropped if the task has changed."""
    if entry is None or problems(entry, found):
        entry = {"trajectory": found.trajectory, "platforms": {}}
    return entry | {"platforms": entry["platforms"] | {platform_key(): found.hashes}}


def _close(entry: dict[str, Any], found: Fingerprint) -> bool:
    stored, new = np.array(entry["trajectory"]), np.array(found.trajectory)
    return stored.shape == new.shape and np.allclose(new, stored, rtol=1e-5, atol=_TOLERANCE)
