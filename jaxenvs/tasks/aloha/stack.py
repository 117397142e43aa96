"""Stack two cubes with ALOHA. It has no reference package."""

from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

import jaxenvs
from jaxenvs import Observation, World, sample_style
from jaxenvs.arithmetic import between, norm, product
from jaxenvs.robots.aloha import RIGHT, strokes
from jaxenvs.robots.aloha.demonstrating import GRIP_SECONDS, Grasp, facing
from jaxenvs.robots.aloha.poses import compose, pose, shifted
from jaxenvs.robots.aloha.scripting import CUBE_WIDTH, DOWN, Arm, Pose, Z
from jaxenvs.robots.aloha.strokes import Hand, Stroke, Style
from jaxenvs.robots.aloha.widths import widened
from jaxenvs.shaping import blend, nearness, ramp

SIDE = 0.04  # of a cube, in metres

# Each cube's x, its distance in y from the arms' line, and its turn. They lie on either side of that line.
LOWEST, HIGHEST = np.array([[0, 0.05, -np.pi / 4], [0.2, 0.12, np.pi / 4]], np.float32)

PARKED = np.array([0, -0.96, 1.16, 0, -0.3, 0, 0.1], np.float32)

# How a demonstration sets the cube down and leaves it, and where the idle left gripper drifts meanwhile.
STACKING = {
    "offset": ((-0.004, -0.004, 0), (0.004, 0.004, 0.002)),
    "turn": ((-0.15, 0, 0), (0.15, 0, 0)),
    "descent": (0.08, 0.13),
    "retreat": ((-0.13, 0, 0), (-0.08, 0, 0)),
    "drift": ((-0.03, -0.04, -0.04), (0.02, 0.04, 0.02)),
    "drift_angles": ((-0.08, -0.15, -0.2), (0.08, 0.05, 0.2)),
    "idle_opening": (0.1, 0.6),
}


@jaxenvs.register("aloha_stack")
class Stack(jaxenvs.RobotTask):
    """Put the red cube on the blue one, and let go.

    Observation: ALOHA's. `environment_state` (14) is the poses of the 40 mm cubes "red" and "blue".

    Action: ALOHA's.

    Reward: 1 while a gripper grasps the red cube, 2 while it does so off the table, 3 while that cube is on top of the
    blue one, and 4 on success. That is when it rests there, no arm touches either, and the blue one is on the table.

    End: terminated on success, truncated after 400 steps.

    Spawn (14): both poses.
    """

    robot = jaxenvs.robots.Aloha()
    instruction = "Stack the red cube on the blue cube."
    reward_range = (0, 4)

    def build(self, spec: mujoco.MjSpec) -> None:
        self.robot.add_object(spec, "red", size=[SIDE / 2] * 3, rgba=[1, 0, 0, 1])
        self.robot.add_object(spec, "blue", size=[SIDE / 2] * 3, rgba=[0, 0, 1, 1])

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        draws = jax.random.uniform(key, (7,), jnp.float32)

        def pose(shares: jax.Array, on_the_left: jax.Array) -> jax.Array:
            x, y, turn = between(LOWEST, HIGHEST, shares)
            y = 0.5 + jnp.where(on_the_left, y, -y)
            return jnp.array([x, y, SIDE / 2, jnp.cos(turn / 2), 0, 0, jnp.sin(turn / 2)], jnp.float32)

        return self.pack_spawn(red=pose(draws[:3], draws[6] < 0.5), blue=pose(draws[3:6], draws[6] >= 0.5))

    def score(self, world: World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        side = self.sized(world, SIDE)
        gap = self.position(world, "red") - self.position(world, "blue") - product(side, Z)
        on_top = (norm(gap[:2]) < side / 2) & (jnp.abs(gap[2]) < 0.003) & self.touching(world, "red", "blue")
        touched = jnp.stack([self.touching(world, cube, arm) for cube in ("red", "blue") for arm in self.robot.arms])
        velocity = self.velocity(world, "red")
        still = (norm(velocity[:3]) < 0.01) & (norm(velocity[3:]) < 0.2)
        success = on_top & still & ~touched.any() & self.touching(world, "blue", "table")
        grasped = self.grasps(world, "red", "left_arm") | self.grasps(world, "red", "right_arm")
        aloft = grasped & ~self.touching(world, "red", "table")
        return jnp.select([success, on_top, aloft, grasped], [4, 3, 2, 1]), success

    def progress(self, obs: Observation) -> jax.Array:
        """Lift the red cube with the right gripper, bring it onto the blue one, and open."""
        red, blue = self.named(obs)["red"][:3], self.named(obs)["blue"][:3]
        side, width = self._sizes(blue)
        arm, distance = Arm("right_arm", obs), norm(red - blue - product(side, Z))
        picking, held = arm.picking(red, width)
        placed = ramp(distance, 0.03, 0.01)  # from here on, letting go must not cost what carrying earned
        carrying = jnp.maximum(held * nearness(distance, 0.2, 0.05), placed)
        released = placed * ramp(arm.joints[6], width, 0.9)
        return blend((0.5, jnp.maximum(picking, placed)), (0.35, carrying), (0.15, released))

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """With the right arm, pick the red cube up, carry it over the blue one, lower it and open."""
        red, blue = self.named(obs)["red"], self.named(obs)["blue"]
        side, width = self._sizes(blue)
        arm, top = Arm("right_arm", obs), blue[:3] + product(side, Z)
        astray = norm((red[:3] - top)[:2])
        over = top + product(jnp.clip(product(3, astray - 0.004), 0, 0.05) - 0.002, Z)
        way = (over - red[:3]).at[:2].multiply(ramp(red[2] - blue[2], 0.01, side))  # up before across
        carrying = arm.move(Pose(arm.pose.position + way, DOWN, arm.pose.roll), True)
        placed = (astray < 0.012) & (jnp.abs(red[2] - top[2]) < 0.001)
        picking = jnp.where(arm.holds(red[:3], width), carrying, arm.pick(red, symmetry=np.pi / 2))
        leaving = arm.move(Pose(red[:3] + jnp.where(arm.joints[6] > 0.85, 0.08, 0.005) * Z, DOWN, arm.pose.roll), False)
        return carry, jnp.concatenate([PARKED, jnp.where(placed, leaving, picking)])

    @property
    def demonstrator(self) -> jaxenvs.Demonstrator:
        def stacked(obs: Observation) -> jax.Array:
            return self.named(obs)["red"][2] > 2 * self.named(obs)["blue"][2]

        return strokes.demonstrator(self._style, self._script, stacked)

    def _style(self, obs: Observation, key: jax.Array) -> Style:
        grasp_key, key = jax.random.split(key)
        style, red, blue = sample_style(key, STACKING), self.named(obs)["red"], self.named(obs)["blue"]
        on_top = compose(facing(RIGHT, blue, np.pi / 2), pose(style["offset"], style["turn"]))
        return style | {"grasp": Grasp.sample(grasp_key, RIGHT, red, np.pi / 2), "on_top": on_top}

    def _script(self, style: Style, obs: Observation, left: Hand, right: Hand) -> list[list[Stroke]]:
        grasp, red, blue = style["grasp"], self.named(obs)["red"], self.named(obs)["blue"]
        top = compose(blue, style["on_top"]).at[2].add(2 * blue[2])
        stacking = [
            *grasp.pick(right, red),
            grasp.lift(2.0, right, red, top)._replace(arrive=product(style["descent"], Z)),
            Stroke(GRIP_SECONDS, right.start, grasp.style["opening"]),
            Stroke(0.8, shifted(right.start, style["retreat"]), grasp.style["opening"]),
        ]
        return [
            [Stroke(3, compose(left.start, pose(style["drift"], style["drift_angles"])), style["idle_opening"])],
            stacking,
        ]

    def _sizes(self, blue: jax.Array) -> tuple[Any, Any]:
        """Return a cube's side, which the blue one's height shows, and what a gripper reads that has closed on it."""
        side = self.seen_side(SIDE, blue[2])
        return side, widened(CUBE_WIDTH, side - SIDE) if self.resizes else CUBE_WIDTH
