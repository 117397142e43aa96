"""One world of a batch, with the attributes that the reference package's environment has."""

import functools
from typing import Any

import gymnasium
import jax
import numpy as np

from jaxenvs.bridges.gymnasium import goals
from jaxenvs.bridges.gymnasium.host import HostWorlds


class World(gymnasium.Env):
    """An assignment to one of the reference's attributes takes effect, or is refused."""

    _host: HostWorlds
    _index: int

    def __init__(self, host: HostWorlds, index: int) -> None:
        vars(self).update(_host=host, _index=index)
        self.task, self.metadata = host.settings.task_keyword, host.metadata
        self.observation_space, self.action_space = host.observation_space, host.action_space

    # Gymnasium's `np_random` and `np_random_seed` read these two.

    @property
    def _np_random(self) -> np.random.Generator:  # type: ignore[override]
        return self._host.generators.generator(self._index)

    @property
    def _np_random_seed(self) -> int:  # type: ignore[override]
        return self._host.generators.seed(self._index)

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        return self._host.settings.values["render_mode"]

    @property
    def task_description(self) -> str:
        """The instruction of the present episode."""
        return self._host.instruction(self._index)

    def render(self) -> Any:
        return self._host.render(self._index)[0] if self.render_mode == "rgb_array" else None

    def camera_matrices(self, camera: str | None = None, size: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return a camera's 3 x 3 intrinsics and 4 x 4 camera-to-world pose, by default for the observed image."""
        return row(self._host.camera_matrices(camera, size, self._index), 0)

    @property
    def segments(self) -> tuple[str, ...]:
        """The names that the values of a "segmentation" stand for."""
        return self._host.settings.task.segments

    def get_obs(self) -> Any:
        """Return the observation of the world as it is."""
        return row(self._host.observe(), self._index)

    def __getattr__(self, name: str) -> Any:
        if "_host" in vars(self):  # which it is not while it is unpickled
            host, reference = self._host, self._host.settings.reference
            if name in reference.readings and host.begun and host.settings.task.randomize:
                return self._reading(name)  # a constant, such as a goal, may now be sampled
            if name in (values := {**host.settings.values, **reference.constants}):
                return values[name]
            if name in host.options:
                return host.options[name][self._index].item()
            if name == "compute_reward" and host.settings.has_goals:
                return functools.partial(goals.compute_reward, host.settings.task)
            if name in reference.readings:
                return self._reading(name)
            if f"{name}()" in reference.readings:
                return functools.partial(self._reading, f"{name}()")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        host = vars(self).get("_host")
        if host is None:  # a subclass may set its own attributes first
            super().__setattr__(name, value)
        elif name in ("np_random", "_np_random"):
            host.generators.assign(self._index, value)
        elif name == "_np_random_seed":
            pass  # it follows from the generator
        elif name in host.options:
            host.set_option(self._index, name, value)
        elif name in host.settings.assignable:
            self._change(name, value)
        elif name in host.settings.values:
            raise AttributeError(f"{name} cannot be assigned, since the spaces would change. Give it to make.")
        elif name in host.settings.reference.readings:
            raise AttributeError(f"{name} cannot be assigned. To place the world, reset it with the option spawn.")
        elif name in host.settings.reference.constants:
            raise AttributeError(f"{name} cannot be assigned. It is part of the task.")
        else:
            super().__setattr__(name, value)

    def _change(self, name: str, value: Any) -> None:
        self._host.change(name, value)

    def _reading(self, name: str) -> Any:
        return row(self._host.readings()[name], self._index)


def row(tree: Any, world: int) -> Any:
    """Return one world's part of some arrays: Python's numbers, and copies that do not keep the batch alive."""
    leaves, tree = jax.tree.flatten(tree)
    return jax.tree.unflatten(tree, [rows.item(world) if rows.ndim == 1 else rows[world].copy() for rows in leaves])
