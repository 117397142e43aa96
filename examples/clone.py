"""Clone a small policy from demonstrations, and evaluate it: `python examples/clone.py aloha_transfer_cube`.

The network is in cloned.py, and play_reference.py plays its weights in gym-aloha or gym-pusht.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from cloned import ENCODINGS, Observation, Policy
from flax.training.train_state import TrainState

import jaxenvs

WIDTHS, STEPS, BATCH = (128, 128, 128), 6000, 256


class Frames(NamedTuple):
    """The steps of all episodes, one after another."""

    obs: Observation
    actions: np.ndarray
    episodes: np.ndarray


def demonstrated(task: str) -> Frames:
    demos = jaxenvs.demonstrations(task, range(ENCODINGS[task].demonstrations))
    kept = demos.mask & demos.success[:, None]
    return Frames({name: entry[kept] for name, entry in demos.obs.items()}, demos.labels[kept], kept.nonzero()[0])


def recorded(folder: Path) -> Frames:
    import pyarrow.parquet  # it comes with LeRobot

    table = pyarrow.parquet.read_table(folder / "data").sort_by("index")
    if "observation.environment_state" not in table.column_names:
        raise SystemExit(f"{folder} has no states. Record it with --save state.")
    names = "observation.state", "observation.environment_state", "action", "episode_index"
    agent, objects, actions, episodes = (np.array(table[name].to_pylist()) for name in names)
    return Frames({"agent_pos": agent, "environment_state": objects}, actions, episodes)


def train(task: str, frames: Frames, seed: int) -> dict[str, np.ndarray]:
    """Return the weights of a network that predicts each step's next actions."""
    encoding = ENCODINGS[task]
    ends = np.searchsorted(frames.episodes, frames.episodes, side="right") - 1
    chunks = np.minimum(np.arange(len(ends))[:, None] + np.arange(encoding.chunk), ends[:, None])
    x, y = encoding.features(frames.obs), encoding.outputs(frames.obs, frames.actions[chunks])
    weights = {"input_mean": x.mean(0), "input_scale": x.std(0) + 1e-3}
    weights |= {"output_mean": y.mean((0, 1)), "output_scale": y.std((0, 1)) + 1e-3}
    x = (x - weights["input_mean"]) / weights["input_scale"]
    y = ((y - weights["output_mean"]) / weights["output_scale"]).reshape(len(y), -1)

    network = nn.Sequential([*(part for width in WIDTHS for part in (nn.Dense(width), nn.relu)), nn.Dense(y.shape[1])])
    optimizer = optax.adamw(optax.cosine_decay_schedule(3e-3, STEPS), weight_decay=encoding.weight_decay)

    @jax.jit
    def fit(key: jax.Array, x: jax.Array, y: jax.Array) -> TrainState:
        def update(learner: TrainState, key: jax.Array) -> tuple[TrainState, None]:
            rows = jax.random.randint(key, (BATCH,), 0, len(x))
            grads = jax.grad(lambda params: jnp.abs(network.apply(params, x[rows]) - y[rows]).mean())(learner.params)
            return learner.apply_gradients(grads=grads), None

        init_key, key = jax.random.split(key)
        learner = TrainState.create(apply_fn=network.apply, params=network.init(init_key, x[:1]), tx=optimizer)
        return jax.lax.scan(update, learner, jax.random.split(key, STEPS))[0]

    layers = fit(jax.random.key(seed), x, y).params["params"].values()
    for index, layer in enumerate(layers):
        weights |= {f"{name}_{index}": entry for name, entry in layer.items()}
    return weights | {"layers": len(layers), "task": task}


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=ENCODINGS)
    parser.add_argument("--dataset", type=Path, help="a folder from `jaxenvs record --save state`, to learn from")
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    parser.add_argument("--episodes", type=int, default=200, help="to evaluate on, with the seeds from 1000")
    parser.add_argument("--out", type=Path, help="the weights' file; default: TASK_SEED.npz")
    args = parser.parse_args(arguments)
    out = args.out or Path(f"{args.task}_{args.seed}.npz")

    frames = recorded(args.dataset) if args.dataset else demonstrated(args.task)
    print(f"Learning from {len(set(frames.episodes))} episodes with {len(frames.actions)} frames.")
    weights = train(args.task, frames, args.seed)
    with out.open("wb") as file:
        np.savez(file, **weights)
    results = jaxenvs.evaluate(jaxenvs.make(args.task), Policy(out), range(1000, 1000 + args.episodes))
    print(f"{out}: {results}")
    return results.success_rate


if __name__ == "__main__":
    main()
