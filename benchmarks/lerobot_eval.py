"""Time whole commands: `lerobot-eval` on gym-aloha or gym-pusht, and `jaxenvs eval`, with the same policy and seeds.

    .venv-lerobot/bin/python -m benchmarks.lerobot_eval

The policy is a full-size ACT with random weights, so every episode lasts to its limit. The reference packages need an
older MuJoCo, so they run in environments of their own, which uv builds from the pins of tests/recorders/. With more
than one core they get a process per world. `jaxenvs eval` runs twice: with no compiled code on the disk, and again.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jaxenvs
from benchmarks import harness
from jaxenvs._internal import machine

ROOT = Path(__file__).parents[1]
TASKS = ("aloha_transfer_cube", "pusht")
OURS = ["--env.discover_packages_path=jaxenvs.bridges.lerobot", "--env.type=jaxenvs"]

SMALL_ACT = {
    "type": "act",
    "push_to_hub": "false",
    "pretrained_backbone_weights": "null",
    "dim_model": 32,
    "dim_feedforward": 32,
    "n_encoder_layers": 1,
    "n_vae_encoder_layers": 1,
}


class Seconds(NamedTuple):
    """A whole command's time on the clock, and on all cores together."""

    wall: float
    cpu: float


def run(*command: object, **variables: str) -> None:
    """Run a command with further environment variables, and show its output only if it fails."""
    words, environment = [*map(str, command)], os.environ | variables
    done = subprocess.run(words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{done.args} ended with status {done.returncode}:\n{done.stdout}")


def run_module(module: str, *arguments: object) -> None:
    run(sys.executable, "-m", module, *arguments)


def small_checkpoint(task: str, folder: Path, *record_options: object, run: Callable[..., None] = run_module) -> Path:
    """Record two of the expert's episodes, train a small ACT on them for one step, and return its checkpoint."""
    run("jaxenvs", "record", task, "--episodes=2", f"--out={folder / 'data'}", *record_options)
    run(
        "lerobot.scripts.lerobot_train",
        *(f"--dataset.repo_id=local/{task}", f"--dataset.root={folder / 'data'}", f"--output_dir={folder / 'train'}"),
        *(f"--policy.{name}={value}" for name, value in SMALL_ACT.items()),
        *("--steps=1", "--batch_size=2", "--num_workers=0", "--trackio.enable=false"),
    )
    return folder / "train/checkpoints/last/pretrained_model"


def random_checkpoint(task: jaxenvs.Task, folder: Path, kind: str = "act", **settings: Any) -> Path:
    """Save an untrained policy for a task's images and "agent_pos". Its actions stay near where the robot starts."""
    import torch
    from lerobot.configs import FeatureType, PolicyFeature
    from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

    images = (
        [f"observation.images.{camera}" for camera in task.cameras] if task.pixels_by_camera else ["observation.image"]
    )
    state = np.array(task.state_obs(task.reset(jaxenvs.keys(0))[0])["agent_pos"])
    action = state if task.absolute_actions else np.zeros(task.action_space.shape)
    spread = (task.action_space.high - task.action_space.low) / 10
    moments = {"observation.state": (state, np.ones_like(state)), "action": (action, spread)}
    moments |= dict.fromkeys(images, (np.full((3, 1, 1), 0.45), np.full((3, 1, 1), 0.22)))
    stats = {
        name: {
            key: torch.tensor(value, dtype=torch.float32)
            for key, value in {"mean": mean, "std": std, "min": mean - std, "max": mean + std}.items()
        }
        for name, (mean, std) in moments.items()
    }
    inputs = {name: PolicyFeature(FeatureType.VISUAL, (3, *task.image_size)) for name in images}
    features = {
        "input_features": inputs | {"observation.state": PolicyFeature(FeatureType.STATE, state.shape)},
        "output_features": {"action": PolicyFeature(FeatureType.ACTION, action.shape)},
    }
    config = make_policy_config(kind, **features | settings, pretrained_backbone_weights=None)
    torch.manual_seed(0)
    for part in (get_policy_class(kind)(config), *make_pre_post_processors(config, dataset_stats=stats)):
        part.save_pretrained(folder)
    return folder


def timed(*command: object, **variables: str) -> Seconds:
    def now() -> np.ndarray:
        return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    start = now()
    run(*command, **variables)
    return Seconds(*(now() - start).tolist())


def reference_python(package: str) -> list[str]:
    """Return the command of an interpreter that has a reference package, and the same LeRobot and torch as this one."""
    same = [f"--with={name}=={metadata.version(name.partition('[')[0])}" for name in ("lerobot[dataset]", "torch")]
    pins = f"--with-requirements={ROOT}/tests/recorders/{package}.py"
    return ["uv", "run", "--quiet", "--isolated", "--no-project", f"--python={sys.executable}", pins, *same, "python"]


def time_lerobot(python: list[str], *arguments: str, **variables: str) -> Seconds:
    run(*python, "-c", "import lerobot.scripts.lerobot_eval")  # any installing and compiling to bytecode is not timed
    with tempfile.TemporaryDirectory() as out:
        return timed(*python, "-m", "lerobot.scripts.lerobot_eval", *arguments, f"--output_dir={out}", **variables)


def main() -> None:
    parser = harness.argument_parser(__doc__, "lerobot_eval")
    parser.add_argument("--task", choices=TASKS, default=TASKS[0])
    parser.add_argument("--episodes", type=int, default=10, help="in one batch; default: %(default)s")
    parser.add_argument("--bridge", action="store_true", help="also time lerobot-eval on jaxenvs")
    args = parser.parse_args()
    gl = {"MUJOCO_GL": os.environ.pop("MUJOCO_GL", "osmesa")}  # only the reference needs it
    sys.modules.setdefault("triton", None)  # which would crash this process if OSMesa is loaded
    report, task = harness.Report(args.out), jaxenvs.make(args.task)
    reference = task.reference_package
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = random_checkpoint(task, Path(folder, "act"))
        # Both sides have bytecode, as after a pip install, even where their packages cannot be written to.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{folder}/bytecode")
        shared = (
            f"--policy.path={checkpoint}",
            f"--eval.n_episodes={args.episodes}",
            f"--eval.batch_size={args.episodes}",
        )
        apart = f"--eval.use_async_envs={str(machine.usable_cores() > 1).lower()}"
        env = f"--env.type={reference.package}", f"--env.task={reference.id}"
        theirs = time_lerobot(reference_python(reference.package), *shared, *env, apart, **gl)

        def add(command: str, seconds: Seconds) -> None:
            times = {"seconds": seconds.wall, "cpu_seconds": seconds.cpu}
            ratios = {"speedup": theirs.wall / seconds.wall, "cpu_speedup": theirs.cpu / seconds.cpu}
            report.add(task=args.task, episodes=args.episodes, command=command, **times, **ratios)

        add(f"lerobot-eval on gym-{reference.package}", theirs)
        ours = sys.executable, "-m", "jaxenvs", "eval", args.task, "--policy", checkpoint, "--episodes", args.episodes
        caches = {"JAX_COMPILATION_CACHE_DIR": f"{folder}/jax", "WARP_CACHE_PATH": f"{folder}/warp"}
        run(sys.executable, "-c", "import jaxenvs.cli, jaxenvs.bridges.lerobot.policy, mujoco.mjx.warp, warp")
        for command in ("jaxenvs eval, first on a machine", "jaxenvs eval"):
            add(command, timed(*ours, **caches))
        if args.bridge:
            env = *OURS, f"--env.task={args.task}", "--eval.use_async_envs=false"
            add("lerobot-eval on jaxenvs", time_lerobot([sys.executable], *shared, *env))


if __name__ == "__main__":
    main()
