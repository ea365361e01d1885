"""Building the preset that the flags ask for. A flag that is not given overrides nothing."""

from argparse import Namespace
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from coach import parameters
from coach.catalog import find_preset
from coach.errors import InputError, did_you_mean
from coach.parameters import ExplorationParameters, Human, Preset
from coach.parameters.base import credit
from coach.parameters.imports import import_object
from coach.parameters.overrides import apply_overrides
from coach.parameters.preset import PARTS, groups, set_part
from coach.runs.folder import Destination
from coach.runs.reader import SavedRun

_PART_FLAGS = {
    "agent": "agent_type",
    "env": "environment_type",
    "exploration": "exploration_policy_type",
}
_FIELD_FLAGS = {
    "num_threads": "num_workers",
    "cluster": "cluster",
    "num_env_steps": "steps",
    "max_seconds": "seconds",
    "seed": "seed",
    "evaluation_metric": "metric",
    "save_model_sec": "save_model_sec",
    "checkpoint_restore_dir": "checkpoint_restore_dir",
    "framework": "framework",
    "env.level": "level",
}
_SWITCHES = {
    "eager": "eager",
    "visualization.tensorboard": "tensorboard",
    "visualization.render": "render",
    "visualization.dump_gifs": "dump_gifs",
    "visualization.dump_best_gifs": "dump_gifs",
}


def add_change_flags(add: Callable[..., object], example: str) -> None:
    """Add -lvl and -cp. `add` is the `add_argument` of a parser or a group."""
    add("-lvl", "--level", help="the environment's level")
    meaning = f'set fields last, as in "{example}"'
    add("-cp", "--custom_parameter", action="append", metavar="TEXT", help=meaning)


def add_metric_flag(add: Callable[..., object]) -> None:
    meaning = "judge by this entry of info, and not by the return; min:NAME if lower is better"
    add("--metric", metavar="NAME", help=meaning)


def add_accept_flag(add: Callable[..., object]) -> None:
    meaning = "ignore the settings in another toolkit's file that Coach does not support"
    add("--accept_unsupported", action="store_true", help=meaning)


def chosen_preset(flags: Namespace, saved: SavedRun | None = None) -> Preset:
    """The preset of -p, or else of the saved run, or else of -at, -et and -ept.

    The other flags are applied to it. It is not yet validated.
    """
    given = vars(flags)
    if flags.preset:
        return with_flags(named_preset(flags.preset[0], flags), flags)
    if saved:
        preset = saved.preset()
        if given.get("steps") is not None or given.get("seconds") is not None:  # a new budget
            preset.num_env_steps = None
            preset.max_seconds = None
            preset.num_episodes = None
        return with_flags(preset, flags)
    parts = _part_classes(flags)
    if "env" in parts and (given["play"] or parts.get("agent") is Human):
        parts = {"agent": Human, "exploration": ExplorationParameters} | parts
    elif given["play"]:
        raise InputError("Say what to play: a preset with -p, or an environment class with -et.")
    if len(parts) < len(_PART_FLAGS):
        raise InputError(
            "Name a preset with -p (`coach -l` lists them), or give all of -at, -et and -ept."
        )
    return with_flags(Preset(**parts), flags)


def named_preset(name: str, flags: Namespace) -> Preset:
    """The preset that -p names. In another toolkit's file, -lvl also chooses the experiment."""
    accept = bool(vars(flags).get("accept_unsupported"))
    return find_preset(name, level=flags.level, accept_unsupported=accept)


def with_flags(preset: Preset, flags: Namespace) -> Preset:
    """Apply the flags to `preset` in place, with -cp last, and return it."""
    if not PARTS.keys() <= vars(preset).keys():
        return preset  # validation explains this
    given = vars(flags)  # a tool has only some of the flags
    for name, cls in _part_classes(flags).items():
        set_part(preset, name, cls)
    for field, flag in _FIELD_FLAGS.items():
        if given.get(flag) is not None:
            _set(preset, field, given[flag], f"--{flag}")
    for field, flag in _SWITCHES.items():
        if given.get(flag):
            _set(preset, field, True, f"--{flag}")
    for text in flags.custom_parameter or []:
        for field, value in _overrides(text).items():
            _set(preset, field, value, "-cp")
    return preset


def _set(preset: Preset, field: str, value: Any, flag: str) -> None:
    """Set a field by its dotted name, and record `flag` as its origin."""
    part, _, name = field.rpartition(".")
    group = vars(preset)[part] if part else preset
    vars(group)[name] = value
    credit(group, name, flag)


def _overrides(text: str) -> dict[str, Any]:
    """Parse a -cp text into values by dotted name, including values that change nothing."""
    blank: Any = SimpleNamespace(**{part: SimpleNamespace() for part in PARTS})
    apply_overrides(blank, text)
    return {
        prefix + name: value
        for prefix, group in groups(blank).items()
        for name, value in vars(group).items()
        if prefix + name not in PARTS
    }


def destination(flags: Namespace) -> Destination | None:
    """The run folder that -ep or -e asks for, or None if neither was given."""
    if flags.experiment_path is not None:
        return Destination.at(flags.experiment_path)
    return None if flags.experiment_name is None else Destination.named(flags.experiment_name)


def _part_classes(flags: Namespace) -> dict[str, type]:
    """The parameter classes that -at, -et and -ept name, by part."""
    names = {part: vars(flags).get(flag) for part, flag in _PART_FLAGS.items()}
    return {part: _class_named(part, name) for part, name in names.items() if name is not None}


def _class_named(part: str, name: str) -> type:
    if ":" in name:
        found: type = import_object(name)
        return found
    exported = {each: getattr(parameters, each) for each in parameters.__all__}
    known = {each: cls for each, cls in exported.items() if issubclass(cls, PARTS[part])}
    for candidate, cls in known.items():
        if candidate.lower() == name.lower():
            return cls  # type: ignore[no-any-return]
    raise InputError(
        f"--{_PART_FLAGS[part]} is {name!r}, which is unknown.{did_you_mean(name, known)} "
        f"Available: {', '.join(known)}."
    )
