"""Gymnasium's retired ids, and the ids that have taken their place."""

import gymnasium
from gymnasium.envs.registration import EnvSpec

_NEEDS_OLD_MUJOCO = "Pusher-v4"
"""It is registered, but fails with today's MuJoCo, and so replaces no retired id."""


def current_id(level: str) -> str:
    """The id itself, or if gymnasium has retired it, the oldest version that it still has.

    Only gymnasium's own environments count: another package's versions may be different tasks.
    """
    name, _, version = level.rpartition("-v")
    if not version.isdecimal() or len(version) > 3:
        return level
    for later in range(int(version), 10):
        spec = gymnasium.registry.get(f"{name}-v{later}")
        if spec is None or is_placeholder(spec):
            continue
        if spec.id == level or not str(spec.entry_point).startswith("gymnasium."):
            return level
        if spec.id != _NEEDS_OLD_MUJOCO:
            return spec.id
    return level


def is_placeholder(spec: EnvSpec) -> bool:
    """True for the old MuJoCo ids, which stay registered only to raise an error."""
    return getattr(spec.entry_point, "__name__", "").startswith("_raise_mujoco")
