"""gym-xarm's push."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import dot, norm, product, quotient
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator
from jaxenvs.robots import Xarm
from jaxenvs.robots.xarm.demonstrating import styled
from jaxenvs.robots.xarm.scripting import UP, move, over_and_down
from jaxenvs.shaping import blend, nearness
from jaxenvs.tasks.registry import register
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.xarm.base import CUBE_HEIGHT, MOCAP, MOCAP_SPREAD, XarmReference, approach
from jaxenvs.tasks.xarm.reference import GymXarmWithObject

_HALF = 0.024  # of the cube's side


@register("xarm_push")
class Push(XarmReference):
    """Push a 48 mm cube to a spot on the table with the closed hand.

    Reward: minus the cube's distance to the goal, minus 0.15 times the squared move. Success is within 50 mm.

    `environment_state` (35): hand position and velocity; goal; cube position, quaternion, velocity and spin; hand
    minus goal, hand minus cube, cube minus goal; their three lengths; the knuckle's angle.

    Spawn (9): mocap position, cube position, goal.
    """

    # With ten substeps a pushed cube slides 5% too far, and a policy that never stops is at the goal less often.
    robot = Xarm(file="push.xml", gripper=False, substeps=20, weld_trims=(1, 1.008), max_contacts=32, max_rows=208)
    instruction = "Push a 48 mm cube to a spot on the table with the closed hand."
    reference_package = GymXarmWithObject("XarmPush-v0", object="cube")
    reward_range = (-5, 0)
    training_settings: ClassVar = {"cpu": {"steps": 400_000}}
    spawn_centre = np.array([*MOCAP, 1.405, 0.3, CUBE_HEIGHT, 1.6, 0.2, 0.545])
    spawn_spread = np.array([*MOCAP_SPREAD, 0.08, 0.08, 0, 0.1, 0.1, 0])
    spawn_parts: ClassVar[dict[str, int]] = {"mocap": 3, "cube": 3, "goal": 3}
    standing = "cube"
    sensed_starts = True

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        # Drawn starts are not simulated, so a cube that the settling fingers might land on is set just clear of them.
        spawn = super().draw_spawn(key)
        # A larger one also needs room for the palm.
        growth = _HALF * max(self.size_range[1] - 1, 0)
        return spawn.at[3].max(jnp.where(spawn[2] < 0.755 + 2 * growth, spawn[0] + (0.042 + 1.5 * growth), 0))

    def score(self, world: World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        return approach(self.position(world, "object_site") - self._goal(world), action)

    def task_parts(self, world: World) -> dict[str, jax.Array]:
        return self.carrying_parts(world, "cube", self._goal(world))

    def _goal(self, world: World) -> jax.Array:
        """Return the goal, as far below the cube's centre as it is for a cube of the usual size."""
        goal = self.position(world, "goal")
        return goal.at[2].add(self.sized(world, _HALF) - _HALF) if self.resizes else goal

    def progress(self, obs: Observation) -> jax.Array:
        """Get behind the cube as seen from the goal, and bring the cube there."""
        seen = self.named(obs)
        hand, goal, cube = seen["hand"], seen["goal"], seen["cube"]
        remaining = norm(goal - cube)
        behind = cube - product(0.04, quotient((goal - cube).at[2].set(0), jnp.maximum(remaining, 1e-3)))
        return blend((0.3, nearness(norm(hand - behind), 0.2, 0.05)), (0.7, nearness(remaining, 0.3)))

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Get behind the cube as seen from the goal, over it if need be, and push through its centre."""
        seen = self.named(obs)
        hand, goal, cube = seen["hand"], seen["goal"], seen["cube"]
        remaining = norm((goal - cube)[:2])
        ahead = jnp.append(quotient((goal - cube)[:2], jnp.maximum(remaining, 1e-6)), 0)
        to_cube = cube - 0.01 * UP - hand
        behind = dot(to_cube, ahead)
        aside = (to_cube - product(behind, ahead))[:2]
        lined_up = (behind > 0.02) & (behind < 0.085) & (norm(aside) < 0.02) & (to_cube[2] > -0.015)
        pushing = jnp.append(aside, to_cube[2]) + product(0.025, ahead)
        approaching = over_and_down(to_cube - product(0.065, ahead), clearance=0.06, tolerance=0.015)
        return carry, jnp.where(remaining < 0.02, 0, move(jnp.where(lined_up, pushing, approaching)))

    @property
    def demonstrator(self) -> Demonstrator:
        return styled(self.expert, self.named, {"hand": (0.003, 0.003, 0.003), "goal": (0.01, 0.01, 0)})
