"""Whatever stands for a policy, as something that can play."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jaxenvs._internal.checks import check_choice
from jaxenvs._internal.files import built_in
from jaxenvs.core import Env
from jaxenvs.core.rollouts import random_policy
from jaxenvs.evaluation.functions import ARRAYS, CarryPlayer, FunctionPlayer, takes
from jaxenvs.runners.demonstrations import Demonstrating
from jaxenvs.runners.players import Player, StatePlayer
from jaxenvs.tasks.registry import expert, name_of
from jaxenvs.training import checkpoint

KINDS = "expert, demonstrator, random, a folder of train or of LeRobot, hf://OWNER/NAME, ws://HOST:PORT"

_HUB = "hf://"
_LEROBOT_PLACES = (".", "pretrained_model", "checkpoints/last/pretrained_model")


@dataclasses.dataclass(frozen=True)
class LoadedPolicy:
    """A policy that has yet to be given an environment.

    Attributes:
        name: What reports call it.
        player: Returns its player in an environment, or raises ValueError if it cannot play there.
        options_with: Returns the options of `make` that it needs, with those that it is given.
        folder: Where its weights were read from, if that is a folder of the user's.
    """

    name: str
    player: Callable[[Env], Player]
    options_with: Callable[[Mapping[str, Any]], dict[str, Any]] = dict
    folder: Path | None = None


def load(policy: Any, task: str | None, seed: int, settings: Mapping[str, Any]) -> LoadedPolicy:
    """Return the policy that a callable, a word, a folder or an address stands for. No file's code is run.

    Args:
        policy: As for `evaluate`.
        task: The name of the task that it is to play, if that has one.
        seed: For the noise of a LeRobot policy.
        settings: Those of the policy's kind.
    """
    if not isinstance(policy, str | os.PathLike):
        return _of_callable(policy, settings)
    word = os.fspath(policy)
    players: dict[str, Any] = {"expert": _expert_player, "demonstrator": Demonstrating, "random": _random_player}
    if isinstance(policy, str) and (name := built_in(word, players, _holds_policy)):
        _check_settings(settings, ())
        return LoadedPolicy(name, players[name])
    if word.startswith(("ws://", "wss://")):
        from jaxenvs.bridges.openpi import ServerPlayer

        _check_settings(settings, list(inspect.signature(ServerPlayer).parameters)[2:])
        return LoadedPolicy(word, lambda env: ServerPlayer(env, word, **settings))
    if word and (Path(word) / checkpoint.CHECKPOINT).exists():
        _check_settings(settings, ())
        saved = checkpoint.load(word, task)
        return LoadedPolicy(word, functools.partial(_trained_player, saved), saved.options_with, Path(word))
    if source := word.removeprefix(_HUB) if word.startswith(_HUB) else word and _lerobot_folder(Path(word)):
        from jaxenvs.bridges.lerobot.policy import LeRobotPlayer, load_checkpoint

        player = functools.partial(LeRobotPlayer, load_checkpoint(source, seed, settings))
        return LoadedPolicy(word, player, folder=None if word.startswith(_HUB) else Path(source))
    if word and Path(word).is_dir():
        raise FileNotFoundError(
            f"{word} has no {checkpoint.CHECKPOINT}, as `jaxenvs train --out` writes, and no config.json of a LeRobot "
            "policy."
        )
    raise ValueError(f"Unknown policy {word!r}. Choose from: {KINDS}, or on a command line FILE.py:NAME.")


def _of_callable(policy: Any, settings: Mapping[str, Any]) -> LoadedPolicy:
    name = getattr(policy, "__name__", type(policy).__name__)
    if any(kind.__name__ == "PreTrainedPolicy" for kind in type(policy).__mro__):
        raise ValueError(f"Give the folder of this {name}'s checkpoint, which also has the processors that it needs.")
    if callable(policy) and takes(policy, 1):
        _check_settings(settings, ["arrays"])
        check_choice("kind of arrays", settings.get("arrays", ARRAYS[0]), ARRAYS)
        return LoadedPolicy(name, lambda env: FunctionPlayer(env, policy, **settings))
    if callable(policy) and takes(policy, 3):
        _check_settings(settings, ["carry"])
        return LoadedPolicy(name, lambda env: CarryPlayer(env, policy, **settings))
    raise ValueError(
        f"A policy must be callable as policy(obs) with a batch, or as policy(carry, obs, key) with one world, and "
        f"{name} is neither."
    )


def _check_settings(settings: Mapping[str, Any], known: Any) -> None:
    for name in settings:
        if not known:
            raise ValueError(f"This policy has no settings, got {name!r}.")
        check_choice("setting of the policy", name, known)


def _holds_policy(folder: Path) -> bool:
    return (folder / checkpoint.CHECKPOINT).exists() or bool(_lerobot_folder(folder))


def _lerobot_folder(folder: Path) -> str | None:
    """Return the checkpoint that a folder is, or the latest that `lerobot-train` wrote into it."""
    return next((str(folder / place) for place in _LEROBOT_PLACES if (folder / place / "config.json").is_file()), None)


def _random_player(env: Env) -> Player:
    return StatePlayer(env, random_policy(env))


def _expert_player(env: Env) -> Player:
    task: Any = env.unwrapped
    if getattr(task, "expert", None) is None:
        name = name_of(task) or type(task).__name__
        raise ValueError(f"{name} has no `expert` method. Add one, or give --policy random or a trained folder.")
    return StatePlayer(_with_own_actions(env), expert(task))


def _trained_player(saved: checkpoint.Checkpoint, env: Env) -> Player:
    task: Any = env.unwrapped
    saved.check_plays(task)
    return StatePlayer(_with_own_actions(env), saved.policy(), saved.policy_bytes)


def _with_own_actions(env: Env) -> Env:
    if env.action_space != env.unwrapped.action_space:
        raise ValueError("This policy gives the task's own actions, but a transform has changed them. Leave that out.")
    return env
