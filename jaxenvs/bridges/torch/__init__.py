"""Torch tensors in and out of the simulator, without copies."""

from jaxenvs.bridges.extras import needs_extra

with needs_extra("torch"):
    from jaxenvs.bridges.torch.conversion import to_jax, to_numpy, to_torch
    from jaxenvs.bridges.torch.env import TorchEnv

__all__ = ["TorchEnv", "to_jax", "to_numpy", "to_torch"]
