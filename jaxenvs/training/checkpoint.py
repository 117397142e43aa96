"""The checkpoint: one .npz file of plain arrays and a JSON header. docs/training.md describes the format."""

import dataclasses
import functools
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs._internal.files import replacing
from jaxenvs.core import Env, Observation, Policy
from jaxenvs.runners.inspection import check_registered, state_shapes
from jaxenvs.runners.options import own_options, updated
from jaxenvs.tasks.base import Task
from jaxenvs.tasks.registry import make, name_of
from jaxenvs.training.adapting import difference

CHECKPOINT = "checkpoint.npz"

FORMATS = (1, 2)
"""The second adds `options`. A checkpoint without any is written in the first, which every release reads."""

INPUT_LIMIT = 5
"""The standard deviations at which a network's inputs are clipped."""


class Point(NamedTuple):
    """A point of the learning curve. `steps` and `seconds` count from the run's start, over all its resumptions."""

    steps: int
    seconds: float
    success_rate: float
    mean_return: float


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A run so far.

    Attributes:
        task: The task's name.
        seed: The run's seed.
        settings: The fields of `Settings`, with the task's options under "env". Playing does not read them.
        curve: The evaluations so far, the last being of these weights.
        arrays: "inputs/mean", "inputs/std", "inputs/summed_variance", and "NETWORK/LAYER/kernel" and ".../bias" for
            the networks "policy" and "value", with layers numbered from 0. Empty before any training.
        options: The options of `make` that the run was given with `--set`.
    """

    task: str
    seed: int
    settings: dict[str, Any]
    curve: tuple[Point, ...] = ()
    arrays: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def steps(self) -> int:
        """The environment steps that have been learnt from."""
        return self.curve[-1].steps if self.curve else 0

    def layers(self, network: str) -> list[dict[str, np.ndarray]]:
        """Return the "kernel" and the "bias" of each layer of a network."""
        count = sum(name.startswith(f"{network}/") for name in self.arrays) // 2
        return [{part: self.arrays[f"{network}/{i}/{part}"] for part in ("kernel", "bias")} for i in range(count)]

    @property
    def policy_bytes(self) -> int:
        """What the policy's layers take for each world that it plays."""
        return 2 * sum(layer["bias"].nbytes for layer in self.layers("policy"))

    @functools.cached_property
    def policy_options(self) -> dict[str, Any]:
        """The `options` that the policy is played with.

        They are the task's own, such as `control`, and the entries of `randomize` that add to the observation. The
        others, such as `reward`, are left to whoever plays it.
        """
        own = own_options(self.options)
        observed = {
            name: value
            for name, value in dict(self.options.get("randomize") or ()).items()
            if difference(self._made(own | {"randomize": {name: value}}), self._made(own))
        }
        return own | {"randomize": observed} if observed else own

    def options_with(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options of `make` to play with: `policy_options`, changed by those that are `given`.

        Raises:
            ValueError: If the policy cannot play with them.
        """
        options = updated(self.policy_options, given)
        self.check_plays(self._made(options))
        return options

    def check_plays(self, task: Task) -> None:
        """Raise ValueError unless the policy's inputs and actions mean the same in `task` as they did in training."""
        if found := difference(task, self._made(self.policy_options)):
            own = f"the options {self.policy_options}" if self.policy_options else "the task's default options"
            raise ValueError(f"The environment has {found}. The policy was trained with {own}, so play it with those.")

    def _made(self, options: dict[str, Any]) -> Task:
        # Nothing is simulated, and "auto" would start JAX, after which the process could not fork.
        return make(self.task, **options | {"backend": "mujoco"})

    def policy(self) -> Policy:
        """Return the policy without its noise. It reads the "state" observation of the task with `policy_options`."""
        task, layers = self._made(self.policy_options), self.layers("policy")
        adapter, space = task.policy_adapter, task.action_space
        mean, std = self.arrays["inputs/mean"], self.arrays["inputs/std"]
        saved = len(mean), len(self.arrays[f"policy/{max(len(layers) - 1, 0)}/bias"]) // 2
        if saved != (needed := (len(jax.eval_shape(adapter.features, state_shapes(task))), adapter.outputs)):
            raise ValueError(
                f"its network's inputs and outputs are {saved}, and {self.task} now has {needed}. The task has changed "
                "since it was trained"
            )

        def policy(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
            x = jnp.clip((adapter.features(obs) - mean) / std, -INPUT_LIMIT, INPUT_LIMIT)
            for index, layer in enumerate(layers):
                x = jnp.dot(jax.nn.swish(x) if index else x, layer["kernel"], precision="highest") + layer["bias"]
            action = adapter.action(obs, jnp.tanh(x[: adapter.outputs]))  # the other half sets the noise
            return carry, jnp.clip(action, space.low, space.high).astype(space.dtype)

        return policy

    def save(self, folder: Path) -> None:
        """Write the checkpoint into a folder. Whenever this is stopped, the folder has a whole one, old or new."""
        header = {"format": 1, "task": self.task, "seed": self.seed, "settings": self.settings}
        header |= {"format": 2, "options": self.options} if self.options else {}
        header["curve"] = [point._asdict() for point in self.curve]
        with replacing(folder / CHECKPOINT) as file:
            np.savez(file, allow_pickle=False, header=json.dumps(header), **self.arrays)


def load(folder: str | os.PathLike[str], task: str | None = None) -> Checkpoint:
    """Read the checkpoint in a folder, and refuse it if it is not of `task`."""
    path = Path(folder) / CHECKPOINT
    if not path.is_file():
        raise FileNotFoundError(f"{folder} has no {CHECKPOINT}. Give a folder that `jaxenvs train --out` wrote.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        if header["format"] not in FORMATS:
            raise ValueError(f"it has format {header['format']}, and this release reads {FORMATS}. Upgrade jaxenvs")
        curve = tuple(Point(**point) for point in header["curve"])
        options = dict(header["options"]) if header["format"] > 1 else {}
        checkpoint = Checkpoint(header["task"], header["seed"], header["settings"], curve, arrays, options)
        if task in (None, checkpoint.task):
            check_registered(checkpoint.task)
            checkpoint.policy()  # which names any array that is missing
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} cannot be read as a checkpoint: {error}") from error
    if task not in (None, checkpoint.task):
        raise ValueError(f"{folder} was trained on {checkpoint.task}, not on {task}.")
    return checkpoint


def policy_options(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the options of `make` that the policy in a folder needs, such as the `control` it was trained with."""
    return load(folder).policy_options


def load_policy(folder: str | os.PathLike[str], task: str | Env | None = None) -> Policy:
    """Return the policy that `jaxenvs train` saved in a folder, to be used like `jaxenvs.expert(task)`.

    It gives the actions of the `control` that it was trained with.

    Args:
        folder: The command's `--out`.
        task: A task's name, or the environment that the policy is to play in. A policy of any other task is refused,
            and so is an environment with other actions.
    """
    if not isinstance(task, Env):
        return load(folder, task).policy()
    unwrapped: Any = task.unwrapped
    saved = load(folder, name_of(unwrapped))  # a subclass that is not registered has no name to check
    saved.check_plays(unwrapped)
    return saved.policy()
