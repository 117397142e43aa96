"""Time our images beside MJX's stock ray caster, and our pixel step beside the reference packages'.

    python -m benchmarks.pixels

Frames show states from all through the expert's episodes, at each task's own size. The stock ray caster draws the
untouched scene with shadows: with one sample a pixel, which is its fastest, and with four, which smooths edges as the
references and we do. On a CPU it uses one core and we use all, so `core_for_core` compares CPU time, not waiting time.
The randomized frames differ in all that cameras see.

The reference packages run under OSMesa, in environments that uv builds from tests/recorders/.
"""

import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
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
EVERYTHING = dict.fromkeys(("color", "texture", "light", "camera", "size"), True)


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


def batch(tree: Any, worlds: int) -> Any:
    return jax.device_put(jax.tree.map(lambda leaf: leaf[np.arange(worlds) % len(leaf)], tree))


def stock_frame(env: Any, states: Any, samples_per_side: int) -> Callable[[], Any]:
    """Return the call of `mujoco_warp` itself, as one graph and without JAX, which is its best case."""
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
    return lambda: (replay(), wp.synchronize_device(), model, data, context)[0]  # the graph points into these


def compare_frames(
    frames: Mapping[str, Callable[[], Any]], stock: Mapping[int, Callable[[], Any]], worlds: int, budget: float
) -> Iterator[harness.Row]:
    """Time our kinds of frame, and the stock ray caster's by its samples a pixel. Ours are held to its one sample."""
    clocks = {"over_stock": time.perf_counter} | (
        {} if machine.on_nvidia_gpu() else {"core_for_core": time.process_time}
    )

    def rates(call: Callable[[], Any]) -> dict[str, float]:
        return {name: worlds / harness.time_call(call, budget / len(clocks), clock) for name, clock in clocks.items()}

    ours, theirs = ({key: rates(call) for key, call in calls.items()} for calls in (frames, stock))
    for what, own in ours.items():
        ratios = {name: own[name] / theirs[1][name] for name in clocks if theirs}
        yield {"what": what, "per_second": own["over_stock"], **ratios}
    for samples, own in theirs.items():
        rate = own["over_stock"]
        yield {
            "what": "stock frame",
            "samples": samples,
            "per_second": rate,
            "ours_over_it": ours["our frame"]["over_stock"] / rate,
        }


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


def measure(
    task: str, batches: Sequence[int], reference: bool, budget: float, steps: bool = True
) -> Iterator[harness.Row]:
    env = jaxenvs.make(task, obs_type="pixels_agent_pos")
    episodes, has_peer = workloads.record(task, "expert", range(EPISODES)), isinstance(env, jaxenvs.RobotTask)
    envs = {"our frame": env} | ({"randomized frame": jaxenvs.make(task, randomize=EVERYTHING)} if has_peer else {})
    found = {what: (jax.jit(jax.vmap(each.render)), moments(each, episodes)) for what, each in envs.items()}
    step, baseline = jax.jit(jax.vmap(env.step)), None

    def rate(worlds: int, call: Callable[..., Any], *inputs: Any) -> float:
        return worlds / harness.time_call(lambda: call(*inputs), budget)

    if reference and steps:
        baseline = 1 / time_reference(task, episodes.action[0, :REFERENCE_STEPS])
        yield {"task": task, "worlds": 1, "what": "reference step", "per_second": baseline}
    for worlds in batches:
        case, (states, actions) = {"task": task, "worlds": worlds}, batch(found["our frame"][1], worlds)
        frames = {what: functools.partial(render, batch(seen[0], worlds)) for what, (render, seen) in found.items()}
        sides = (1, 2) if steps else (1,)
        stock = {side**2: stock_frame(env, states, side) for side in sides if has_peer}
        yield from (case | row for row in compare_frames(frames, stock, worlds, budget))
        del stock
        if steps:
            ours = rate(worlds, step, states, actions)
            ratio = {"over_reference": ours / baseline} if baseline else {}
            yield case | {"what": "our step", "per_second": ours, **ratio}
            for name, stepping in BRIDGES.items():
                through = rate(worlds, stepping(task, worlds), np.asarray(actions))
                yield case | {"what": f"{name} step", "per_second": through}


def main() -> None:
    parser = harness.argument_parser(__doc__, "pixels")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--worlds", nargs="+", type=int, help="default: sizes that suit the device and the task")
    parser.add_argument("--no-reference", action="store_true", help="leave out the reference packages")
    parser.add_argument("--frames-only", action="store_true", help="time no steps, and the stock with one sample only")
    args = parser.parse_args()
    report = harness.Report(args.out)
    for task in args.tasks:
        batches = args.worlds or default_worlds(task)
        for row in measure(task, batches, not args.no_reference, budget=2, steps=not args.frames_only):
            report.add(**row)


if __name__ == "__main__":
    main()
