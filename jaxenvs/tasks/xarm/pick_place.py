"""Carrying a cube to a goal with the xArm, with what hindsight replay needs."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

import jaxenvs
from jaxenvs.arithmetic import between, product
from jaxenvs.robots.xarm import scripting
from jaxenvs.robots.xarm.demonstrating import GRASP, styled

WIDTH = 0.04
RESTING = jaxenvs.robots.Xarm.table_height + WIDTH / 2
TOLERANCE = 0.03


@jaxenvs.register("xarm_pick_place")
class PickPlace(jaxenvs.RobotTask):
    """Bring a red 40 mm cube to a goal, which cameras show as a green ball. This task has no reference package.

    Observation: `agent_pos` (4) is the point between the fingers and the knuckle's angle, and `agent_vel` its rate.
    `environment_state` (10) is the cube's pose and then the goal, in the world frame. `achieved_goal` (3) is the cube's
    position again, and `desired_goal` (3) the goal.

    Action: the hand's move along x, y and z in units of about 46 mm, and the grip from -1 (open) to 1 (close).

    Reward: 0 on success, and otherwise -1. Success is the cube's centre within 30 mm of the goal. `compute_reward`
    gives the reward for any other goal.

    End: truncated after 50 steps. Success does not end it, so that an episode is as valid for any other goal.

    Spawn (10): the cube's pose on the table, and the goal, at least 70 mm away. Half of the goals are on the table,
    and the others 50 to 200 mm above it.
    """

    robot = jaxenvs.robots.Xarm()
    instruction = "Bring the red cube to the green ball."
    spawn_parts: ClassVar[dict[str, int]] = {"cube": 7, "goal": 3}
    contacts = ()
    reward_range = (-1, 0)
    episode_length = 50
    terminate_on_success = False

    def build(self, spec: mujoco.MjSpec) -> None:
        self.robot.add_object(spec, "cube", size=[WIDTH / 2] * 3, rgba=[0.9, 0.1, 0.1, 1])
        spec.worldbody.add_site(name="goal", size=[0.025] * 3, rgba=[0.1, 0.8, 0.1, 1])

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        place_key, height_key = jax.random.split(key)
        cube, goal = scripting.scatter(place_key, 2, (1.35, 0.18, RESTING), (1.58, 0.42, RESTING), spacing=0.07)
        aloft, share = jax.random.uniform(height_key, (2,), jnp.float32)
        height = jnp.where(aloft < 0.5, between(0.05, 0.2, share), 0)
        return self.pack_spawn(cube=cube, goal=goal[:3].at[2].add(height))

    def spawned(self, world: jaxenvs.World) -> dict[str, jax.Array]:
        """Return the spawn's parts, with the goal as much higher as the centre of a resting cube is."""
        parts = super().spawned(world)
        if self.resizes:
            parts["goal"] = parts["goal"].at[2].add(self.sized(world, WIDTH / 2) - WIDTH / 2)
        return parts

    def measure(self, world: jaxenvs.World) -> dict[str, jax.Array]:
        parts = self.state_parts(world)
        return super().measure(world) | {"achieved_goal": parts["cube"][:3], "desired_goal": parts["goal"]}

    def score(self, world: jaxenvs.World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        reward = goal_reward(self.position(world, "cube"), self.position(world, "goal"))
        return reward, reward == 0

    def compute_reward(self, achieved: Any, desired: Any, info: Any = None) -> Any:
        """Return the reward of a step that ends with these goals, unless its physics failed.

        Args:
            achieved: The `achieved_goal` after the step, shaped (..., 3).
            desired: Any goal, in a shape that broadcasts with it. The result is NumPy's unless one of them is JAX's.
            info: Not read.
        """
        if self.reward == "dense":
            raise ValueError(
                "The dense reward also depends on the hand, so goals alone do not give it. "
                'For hindsight replay, make the task with reward="reference".'
            )
        if np.shape(achieved)[-1:] != (3,) or np.shape(desired)[-1:] != (3,):
            raise ValueError(f"Goals must have shape (..., 3), got {np.shape(achieved)} and {np.shape(desired)}.")
        return goal_reward(achieved, desired)

    def progress(self, obs: jaxenvs.Observation) -> jax.Array:
        """Reach the cube, grip it, and carry it to the goal."""
        seen = self.named(obs)
        return scripting.placing_progress(obs, seen["cube"][:3], seen["goal"], WIDTH, release=False)

    def expert(self, carry: Any, obs: jaxenvs.Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Pick up the cube and hold it at the goal."""
        seen = self.named(obs)
        return carry, scripting.pick_and_place(obs, seen["cube"][:3], seen["goal"], WIDTH, release=False)

    @property
    def demonstrator(self) -> jaxenvs.Demonstrator:
        return styled(self.expert, self.named, {"agent_pos": GRASP, "goal": (0.005, 0.005, 0)})


def goal_reward(achieved: Any, desired: Any) -> Any:
    """Return 0 where two positions are within the tolerance and -1 elsewhere, rounded alike in NumPy and JAX."""
    in_jax = isinstance(achieved, jax.Array) or isinstance(desired, jax.Array)
    xp: Any = jnp if in_jax else np
    gap = xp.subtract(*xp.broadcast_arrays(xp.asarray(achieved, np.float32), xp.asarray(desired, np.float32)))
    squares = product(gap, gap) if in_jax else gap * gap
    near = squares[..., 0] + squares[..., 1] + squares[..., 2] <= np.float32(TOLERANCE**2)
    return near.astype(np.float32) - np.float32(1)
