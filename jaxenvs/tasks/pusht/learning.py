"""What a network is shown of PushT, what its outputs mean, and the training settings."""

import jax
import jax.numpy as jnp

from jaxenvs.core import Observation
from jaxenvs.core.adapters import Adapter
from jaxenvs.tasks.pusht import scene

SETTINGS = {
    "unroll_length": 20,
    "discount": 0.98,
    "cpu": {
        "steps": 10_240_000,
        "checkpoint_every": 1_024_000,
        "num_envs": 512,
        "minibatches": 16,
        "epochs": 3,
        "policy_layers": [64, 64, 64],
        "value_layers": [64, 64, 64],
        "curve_episodes": 64,
        "test_episodes": 256,
    },
    "gpu": {
        "steps": 409_600_000,
        "checkpoint_every": 20_480_000,
        "num_envs": 8192,
        "policy_layers": [256, 256, 256],
        "learning_rate": 0.0003,
        "curve_episodes": 512,
    },
}


def _features(obs: Observation) -> jax.Array:
    """The agent and the goal as the T sees them, since a push does the same wherever the T lies."""
    pose, goal = map(scene.centred, scene.poses(obs))
    cos, sin = scene.cos_sin(pose[2])
    vectors = obs["agent_pos"] - pose[:2], goal[:2] - pose[:2], obs["agent_vel"]
    agent, shift, velocity = (jnp.stack(scene.rotate(cos, -sin, *vector)) for vector in vectors)
    turn_cos, turn_sin = scene.cos_sin(goal[2] - pose[2])
    # The last pixels decide success, and would be lost on the arena's scale.
    magnified = jnp.tanh(agent / 50), jnp.tanh(shift / 15), jnp.tanh(5 * turn_sin)
    return jnp.hstack([agent, shift, velocity, turn_cos, turn_sin, *magnified])


def _action(obs: Observation, output: jax.Array) -> jax.Array:
    """A move in the T's frame, growing with the square of the output so that small ones are fine."""
    move = 80 * output * jnp.maximum(jnp.linalg.norm(output), 0.2)
    return obs["agent_pos"] + jnp.stack(scene.rotate(*scene.cos_sin(obs["environment_state"][2]), *move))


ADAPTER = Adapter(_features, _action, 2)
