"""Warnings for fields that a preset sets and a run never reads.

`Parameters` records each read, so this works for a user's own agent too. It also catches a field
that another one switches off, such as `gae_lambda` without `'GAE'`.
"""

from collections.abc import Iterator

from coach.errors import nearest
from coach.parameters.base import defaults, fields_read, shipped_class
from coach.parameters.encoding import encode
from coach.parameters.preset import PARTS, Preset, general_defaults, groups

_HINTS = {
    "agent.use_measurements": "Add 'measurements': InputTypes.Measurements to agent.input_types.",
    "agent.gae_lambda": "It applies when agent.policy_gradient_rescaler is 'GAE'.",
    "agent.num_playing_steps_between_two_training_steps": (
        "Set agent.num_consecutive_playing_steps."
    ),
    "policies": "Only a game of several agents has policies.",
    "self_play_copies": "Only a game of several agents has self-play.",
    "evaluation_opponents": "Only a game of several agents has opponents.",
    "steps_between_copies": "It needs self_play_copies, in a game of several agents.",
    "share_against_copies": "It needs self_play_copies, in a game of several agents.",
    "num_heatup_steps": "Only an agent that plays into a replay heats up.",
    "save_model_dir": "Checkpoints go into the run folder, which -ep chooses.",
}
_READ_AS = {"env.evaluation_arguments": "arguments"}
"""Fields that take effect through another field of the same part, if that one is read."""
_SWITCHES = ("num_heatup_steps", "agent.async_training", "checkpoint_replay", "max_worker_restarts")
"""Fields that need no warning when they are set to 0 or `False`."""


def unread_field_warnings(preset: Preset) -> Iterator[str]:
    """Yield a warning for each field that differs from its default and has not been read.

    Call it after the first update, or at the end of a run that made none.
    """
    for prefix, group in groups(preset).items():
        standard = defaults(shipped_class(type(group)))
        if group is preset:
            standard |= general_defaults(type(preset.agent))
        for name, value in vars(group).items():
            field = prefix + name
            if _READ_AS.get(field, name) in fields_read(group):
                continue
            if field in PARTS or name.startswith("_"):
                continue
            if name not in standard:
                if match := nearest(name, standard, cutoff=0.85):
                    yield f"{field} is declared but never read. Did you mean {prefix}{match}?"
            elif encode(value) != encode(standard[name]) and not _is_harmless(field, value):
                hint = _HINTS.get(field, "Nothing in this agent, environment or run reads it.")
                yield f"{field} is set but has no effect. {hint}"


def _is_harmless(field: str, value: object) -> bool:
    """Whether the field is one for `coach --test`, or only turns something off."""
    return field.startswith("test") or (field in _SWITCHES and not value)
