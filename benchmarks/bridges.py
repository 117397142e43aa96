"""Time each bridge beside the pure scan, and the Gymnasium bridge beside the reference packages.

    python -m benchmarks.bridges

All replay the same episodes of the task's expert, with state observations and the reset included. The reference
packages run in environments of their own, which uv builds from the pins of tests/recorders/.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import numpy as np
import torch

import jaxenvs
from benchmarks import harness, workloads
from jaxenvs import machine
from jaxenvs.bridges.gymnasium.references import REFERENCES
from jaxenvs.bridges.torch import TorchEnv
from jaxenvs.bridges.torchrl import TorchRLEnv
from jaxenvs.transforms import AutoReset

EPISODES = 8
CPU_STEPS = 100_000  # on a CPU, a large batch replays only as much of its episodes as this allows
REFERENCE_WORLDS = (1, 64)

# A success must not end a replay, or the recorded actions would no longer fit.
OPTIONS: dict[str, Any] = {"terminate_on_success": False}

Run = Callable[[], Any]


class Package(NamedTuple):
    """A reference package, and the simulated seconds of its step."""

    name: str
    step_seconds: float


PACKAGES = {
    "aloha_transfer_cube": Package("aloha", 0.02),
    "aloha_insertion": Package("aloha", 0.02),
    "xarm_lift": Package("xarm", 0.004),
    "pusht": Package("pusht", 0.1),
}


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
    env_id = f"jaxenvs/{REFERENCES[task].name}-v0"
    env: Any
    if len(spawns) == 1:
        env, actions = gym.make(env_id, obs_type="state", **OPTIONS), actions[:, 0]
    else:
        env = gym.make_vec(env_id, len(spawns), obs_type="state", **OPTIONS)

    def run() -> None:
        env.reset(options={"spawn": spawns})
        for step in actions:
            env.step(step)

    return run


INTERFACES = {"scan": scan, "torch": torch_env, "torchrl": torchrl_env, "gymnasium": gymnasium_env}


def time_reference(task: str, worlds: int, actions: np.ndarray) -> float:
    """Return the seconds that the reference package takes to replay these episodes."""
    package = PACKAGES[task].name
    env_id = f"gym_{package}:gym_{package}/{REFERENCES[task].name}-v0"
    return harness.time_reference("reference_step.py", f"{package}.py", "disable", env_id, worlds, actions=actions)


def measure(report: harness.Report, task: str, episodes: workloads.Episodes, worlds: int, reference: bool) -> None:
    replayed = episodes.action[:, : None if machine.on_nvidia_gpu() else max(CPU_STEPS // worlds, 1)]
    tiling, length = np.arange(worlds) % EPISODES, replayed.shape[1]
    spawns, actions = episodes.spawn[tiling], np.ascontiguousarray(replayed[tiling].swapaxes(0, 1))
    case, speeds = {"task": task, "worlds": worlds, "length": length}, {}
    for name, interface in INTERFACES.items():
        speeds[name] = speed = worlds * length / harness.time_call(interface(task, spawns, actions)).seconds
        report.add(**case, interface=name, steps_per_second=speed, share_of_scan=speed / speeds["scan"])
    if reference and task in PACKAGES and worlds in REFERENCE_WORLDS:
        package = PACKAGES[task]
        speed = worlds * length / time_reference(task, worlds, replayed)
        # Per simulated second, which matters only for xArm: its reference simulates a twentieth as long in a step.
        speedup = (speeds["gymnasium"] * jaxenvs.make(task).step_seconds) / (speed * package.step_seconds)
        report.add(**case, interface=f"gym-{package.name}", steps_per_second=speed, gymnasium_speedup=speedup)


def main() -> None:
    parser = harness.argument_parser(__doc__, "bridges")
    parser.add_argument("--tasks", nargs="+", choices=jaxenvs.list_tasks(), default=list(PACKAGES))
    parser.add_argument("--worlds", nargs="+", type=int, default=[1, 64, 4096])
    parser.add_argument("--no-reference", action="store_true", help="leave out the reference packages")
    args = parser.parse_args()
    report = harness.Report(args.out)
    for task in args.tasks:
        episodes = workloads.record(task, "expert", range(EPISODES))
        for worlds in args.worlds:
            measure(report, task, episodes, worlds, reference=not args.no_reference)


if __name__ == "__main__":
    main()
