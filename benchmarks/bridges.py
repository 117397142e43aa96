"""Time each interface beside the pure scan, and the Gymnasium bridge beside the reference packages.

    python -m benchmarks.bridges

sb3_dummy is Stable-Baselines3's DummyVecEnv of our single Gymnasium environments.
All replay the same episodes of the task's expert, with state observations and the reset included. The reference
packages run in environments of their own, which uv builds from the pins of tests/recorders/.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

import jaxenvs
from benchmarks import harness, workloads
from jaxenvs._internal import machine
from jaxenvs.bridges.brax import BraxEnv, wrap_for_training
from jaxenvs.bridges.gymnasium import gymnasium_id
from jaxenvs.bridges.sb3 import SB3VecEnv
from jaxenvs.bridges.torch import TorchEnv
from jaxenvs.bridges.torchrl import TorchRLEnv
from jaxenvs.tasks.base import TaskState
from jaxenvs.transforms import AutoReset

EPISODES = 8
CPU_STEPS, GPU_STEPS = 50_000, 2_000_000
REFERENCE_WORLDS = (1, 64)

# A success must not end a replay, or the recorded actions would no longer fit.
OPTIONS: dict[str, Any] = {"terminate_on_success": False}

Run = Callable[[], Any]

TASKS = ["aloha_transfer_cube", "aloha_insertion", "xarm_lift", "pusht"]
"""Those that the reference packages can run."""


def scan(task: str, spawns: np.ndarray, actions: np.ndarray) -> Run:
    env = AutoReset()(jaxenvs.make(task, **OPTIONS))

    @jax.jit
    def run(keys: jax.Array, spawns: jax.Array, actions: jax.Array) -> Any:
        return jax.lax.scan(jax.vmap(env.step), jax.vmap(env.reset)(keys, spawns)[0], actions)

    inputs = jax.device_put((jaxenvs.keys(range(len(spawns))), spawns, actions))
    return lambda: run(*inputs)


def torch_env(task: str, spawns: np.ndarray, actions: np.ndarray) -> Run:
    env = TorchEnv(jaxenvs.make(task, **OPTIONS), len(spawns))
    # Apart, as a policy's would be: a row of one tensor may be unaligned, and would be copied.
    steps = [torch.tensor(step, device=env.device) for step in actions]

    def run() -> Any:
        env.reset(spawn=spawns)
        for step in steps:
            reward = env.step(step)[1]
        return reward.cpu()

    return run


def torchrl_env(task: str, spawns: np.ndarray, actions: np.ndarray) -> Run:
    env = TorchRLEnv(jaxenvs.make(task, **OPTIONS), len(spawns))
    steps = [torch.tensor(step, device=env.device) for step in actions]

    def run() -> None:
        data = env.reset(spawn=spawns)
        for step in steps:
            _, data = env.step_and_maybe_reset(data.set("action", step))

    return run


def gymnasium_env(task: str, spawns: np.ndarray, actions: np.ndarray) -> Run:
    env_id = gymnasium_id(task)
    env: Any
    if len(spawns) == 1:
        env, actions = gym.make(env_id, obs_type="state", **OPTIONS), actions[:, 0]
    else:
        env = gym.make_vec(env_id, len(spawns), obs_type="state", **OPTIONS)
    env.reset()  # the first is seeded, and so is compiled apart from the later ones

    def run() -> None:
        env.reset(options={"spawn": spawns})
        for step in actions:
            env.step(step)

    return run


def sb3_env(task: str, spawns: np.ndarray, actions: np.ndarray, batched: bool = True) -> Run:
    single = functools.partial(gym.make, gymnasium_id(task), obs_type="state", **OPTIONS)
    env = SB3VecEnv(task, len(spawns), obs_type="state", **OPTIONS) if batched else DummyVecEnv([single] * len(spawns))
    env.reset()

    def run() -> None:
        env.set_options([{"spawn": spawn} for spawn in spawns])
        env.reset()
        for step in actions:
            env.step(step)

    return run


def config_env(task: str, spawns: np.ndarray, actions: np.ndarray) -> Run:
    changes = [f"rollout_batch_size={len(spawns)}", "env.from_pixels=false", "env.action_repeat=1"]
    batch = jaxenvs.make_env(jaxenvs.load_config(task, [*changes, "env.episode_length=null"]), AutoReset(), **OPTIONS)
    reset, keys = jax.jit(jax.vmap(batch.env.reset)), jaxenvs.keys(range(len(spawns)))
    steps = list(jnp.asarray(actions))
    return lambda: functools.reduce(lambda last, step: batch.step(last[0], step), steps, reset(keys, spawns))


def brax_env(task: str, spawns: np.ndarray, actions: np.ndarray) -> Run:
    env = jaxenvs.make(task, **OPTIONS)
    batch, space = wrap_for_training(BraxEnv(env)), env.action_space

    @jax.jit
    def run(keys: jax.Array, spawns: jax.Array, actions: jax.Array) -> Any:
        def step(state: Any, action: jax.Array) -> tuple[Any, Any]:
            state = batch.step(state, action)
            return state, (state.obs, state.reward, state.done)

        # Brax's reset takes no start, so the worlds are swapped into its state.
        worlds = jax.vmap(env.reset)(keys, spawns)[0]
        state = jax.tree.map(
            lambda part: worlds if isinstance(part, TaskState) else part,
            batch.reset(keys),
            is_leaf=lambda part: isinstance(part, TaskState),
        )
        return jax.lax.scan(step, state, actions)

    scaled = 2 * (actions - space.low) / (space.high - space.low) - 1
    inputs = jax.device_put((jaxenvs.keys(range(len(spawns))), spawns, scaled))
    return lambda: run(*inputs)


INTERFACES = {
    "scan": scan,
    "make_env": config_env,
    "torch": torch_env,
    "torchrl": torchrl_env,
    "gymnasium": gymnasium_env,
    "sb3": sb3_env,
    "sb3_dummy": functools.partial(sb3_env, batched=False),
    "brax": brax_env,
}


def time_reference(task: str, worlds: int, actions: np.ndarray) -> float:
    """Return the seconds that the reference package takes to replay these episodes."""
    reference = jaxenvs.make(task).reference_package
    pins = f"{reference.package}.py"
    return harness.time_reference("reference_step.py", pins, "disable", reference.full_id, worlds, actions=actions)


def measure(
    task: str, worlds: int, most_steps: int, reference: bool, budget: float, interfaces: Iterable[str] = INTERFACES
) -> Iterator[harness.Row]:
    """Yield a row per interface. A large batch replays only as much of its episodes as `most_steps` allows."""
    episodes = workloads.record(task, "expert", range(EPISODES))
    replayed = episodes.action[:, : max(most_steps // worlds, 1)]
    tiling, length = np.arange(worlds) % EPISODES, replayed.shape[1]
    spawns, actions = episodes.spawn[tiling], np.ascontiguousarray(replayed[tiling].swapaxes(0, 1))
    case, speeds = {"task": task, "worlds": worlds, "length": length}, {}
    for name in dict.fromkeys(["scan", *interfaces]):
        if name == "sb3_dummy" and worlds not in REFERENCE_WORLDS:  # it steps one world after another
            continue
        speeds[name] = speed = worlds * length / harness.time_call(INTERFACES[name](task, spawns, actions), budget)
        yield case | {"interface": name, "steps_per_second": speed, "share_of_scan": speed / speeds["scan"]}
    if reference and "gymnasium" in speeds and task in TASKS and worlds in REFERENCE_WORLDS:
        env = jaxenvs.make(task)
        package = env.reference_package
        speed = worlds * length / time_reference(task, worlds, replayed)
        # Per simulated second, which matters only for xArm: its reference simulates a twentieth as long in a step.
        speedup = (speeds["gymnasium"] * env.step_seconds) / (speed * (package.step_seconds or env.step_seconds))
        yield case | {"interface": f"gym-{package.package}", "steps_per_second": speed, "gymnasium_speedup": speedup}


def main() -> None:
    parser = harness.argument_parser(__doc__, "bridges")
    parser.add_argument("--tasks", nargs="+", choices=jaxenvs.list_tasks(), default=TASKS)
    parser.add_argument("--worlds", nargs="+", type=int, default=[1, 64, 4096, 65536])
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--no-reference", action="store_true", help="leave out the reference packages")
    args = parser.parse_args()
    report, most_steps = harness.Report(args.out), GPU_STEPS if machine.on_nvidia_gpu() else CPU_STEPS
    for task in args.tasks:
        for worlds in args.worlds:
            for row in measure(task, worlds, most_steps, not args.no_reference, 1, args.interfaces):
                report.add(**row)


if __name__ == "__main__":
    main()
