"""The keywords of `gymnasium.make`, and the environment that they make."""

from typing import Any

import numpy as np

from jaxenvs._internal.checks import check_choice, check_count
from jaxenvs.bridges.gymnasium import goals, ids
from jaxenvs.bridges.instructions import instructions
from jaxenvs.core import Env
from jaxenvs.rendering import as_size
from jaxenvs.runners.options import joined, own_options
from jaxenvs.tasks import registry
from jaxenvs.tasks.base import PIXEL_OBS_TYPES, Task
from jaxenvs.tasks.reference import PIXEL_VIEWS, ReferenceInfo, ReferencePackage, View
from jaxenvs.transforms import Compose

RENDER_MODES = ["rgb_array"]

_SIZES = [f"{image}_{side}" for image in ("observation", "visualization") for side in ("height", "width")]
_KEYWORDS = ["obs_type", "render_mode", *_SIZES, "transform"]


class Settings:
    """Checked keywords. For those left out, the defaults are the reference package's, or else the task's.

    Args:
        task: One of `jaxenvs.list_tasks()`, or a reference package's name for one.
        obs_type: One of the reference package's or of the task's.
        render_mode: "rgb_array", "human" for a window, or None for no rendering.
        observation_width, observation_height: The size of an observed image.
        visualization_width, visualization_height: The size of `render`'s image.
        transform: One of `jaxenvs.transforms`, which is compiled into the step. It is applied last.
        **options: Further options of `jaxenvs.make`, such as `backend` or `control`, and the reference package's
            `constant_keywords`.

    Attributes:
        name: The task's registered name.
        task: The task, without a time limit.
        env: The task as Gymnasium shows it.
        entry: The entry of its observation that is the whole of Gymnasium's, or None if that is a dict too.
        episode_length: The task's own time limit.
        reference: Its reference package, or one that declares nothing.
        values: The keywords that the environment has as attributes.
        assignable: Those of them that leave the spaces as they are, and so can be assigned.
    """

    def __init__(self, task: str, /, **keywords: Any) -> None:
        self.name, self.keywords, options = ids.task_name(task), keywords, dict(keywords)
        self.reference = reference = registry.task_class(self.name).reference_package or ReferencePackage()
        for name in reference.constant_keywords:
            _check_constant(name, options.pop(name, None), reference.constants[name])
        _check_keywords(self.name, options)
        self.transform, image_size = options.pop("transform", None), options.pop("image_size", None)
        if image_size is not None:
            sides = dict(zip(_SIZES, as_size("image_size", image_size), strict=False))
            options |= joined(sides, {name: options[name] for name in sides if options.get(name) is not None})
        # The defaults are read off the task before it is given the options that are valid only with an obs_type.
        plain = registry.make(self.name, **{k: v for k, v in own_options(options).items() if k not in _KEYWORDS})
        self.task_keyword, self.episode_length = ids.task_keyword(self.name), plain.episode_length

        views, sizes = self._views(plain), (*plain.image_size, *reference.render_size)
        defaults = {"obs_type": next(iter(views)), **dict(zip(_SIZES, sizes, strict=True))}
        self.values = {"render_mode": options.pop("render_mode", "rgb_array" if plain.camera_names else None)}
        for name, default in defaults.items():
            given = options.pop(name, None)
            self.values[name] = default if given is None else given
        check_choice("obs_type", self.values["obs_type"], views)
        _check_render_mode(plain, self.values["render_mode"])
        for name in _SIZES:
            check_count(name, self.values[name])
        self.values |= {name: options.get(name) for name in reference.shared_options}
        self.assignable = ("render_mode", *_SIZES[2:], *reference.shared_options)

        view = views[self.values["obs_type"]]
        if self._shows_images(view) or image_size is not None:
            options["image_size"] = self.size("observation")
        self.task = registry.make(self.name, obs_type=view.obs_type, episode_length=None, **options)
        self.instructions, self.has_goals = instructions(self.name, self.task), goals.has_goals(self.task)
        self.env, self.entry = self._presented(view)

    @property
    def metadata(self) -> dict[str, Any]:
        """Gymnasium's `metadata`."""
        rate = {"render_fps": 1 / self.task.step_seconds} if hasattr(self.task, "step_seconds") else {}
        modes = list(RENDER_MODES) if self.task.camera_names else []
        return {"render_modes": modes, **rate, **self.reference.metadata(self.task)}

    def size(self, image: str) -> tuple[int, int]:
        """Return the height and the width of the "observation" or the "visualization"."""
        return int(self.values[f"{image}_height"]), int(self.values[f"{image}_width"])

    def _views(self, task: Task) -> dict[str, View]:
        """Return the reference package's views, then the task's other `obs_type`s. The first is the default."""
        views = {name: view for name, view in self.reference.views.items() if view.obs_type in task.obs_types}
        shown = {view.obs_type for view in views.values()}
        others = [name for name in (task.obs_type, *task.obs_types) if name not in shown]
        return views | {name: PIXEL_VIEWS.get(name, View(name)) for name in others}

    def _shows_images(self, view: View) -> bool:
        return view.obs_type in PIXEL_OBS_TYPES

    def _presented(self, view: View) -> tuple[Env, str | None]:
        if view.entry == "pixels" and len(self.task.observation_space) > 1:  # it has depth or a mask too
            view = view._replace(entry=None)
        if self.has_goals and self.values["obs_type"] == "state":
            view = View("state", transform=goals.GoalObservation())
        env = view(ReferenceInfo(self.reference)(self.task) if self.reference.package else self.task)
        env = env if self.transform is None else Compose(self.transform)(env)
        return env, view.entry if list(env.observation_space) == [view.entry] else None


def _check_constant(name: str, given: Any, only: Any) -> None:
    if given is not None and not np.array_equal(given, only):
        raise ValueError(f"{name} must be None or {np.asarray(only).tolist()}, as it is part of the task. Got {given}.")


def _check_render_mode(task: Task, mode: Any) -> None:
    check_choice("render_mode", mode, [*RENDER_MODES, None, "human"])
    if mode is not None and not task.camera_names:
        raise ValueError(f"{type(task).__name__} has no camera to render. Give it `camera_names` and a `draw`.")


def _check_keywords(name: str, options: dict[str, Any]) -> None:
    known = [*_KEYWORDS, *registry.option_names(name)]
    for option in options:
        if option == "episode_length":  # the wrapper that `gymnasium.make` adds would cut a longer one short
            raise ValueError("Gymnasium environments take max_episode_steps in place of episode_length.")
        if option not in known:
            # In Python's own words, by which TorchRL's GymEnv learns which of its keywords to leave out.
            choices = ", ".join(keyword for keyword in dict.fromkeys(known) if keyword != "episode_length")
            raise TypeError(f"{name} got an unexpected keyword argument {option!r}. Choose from: {choices}.")
