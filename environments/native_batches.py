"""The registered environments that can be stepped as one batch, faster than one by one."""

from typing import Any

from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from coach.parameters.imports import import_object

_BATCH_FACTORIES = {
    "gymnasium.envs.classic_control.cartpole:CartPoleEnv": (
        f"{__package__}.cartpole_batch:make_cartpoles"
    ),
}
"""From an id's entry point to the function `(count, max_episode_steps)` that makes its batch."""


def make_batch_of_id(spec: EnvSpec, count: int) -> VectorEnv[Any, Any, Any] | None:
    """A batch that plays the same episodes as `count` environments of `spec`, or None."""
    is_plain = not spec.kwargs and not spec.additional_wrappers and spec.max_episode_steps
    if not is_plain or str(spec.entry_point) not in _BATCH_FACTORIES:
        return None
    factory = import_object(_BATCH_FACTORIES[str(spec.entry_point)])
    batch: VectorEnv[Any, Any, Any] | None = factory(count, spec.max_episode_steps)
    return batch
