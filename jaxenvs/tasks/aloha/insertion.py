"""gym-aloha's insertion."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.arithmetic import dot, norm, product, quotient
from jaxenvs.core import Observation, select
from jaxenvs.core.demonstrators import Demonstrator, sample_style
from jaxenvs.robots import Aloha, quaternions
from jaxenvs.robots.aloha import LEFT, RIGHT, strokes
from jaxenvs.robots.aloha.demonstrating import Grasp
from jaxenvs.robots.aloha.poses import compose, pose, relative, shifted
from jaxenvs.robots.aloha.scripting import DOWN, Arm, X, turned
from jaxenvs.robots.aloha.strokes import Hand, Stroke, Style
from jaxenvs.robots.aloha.widths import growth, widened
from jaxenvs.shaping import blend, nearness, ramp
from jaxenvs.tasks.aloha.base import AlohaReference
from jaxenvs.tasks.aloha.reference import GymAloha
from jaxenvs.tasks.registry import register
from jaxenvs.tasks.robot_scene import World
from jaxenvs.tasks.traits import StagedEpisode

# As in the reference, one finger of each gripper counts.
_LEFT, _RIGHT = "left_arm/left_finger", "right_arm/right_finger"

_MEETING = np.array([0, 0.5, 0.15], np.float32)
_PEG_WIDTH, _SOCKET_WIDTH = 0.35, 0.65

# Where along its object a demonstration grasps, where they meet, and how far each is from there before it closes in.
_ALONG = {"offset": ((-0.015, -0.002, -0.003), (0.005, 0.002, 0.003))}
_JOINING = {
    "meeting": (np.add(_MEETING, (-0.04, -0.05, -0.04)), np.add(_MEETING, (0.04, 0.05, 0.03))),
    "turn": ((-0.2, -0.08, -0.1), (0.2, 0.08, 0.1)),
    "apart": ((0.075, 0.075), (0.095, 0.095)),
}


@register("aloha_insertion")
class Insertion(AlohaReference):
    """Pick up a peg with the right arm and a socket with the left, and join them in the air.

    Reward: 1 when both grippers touch their objects, 2 when both are also off the table, 3 when the peg touches the
    socket's walls off the table, and 4 when it touches the pin inside.
    """

    robot = Aloha(file="bimanual_viperx_insertion.xml")
    instruction = "Insert the peg into the socket."
    reference_package = GymAloha("AlohaInsertion-v0", task="insertion")
    contacts = (
        ("peg", _RIGHT),
        ("peg", "table"),
        *((part, other) for part in ("socket", "pin") for other in (_LEFT, "table", "peg")),
    )
    spawn_box = np.array([[[0.1, 0.4, 0.05], [-0.2, 0.4, 0.05]], [[0.2, 0.6, 0.05], [-0.1, 0.6, 0.05]]])
    sensed_starts = True

    def stages(self, world: World) -> list[jax.Array]:
        def walls_touch(part: str) -> jax.Array:  # the socket's count includes its pin
            return self.count_contacts(world, "socket", part) > self.count_contacts(world, "pin", part)

        held = walls_touch(_LEFT) & self.touching(world, "peg", _RIGHT)
        aloft = ~walls_touch("table") & ~self.touching(world, "peg", "table")
        return [held, held & aloft, walls_touch("peg") & aloft, self.touching(world, "pin", "peg")]

    def progress(self, obs: Observation) -> jax.Array:
        """Take and lift both objects, line the peg up with the socket's mouth, and slide it in."""
        peg, socket = self.named(obs)["peg"], self.named(obs)["socket"]
        picking_peg, peg_held = Arm("right_arm", obs).picking(peg[:3], _PEG_WIDTH)
        picking_socket, socket_held = Arm("left_arm", obs).picking(socket[:3], _SOCKET_WIDTH)
        peg_axis, axis = (turned(jnp.asarray(X), thing[3], thing[4:]) for thing in (peg, socket))
        gap = peg[:3] - socket[:3]
        along = dot(gap, axis)
        astray = norm(gap - product(along, axis)) + product(0.06, norm(peg_axis - axis))
        # The peg meets the pin at 100 mm between the centres.
        joining = (nearness(astray, 0.1, 0.02) + nearness(norm(jnp.stack([astray, along - 0.095])), 0.2, 0.03)) / 2
        return blend((0.3, picking_peg), (0.3, picking_socket), (0.4, peg_held * socket_held * joining))

    def expert(self, carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
        """Pick both objects up from above, line them up in the air, and close the gap as they come into line."""
        left, right = Arm("left_arm", obs), Arm("right_arm", obs)
        peg, socket = self.named(obs)["peg"], self.named(obs)["socket"]
        astray = norm((peg - socket)[1:3]) + product(0.1, jnp.abs(peg[2] - _MEETING[2]))
        # The peg enters at 120 mm between the centres, and meets the pin at 100.
        least, most = self.size_range  # the observation does not show the size
        half_gap = jnp.clip(0.047 * least + product(3, astray - 0.004), 0.047 * least, 0.08 * most)
        socket_width, peg_width = widened(_SOCKET_WIDTH, 0.044 * (most - 1)), widened(_PEG_WIDTH, 0.02 * (most - 1))

        def join(arm: Arm, thing: jax.Array, width: Any) -> jax.Array:
            carrying = arm.carry(thing[:3], _MEETING - arm.side * half_gap * X, DOWN)
            return select(arm.holds(thing[:3], width), carrying, arm.pick(thing, symmetry=np.pi))

        return carry, jnp.concatenate([join(left, socket, socket_width), join(right, peg, peg_width)])

    @property
    def demonstrator(self) -> Demonstrator:
        def joined(obs: Observation) -> jax.Array:
            return norm((self.named(obs)["peg"] - self.named(obs)["socket"])[:3]) < 0.11 * self._size(obs)

        return strokes.demonstrator(self._style, self._script, joined)

    def _size(self, obs: Observation) -> jax.Array:
        """Return the objects' size factor, or a little less, as the gripper on the 44 mm socket shows it."""
        return jnp.clip(0.99 + product(growth(_SOCKET_WIDTH, obs["agent_pos"][6]), 1 / 0.044), *self.size_range)

    def _style(self, obs: Observation, key: jax.Array) -> Style:
        socket_key, peg_key, key = jax.random.split(key, 3)
        return sample_style(key, _JOINING) | {
            "socket": Grasp.sample(socket_key, LEFT, self.named(obs)["socket"], np.pi, **_ALONG),
            "peg": Grasp.sample(peg_key, RIGHT, self.named(obs)["peg"], np.pi, **_ALONG),
        }

    def _script(self, style: Style, obs: Observation, left: Hand, right: Hand) -> list[list[Stroke]]:
        socket, peg = (style[name].frame(self.named(obs)[name]) for name in ("socket", "peg"))
        size = self._size(obs)
        tip = quotient(relative(socket, shifted(peg, product(0.06 * X, size)))[:3], size)
        # Outside the socket, whose mouth leaves it 8 mm on each side, the peg all but waits until it is in line.
        haste = jnp.where(tip[0] < 0.058, 1, jnp.maximum(ramp(jnp.abs(tip[1:]).max(), 0.0065, 0.004), 0.05))

        def arm(name: str, hand: Hand, other: Hand, meeting: jax.Array, apart: jax.Array) -> list[Stroke]:
            grasp, thing = style[name], self.named(obs)[name]
            way = product(product(apart - 0.048, size), quaternions.x_axis(meeting[3:]))
            return [
                *grasp.pick(hand, thing),
                grasp.lift(1.6, hand, thing, shifted(meeting, product(-apart * X, size))),
                # By dead reckoning: an arm that made up for each slip would work the peg out of its fingers.
                Stroke(1.1 / haste, hand.start.at[:3].add(way), 0, when=other.strokes >= 3),
            ]

        meeting = pose(style["meeting"], style["turn"])
        return [
            arm("socket", left, right, meeting, style["apart"][0]),
            arm("peg", right, left, compose(meeting, pose(angles=(np.pi, 0, 0))), style["apart"][1]),
        ]

    def staged_episode(self, key: jax.Array, second: jax.Array) -> StagedEpisode:
        """Misjudge the second lifted peg by 15 mm, so that it meets the socket's wall, which earns 3."""
        usual = super().staged_episode(key, second)

        def askew(carry: Any, obs: Observation, key: jax.Array) -> tuple[Any, jax.Array]:
            things = obs["environment_state"]
            seen = jnp.where(second & (things[2] > 0.06), things.at[1].add(0.015), things)
            return usual.policy(carry, obs | {"environment_state": seen}, key)

        return usual._replace(policy=askew)
