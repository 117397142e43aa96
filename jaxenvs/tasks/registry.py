"""The tasks by name."""

import dataclasses
import functools
import importlib
import importlib.util
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from jaxenvs._internal.checks import check_choice
from jaxenvs._internal.forks import refuse_fork
from jaxenvs.core import Observation, Policy
from jaxenvs.core.seeds import Seeds, as_seeds
from jaxenvs.core.sharding import by_device, on_explicit_mesh
from jaxenvs.tasks.base import Task

Kind = TypeVar("Kind", bound=type[Task])

ENTRY_POINTS = "jaxenvs.tasks"

_TASKS: dict[str, type[Task]] = {}
_LISTENERS: list[Callable[[str], None]] = []


def register(name: str) -> Callable[[Kind], Kind]:
    """Return a class decorator that makes a task known by a name, such as "aloha_stack", wherever a task is named.

    Raises:
        ValueError: If the name is not in snake case, or another class has it. Defining the same class again, as in a
            notebook, replaces it.
    """
    if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise ValueError(f"A task's name must be in snake case, as in @jaxenvs.register('my_task'), got {name!r}.")

    def decorate(kind: Kind) -> Kind:
        if not (isinstance(kind, type) and issubclass(kind, Task)):
            raise TypeError(f"{name} must be a subclass of jaxenvs.RobotTask, MujocoTask or Task, got {kind!r}.")
        if _path(_TASKS.get(name, kind)) != _path(kind):
            raise ValueError(f"The name {name!r} is taken by {_path(_TASKS[name])}. Choose another.")
        _TASKS[name] = kind
        for listener in list(_LISTENERS):
            listener(name)
        return kind

    return decorate


def on_register(listener: Callable[[str], None]) -> None:
    """Call `listener` with the name of every task, now and whenever one is registered."""
    for name in list_tasks():
        listener(name)
    _LISTENERS.append(listener)


def list_tasks() -> list[str]:
    """Return the names that `make` accepts: ours, then those of installed packages and of the program."""
    _load_installed()
    return list(_TASKS)


def task_class(name: str) -> type[Task]:
    """Return the class that is registered under a name."""
    if not isinstance(name, str) or name not in _TASKS:
        check_choice("task", name, list_tasks())
    return _TASKS[name]


def name_of(task: Task | type[Task]) -> str | None:
    """Return the name under which a task's own class is registered, if it is."""
    kind = task if isinstance(task, type) else type(task)
    return next((name for name, registered in _TASKS.items() if registered is kind), None)


def make(task: str, **options: Any) -> Task:
    """Return the environment of a task. It never resets by itself.

    Args:
        task: One of `list_tasks()`.
        **options: The fields of the task's class, such as `obs_type`, `backend` and `episode_length`, and whatever
            its own `__init__` takes.
    """
    for option in options:
        check_choice("option", option, option_names(task))
    return task_class(task)(**options)


def option_names(task: str) -> list[str]:
    """Return the options that `make` takes for a task."""
    kind = task_class(task)
    own = [name for base in kind.__mro__ for name in _keywords(vars(base).get("__init__"))]
    return list(dict.fromkeys([*(field.name for field in dataclasses.fields(kind)), *own]))


def expert(task: str | Task, **options: Any) -> Policy:
    """Return a task's scripted policy. It reads the "state" observation alone, so its carry can be None.

    Args:
        task: A name, or a task.
        **options: With a name, the options of `make` that the policy is to suit.
    """
    if options and not isinstance(task, str):
        raise TypeError("Options go with a task's name. A task already has its own.")
    env = task if isinstance(task, Task) else make(task, **options)
    if env.expert is None:
        raise ValueError(f"{type(env).__name__} has no expert. Give it a method `expert(self, carry, obs, key)`.")
    return _expert(env)


def reference_spawn(task: str, seeds: Seeds) -> np.ndarray:
    """Return the starts that the reference package draws for these seeds, shaped `(*seeds.shape, spawn_size)`."""
    env, exact = make(task), as_seeds(seeds)
    spawns = [env.reference_spawn(int(seed)) for seed in exact.flat]
    return np.array(spawns, np.float32).reshape(*exact.shape, env.spawn_size)


def resolve(word: str) -> str:
    """Return the task's name for a word of a command line: a name, "module:Class" or "file.py:Class".

    The last two are imported, so pass only what the user typed, never what a file says. A class that does not register
    itself is registered under its name in snake case.
    """
    source, colon, attribute = word.rpartition(":")
    if not colon:
        task_class(word)
        return word
    module = import_source(source)
    found = {name: kind for name, kind in vars(module).items() if isinstance(kind, type) and issubclass(kind, Task)}
    check_choice(f"task class of {source}", attribute, found)
    name = name_of(found[attribute])
    if name is None:
        name = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", attribute).strip("_").lower()
        register(name)(found[attribute])
    return name


def load_built_in() -> None:
    """Import every module of the folders beside this one. Those that hold a task register it."""
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)


@functools.cache
def _load_installed() -> None:
    for point in metadata.entry_points(group=ENTRY_POINTS):
        try:
            loaded = point.load()
            if isinstance(loaded, type) and _TASKS.get(point.name) is not loaded:
                register(point.name)(loaded)
        except Exception as error:  # one broken package must not take the other tasks with it
            warnings.warn(f"The tasks of {point.value} could not be loaded: {error!r}", stacklevel=2)


def import_source(source: str) -> Any:
    """Import a module or a file, finding its neighbours as `python -m module` and `python file.py` would."""
    path = Path(source).resolve()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise FileNotFoundError(f"There is no file {source}.")
    if (folder := str(path.parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    if not is_file:
        return importlib.import_module(source)
    name = path.stem.replace(".", "_")
    while (found := importlib.util.find_spec(name)) and Path(found.origin or "").resolve() != path:
        name += "_"  # another module has the file's name
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _path(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _keywords(init: Any) -> tuple[str, ...]:
    code = getattr(init, "__code__", None)
    return code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()


@functools.lru_cache(64)  # so that `jax.jit` knows a policy again
def _expert(task: Task) -> Policy:
    return functools.partial(_act, functools.partial(_converted, task))


def _converted(task: Task, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    carry, action = task.expert(carry, obs, key)
    return carry, task.from_default_control(obs, action)


def _act(policy: Policy, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
    refuse_fork()
    if on_explicit_mesh(obs):
        return carry, jax.jit(by_device, static_argnums=0)(policy, None, obs, key)[1]
    return policy(carry, obs, key)
