"""Validating a preset: all its mistakes are reported at once, before TensorFlow loads."""

import copy
import inspect
import reprlib
from collections.abc import Iterator
from typing import Any

from coach.errors import InputError, nearest
from coach.parameters.agent_fields.legacy import LegacyFields
from coach.parameters.base import Parameters, defaults
from coach.parameters.conform import MismatchError, conform, describe
from coach.parameters.environments import has_environment
from coach.parameters.general import LegacyGeneralFields
from coach.parameters.limits import size_mistakes
from coach.parameters.policies import entry_mistakes, learns, opponent_mistakes, policy_preset
from coach.parameters.preset import PARTS, Preset, general_defaults, groups

_WITHOUT_EFFECT = defaults(LegacyFields).keys() | defaults(LegacyGeneralFields).keys()
"""Fields that are never suggested."""


def validate(preset: Preset) -> Preset:
    """Check `preset`, and return a copy with each value in its standard form.

    No field of the copy counts as read.

    Raises:
        InputError: listing all the mistakes.
    """
    name = type(preset).__name__
    for part, kind in PARTS.items():
        if not isinstance(vars(preset).get(part), kind):
            raise InputError(
                f"{name} has no valid `{part}`. Start its __init__ with "
                "Preset.__init__(self, agent, env, exploration), and then set only their fields."
            )
    preset = copy.deepcopy(preset)
    mistakes = _all_mistakes(preset)
    mistakes += _policy_mistakes(preset, known=mistakes.copy())
    for opponent, entry in preset.evaluation_opponents.items():
        mistakes += opponent_mistakes(opponent, entry)
    if len(mistakes) == 1:
        raise InputError(f"{name}: {mistakes[0]}")
    if mistakes:
        raise InputError("\n  - ".join([f"{name} has {len(mistakes)} mistakes:", *mistakes]))
    return copy.deepcopy(preset)  # again, since the checks have read fields


def _all_mistakes(preset: Preset) -> list[str]:
    """Put each value in its standard form, in place, and return the mistakes."""
    mistakes = list(_agent_mistakes(preset))
    for prefix, group in groups(preset).items():
        mistakes += _unknown_fields(preset, prefix, group)
        mistakes += _conform_fields(prefix, group)
        mistakes += group._mistakes()
    mistakes += size_mistakes(preset)
    return mistakes


def _policy_mistakes(preset: Preset, known: list[str]) -> Iterator[str]:
    """The mistakes in `policies`, without the `known` ones that each takes over from the preset."""
    for name, entry in preset.policies.items():
        if mistakes := list(entry_mistakes(name, entry)):
            yield from mistakes
        elif learns(entry):
            try:
                mistakes = _all_mistakes(policy_preset(preset, name))
            except InputError as error:
                mistakes = [str(error)]
            yield from (f"In policies.{name}: {each}" for each in mistakes if each not in known)


def _agent_mistakes(preset: Preset) -> Iterator[str]:
    fields = vars(preset.agent)
    if "type" not in fields:
        yield f"{type(preset.agent).__name__} names no agent: use a class such as ActorCritic."
    if fields["collect_new_data"] is False:
        if vars(preset)["train"] is False:
            yield "train is False, and this agent does not play either. Use --evaluate."
        if vars(preset)["num_episodes"] is not None:
            yield "This agent plays no episodes to count. Set num_env_steps: it counts its updates."
    elif not has_environment(preset.env):
        yield (
            "This agent collects experience, and there is no environment. Use IQL, TD3BC, CQL or "
            "BC, or set agent.collect_new_data to False."
        )
    for name, default in general_defaults(type(preset.agent)).items():
        if fields[name] != default:
            yield f"agent.{name} is a general field: set {name} on the preset itself."


def _unknown_fields(preset: Preset, prefix: str, group: Parameters) -> Iterator[str]:
    declared = set(defaults(type(group)))
    if group is preset:
        declared.update(PARTS)
    for name in vars(group):
        if name not in declared and not name.startswith("_"):
            yield f"{prefix}{name} is not a field. {_suggestion(preset, prefix, name)}"


def _suggestion(preset: Preset, prefix: str, name: str) -> str:
    """Suggest the nearest field of any part. If two parts have it, that of `prefix` wins."""
    prefix_of: dict[str, str] = {}
    for group_prefix, group in groups(preset).items():
        for field in defaults(type(group)):
            if field in _WITHOUT_EFFECT and field != name:
                continue
            if prefix_of.get(field) != prefix:
                prefix_of[field] = group_prefix
    match = nearest(name, prefix_of)
    if match is None:
        return "To add a field of your own, declare it as a class attribute of a subclass."
    if prefix and not prefix_of[match]:
        return f"Did you mean {match}, which is set on the preset itself?"
    return f"Did you mean {prefix_of[match]}{match}?"


def _conform_fields(prefix: str, group: Parameters) -> list[str]:
    """Put each value in its standard form, in place, and return the mistakes.

    A bad value is replaced by its default, so that the checks across fields can still run.
    """
    mistakes = []
    fields = vars(group)
    for name, (hint, default) in declarations(type(group)).items():
        try:
            fields[name] = conform(fields[name], hint)
        except MismatchError:
            found = reprlib.repr(fields[name])
            mistakes.append(f"{prefix}{name} is {found}, but must be {describe(hint)}.")
            fields[name] = default
    return mistakes


def declarations(cls: type) -> dict[str, tuple[Any, Any]]:
    """The annotation of each annotated field, and the first default that it was given after it."""
    declared: dict[str, tuple[Any, Any]] = {}
    awaiting_default: dict[str, Any] = {}
    for parent in reversed(cls.__mro__):
        awaiting_default |= _annotations(parent)
        for name, default in vars(parent).items():
            if name in awaiting_default and not name.startswith("_"):
                declared[name] = (awaiting_default.pop(name), default)
    return declared


def _annotations(cls: type) -> dict[str, Any]:
    try:
        return inspect.get_annotations(cls, eval_str=True)
    except Exception:  # a name that only a type checker can see
        return inspect.get_annotations(cls)
