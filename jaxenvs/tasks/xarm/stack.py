"""Stacking two cubes with the xArm."""

from typing import Any

import jax
import jax.numpy as jnp
import mujoco

import jaxenvs
from jaxenvs.arithmetic import norm, product
from jaxenvs.robots.xarm import scripting
from jaxenvs.robots.xarm.demonstrating import GRASP, styled

WIDTH = 0.04
RESTING = jaxenvs.robots.Xarm.table_height + WIDTH / 2


@jaxenvs.register("xarm_stack")
class Stack(jaxenvs.RobotTask):
    """Put a red 40 mm cube on a blue one, and let go. This task has no reference package.

    Observation: `agent_pos` (4) is the point between the fingers and the knuckle's angle, and `agent_vel` its rate.
    `environment_state` (14) is the red cube's pose and then the blue one's, in the world frame.

    Action: the hand's move along x, y and z in units of about 46 mm, and the grip from -1 (open) to 1 (close).

    Reward: 1 on success, and otherwise 0. Success is the red cube lying still on the blue one, which stands on the
    table, while the arm touches neither.

    End: on success, or truncated after 100 steps.

    Spawn (14): the two poses. The cubes stand on the table, at least 70 mm apart.
    """

    robot = jaxenvs.robots.Xarm()
    instruction = "Stack the red cube on the blue cube."
    contacts = (("red", "blue"), ("blue", "table"), ("red", "arm"), ("blue", "arm"))
    reward_range = (0, 1)
    episode_length = 100

    def build(self, spec: mujoco.MjSpec) -> None:
        self.robot.add_object(spec, "red", size=[WIDTH / 2] * 3, rgba=[0.9, 0.1, 0.1, 1])
        self.robot.add_object(spec, "blue", size=[WIDTH / 2] * 3, rgba=[0.1, 0.25, 0.9, 1])

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        red, blue = scripting.scatter(key, 2, (1.35, 0.18, RESTING), (1.58, 0.42, RESTING), spacing=0.07)
        return self.pack_spawn(red=red, blue=blue)

    def score(self, world: jaxenvs.World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        offset = self.position(world, "red") - self.position(world, "blue")
        width = self.sized(world, WIDTH)
        on_top = (norm(offset[:2]) < width / 2) & (jnp.abs(offset[2] - width) < 0.004)
        supported = self.touching(world, "red", "blue") & self.touching(world, "blue", "table")
        released = ~self.touching(world, "red", "arm") & ~self.touching(world, "blue", "arm")
        success = on_top & supported & released & scripting.is_still(self.velocity(world, "red"))
        return success, success

    def progress(self, obs: jaxenvs.Observation) -> jax.Array:
        """Reach the red cube, grip it, carry it over the blue one, and let go there."""
        return scripting.placing_progress(obs, *self.job(obs), self.width(obs))

    def expert(self, carry: Any, obs: jaxenvs.Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Pick up the red cube and set it down on the blue one."""
        return carry, scripting.pick_and_place(obs, *self.job(obs), self.width(obs))

    @property
    def demonstrator(self) -> jaxenvs.Demonstrator:
        return styled(self.expert, self.named, {"agent_pos": GRASP, "blue": (0.003, 0.003, 0)}, withdraws=True)

    def job(self, obs: jaxenvs.Observation) -> tuple[jax.Array, jax.Array]:
        """Return where the red cube is, and where it is to be."""
        seen = self.named(obs)
        return seen["red"][:3], seen["blue"][:3] + product(self.width(obs), scripting.UP)

    def width(self, obs: jaxenvs.Observation) -> Any:
        """Return the cubes' width, which the blue one's height shows."""
        return self.seen_side(WIDTH, self.named(obs)["blue"][2] - self.robot.table_height)
