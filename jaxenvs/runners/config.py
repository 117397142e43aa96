"""LeRobot-style configs: the fields that `make_env` uses, read from an object, a mapping or a YAML file."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from jaxenvs._internal.checks import check_choice, check_count
from jaxenvs._internal.files import built_in
from jaxenvs.core.seeds import as_seeds
from jaxenvs.runners.inspection import HOW_TO_REGISTER, pixel_types
from jaxenvs.runners.overrides import as_schema, field_types, naming_errors, overridden
from jaxenvs.tasks.registry import list_tasks, make, option_names

# LeRobot names a task in two parts. These are its first parts, with the prefix that each stands for in our names.
_FAMILIES = {"simxarm": "xarm_", "aloha": "aloha_"}


@dataclasses.dataclass
class EnvConfig:
    """The `env` section. `image_size` is read as an int or `[3, H, W]`, and kept as the latter.

    `options` are further options of `make`.
    """

    name: str
    action_repeat: int
    from_pixels: bool
    pixels_only: bool
    image_size: list[int]
    episode_length: int | None
    task: str | None = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        known = option_names(_task_of(self))
        for name in self.options:
            check_choice("option in env.options", name, known)
        check_count("env.action_repeat", self.action_repeat)
        if self.episode_length is not None:
            check_count("env.episode_length", self.episode_length)
        if len(self.image_size) != 3 or self.image_size[0] != 3:
            raise ValueError(f"env.image_size must be an integer or [3, H, W], got {self.image_size}.")
        for side in self.image_size:
            check_count("env.image_size", side)


def _task_of(env: EnvConfig) -> str:
    tasks = list_tasks()
    if prefix := _FAMILIES.get(env.name):
        members = [name.removeprefix(prefix) for name in tasks if name.startswith(prefix)]
        for member in (env.task, str(env.task).removeprefix("sim_")):
            if member in members:
                return f"{prefix}{member}"
        if env.name not in tasks:
            check_choice("env.task", env.task, members)
    if env.name not in tasks:
        names = ", ".join([*_FAMILIES, *tasks])
        raise ValueError(f"Unknown env.name {env.name!r}. Choose from: {names}. {HOW_TO_REGISTER}")
    return env.name


@dataclasses.dataclass
class Config:
    """A checked config. docs/configs.md describes the fields."""

    env: EnvConfig
    n_obs_steps: int
    seed: int
    rollout_batch_size: int

    def __post_init__(self) -> None:
        check_count("n_obs_steps", self.n_obs_steps)
        check_count("rollout_batch_size", self.rollout_batch_size)
        as_seeds(self.seed)

    @property
    def task(self) -> str:
        """The task's name in `jaxenvs.list_tasks()`."""
        return _task_of(self.env)


_FIELDS, _NOUN = list(field_types(Config)), "config field"
_OPTIONAL = ("env.task", "env.options")  # a task's own name needs no env.task, and a family's lists its choices


def load_config(cfg: Any, overrides: Iterable[str] = ()) -> Config:
    """Return the checked fields of a config, ignoring any others that it has.

    Args:
        cfg: An attribute-style object, a mapping, the path of a YAML file, or one of `list_tasks()`. Beside
            a file of the same name, write "builtin:pusht" or "./pusht".
        overrides: Changes such as "env.episode_length=50".

    Raises:
        ValueError: If a field is missing or wrong, or if the file is missing or is not YAML.
    """
    if isinstance(cfg, str | os.PathLike):
        cfg = _read(cfg)
    elif not isinstance(cfg, Mapping) and not hasattr(cfg, "env"):
        raise ValueError(f"A config is an object or a mapping with the field 'env', or a YAML path, got {cfg!r}.")
    with naming_errors(_NOUN):
        env = _get(cfg, "env")
        if changes := list(overrides):
            values = cfg if isinstance(cfg, DictConfig) else OmegaConf.create(_used_fields(cfg))
            cfg = overridden(values, changes, Config, _NOUN)
        config = as_schema(_used_fields(cfg), Config, _NOUN)
    for name in option_names(config.task):
        if f"env.{name}" not in _FIELDS and name in (list(env) if isinstance(env, Mapping) else dir(env)):
            warnings.warn(f"env.{name} is ignored. As an option of the task it is env.options.{name}.", stacklevel=2)
    return config


def _shipped_folder() -> Path:
    """Return the folder of the package's YAML files. A wheel has it inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return next(filter(Path.is_dir, (package / "configs", package.parent / "configs")))


def _default(name: str) -> DictConfig:
    """Return the config of a task that has no file: its own settings, with pixels if it has them."""
    task = make(name)
    pixels = pixel_types(task)
    env = {"name": name, "task": None, "from_pixels": bool(pixels), "pixels_only": pixels == ["pixels"]}
    sizes = {"image_size": [3, *task.image_size], "action_repeat": 1, "episode_length": task.episode_length}
    return OmegaConf.create({"seed": 1337, "rollout_batch_size": 1, "n_obs_steps": 1, "env": env | sizes})


def _read(source: str | os.PathLike[str]) -> DictConfig:
    name = built_in(source, list_tasks(), Path.is_file) if isinstance(source, str) else None
    path = _shipped_folder() / f"{name}.yaml" if name else Path(source)
    if name and not path.exists():
        return _default(name)
    if not path.exists() or path.is_dir():
        raise ValueError(f"No config file {str(source)!r}. Give a path, or one of: {', '.join(list_tasks())}.")
    try:
        with path.open("rb") as file:
            cfg = OmegaConf.load(file)
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise ValueError(f"{path} is not valid YAML for a config: {error}") from error
    except OSError as error:
        raise ValueError(f"{path} cannot be read as a config: {error}") from error
    if not isinstance(cfg, DictConfig):
        raise ValueError(f"{path} must hold fields by name, not a list.")
    return cfg


def _used_fields(cfg: Any) -> dict[str, Any]:
    """Return our fields alone, as plain values. The rest may be anything, even a broken interpolation."""
    used: dict[str, Any] = {"env": {}}
    for name in _FIELDS:
        section, _, field = name.rpartition(".")
        source, target = (_get(cfg, section), used[section]) if section else (cfg, used)
        value = _plain(_get(source, field))
        if value is dataclasses.MISSING:
            if name in _OPTIONAL:
                continue
            needed = ", ".join(field for field in _FIELDS if field not in _OPTIONAL)
            raise ValueError(f"The config has no field {name}. It needs: {needed}.")
        if name == "env.options":
            value = {} if value is None else value
            if not isinstance(value, dict):
                raise ValueError(f"env.options must look like {{randomize: {{color: true}}}}, got {value!r}.")
        if name == "env.image_size" and not isinstance(value, list):
            value = [3, value, value]
        target[field] = value
    return used


def _plain(value: Any) -> Any:
    """Return nested mappings and namespaces as dicts, and arrays and other sequences as lists."""
    value = vars(value) if isinstance(value, SimpleNamespace) else value
    if isinstance(value, Mapping):
        return {name: _plain(value[name]) for name in value}
    if isinstance(value, list | tuple | ListConfig):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _get(source: Any, name: str) -> Any:
    if isinstance(source, Mapping):
        return source[name] if name in source else dataclasses.MISSING  # noqa: SIM401
    return getattr(source, name, dataclasses.MISSING)
