"""Moving xArm's hand, which is welded to a mocap target."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs import spaces
from jaxenvs.arithmetic import product
from jaxenvs.physics import Controls, PhysicsState, Scene
from jaxenvs.robots.base import Controller
from jaxenvs.robots.xarm import drift

NAMES = ("motor_0", "motor_1", "motor_2", "motor_3")  # x, y, z and the gripper, as the public datasets name them
LINKS = tuple(f"link{number}" for number in range(1, 8))

MOVE = 0.05
"""The metres by which an action of 1 sets the mocap target ahead of the hand."""

POINTING_DOWN = np.array([0, 1, 0, 0], np.float32)

# Outside this box the hand is not sent further out.
_LOWEST = np.array([1.25, 0.0, 0.2], np.float32)
_HIGHEST = np.array([1.7, 0.6, 1.2], np.float32)


@dataclasses.dataclass(frozen=True)
class HandMoves(Controller):
    """An action is the hand's move along x, y and z, from -1 to 1 in units of about 46 mm, and then the grip.

    The hand turns halfway to pointing down in each step. The grip is a force, from -1 (open) to 1 (close).

    Attributes:
        gripper: Whether an action has the grip. Otherwise the gripper closes.
        drift_share: How much of `drift.velocity_product` a step shows.
    """

    gripper: bool
    drift_share: float

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES[: 3 + self.gripper]

    def action_space(self, scene: Scene) -> spaces.Box:
        return spaces.Box(-1, 1, (len(self.names),))

    def apply(
        self, scene: Scene, physics: PhysicsState, target: None, action: jax.Array
    ) -> tuple[PhysicsState, Controls, None]:
        def read(sensor: str) -> jax.Array:
            return scene.sensor(physics.sensordata, sensor)

        hand, wrist = read("grasp/position"), read("link7/position")
        blocked = jnp.where(action[:3] > 0, hand > _HIGHEST, hand < _LOWEST)
        move = product(MOVE, jnp.where(blocked, 0, action[:3]))
        axes, joints = (jnp.stack([read(f"{link}/{name}") for link in LINKS]) for name in ("axis", "position"))
        stray = product(self.drift_share, drift.velocity_product(axes, wrist[None] - joints, move))
        grip = jnp.full(2, action[3] if self.gripper else 1, jnp.float32)
        # MuJoCo normalises the quaternion.
        return physics, Controls(grip, wrist + move + stray, read("link7/quaternion") + POINTING_DOWN), None
