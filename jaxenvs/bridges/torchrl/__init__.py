"""Batched TorchRL environments on the simulator's device."""

from jaxenvs.bridges.extras import needs_extra

with needs_extra("torchrl"):
    from jaxenvs.bridges.torchrl.env import TorchRLEnv
    from jaxenvs.bridges.torchrl.factory import make_env

__all__ = ["TorchRLEnv", "make_env"]
