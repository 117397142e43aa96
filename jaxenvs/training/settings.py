"""The settings of a training run, and the defaults that tasks change."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from omegaconf import OmegaConf

from jaxenvs._internal.checks import check_choice, check_count
from jaxenvs.runners.evaluation import episode_limit
from jaxenvs.runners.overrides import as_schema, overridden
from jaxenvs.tasks.base import Task

_DEVICES = ("cpu", "gpu")

DEFAULTS: dict[str, Any] = {
    "unroll_length": 25,
    "discount": 0.95,
    "cpu": {
        "steps": 600_000,
        "checkpoint_every": 40_000,
        "num_envs": 64,
        "minibatches": 8,
        "epochs": 6,
        "policy_layers": [64, 64],
        "value_layers": [128, 128],
        "learning_rate": 0.001,
        "curve_episodes": 16,
        "test_episodes": 128,
    },
    "gpu": {
        "steps": 20_480_000,
        "checkpoint_every": 2_048_000,
        "num_envs": 4096,
        "minibatches": 32,
        "epochs": 4,
        "policy_layers": [128, 128],
        "value_layers": [256, 256, 256],
        "learning_rate": 0.0005,
        "curve_episodes": 256,
        "test_episodes": 1024,
    },
}


@dataclasses.dataclass
class Settings:
    """Checked settings. docs/training.md describes the fields."""

    steps: int
    checkpoint_every: int
    num_envs: int
    unroll_length: int
    minibatches: int
    epochs: int
    policy_layers: list[int]
    value_layers: list[int]
    learning_rate: float
    discount: float
    curve_episodes: int
    test_episodes: int
    gae_lambda: float = 0.9
    entropy_cost: float = 0.003
    clipping: float = 0.2
    env: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type in (int, list[int]):
                for count in value if isinstance(value, list) else [value]:
                    check_count(field.name, count)
            elif field.type is float and not 0 <= value <= 1:
                raise ValueError(f"{field.name} must be from 0 to 1, got {value}.")
        if self.discount == 1:
            raise ValueError("discount must be below 1, since values are carried on past a time-out.")
        if self.num_envs % self.minibatches:
            raise ValueError(f"num_envs ({self.num_envs}) must be a multiple of minibatches ({self.minibatches}).")
        if self.env.get("obs_type", "state") != "state":
            raise ValueError("Policies learn from the state observation, so obs_type cannot be changed.")
        if self.env.get("episode_length", 1) is None:
            raise ValueError("episode_length cannot be null, since every evaluation has to end.")

    def schedule(self, done: int) -> tuple[int, int]:
        """Return how many checkpoints are left after `done` steps, and the steps to each, in whole updates."""
        left, update = self.steps - done, self.num_envs * self.unroll_length
        count = math.ceil(left / max(self.checkpoint_every, update))
        return count, update * math.ceil(left / count / update)


def of_task(task: Task, device: str) -> dict[str, Any]:
    """Return a task's settings on a "cpu" or a "gpu": the defaults, changed by its robot and then by each class."""
    env: dict[str, Any] = {"reward": "dense"} if task.progress else {}
    env |= {} if task.episode_length else {"episode_length": episode_limit(task)}
    values: dict[str, Any] = {}
    owners = [*type(getattr(task, "robot", None)).__mro__[::-1], *type(task).__mro__[::-1]]
    for layer in [DEFAULTS, *(vars(owner).get("training_settings", {}) for owner in owners)]:
        if not isinstance(layer, Mapping) or not isinstance(layer.get(device, {}), Mapping):
            raise ValueError(f"training_settings must look like {{'discount': 0.9, 'cpu': {{...}}}}, got {layer!r}.")
        for changes in (layer, layer.get(device, {})):
            values |= {name: value for name, value in changes.items() if name not in _DEVICES}
            env |= values.pop("env", {})
    for name in values:
        check_choice("name in training_settings", name, [field.name for field in dataclasses.fields(Settings)])
    return values | {"env": env}


def checked(values: Mapping[str, Any], overrides: Iterable[str] = ()) -> Settings:
    """Return the settings of these values, after changes such as "steps=1000" or "env.reward=reference"."""
    changed = overridden(OmegaConf.create(dict(values)), overrides, Settings, "setting")
    return as_schema(changed, Settings, "setting")
