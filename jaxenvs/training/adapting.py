"""A task as a network meets it, through the task's `policy_adapter`."""

import dataclasses

import jax

from jaxenvs import spaces
from jaxenvs.core import Env, State
from jaxenvs.core.adapters import Adapter
from jaxenvs.runners.inspection import state_shapes
from jaxenvs.tasks.base import Task
from jaxenvs.transforms import ActionTransform, MapObservation


def adapted(task: Task) -> Env:
    """Return a task with the "state" observation as one that shows the network's input and takes its output."""
    adapter = task.policy_adapter
    return MapObservation(lambda obs: {"state": adapter.features(obs)})(_AdaptAction(adapter)(task))


def difference(env: Task, own: Task) -> str | None:
    """Return what `env` has that a policy of the task `own` cannot play with, if anything."""
    controls = [getattr(task, "control", None) for task in (env, own)]
    if controls[0] != controls[1]:
        return f"control={controls[0]!r}, not {controls[1]!r}"
    if env.action_space != own.action_space:
        return "other actions"
    return "another state observation" if state_shapes(env) != state_shapes(own) else None


@dataclasses.dataclass(frozen=True)
class _AdaptAction(ActionTransform):
    adapter: Adapter

    def action_space(self, env: Env) -> spaces.Box:
        return spaces.Box(-1, 1, (self.adapter.outputs,))

    def convert(self, env: Env, state: State, action: jax.Array) -> jax.Array:
        return self.adapter.action(env.state_obs(state), action)
