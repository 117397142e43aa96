"""Policies learnt by `jaxenvs train`. Only the module `ppo` needs Brax."""

from jaxenvs.training.checkpoint import load_policy, policy_options

__all__ = ["load_policy", "policy_options"]
