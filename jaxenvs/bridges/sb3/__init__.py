"""A batched `VecEnv` for Stable-Baselines3."""

from jaxenvs.bridges.extras import needs_extra

with needs_extra("sb3"):
    from jaxenvs.bridges.sb3.env import SB3VecEnv

__all__ = ["SB3VecEnv"]
