"""The `--env.` options of LeRobot's commands."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

from lerobot.envs import EnvConfig

from jaxenvs._internal.checks import check_choice
from jaxenvs.runners.options import joined
from jaxenvs.tasks import registry

_KEYWORDS = ("observation_height", "observation_width", "instruction")
_OPTIONS = ("episode_length", "obs_type", "cameras", "backend", "control", "randomize")


@EnvConfig.register_subclass("jaxenvs")
@dataclasses.dataclass
class JaxenvsConfig(EnvConfig):
    """One batched simulation, in place of LeRobot's environment per world. None stands for the task's own value.

    Attributes:
        task: One of `jaxenvs.list_tasks()`, or several with commas between. The command line may also give
            `module:Class` or `file.py:Class`.
        fps: The rate at which videos play. It does not change the simulation.
        episode_length: The step on which an episode is truncated.
        obs_type: "pixels_agent_pos", "pixels_state", or for PushT's keypoints "environment_state_agent_pos".
        observation_height, observation_width: The size of an image.
        cameras: Which of the task's cameras are observed.
        instruction: What a policy that reads language is told.
        backend, control, randomize: As for `jaxenvs.make`.
        options: Any of its options. They may not contradict the fields above.
    """

    task: str | None = None
    fps: int | None = None
    episode_length: int | None = None
    obs_type: str = "pixels_agent_pos"
    observation_height: int | None = None
    observation_width: int | None = None
    cameras: list[str] = dataclasses.field(default_factory=list)
    instruction: str | None = None
    backend: str = "auto"
    control: str | None = None
    randomize: dict[str, Any] = dataclasses.field(default_factory=dict)
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        # A class is imported only if the command line names it, never because a config file does.
        typed = any(self.task in (word, word.partition("=")[2]) for word in sys.argv)
        words = self.task.split(",") if self.task and typed else []
        self._typed = {registry.resolve(word): word for word in words if ":" in word}
        if self._typed:
            self.task = ",".join(map(registry.resolve, words))

    def sim_settings(self) -> dict[str, Any]:
        """Point LeRobot at env.py, as EnvHub is its one way in for a batched simulator."""
        usual = JaxenvsConfig()
        given = {name: getattr(self, name) for name in _OPTIONS if getattr(self, name) != getattr(usual, name)}
        classes, options = {}, joined(given, self.options)
        for name in (self.task or "").split(","):
            check_choice("--env.task", name, registry.list_tasks())
            for option in options:
                check_choice("option", option, registry.option_names(name))
            kind = registry.task_class(name)
            classes[name] = self._typed.get(name, f"{kind.__module__}:{kind.__qualname__}")
        keywords = {name: getattr(self, name) for name in _KEYWORDS} | {"classes": classes}
        keywords["options"] = {"obs_type": self.obs_type, "episode_length": self.episode_length} | options
        # The "remote" code is this very package, which the user has already imported.
        hub = {"hub_path": str(Path(__file__).parent), "trust_remote_code": True, "make_env_kwargs": keywords}
        return {"type": "envhub", "task": self.task, "fps": self.fps, "kwargs": hub}
