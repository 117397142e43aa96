"""The observation of a policy that says for itself what it reads, whatever the task's `obs_type` is."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs import spaces
from jaxenvs._internal.values import replaced
from jaxenvs.core import Env, Observation, State
from jaxenvs.core.seeds import keys
from jaxenvs.rendering import Size
from jaxenvs.transforms import Flatten, Transform
from jaxenvs.transforms.trees import unbounded


@dataclasses.dataclass(frozen=True)
class Shown(Transform):
    """Gives "pixels" by camera, and some vectors. Each is from the environment's own observation if that has it.

    Attributes:
        images: Each camera with its size.
        vectors: Their names. The whole "state" observation stands in for any that the task lacks.
        obs_type: Another of the task's, to take the vectors from.
    """

    images: tuple[tuple[str, Size], ...]
    vectors: tuple[str, ...]
    obs_type: str | None = None

    def observation_space(self, env: Env) -> spaces.Dict:
        return unbounded(jax.eval_shape(lambda: self.observe(env, env.start(keys(0), None)[0])[1]))

    def observe(self, env: Env, state: State) -> tuple[State, Observation]:
        task: Any = env.unwrapped
        state, own = env.observe(state)
        measured: Any = env.state_obs(state)
        sources = measured | own
        if self.obs_type not in (None, task.obs_type):
            other = replaced(task, obs_type=self.obs_type, depth=False, segmentation=False)
            sources |= other.observe(env.task_state(state))[1]
        obs = {name: jnp.ravel(sources.get(name, Flatten().convert(measured)["state"])) for name in self.vectors}

        pixels = own.get("pixels", {})
        pixels = pixels if isinstance(pixels, dict) else {task.cameras[0]: pixels}
        images = {
            camera: pixels[camera] if camera in pixels else env.render(state, camera, size)
            for camera, size in self.images
        }
        for camera, image in images.items():
            if image.dtype != jnp.uint8 or image.shape[2:] != (3,):
                raise ValueError(
                    f"This policy prepares its own images, from uint8 [height, width, 3], but a transform has made "
                    f"{camera}'s {image.dtype} {list(image.shape)}. Leave that out."
                )
        return state, obs | ({"pixels": images} if images else {})
