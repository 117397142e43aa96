"""A task small enough to work out by hand, and helpers that run it."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import spaces
from jaxenvs.rendering import Picture
from jaxenvs.tasks.base import Task, Transition
from tests.helpers import quick_jit

KEY = jax.random.PRNGKey(7)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Toy(Task):
    """A point that jumps to its target. The reward is the step's number, and success is being at x >= 9."""

    obs_types = ("state", "pixels", "pixels_agent_pos")
    camera_names = ("top", "side")
    spawn_size = 2
    absolute_actions = True
    reward_range = (0, 1000)
    action_space = spaces.Box([0, -2], [10, 2])

    image_size: tuple[int, int] = (5, 6)
    succeed_at: int = -1

    def draw_spawn(self, key):
        return jax.random.uniform(key, (2,), jnp.float32)

    def begin(self, spawn):
        return {"position": spawn, "clock": jnp.zeros(1, jnp.float32)}

    def simulate(self, world, action):
        clock = world["clock"] + 1
        success = (action[0] >= 9) | (clock[0] == self.succeed_at)
        return Transition({"position": action, "clock": clock}, clock[0], success)

    def measure(self, world):
        position, clock = world["position"], world["clock"]
        return {"agent_pos": position, "agent_vel": 2 * position, "environment_state": clock}

    def read_physics(self, world):
        return world["position"], world["clock"]

    def write_physics(self, world, qpos, qvel):
        return {"position": qpos, "clock": qvel}

    def draw(self, world, camera, size, depth):
        return Picture((self.pattern() + world["clock"][0]).astype(jnp.uint8))

    def pattern(self):
        return np.arange(np.prod(self.image_size) * 3, dtype=np.float32).reshape(*self.image_size, 3) % 200


def play(env, actions, key=KEY, spawn=None):
    """Return what `reset` and then each action gave, stacked over time, as NumPy arrays. Actions may be a batch."""

    def run(key, actions):
        state, first = env.reset(key, spawn)
        _, steps = jax.lax.scan(env.step, state, actions)
        return jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), first, steps)

    actions = np.asarray(actions, np.float32)
    alone = actions.ndim == len(env.action_space.shape) + 1
    return jax.device_get(quick_jit(run if alone else jax.vmap(run, (None, 0)))(key, actions))


def idle(count):
    return np.ones((count, 2))
