"""A LeRobot checkpoint as a player, which gives the actions that `lerobot-eval` gets from it."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import torch
from draccus.utils import DraccusException
from lerobot.configs import FeatureType, PreTrainedConfig
from lerobot.envs import prepare_canonical_observation
from lerobot.policies import make_policy, make_pre_post_processors
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_IMAGE, OBS_IMAGES, OBS_STATE
from lerobot.utils.import_utils import register_third_party_plugins
from lerobot.utils.random_utils import get_rng_state, seeded_context, set_rng_state
from safetensors import SafetensorError

from jaxenvs._internal.checks import check_choice
from jaxenvs.bridges.instructions import told
from jaxenvs.bridges.lerobot.config import JaxenvsConfig
from jaxenvs.bridges.views import Shown
from jaxenvs.core import Env, Observation
from jaxenvs.runners.host import HostPlayer
from jaxenvs.runners.players import Progress
from jaxenvs.tasks.registry import make, name_of

# The policies whose `select_action` reads only the last `n_obs_steps` observations, and only when it has no action
# queued. Any other is shown every frame.
_QUEUEING = {"act", "diffusion", "pi0", "pi0_fast", "pi05", "smolvla", "tdmpc", "vqbet"}
_MEMORIES = ("use_visual_memory", "use_proprioceptive_memory")


class Checkpoint(NamedTuple):
    """A policy, its processors, and the state of the random generators with which it begins to play."""

    policy: Any
    preprocessor: Any
    postprocessor: Any
    generators: dict[str, Any]


def load_checkpoint(source: str, seed: int, settings: Mapping[str, Any]) -> Checkpoint:
    """Load a folder or a repository of the Hub.

    Args:
        source: Its path or its name.
        seed: As `lerobot-eval --seed`. The weights are initialised after seeding there too, so the noise is the same.
        settings: Fields of the policy's config, and maybe a `rename_map` in place of the one that it was trained with.
    """
    fields = {name: value for name, value in settings.items() if name != "rename_map"}
    register_third_party_plugins()
    try:
        config = _config(source, fields)
        with seeded_context(seed % 2**32):
            policy = make_policy(config, env_cfg=JaxenvsConfig()).eval()
            overrides = {"device_processor": {"device": str(config.device)}}
            if "rename_map" in settings:
                overrides["rename_observations_processor"] = {"rename_map": settings["rename_map"]}
            before, after = make_pre_post_processors(config, source, preprocessor_overrides=overrides)
            generators = get_rng_state()
    except (DraccusException, SafetensorError, ImportError, KeyError, RuntimeError, ValueError) as error:
        cause = f" {error.__cause__}" if isinstance(error, DraccusException) and error.__cause__ else ""
        raise ValueError(f"{source} cannot be loaded as a LeRobot checkpoint: {error}{cause}") from error
    if torch.device(config.device).type == "cuda":  # as `lerobot-eval` sets them
        torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    bind_relative_anchor(policy, before)
    return Checkpoint(policy, before, after, generators)


def _config(source: str, fields: Mapping[str, Any]) -> Any:
    config = PreTrainedConfig.from_pretrained(source)
    for name in fields:
        check_choice("setting of the policy", name, [*vars(config), "rename_map"])
    if fields:
        words = [f"--{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in fields.items()]
        config = PreTrainedConfig.from_pretrained(source, cli_overrides=words)
    if config.type in _QUEUEING and hasattr(config, "pretrained_backbone_weights"):
        config.pretrained_backbone_weights = None  # they would be downloaded, only to be overwritten
    return config


class LeRobotPlayer(HostPlayer):
    """Shows a checkpoint the features that its config names.

    Its images have the size that it was trained on, unless the task has pixel observations or a size of its own.
    """

    def __init__(self, checkpoint: Checkpoint, env: Env) -> None:
        self._policy, self._preprocessor, self._postprocessor, self._generators = checkpoint
        self._config = config = self._policy.config
        if (given := tuple(config.output_features[ACTION].shape)) != env.action_space.shape:
            raise ValueError(
                f"The checkpoint gives actions of shape {given}, and the task takes {env.action_space.shape}. Choose "
                "the task and the `control` that its dataset was recorded with."
            )
        renamed = {
            new: old for step in self._preprocessor.steps for old, new in getattr(step, "rename_map", {}).items()
        }
        features = {
            renamed.get(name, name): feature
            for name, feature in config.input_features.items()
            if not name.startswith(f"{OBS_IMAGES}.empty_camera_")
        }
        shown, self._cameras, self._vectors = _view(env, features)
        super().__init__(env, shown(env))
        self.history = config.n_obs_steps
        self._queues = config.type in _QUEUEING and not any(getattr(config, name, False) for name in _MEMORIES)

    def reset(self, progress: Progress) -> None:
        for part in (self._policy, self._preprocessor, self._postprocessor):
            part.reset()
        self._sentences = told(self.env, progress)

    def reseed(self, seed: int) -> None:
        with seeded_context(seed % 2**32):
            self._generators = get_rng_state()

    def queued(self) -> int:
        return self._policy.count_queued_actions() if self._queues else 0

    def act(self, progress: Progress, obs: Observation | None) -> np.ndarray:
        device = torch.device(self._config.device).type
        with self._own_noise(), torch.no_grad(), torch.autocast(device, enabled=self._config.use_amp):
            if obs is not None:
                arrays = {name: obs["pixels"][camera] for name, camera in self._cameras.items()}
                arrays |= {name: obs[entry] for name, entry in self._vectors.items()}
                tensors = prepare_canonical_observation(jax.tree.map(np.array, arrays))
                self._batch = self._preprocessor(tensors | {"task": list(self._sentences)})
            with torch.inference_mode():  # an earlier batch stands in for one that is not read
                output = self._policy.select_action(dict(self._batch))
                action = transition_to_policy_action(policy_output_to_transition(output))
            return self._postprocessor(action).float().numpy(force=True)

    @contextlib.contextmanager
    def _own_noise(self) -> Iterator[None]:
        """Lend the global random generators to the policy, and then give them back as they were."""
        others = get_rng_state()
        set_rng_state(self._generators)
        try:
            yield
        finally:
            self._generators = get_rng_state()
            set_rng_state(others)


def _view(env: Env, features: Mapping[str, Any]) -> tuple[Shown, dict[str, str], dict[str, str]]:
    """Return the observation for these features, the camera of each image among them, and each vector's entry."""
    task: Any = env.unwrapped
    offered = {f"{OBS_IMAGES}.{camera}": camera for camera in task.camera_names}
    offered |= {OBS_IMAGE: task.cameras[0]} if task.camera_names else {}
    for name in features:
        if name not in (known := [*offered, OBS_STATE, OBS_ENV_STATE]):
            raise ValueError(
                f"The checkpoint reads {name}, and the task has: {', '.join(known)}. If one of those is meant, give "
                "the policy the setting rename_map."
            )
    cameras = {name: offered[name] for name, feature in features.items() if feature.type is FeatureType.VISUAL}
    own_size = not (registered := name_of(task)) or task.image_size != make(registered).image_size
    images = tuple(
        (camera, task.image_size if own_size else tuple(features[name].shape[1:])) for name, camera in cameras.items()
    )

    # A dataset's "environment_state" may be the task's, that of another obs_type such as keypoints, or the whole state.
    others = [name for name in task.obs_types if "pixels" not in name]
    shapes, wanted = [], {name: tuple(features[name].shape) for name in features.keys() - cameras.keys()}
    for entry, obs_type in [*(("environment_state", name) for name in (None, *others)), ("state", None)]:
        vectors = {name: "agent_pos" if name == OBS_STATE else entry for name in sorted(wanted)}
        space: Any = Shown((), tuple(vectors.values()), obs_type).observation_space(env) if vectors else {}
        shapes.append({name: space[entry].shape for name, entry in vectors.items()})
        if shapes[-1] == wanted:
            return Shown(images, tuple(vectors.values()), obs_type), cameras, vectors
    raise ValueError(f"The checkpoint reads the shapes {wanted}, and the task has {shapes[0]}.")
