"""Time our images beside MJX's stock ray caster, and our pixel step beside the reference packages'.

    python -m benchmarks.pixels

Frames show states from all through the expert's episodes, at each task's own size. The stock ray caster draws the
untouched scene with shadows: with one sample a pixel, which is its fastest, and with four, which smooths edges as the
references and we do. The reference packages run under OSMesa, in environments that uv builds from tests/recorders/.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
import warp as wp
from mujoco.mjx.third_party import mujoco_warp as mjw

import jaxenvs
from benchmarks import harness, workloads
from jaxenvs._internal import machine
from jaxenvs.bridges.gymnasium import GymVectorEnv
from jaxenvs.bridges.torch import TorchEnv
from jaxenvs.native.warp_graphs import record

EPISODES = 8
REFERENCE_STEPS = 40
TASKS = ("aloha_transfer_cube", "aloha_insertion", "xarm_lift", "pusht")


def default_worlds(task: str) -> list[int]:
    if not machine.on_nvidia_gpu():
        return [1, 16]
    return [1, 64, 1024] if task.startswith("aloha") else [1, 1024, 16384]


def moments(env: Any, episodes: workloads.Episodes) -> tuple[Any, np.ndarray]:
    """Return every state of the episodes with the action taken there, in an order that mixes them."""

    def replay(key: jax.Array, spawn: jax.Array, actions: jax.Array) -> Any:
        return jax.lax.scan(
            lambda state, action: (env.step(state, action)[0], state), env.reset(key, spawn)[0], actions
        )[1]

    states = jax.jit(jax.vmap(replay))(jaxenvs.keys(range(EPISODES)), *episodes)
    order = np.random.default_rng(0).permutation(np.prod(episodes.action.shape[:2]))
    return jax.tree.map(lambda leaf: np.concatenate(np.asarray(leaf))[order], (states, episodes.action))


def time_stock(env: Any, states: Any, samples_per_side: int, budget: float) -> float:
    """Return the seconds that `mujoco_warp` itself takes, as one graph and without JAX, which is its best case."""
    physics = states.world.physics
    host, worlds = env.robot.load().compile(), len(physics.qpos)
    model, data = mjw.put_model(host), mjw.make_data(host, nworld=worlds, naconmax=0, njmax=0)
    data.qpos.assign(np.asarray(physics.qpos))
    camera = {"cam_active": list(env.cameras), "cam_res": env.image_size[::-1], "render_rgb": True}
    context = mjw.create_render_context(host, worlds, **camera, use_shadows=True, samples_per_pixel=samples_per_side)

    def render() -> None:
        mjw.kinematics(model, data)
        mjw.camlight(model, data)
        mjw.refit_bvh(model, data, context)
        mjw.render(model, data, context)

    replay = record(render)
    return harness.time_call(lambda: (replay(), wp.synchronize_device()), budget)


def time_reference(task: str, actions: np.ndarray) -> float:
    """Return the seconds of the reference package's pixel step."""
    reference = jaxenvs.make(task).reference_package
    pins = f"pixels_{reference.package}.py"
    return harness.time_reference("reference_pixels.py", pins, "osmesa", reference.full_id, actions=actions)


def torch_step(task: str, worlds: int) -> Callable[[np.ndarray], Any]:
    env = TorchEnv(jaxenvs.make(task, obs_type="pixels_agent_pos"), worlds)
    env.reset(seed=0)
    return lambda actions: env.step(actions)[1].cpu()


def gymnasium_step(task: str, worlds: int) -> Callable[[np.ndarray], Any]:
    env = GymVectorEnv(task, worlds, obs_type="pixels_agent_pos")
    env.reset(seed=0)
    return env.step


# TorchRL is built on the first, and LeRobot on the second.
BRIDGES = {"torch": torch_step, "gymnasium": gymnasium_step}


def measure(task: str, batches: Sequence[int], reference: bool, budget: float) -> Iterator[harness.Row]:
    env = jaxenvs.make(task, obs_type="pixels_agent_pos")
    episodes = workloads.record(task, "expert", range(EPISODES))
    everything, baseline = moments(env, episodes), None
    render, step = jax.jit(jax.vmap(env.render)), jax.jit(jax.vmap(env.step))

    def rate(worlds: int, call: Callable[..., Any], *inputs: Any) -> float:
        return worlds / harness.time_call(lambda: call(*inputs), budget)

    if reference:
        baseline = 1 / time_reference(task, episodes.action[0, :REFERENCE_STEPS])
        yield {"task": task, "worlds": 1, "what": "reference step", "per_second": baseline}
    for worlds in batches:
        chosen = np.arange(worlds) % len(everything[1])
        states, actions = jax.device_put(jax.tree.map(lambda leaf, chosen=chosen: leaf[chosen], everything))
        case = {"task": task, "worlds": worlds}
        steps, frames = rate(worlds, step, states, actions), rate(worlds, render, states)
        ratio = {"over_reference": steps / baseline} if baseline else {}
        yield case | {"what": "our step", "per_second": steps, **ratio}
        yield case | {"what": "our frame", "per_second": frames}
        for side in () if task == "pusht" else (1, 2):
            stock = worlds / time_stock(env, states, side, budget)
            figures = {"samples": side**2, "per_second": stock, "ours_over_it": frames / stock}
            yield case | {"what": "stock frame", **figures}
        for name, stepping in BRIDGES.items():
            through = rate(worlds, stepping(task, worlds), np.asarray(actions))
            yield case | {"what": f"{name} step", "per_second": through}


def main() -> None:
    parser = harness.argument_parser(__doc__, "pixels")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--worlds", nargs="+", type=int, help="default: sizes that suit the device and the task")
    parser.add_argument("--no-reference", action="store_true", help="leave out the reference packages")
    args = parser.parse_args()
    report = harness.Report(args.out)
    for task in args.tasks:
        for row in measure(task, args.worlds or default_worlds(task), not args.no_reference, budget=2):
            report.add(**row)


if __name__ == "__main__":
    main()
