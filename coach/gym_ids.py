"""Gymnasium's retired ids, and the ids that have taken their place."""

import gymnasium
from gymnasium.envs.registration import EnvSpec

_NEEDS_OLD_MUJOCO = "Pusher-v4"


def current_id(level: str) -> str:
    """The id itself, or if gymnasium has retired it, the oldest version that it still has.

    Only gymnasium's own environments count: another package's versions may be different tasks.
    """
    name, _, version = level.rpartition("-v")
    if not version.isdecimal() or len(version) > 3:
        return level
    for later in range(int(version), 10):
        spec = gymnasium.registry.get(f"{name}-v{later}")
        if spec and not is_placeholder(spec) and (spec.id == level or spec.id != _NEEDS_OLD_MUJOCO):
            return spec.id if str(spec.entry_point).startswith("gymnasium.") else level
    return level


def is_placeholder(spec: EnvSpec) -> bool:
    """True for the old MuJoCo ids, which stay registered only to raise an error."""
    return getattr(spec.entry_point, "__name__", "").startswith("_raise_mujoco")
