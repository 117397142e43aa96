"""A task whose episodes can be worked out by hand, and a policy server for it."""

import contextlib
import dataclasses
import threading

import jax
import jax.numpy as jnp
import msgpack
import numpy as np
from websockets.sync.server import serve

from jaxenvs.rendering import Picture
from jaxenvs.tasks.base import Transition
from tests.transforms.toy import Toy

RENDERED = []
"""The step and the seed of each frame that `Walk` has rendered."""


def _painted(worlds, size):
    RENDERED.extend(map(tuple, worlds.reshape(-1, 2).astype(int).tolist()))
    return np.broadcast_to(worlds[..., :1, None, None], (*worlds.shape[:-1], *size, 3)).astype(np.uint8)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Walk(Toy):
    """Seed s starts at x = s % 10. The reward is x - 5, success is x >= 9, and every pixel is the step's number."""

    episode_length = 6
    image_size = (10, 12)
    step_seconds = 0.1
    instruction = "Walk to nine."
    reward_range = (-5, 5)
    reward_stages = (-5, 2, 4)
    randomizable = ("mass", "friction")

    def reference_spawn(self, seed):
        return np.array([seed % 10, 0], np.float32)

    def begin(self, spawn):
        return super().begin(spawn) | {"start": spawn[0]}

    def simulate(self, world, action):
        action = action.at[0].add(-0.5 * len(self.randomize))  # each of them halves a stride
        world = world | {"position": action, "clock": world["clock"] + 1}
        return Transition(world, action[0] - 5, action[0] >= 9)

    def draw(self, world, camera, size, depth):
        shape, seen = jax.ShapeDtypeStruct((*size, 3), np.uint8), jnp.append(world["clock"], world["start"])
        return Picture(
            jax.pure_callback(lambda rows: _painted(np.asarray(rows), size), shape, seen, vmap_method="expand_dims")
        )

    def expert(self, carry, obs, key):
        return carry, stride(obs)


def stride(obs):
    """Go one to the right, which succeeds from x >= 3."""
    return obs["agent_pos"] + np.array([1, 0], np.float32)


def strides(obs):
    """The same, four steps at a time."""
    return obs["agent_pos"][..., None, :] + np.array([[1, 0], [2, 0], [3, 0], [4, 0]], np.float32)


def packed(array):
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def walking(request):
    return {"actions": packed(strides({"agent_pos": request["state"]}).astype(np.float64)), "server_timing": {}}


@contextlib.contextmanager
def serving(answer=walking):
    """Give the address of a server on loopback, and its requests. `answer` gives a dict, a message, or None to die."""
    requests = []

    def unpacked(entries):
        if b"__ndarray__" not in entries:
            return entries
        return np.ndarray(entries[b"shape"], entries[b"dtype"], entries[b"data"])

    def handle(connection):
        connection.send(msgpack.packb({"model": "walker"}))
        for message in connection:
            requests.append(msgpack.unpackb(message, object_hook=unpacked))
            reply = answer(requests[-1] | {"headers": connection.request.headers})
            if reply is None:
                connection.close_socket()
                return
            connection.send(msgpack.packb(reply) if isinstance(reply, dict) else reply)

    with serve(handle, "127.0.0.1", 0, compression=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}", requests
