"""Any environment under Brax's own trainers."""

from jaxenvs.bridges.extras import needs_extra

with needs_extra("brax"):
    from jaxenvs.bridges.brax.env import BraxEnv, wrap_for_training
    from jaxenvs.bridges.brax.trainers import repaired, train

__all__ = ["BraxEnv", "repaired", "train", "wrap_for_training"]
