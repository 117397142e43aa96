"""Learn xarm_reach with Flax and Optax, as one compiled function: `python examples/flax_training.py`.

The method is PPO without a critic: an action is judged against what the other worlds earned from the same step on.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.training.train_state import TrainState
from jax.scipy.stats import norm

import jaxenvs

WORLDS, HORIZON, UPDATES, EPOCHS = 64, 20, 30, 10
NOISE, DISCOUNT, CLIP = 0.3, 0.7, 0.2

env = jaxenvs.make("xarm_reach", reward="dense")


class Actor(nn.Module):
    @nn.compact
    def __call__(self, state: jax.Array) -> jax.Array:
        hidden = nn.tanh(nn.Dense(64)(5 * state))  # from metres to numbers near 1
        return nn.Dense(env.action_space.shape[0], kernel_init=nn.initializers.zeros)(hidden)


def play(params: Any, keys: jax.Array, noise: float) -> jaxenvs.Rollout:
    """Run one episode for each key."""

    def policy(carry: None, obs: dict[str, jax.Array], key: jax.Array) -> tuple[None, jax.Array]:
        mean = Actor().apply(params, obs["environment_state"])
        return carry, mean + noise * jax.random.normal(key, mean.shape)

    return jax.vmap(lambda key: jaxenvs.rollout(env, policy, key, HORIZON))(keys)


def update(learner: TrainState, key: jax.Array) -> tuple[TrainState, jax.Array]:
    """Collect a batch of episodes and learn from it. Arrays are (world, step, ...)."""
    run = play(learner.params, jax.random.split(key, WORLDS), NOISE)
    seen = jnp.hstack([run.first.obs["environment_state"][:, None], run.steps.obs["environment_state"][:, :-1]])
    # Gains in reward, unlike rewards, do not depend on how far from its goal a world began.
    gains = jnp.diff(run.steps.reward, prepend=run.steps.reward[:, :1])
    delay = jnp.arange(HORIZON)[:, None] - jnp.arange(HORIZON)
    advantage = jax.nn.standardize(gains @ jnp.tril(DISCOUNT**delay), axis=0)

    def log_prob(params: Any) -> jax.Array:
        return norm.logpdf(run.actions, learner.apply_fn(params, seen), NOISE).sum(-1)

    def loss(params: Any) -> jax.Array:
        ratio = jnp.exp(log_prob(params) - log_prob(learner.params))
        return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantage).mean()

    def epoch(index: int, state: TrainState) -> TrainState:
        return state.apply_gradients(grads=jax.grad(loss)(state.params))

    return jax.lax.fori_loop(0, EPOCHS, epoch, learner), run.steps.reward.mean()


@jax.jit
def train(key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return each update's mean reward, and the last policy's success rate on fresh starts."""
    init_key, train_key, test_key = jax.random.split(key, 3)
    params = Actor().init(init_key, env.observation_space.sample(init_key)["environment_state"])
    learner = TrainState.create(apply_fn=Actor().apply, params=params, tx=optax.adam(3e-3))
    learner, rewards = jax.lax.scan(update, learner, jax.random.split(train_key, UPDATES))
    test = play(learner.params, jax.random.split(test_key, WORLDS), noise=0)
    return rewards, test.steps.info["is_success"].any(axis=1).mean()


if __name__ == "__main__":
    rewards, success = train(jax.random.key(0))
    print(f"mean reward {rewards[0]:.2f} at first and {rewards[-1]:.2f} at last, success {success:.0%}")
