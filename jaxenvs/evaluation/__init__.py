"""Any policy's success over many seeds."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import jax
from tqdm import tqdm

from jaxenvs.core import Env
from jaxenvs.core.seeds import Seeds, keys, seed_list
from jaxenvs.evaluation import policies
from jaxenvs.runners.batch import Batch
from jaxenvs.runners.evaluation import Evaluation, episode_limit
from jaxenvs.runners.results import Results
from jaxenvs.runners.video import Failures
from jaxenvs.tasks.registry import make, name_of
from jaxenvs.transforms import StepCounter

SEEDS = range(1000, 1050)
"""Those of `lerobot-eval`, by default."""

FILMS = 10


def evaluate(
    env: Env | str,
    policy: Any,
    seeds: Seeds = SEEDS,
    *,
    num_envs: int | None = None,
    failures: str | os.PathLike[str] | None = None,
    max_films: int = FILMS,
    progress: bool | None = None,
    **settings: Any,
) -> Results:
    """Play one episode for each seed, from the reference package's start, and return the scores.

    Only the frames that the policy reads are rendered. If anything is raised, Ctrl-C included, the error's attribute
    `results` has the episodes that had ended.

    Args:
        env: One world's environment, or a task's name. Episodes without a limit are cut at 1,000 steps.
        policy: `policy(obs)` takes the batch, and returns actions [N, A] or chunks [N, k, A] in NumPy, torch or JAX.
            Its method `reset`, if it has one, is called before each batch. Or a `(carry, obs, key)` policy of one
            world, "expert", "demonstrator", "random", a folder of `jaxenvs train`, a LeRobot checkpoint's folder or
            "hf://OWNER/NAME", or an openpi server's "ws://HOST:PORT".
        seeds: By default the 50 from 1000.
        num_envs: How many episodes are played at once. By default up to 1,024, and fewer with large images.
        failures: A folder for films of the first `max_films` episodes that fail.
        progress: Whether to show a progress bar. By default it is shown on a terminal.
        **settings: The policy's. `arrays` is what `policy(obs)` is given: "numpy", "torch" or "jax". `carry` is the
            first carry. A LeRobot checkpoint takes the fields of its config, and a server those of `ServerPlayer`.
    """
    seeds, env = seed_list(seeds), env.env if isinstance(env, Batch) else env
    if not isinstance(env, Env | str):
        raise TypeError(f"env must be a task's name, or one world's env such as jaxenvs.make returns, got {env!r}.")
    task: Any = make(env) if isinstance(env, str) else env.unwrapped
    loaded = policies.load(policy, name_of(task), seeds[0], settings)
    with loaded.player(_finite(make(env, **loaded.options_with({})) if isinstance(env, str) else env)) as player:
        count = player.batch_size(len(seeds)) if num_envs is None else num_envs
        evaluation = Evaluation(player, seeds, count)
        films = [] if failures is None else [Failures(player.env, failures, max_films)]
        try:
            return watched(evaluation, *films, disable=None if progress is None else not progress)
        except BaseException as error:
            with contextlib.suppress(AttributeError):  # the error's class may have a property of that name
                error.results = evaluation.results  # type: ignore[attr-defined]
                error.add_note(f"Its `results` has the {evaluation.ended} of {len(seeds)} episodes that had ended.")
            raise


def watched(evaluation: Evaluation, *watchers: Callable[..., None], **labels: Any) -> Results:
    """Play an evaluation with a progress bar, which takes `labels`. Each watcher is given what its `steps` yield."""
    with tqdm(total=len(evaluation.seeds), unit="episode", miniters=0, smoothing=0, **labels) as bar:
        step = 0
        for seeds, progress, last in evaluation.steps():
            bar.set_postfix_str("" if last else f"step {step}", refresh=False)
            bar.update(evaluation.ended - bar.n)
            step = 0 if last else step + 1
            for watcher in watchers:
                watcher(seeds, progress, last)
    return evaluation.results


def _finite(env: Env) -> Env:
    task: Any = env.unwrapped
    left = jax.eval_shape(lambda: env.steps_left(env.start(keys(0), None)[0]))
    return StepCounter(episode_limit(task))(env) if left is None else env
