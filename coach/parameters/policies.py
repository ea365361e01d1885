"""A game's `policies`: checking an entry, and making the preset of one policy from it."""

import copy
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

from coach import parameters
from coach.errors import InputError, did_you_mean
from coach.parameters.base import defaults, own_copy
from coach.parameters.exploration import BY_NOISE, BY_VALUES, SAMPLING, SAMPLING_OR_NOISE
from coach.parameters.general import TrainingFields
from coach.parameters.imports import import_object
from coach.parameters.preset import PARTS, Preset, general_defaults, groups, set_part

MAX_NAME_LENGTH = 80
_PARTS = ("agent", "exploration", "env")
_ENV_FIELDS = (
    "normalize_observation",
    "reward_scaling",
    "reward_clipping_min",
    "reward_clipping_max",
)
"""The fields of `env` that the learner applies, and that can so differ between policies."""
_KEYS_OF_LEARNER = ("agent_type", "exploration_type", *_PARTS, *defaults(TrainingFields))
_KEYS_OF_RUN = ("run", "checkpoint", "plays_as")

PolicyEntry = Mapping[str, Any]


def learns(entry: PolicyEntry) -> bool:
    """Whether an entry of `policies` is trained, and is neither a saved run nor a script."""
    return "run" not in entry and "script" not in entry


def opponent_mistakes(name: str, entry: PolicyEntry) -> Iterator[str]:
    """Yield what is wrong with an entry of `evaluation_opponents`."""
    field = f"evaluation_opponents.{name}"
    if name == "copies":
        yield f"{field} has the name that the logs give to the pool. Choose another."
    if learns(entry) or "agents" in entry:
        yield f"{field} must have a 'script' or a 'run', and no 'agents': it plays every side."
    else:
        yield from entry_mistakes(name, entry, within="evaluation_opponents")


def entry_mistakes(name: str, entry: PolicyEntry, within: str = "policies") -> Iterator[str]:
    """Yield what is wrong with the form of an entry. Its fields are checked in its preset."""
    field = f"{within}.{name}"
    if not (name.isprintable() and 0 < len(name) <= MAX_NAME_LENGTH) or "/" in name:
        yield f"{within} has {name!r:.90}, but a name is 1 to {MAX_NAME_LENGTH} characters, no '/'."
    known = ["agents", *_KEYS_OF_LEARNER]
    if not learns(entry):
        known = ["agents", *(_KEYS_OF_RUN if "run" in entry else ["script"])]
    for key in entry:
        if key not in known:
            hint = did_you_mean(key, [*known, "run", "script"]) if learns(entry) else ""
            kind = "policy that learns" if learns(entry) else "policy that does not learn"
            yield f"{field} has {key!r}.{hint} This {kind} takes: {', '.join(known)}."

    def misfit(key: str, needed: str) -> str:
        return f"{field}.{key} is {reprlib.repr(entry[key])}, but must be {needed}."

    agents = entry.get("agents", name)
    patterns = agents if isinstance(agents, list | tuple) else [agents]
    if not patterns or not all(isinstance(each, str) for each in patterns):
        yield misfit("agents", "a name, a pattern such as 'red_*', or a list of those")
    for part in _PARTS:
        fields = entry.get(part, {})
        if not isinstance(fields, dict) or not all(isinstance(key, str) for key in fields):
            hint = "" if part == "env" else f". A class goes into {part}_type"
            yield misfit(part, f"a dict of fields{hint}")
        elif part == "env" and (shared := sorted(fields.keys() - _ENV_FIELDS)):
            yield f"{field}.env has {shared[0]!r}, but can set only {', '.join(_ENV_FIELDS)}."
    if "run" in entry and not (
        isinstance(entry["run"], str) or hasattr(entry["run"], "__fspath__")
    ):
        yield misfit("run", "a run's folder")
    if entry.get("checkpoint", "latest") not in ("latest", "best"):
        yield misfit("checkpoint", "'latest' or 'best'")
    if not isinstance(entry.get("plays_as", ""), str):
        yield misfit("plays_as", "the name of one of that run's agents")
    script = entry.get("script", "random")
    if not (
        callable(script) or (isinstance(script, str) and (script == "random" or ":" in script))
    ):
        yield misfit("script", "'random', a function, or 'file.py:function'")


def policy_preset(preset: Preset, name: str) -> Preset:
    """The single-agent preset of a policy that learns: the game's, with its entry laid over it.

    It is not yet validated. A policy without an entry gets a plain copy.
    """
    entry = vars(preset)["policies"].get(name, {})
    own = copy.deepcopy(preset)
    vars(own).update(policies={}, evaluation_opponents={})
    if "agent_type" in entry:
        agent = _part_class("agent", entry["agent_type"])
        set_part(own, "agent", agent)
        vars(own).update(general_defaults(agent))
        set_part(own, "exploration", exploration_for(agent, is_continuous=False))
    if "exploration_type" in entry:
        set_part(own, "exploration", _part_class("exploration", entry["exploration_type"]))
    for prefix, field, value in own_fields(entry):
        vars(groups(own)[prefix])[field] = own_copy(value)
    return own


def own_fields(entry: PolicyEntry) -> Iterator[tuple[str, str, Any]]:
    """The prefix, name and value of each field that an entry sets."""
    for part in _PARTS:
        yield from ((f"{part}.", field, value) for field, value in entry.get(part, {}).items())
    yield from (("", field, entry[field]) for field in defaults(TrainingFields) if field in entry)


def needs_state(preset: Preset) -> bool:
    """Whether the preset's agent, or that of one of its policies, needs a game's `state()`."""
    entries = vars(preset)["policies"]
    presets = [preset, *(policy_preset(preset, name) for name in entries if learns(entries[name]))]
    return any(each.agent._needs_state for each in presets)


def exploration_for(
    agent: type[parameters.AgentParameters], *, is_continuous: bool
) -> type[parameters.ExplorationParameters]:
    """The usual way for an agent to explore."""
    if issubclass(agent, parameters.BootstrappedDQN):
        return parameters.BootstrappedDQNExploration
    if agent._explores_by in (SAMPLING, SAMPLING_OR_NOISE):
        return parameters.EntropyExploration if is_continuous else parameters.CategoricalExploration
    if agent._explores_by == BY_NOISE:
        return parameters.AdditiveNoiseExploration
    if agent._explores_by == BY_VALUES:
        return parameters.EGreedyExploration
    return parameters.ExplorationParameters


def _part_class(part: str, given: Any) -> Any:
    """The parameter class that an `agent_type` or `exploration_type` is or names."""
    exported = {name: getattr(parameters, name) for name in parameters.__all__}
    known = {name: cls for name, cls in exported.items() if issubclass(cls, PARTS[part])}
    found = given
    if isinstance(given, str):
        by_lower = {name.lower(): cls for name, cls in known.items()}
        found = import_object(given) if ":" in given else by_lower.get(given.lower())
    if not (isinstance(found, type) and issubclass(found, PARTS[part])):
        raise InputError(
            f"{part}_type is {reprlib.repr(given)}, but must be a subclass of "
            f"{PARTS[part].__name__}, or its name.{did_you_mean(str(given), known)}"
        )
    return found
