"""Warnings for the fields that a game's preset sets, and none of its policies reads."""

from collections.abc import Iterator, Sequence

from coach.multi_agent.plans import PolicyPlan
from coach.parameters import Preset
from coach.parameters.base import fields_read
from coach.parameters.policies import own_fields
from coach.parameters.preset import general_defaults, groups
from coach.parameters.usage import unread_field_warnings


def unread_policy_warnings(preset: Preset, plans: Sequence[PolicyPlan]) -> Iterator[str]:
    """Yield a warning for each field of the preset, or of an entry of `policies`, without effect.

    A field of the preset has an effect if any policy that takes it over reads it.
    """
    for plan in plans:
        if not (plan.learns and plan.preset):
            continue
        entry = preset.policies.get(plan.name, {})
        own = {prefix + field for prefix, field, _ in own_fields(entry)}
        for warning in unread_field_warnings(plan.preset):
            if warning.partition(" ")[0] in own:
                yield f"policies.{plan.name}.{warning}"
        replaced = set()
        if "agent_type" in entry:
            replaced = {"agent.", "exploration."}
            own |= general_defaults(type(plan.preset.agent)).keys()
        if "exploration_type" in entry:
            replaced.add("exploration.")
        for prefix, group in groups(plan.preset).items():
            if prefix not in replaced:
                taken_over = {name for name in fields_read(group) if prefix + name not in own}
                fields_read(groups(preset)[prefix]).update(taken_over)
    yield from unread_field_warnings(preset)
