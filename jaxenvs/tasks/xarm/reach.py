"""gym-xarm's reach."""

from typing import Any, ClassVar

import jax
import mujoco
import numpy as np

from jaxenvs.arithmetic import norm
from jaxenvs.core import Observation
from jaxenvs.core.demonstrators import Demonstrator
from jaxenvs.robots import Xarm
from jaxenvs.robots.xarm import shapes
from jaxenvs.robots.xarm.demonstrating import styled
from jaxenvs.robots.xarm.scripting import move
from jaxenvs.shaping import nearness
from jaxenvs.tasks.registry import register
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.xarm.base import MOCAP, MOCAP_SPREAD, TABLE_CENTRE, XarmReference, approach
from jaxenvs.tasks.xarm.reference import GymXarm


@register("xarm_reach")
class Reach(XarmReference):
    """Bring the closed hand to a point above the table.

    Reward: minus the distance to the goal, minus 0.15 times the squared move. Success is within 50 mm.

    `environment_state` (14): hand position and velocity; goal; hand minus goal, and its length; the knuckle's angle.

    Spawn (6): mocap position, goal.
    """

    robot = Xarm(file="reach.xml", gripper=False, weld_trims=(0.9, 1.062), max_contacts=24, max_rows=128)
    instruction = "Bring the closed hand to a point above the table."
    reference_package = GymXarm("XarmReach-v0")
    reward_range = (-2.5, 0)
    training_settings: ClassVar = {
        "unroll_length": 10,
        "minibatches": 8,
        "policy_layers": [64, 64],
        "value_layers": [64, 64],
        "discount": 0.9,
        "cpu": {"steps": 102_400, "checkpoint_every": 12_800, "num_envs": 128, "epochs": 8, "learning_rate": 0.002},
        "gpu": {"steps": 1_024_000, "checkpoint_every": 204_800, "num_envs": 1024, "learning_rate": 0.001},
    }
    spawn_centre = np.array([*MOCAP, 1.55, 0.287, 0.58])
    spawn_spread = np.array([*MOCAP_SPREAD, 0.125, 0.125, 0])
    spawn_parts: ClassVar[dict[str, int]] = {"mocap": 3, "goal": 3}
    sensed_starts = True

    def simplify(self, spec: mujoco.MjSpec) -> None:
        if shapes.objects(spec):  # a subclass's
            super().simplify(spec)
        else:
            shapes.add_arm(spec)

    def score(self, world: World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        return approach(self.gripper(world) - self.position(world, "goal"), action)

    def task_parts(self, world: World) -> dict[str, jax.Array]:
        goal = self.position(world, "goal")
        gap = self.gripper(world) - goal
        return {"goal": goal - TABLE_CENTRE, "hand_from_goal": gap, "distance": norm(gap)}

    def progress(self, obs: Observation) -> jax.Array:
        """Close the distance to the goal."""
        return nearness(self.named(obs)["distance"], 0.3)

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Go straight to the goal, slowly enough to keep the action penalty small."""
        return carry, move(-self.named(obs)["hand_from_goal"], speed=0.5)

    @property
    def demonstrator(self) -> Demonstrator:
        return styled(self.expert, self.named, {"hand_from_goal": (0.01, 0.01, 0.01)})
