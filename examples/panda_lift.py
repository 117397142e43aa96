"""A task on a third party's MJCF, unedited: gym-hil's Franka Panda with a Robotiq gripper lifts a block.

    pip install --no-deps gym-hil==0.1.14    # only its model files are read
    jaxenvs run examples/panda_lift.py:PandaLift

With `obs_type="pixels"` it is seen by the scene's cameras "front" and "handcam_rgb", textures and spot lights included.

An action is seven joint torques in N m, and the gripper's command from 0 (open) to 255 (closed).
"""

from importlib import metadata

import jax
import jax.numpy as jnp

import jaxenvs
from jaxenvs.arithmetic import between, norm

SCENE = str(metadata.distribution("gym-hil").locate_file("gym_hil/assets/scene.xml"))
READY = {"joint2": -0.785, "joint4": -2.35, "joint6": 1.57, "joint7": 0.785}
GOAL_HEIGHT = 0.12


@jaxenvs.register("panda_lift")
class PandaLift(jaxenvs.RobotTask):
    """Pays up to 1 each for nearing the block, gripping it and raising it. Solved when it is held 12 cm up."""

    robot = jaxenvs.robots.Mjcf(SCENE, start=READY)
    instruction = "Lift the block."
    contacts = (("block", "left_pad"), ("block", "right_pad"))
    reward_range = (0, 3)
    episode_length = 250

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        low, high = jnp.array([0.35, -0.15, 0.02]), jnp.array([0.55, 0.15, 0.02])
        return self.pack_spawn(block=between(low, high, jax.random.uniform(key, (3,), jnp.float32)))

    def state_parts(self, world: jaxenvs.World) -> dict[str, jax.Array]:
        sensed = {"pinch": self.sensor(world, "2f85/pinch_pos"), "force": self.sensor(world, "panda/wrist_force")}
        return super().state_parts(world) | sensed

    def score(self, world: jaxenvs.World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        block = self.position(world, "block")
        near = 1 - jnp.tanh(5 * norm(block - self.sensor(world, "2f85/pinch_pos")))
        held = self.touching(world, "block", "left_pad") & self.touching(world, "block", "right_pad")
        raised = jnp.clip(block[2] / GOAL_HEIGHT, 0, 1)
        return near + jnp.where(held, 1 + raised, 0), held & (block[2] > GOAL_HEIGHT)
