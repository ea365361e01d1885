"""Reading action masks from the method `action_masks()` of a `VectorEnv` or its environments."""

from collections.abc import Sequence
from typing import Any

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

METHOD = "action_masks"
"""The name that Stable-Baselines3's MaskablePPO looks for."""


def batch_has_method(batch: Any) -> bool:
    """Whether a `VectorEnv`, or each environment in it, has `action_masks()`."""
    inner = batch.unwrapped
    if any(getattr(holder, METHOD, None) is not None for holder in (batch, inner)):
        return True
    holds_envs = isinstance(inner, SyncVectorEnv | AsyncVectorEnv)
    return holds_envs and all(inner.call("has_wrapper_attr", METHOD))


def batch_masks(batch: Any) -> Sequence[Any]:
    """Return a mask for each environment of a batch of which `batch_has_method` is true."""
    for holder in (batch, batch.unwrapped):
        if (found := getattr(holder, METHOD, None)) is not None:
            rows: Sequence[Any] = found() if callable(found) else found
            return rows
    return tuple(batch.unwrapped.call(METHOD))
