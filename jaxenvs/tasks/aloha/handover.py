"""Hand a cube from one gripper to the other. It has no reference package."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

import jaxenvs
from jaxenvs import Observation, World
from jaxenvs.arithmetic import between, norm
from jaxenvs.robots.aloha.demonstrating import handing_over
from jaxenvs.robots.aloha.scripting import CUBE_WIDTH, Arm, hand_over, offering
from jaxenvs.shaping import blend, nearness, ramp

LOWEST, HIGHEST = np.array([[0, 0.4, 0.02], [0.2, 0.6, 0.02]], np.float32)
ALOFT = 0.05  # the height of the cube's centre, in metres
HOLD_STEPS = 25


@jaxenvs.register("aloha_handover")
class Handover(jaxenvs.RobotTask):
    """Lift a cube with the right gripper, pass it to the left, and hold it with that alone for half a second.

    Observation: ALOHA's. `environment_state` (9) is the pose of the 40 mm "cube"; "lifted", which is 1 once the right
    gripper has held it aloft and until it touches the table again; and "held", the steps for which the left has then
    held it alone, as a share of 25.

    Action: ALOHA's.

    Reward: 1 while the right gripper grasps the cube, 2 once it is lifted, 3 while the left gripper then grasps it,
    and 4 on success.

    End: terminated on success, truncated after 400 steps.

    Spawn (7): the cube's pose.
    """

    robot = jaxenvs.robots.Aloha(max_contacts=64, max_rows=256)
    instruction = "Pick up the cube with the right arm and hand it over to the left arm."
    memory: ClassVar[Mapping[str, float]] = {"lifted": 0, "held": 0}
    reward_range = (0, 4)

    def build(self, spec: mujoco.MjSpec) -> None:
        self.robot.add_object(spec, "cube", size=[0.02] * 3, rgba=[1, 0, 0, 1])

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        return self.pack_spawn(cube=between(LOWEST, HIGHEST, jax.random.uniform(key, (3,), jnp.float32)))

    def state_parts(self, world: World) -> dict[str, jax.Array]:
        return super().state_parts(world) | {"held": world.memory["held"] / HOLD_STEPS}

    def remember(self, world: World) -> dict[str, jax.Array]:
        dropped = self.touching(world, "cube", "table")
        aloft = ~dropped & (self.position(world, "cube")[2] > ALOFT + (self.sized(world, 0.02) - 0.02))
        lifted = ~dropped & ((world.memory["lifted"] > 0) | (aloft & self.grasps(world, "cube", "right_arm")))
        alone = self.grasps(world, "cube", "left_arm") & ~self.touching(world, "cube", "right_arm")
        held = jnp.where(lifted & aloft & alone, jnp.minimum(world.memory["held"] + 1, HOLD_STEPS), 0)
        return {"lifted": lifted, "held": held}

    def score(self, world: World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        lifted, success = world.memory["lifted"] > 0, world.memory["held"] == HOLD_STEPS
        left, right = (self.grasps(world, "cube", arm) for arm in ("left_arm", "right_arm"))
        return jnp.select([success, lifted & left, lifted, right], [4, 3, 2, 1]), success

    def progress(self, obs: Observation) -> jax.Array:
        """Offer the cube, close the left gripper on it, take the right one away, and wait."""
        seen = self.named(obs)
        cube, left, right = seen["cube"][:3], Arm("left_arm", obs), Arm("right_arm", obs)
        around = nearness(jnp.maximum(norm(left.gripper_position - cube) - 0.02, 0), 0.02)
        closed = ramp(left.joints[6], 1, CUBE_WIDTH + 0.03) * ramp(left.joints[6], 0, 0.8 * CUBE_WIDTH)
        taken = seen["lifted"] * around * closed
        released = blend((0.6, ramp(right.joints[6], CUBE_WIDTH, 0.9)), (0.4, ramp(right.distance(cube), 0, 0.06)))
        offered = jnp.maximum(offering(obs, cube), taken)  # letting go must not cost what offering earned
        return blend((0.6, offered), (0.1, taken), (0.15, taken * released), (0.15, seen["held"]))

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        return carry, hand_over(obs, self.named(obs)["cube"], self.size_range[1])

    @property
    def demonstrator(self) -> jaxenvs.Demonstrator:
        return handing_over(lambda obs: self.named(obs)["cube"])
