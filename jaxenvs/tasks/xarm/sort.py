"""Putting the cube that an instruction names in a tray, with the xArm."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

import jaxenvs
from jaxenvs.arithmetic import product
from jaxenvs.robots.xarm import scripting
from jaxenvs.robots.xarm.demonstrating import GRASP, styled

COLORS = {"red": (0.9, 0.1, 0.1, 1), "green": (0.1, 0.7, 0.1, 1), "blue": (0.1, 0.25, 0.9, 1)}
WIDTH = 0.04
TABLE = jaxenvs.robots.Xarm.table_height

# The tray's half width inside, the thickness of its walls, and the heights of its floor and rim above the table.
INSIDE, WALL, FLOOR, RIM = 0.07, 0.012, 0.004, 0.024
IN_TRAY = np.array([1.46, 0.47, TABLE + FLOOR + WIDTH / 2], np.float32)
"""The centre of a cube that lies in the middle of the tray."""


@jaxenvs.register("xarm_sort")
class Sort(jaxenvs.RobotTask):
    """Of three 40 mm cubes, put the one that the instruction names in a tray. This task has no reference package.

    Observation: `agent_pos` (4) is the point between the fingers and the knuckle's angle, and `agent_vel` its rate.
    `environment_state` (24) is the poses of the red, green and blue cubes in the world frame, and then which of them is
    named, one-hot. Pixels do not show that: `info["instruction"]` is the index of the sentence in `instruction`.

    Action: the hand's move along x, y and z in units of about 46 mm, and the grip from -1 (open) to 1 (close).

    Reward: 1 on success, and otherwise 0. Success is the named cube lying still on the tray's floor, untouched by the
    arm, with neither of the others in or over the tray.

    End: on success, or truncated after 100 steps.

    Spawn (22): the three poses, and the choice: 0 for red, 1 for green, 2 for blue. The cubes stand on the table in any
    order, at least 70 mm apart. The tray is fixed.
    """

    robot = jaxenvs.robots.Xarm()
    instruction = tuple(f"Put the {color} cube in the tray." for color in COLORS)
    spawn_parts: ClassVar[dict[str, int]] = dict.fromkeys(COLORS, 7) | {"choice": 1}
    contacts = tuple((color, other) for color in COLORS for other in ("arm", "tray_floor"))
    reward_range = (0, 1)
    episode_length = 100

    def build(self, spec: mujoco.MjSpec) -> None:
        for color, rgba in COLORS.items():
            self.robot.add_object(spec, color, size=[WIDTH / 2] * 3, rgba=rgba)
        # Its boxes reach as far into the table as above it, so that nothing is pressed through them.
        tray = spec.worldbody.add_body(name="tray", pos=[*IN_TRAY[:2], TABLE])
        box = mujoco.mjtGeom.mjGEOM_BOX
        tray.add_geom(name="tray_floor", type=box, size=[INSIDE, INSIDE, FLOOR], rgba=[1, 0.85, 0.3, 1])
        for offset in (INSIDE + WALL / 2, -INSIDE - WALL / 2):
            tray.add_geom(type=box, pos=[offset, 0, 0], size=[WALL / 2, INSIDE + WALL, RIM], rgba=[0.8, 0.6, 0.1, 1])
            tray.add_geom(type=box, pos=[0, offset, 0], size=[INSIDE, WALL / 2, RIM], rgba=[0.8, 0.6, 0.1, 1])

    def draw_spawn(self, key: jax.Array) -> jax.Array:
        place_key, choice_key = jax.random.split(key)
        height = TABLE + WIDTH / 2
        poses = scripting.scatter(place_key, 3, (1.35, 0.16, height), (1.6, 0.3, height), spacing=0.07)
        choice = jax.random.randint(choice_key, (), 0, len(COLORS), jnp.int32)
        return self.pack_spawn(**dict(zip(COLORS, poses, strict=True)), choice=choice)

    def instruction_index(self, world: jaxenvs.World) -> jax.Array:
        return jnp.clip(jnp.round(self.spawned(world)["choice"][0]), 0, len(COLORS) - 1).astype(jnp.int32)

    def state_parts(self, world: jaxenvs.World) -> dict[str, jax.Array]:
        choice = jax.nn.one_hot(self.instruction_index(world), len(COLORS), dtype=jnp.float32)
        return super().state_parts(world) | {"choice": choice}

    def score(self, world: jaxenvs.World, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        def lies(color: str) -> jax.Array:
            released = self.touching(world, color, "tray_floor") & ~self.touching(world, color, "arm")
            return released & scripting.is_still(self.velocity(world, color))

        choice = self.instruction_index(world)
        inside = jnp.stack([over_tray(self.position(world, color)) for color in COLORS])
        success = jnp.stack([lies(color) for color in COLORS])[choice] & inside[choice] & (inside.sum() == 1)
        return success, success

    def progress(self, obs: jaxenvs.Observation) -> jax.Array:
        """Reach the named cube, grip it, carry it over the tray, and let go there. A wrong cube there halves it."""
        cubes, choice = self.cubes(obs)
        middle, width = self.job(cubes)
        room = product(np.array([1, 1, 0], np.float32), INSIDE - width / 2)  # anywhere that the cube fits will do
        place = jnp.clip(cubes[choice], middle - room, middle + room)
        progress = scripting.placing_progress(obs, cubes[choice], place, width)
        return jnp.where(jax.vmap(over_tray)(cubes).at[choice].set(False).any(), progress / 2, progress)

    def expert(self, carry: Any, obs: jaxenvs.Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Pick up the named cube and set it down in the middle of the tray."""
        cubes, choice = self.cubes(obs)
        return carry, scripting.pick_and_place(obs, cubes[choice], *self.job(cubes))

    @property
    def demonstrator(self) -> jaxenvs.Demonstrator:
        return styled(
            self.expert, self.named, {"agent_pos": GRASP, "agent_pos red green blue": (0.015, 0.015, 0)}, withdraws=True
        )

    def job(self, cubes: jax.Array) -> tuple[jax.Array, Any]:
        """Return the centre of a cube in the middle of the tray, and its width, which the lowest one's height shows."""
        width = self.seen_side(WIDTH, cubes[:, 2].min() - TABLE)
        return jnp.asarray(IN_TRAY).at[2].add((width - WIDTH) / 2), width

    def cubes(self, obs: jaxenvs.Observation) -> tuple[jax.Array, jax.Array]:
        """Return the cubes' positions (3, 3), and the index of the one that is named."""
        seen = self.named(obs)
        return jnp.stack([seen[color][:3] for color in COLORS]), jnp.argmax(seen["choice"])


def over_tray(position: jax.Array) -> jax.Array:
    """Return whether a point is in or above the tray, walls included."""
    return (jnp.abs(position[:2] - IN_TRAY[:2]) < INSIDE + WALL).all()
