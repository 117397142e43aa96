"""The user's own policies: functions and modules of a batch, and `(carry, obs, key)` functions of one world."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxenvs.core import Env, Observation, Policy
from jaxenvs.core.rollouts import policy_key
from jaxenvs.runners.host import ChunkPlayer
from jaxenvs.runners.players import Progress

ARRAYS = ("numpy", "torch", "jax")


class CarryPlayer(ChunkPlayer):
    """A `(carry, obs, key)` policy of one world, which is given the keys that `rollout` gives it."""

    def __init__(self, env: Env, policy: Policy, carry: Any = None) -> None:
        super().__init__(env)
        self._first = carry
        # Compiled for this player alone, since the policy may read weights that have changed by the next.
        self._policy = jax.jit(jax.vmap(lambda carry, obs, key, step: policy(carry, obs, policy_key(key, step))))

    def reset(self, progress: Progress) -> None:
        super().reset(progress)
        self._carry = jax.tree.map(lambda leaf: jax.lax.broadcast(leaf, progress.key.shape), self._first)

    def plan(self, progress: Progress, obs: Observation) -> np.ndarray:
        try:
            answer = self._policy(self._carry, obs, progress.key, progress.score.length)
        except KeyError as error:
            error.add_note(f'The observation has: {", ".join(obs)}. To play the expert anyway, give the word "expert".')
            raise
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise ValueError("A policy of (carry, obs, key) must return the pair (carry, action).")
        self._carry, actions = answer
        return self.as_chunks(actions, progress.key.shape)


class FunctionPlayer(ChunkPlayer):
    """A function or module of the whole batch. Any `reset` of it, or of a method's object, is called before each batch.

    Args:
        env: The environment of one world.
        policy: What is played.
        arrays: One of `ARRAYS`. By default the first that the policy takes without an error.
    """

    def __init__(self, env: Env, policy: Callable[[Any], Any], arrays: str | None = None) -> None:
        super().__init__(env)
        self._policy, self._module = policy, _module_of(policy)
        usual = ["numpy", *["torch"] * bool(sys.modules.get("torch")), "jax"]
        libraries = [arrays] if arrays else ["torch", "numpy"] if self._module is not None else usual
        # A network such as `nn.Sequential` takes no dict, and is given an observation's only entry.
        wrappings = [False, True] if len(env.observation_space) == 1 else [False]
        self._forms = [(library, bare) for library in libraries for bare in wrappings]

    def reset(self, progress: Progress) -> None:
        super().reset(progress)
        self._reset_policy(len(progress.key))

    def _reset_policy(self, count: int) -> None:
        if callable(reset := getattr(_owner(self._policy), "reset", None)):
            reset(*() if takes(reset, 0) else (count,))

    def plan(self, progress: Progress, obs: Observation) -> np.ndarray:
        count = len(progress.key)
        actions = self._call(obs, *self._forms[0]) if len(self._forms) == 1 else self._first_call(obs, count)
        if torch := sys.modules.get("torch"):
            actions = jax.tree.map(lambda leaf: _from_torch(leaf) if isinstance(leaf, torch.Tensor) else leaf, actions)
        return self.as_chunks(actions, (count,))

    def _first_call(self, obs: Observation, count: int) -> Any:
        """Find the form of observation that the policy takes, which nothing but a call can tell."""
        errors: dict[tuple[str, bool], Exception] = {}
        for form in self._forms:
            try:
                actions = self._call(obs, *form)
            except (TypeError, AttributeError) as error:
                errors[form] = error
            except Exception as error:
                if not errors:
                    raise
                errors[form] = error
            else:
                self._forms = [form]
                return actions
            self._reset_policy(count)
        first = errors[self._forms[0]]
        first.add_note(f"The policy's observation is a dict of: {', '.join(obs)}. It failed with each kind of array:")
        for (library, bare), failure in errors.items():
            first.add_note(f"  {library}{', without the dict' * bare}: {failure!r:.200}")
        first.add_note("For a network that takes one vector, evaluate jaxenvs.transforms.Flatten()(env).")
        raise first

    def _call(self, obs: Observation, library: str, bare: bool) -> Any:
        given = next(iter(obs.values())) if bare else obs
        if library == "torch":
            from jaxenvs.bridges.torch import to_torch

            weights = None if self._module is None else next(self._module.parameters(), None)
            device = None if weights is None else weights.device
            given = jax.tree.map(lambda leaf: to_torch(leaf).to(device, copy=True), given)
        else:  # new dicts and writable arrays, which the policy may keep or edit
            given = jax.tree.map(np.array if library == "numpy" else lambda leaf: leaf, given)
        with contextlib.nullcontext() if self._module is None else _for_inference(self._module):
            return self._policy(given)


def takes(function: Any, count: int) -> bool:
    """Return whether a function, or a torch module's `forward`, can be called with so many arguments."""
    try:
        inspect.signature(function.forward if _module_of(function) is function else function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled code has no signature
        pass
    return True


def _owner(policy: Any) -> Any:
    return policy.__self__ if inspect.ismethod(policy) else policy


def _module_of(policy: Any) -> Any:
    """Return the torch module that a policy is, or is a method of. Otherwise None."""
    torch, owner = sys.modules.get("torch"), _owner(policy)
    return owner if torch and isinstance(owner, torch.nn.Module) else None


@contextlib.contextmanager
def _for_inference(module: Any) -> Iterator[None]:
    """Turn off gradients, dropout and the updates of batch norm, and then leave each part in its former mode."""
    training = [part for part in module.modules() if part.training]
    module.eval()
    try:
        with sys.modules["torch"].no_grad():
            yield
    finally:
        for part in training:
            part.training = True


def _from_torch(tensor: Any) -> np.ndarray:
    from jaxenvs.bridges.torch import to_numpy

    return to_numpy(tensor)
