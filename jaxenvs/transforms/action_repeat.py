"""Several steps of the world for each step of the agent."""

import abc
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs import spaces
from jaxenvs._internal.checks import check_count
from jaxenvs.arithmetic import total
from jaxenvs.core import Env, Limits, Outcome, State, select
from jaxenvs.transforms.base import StatefulTransform, Transform, applied
from jaxenvs.transforms.frame_stack import FrameStack, with_frames
from jaxenvs.transforms.noise import ObservationNoise
from jaxenvs.transforms.observations import ObservationTransform
from jaxenvs.transforms.point_cloud import PointCloud
from jaxenvs.transforms.trees import stacked

_FORGETFUL = [
    kind.observe for kind in (Transform, StatefulTransform, ObservationTransform, ObservationNoise, PointCloud)
]


class MultiStep(Transform, abc.ABC):
    """Base of the transforms that take `n` inner steps, or fewer if the episode ends, and give the last observation.

    Rewards are summed, `is_success` and `physics_fault` are set if they were at any step, and all else comes from the
    last step. The steps before it are observed only as far as an inner transform remembers them.
    """

    n: int

    @abc.abstractmethod
    def inner_action(self, action: jax.Array, index: jax.Array) -> jax.Array:
        """Return the action of one of the inner steps."""

    def reward_limits(self, env: Env) -> Limits:
        low, high = env.reward_limits()
        return jnp.minimum(low, self.n * low), jnp.maximum(high, self.n * high)

    def steps_left(self, env: Env, state: State) -> jax.Array | None:
        left = env.steps_left(state)
        return None if left is None else -(-left // self.n)

    def advance(self, env: Env, state: State, action: jax.Array) -> tuple[State, Outcome]:
        remembered = frames_remembered(env)
        observe_all = remembered is None or 0 < self.n - 1 <= remembered

        def repeat(carry: tuple[State, jax.Array], index: jax.Array) -> tuple[tuple[State, jax.Array], tuple]:
            state, live = carry
            seen = jax.lax.cond(index > 0, lambda: env.observe(state)[0], lambda: state) if observe_all else state
            advanced, outcome = env.advance(seen, self.inner_action(action, index))
            return (select(live, advanced, state), live & ~outcome.done), (state, outcome, live)

        # Made from the action so that, under `shard_map`, it varies over devices as the later flags do.
        live = jnp.ones_like(action, bool, shape=())
        (state, _), (earlier, outcomes, live) = jax.lax.scan(repeat, (state, live), jnp.arange(self.n, dtype=jnp.int32))
        count = live.sum()
        # Only now is it known which steps were the last, and so which frames a stack will show.
        for back in range(0 if observe_all else min(remembered or 0, self.n - 1), 0, -1):
            seen = env.observe(with_frames(_row(earlier, count - back), state))[0]
            state = select(count > back, with_frames(state, seen), state)

        last = _row(outcomes, count - 1)
        info = last.info | {flag: outcomes.info[flag].any(where=live) for flag in ("is_success", "physics_fault")}
        return state, dataclasses.replace(last, reward=total(jnp.where(live, outcomes.reward, 0)), info=info)


@dataclasses.dataclass(frozen=True)
class ActionRepeat(MultiStep):
    """Applies each action `n` times, or until the episode ends, and gives the last observation."""

    n: int

    def __post_init__(self) -> None:
        check_count("n", self.n)

    def inner_action(self, action: jax.Array, index: jax.Array) -> jax.Array:
        return action


@dataclasses.dataclass(frozen=True)
class ActionChunk(MultiStep):
    """Takes `k` actions at once, on a new leading axis, applies them in order and gives one observation.

    Those that remain when the episode ends are dropped.
    """

    k: int

    def __post_init__(self) -> None:
        check_count("k", self.k)

    @property
    def n(self) -> int:  # type: ignore[override]
        """The number of inner steps."""
        return self.k

    def action_space(self, env: Env) -> spaces.Box:
        return stacked(env.action_space, self.k)

    def inner_action(self, action: jax.Array, index: jax.Array) -> jax.Array:
        return action[index]


def frames_remembered(env: Env) -> int | None:
    """Return how many earlier observations can show in one of `env`, or None if only observing them all is right."""
    frames = 0
    for transform in applied(env):
        if isinstance(transform, FrameStack) and type(transform).observe is FrameStack.observe:
            frames += transform.n - 1
        elif type(transform).observe not in _FORGETFUL or (frames and isinstance(transform, MultiStep)):
            return None
    return None if env.unwrapped.remembers else frames


def _row(rows: Any, index: jax.Array) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], rows)
