"""A Zoo entry's state-dependent exploration (gSDE)."""

from typing import Annotated

from coach.importers.levels import is_discrete
from coach.importers.translation import Translation
from coach.parameters.kinds import Range

_AT = "policy_kwargs."
_OWN_KEYS = (
    "sde_sample_freq",
    "use_sde_at_warmup",
    _AT + "use_expln",
    _AT + "full_std",
    _AT + "clip_mean",
)


def read_sde(t: Translation, rollout_key: str, rollout_steps: int | None) -> bool:
    """Return whether the entry uses gSDE.

    Args:
        rollout_key: the key that sets how long an environment plays between rounds of learning.
        rollout_steps: that length, or None for an episode. Each round draws new noise.
    """
    if is_discrete(t):
        t.only("use_sde", False, "gSDE needs continuous actions")
    if is_discrete(t) or not t.get("use_sde", bool):
        t.mapped("use_sde", "the noise is drawn anew in each step")
        for key in _OWN_KEYS:
            t.dead(key, "use_sde is off")
        return False

    t.set("agent.state_dependent_noise", True, "use_sde")
    t.copy({_AT + "log_std_init": "agent.initial_noise_log_std"})
    for field in ("agent.initial_policy_std", "agent.policy_std_bounds"):  # of the usual noise
        t.fields.pop(field, None)
    frequency = t.get("sde_sample_freq", Annotated[int, Range(-1)])
    periods = [steps for steps in (frequency, rollout_steps) if steps and steps > 0]
    period = min(periods, default=None)
    t.set("exploration.noise_resampling_steps", period, "sde_sample_freq", rollout_key)
    t.depart("Each episode also starts with new noise.")

    for key, usual, reason in (
        (_AT + "full_std", True, "each weight of the noise has a std of its own"),
        (_AT + "clip_mean", 2, "Coach clips the mean at ±2"),
        (_AT + "squash_output", False, "actions are clipped to their bounds, without a tanh"),
    ):
        if key in t:
            t.only(key, usual, reason)
    _read_expln(t)
    return True


def _read_expln(t: Translation) -> None:
    """`use_expln` makes a std grow more slowly once it has passed 1, and changes nothing below."""
    key = _AT + "use_expln"
    if not t.get(key, bool):
        t.mapped(key, "as in Coach")
    elif t.fields["agent.initial_noise_log_std"] < 0:
        t.mapped(key, "the same as in Coach, for as long as the noise's stds stay below 1")
        t.depart("A std of the noise that passes 1 goes on growing exponentially, unlike expln.")
    else:
        t.unsupported(key, "the noise's stds start at 1 or more, and Coach's grow exponentially")
