"""gym-aloha's transfer cube."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core import Observation, select
from jaxenvs.core.demonstrators import Demonstrator
from jaxenvs.robots import Aloha
from jaxenvs.robots.aloha.demonstrating import handing_over
from jaxenvs.robots.aloha.scripting import hand_over, offering
from jaxenvs.tasks.aloha.base import AlohaReference
from jaxenvs.tasks.aloha.reference import GymAloha
from jaxenvs.tasks.registry import register
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.traits import StagedEpisode

# As in the reference, one finger of each gripper counts.
_LEFT, _RIGHT = "left_arm/left_finger", "right_arm/right_finger"


@register("aloha_transfer_cube")
class TransferCube(AlohaReference):
    """Pick up a cube with the right arm and hand it to the left.

    Reward: 1 when the right gripper touches the cube, 2 when it holds it off the table, 3 when the left gripper
    touches it, and 4 when it does so off the table.
    """

    robot = Aloha(file="bimanual_viperx_transfer_cube.xml", max_contacts=64, max_rows=256)
    instruction = "Pick up the cube with the right arm and transfer it to the left arm."
    reference_package = GymAloha("AlohaTransferCube-v0", task="transfer_cube")
    contacts = (("cube", _LEFT), ("cube", _RIGHT), ("cube", "table"))
    spawn_box = np.array([[[0, 0.4, 0.05]], [[0.2, 0.6, 0.05]]])
    sensed_starts = True
    training_settings: ClassVar = {"cpu": {"steps": 1_536_000}}

    def build(self, spec: mujoco.MjSpec) -> None:
        spec.body("box").name = spec.geom("red_box").name = "cube"

    def stages(self, world: World) -> list[jax.Array]:
        left, right, table = (self.touching(world, "cube", part) for part in (_LEFT, _RIGHT, "table"))
        return [right, right & ~table, left, left & ~table]

    def progress(self, obs: Observation) -> jax.Array:
        return offering(obs, self.named(obs)["cube"][:3])

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        return carry, hand_over(obs, self.named(obs)["cube"], self.size_range[1])

    @property
    def demonstrator(self) -> Demonstrator:
        return handing_over(lambda obs: self.named(obs)["cube"])

    def staged_episode(self, key: jax.Array, second: jax.Array) -> StagedEpisode:
        """Turn the second scene half round, so that the left arm takes the cube from the table, which earns 3."""
        usual, spawn = super().staged_episode(key, second), self.draw_spawn(key)

        def opposite(pose: jax.Array) -> jax.Array:  # the cube itself looks the same
            return jnp.concatenate([-pose[:1], 1 - pose[1:2], pose[2:]])

        def left_handed(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
            seen = {"agent_pos": jnp.roll(obs["agent_pos"], 7), "environment_state": opposite(obs["environment_state"])}
            carry, action = usual.policy(carry, select(second, obs | seen, obs), key)
            return carry, jnp.where(second, jnp.roll(action, 7), action)

        return usual._replace(policy=left_handed, spawn=jnp.where(second, opposite(spawn), spawn))
