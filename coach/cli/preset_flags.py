"""Building the preset that the flags ask for. A flag that is not given overrides nothing."""

import shlex
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from coach.automatic import choose_preset
from coach.catalog import find_part, find_preset
from coach.cli.parsing import without_flag
from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.errors import InputError
from coach.parameters import ExplorationParameters, GymVectorObservation, Human, Preset
from coach.parameters.base import credit
from coach.parameters.overrides import Override, apply_overrides, parse_overrides
from coach.parameters.preset import PARTS, set_part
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
    add("-lvl", "--level", help="the environment: an id, file.py:Class, or a simulator's level")
    meaning = f'set fields last, as in "{example}"'
    add("-cp", "--custom_parameter", action="append", metavar="TEXT", help=meaning)


def add_metric_flag(add: Callable[..., object]) -> None:
    meaning = "judge by this entry of info, and not by the return; min:NAME if lower is better"
    add("--metric", metavar="NAME", help=meaning)


def add_agent_flag(add: Callable[..., object]) -> None:
    meaning = "an agent class, such as SAC. With -lvl and no preset, Coach chooses the rest"
    add("-at", "--agent_type", metavar="CLASS", help=meaning)


def add_accept_flag(add: Callable[..., object]) -> None:
    meaning = "ignore the settings in another toolkit's file that Coach does not support"
    add("--accept_unsupported", action="store_true", help=meaning)


def chosen_preset(flags: Namespace, saved: SavedRun | None = None) -> Preset:
    """The preset of -p, or else of the saved run, or else of -at, -et and -ept, or else for -lvl.

    The other flags are applied to it. It is not yet validated.
    """
    given = vars(flags)
    if flags.preset:
        return with_flags(named_preset(flags.preset[0], flags), flags)
    if saved:
        preset = saved.preset(needs_level=flags.level is None)
        if given.get("steps") is not None or given.get("seconds") is not None:  # a new budget
            if _drop_step_budget(preset, flags):
                Console().warn(
                    "A budget in seconds has no last step for final_learning_rate, so the rate "
                    "stays at learning_rate. Give --steps to have it fall."
                )
            preset.max_seconds = None
            preset.num_episodes = None
        return with_flags(preset, flags)
    parts = _part_classes(flags)
    if given.get("play") or parts.get("agent") is Human:
        if "env" not in parts and flags.level is None:
            raise InputError(
                "Say what to play: a preset with -p, an environment class with -et, or a level "
                "with -lvl."
            )
        usual = {"agent": Human, "env": GymVectorObservation, "exploration": ExplorationParameters}
        parts = usual | parts
    if len(parts) == len(_PART_FLAGS):
        return with_flags(Preset(**parts), flags)
    if flags.level is None:
        raise InputError(
            "Name an environment with -lvl or a preset with -p (`coach -l` lists them), or give "
            "all of -at, -et and -ept."
        )
    return automatic_preset(flags)


def automatic_preset(flags: Namespace) -> Preset:
    """The preset that Coach chooses for -lvl, with the other flags applied to it."""
    given = vars(flags)
    parts = _part_classes(flags)
    overrides = [Override("env", "level", (), flags.level), *_env_overrides(flags)]
    with phase("Looking at the environment"):
        preset = choose_preset(
            parts.get("agent"),
            parts.get("env"),
            overrides,
            author="-cp",
            workers=given.get("num_workers") or 1,
        )
    if given.get("seconds") is not None:
        _drop_step_budget(preset, flags)
    return with_flags(preset, without_flag(without_flag(flags, "agent_type"), "environment_type"))


def keeping_command(flags: Namespace) -> str:
    """The command line that writes the automatic preset of these flags to a file."""
    words = ["coach", "-lvl", flags.level]
    for short, flag in zip(("-at", "-et", "-ept"), _PART_FLAGS.values(), strict=True):
        if vars(flags).get(flag) is not None:
            words += [short, vars(flags)[flag]]
    for text in flags.custom_parameter or []:
        words += ["-cp", text]
    return f"{' '.join(map(_quote, words))} --print_preset > preset.py"


def _quote(word: str) -> str:
    """Quote for the shell. A word with single quotes reads better in double ones, if safe there."""
    if "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


def _drop_step_budget(preset: Preset, flags: Namespace) -> bool:
    """Make room for a new budget, and return whether that ends the learning rate's fall.

    A fall over the budget needs one in steps.
    """
    preset.num_env_steps = None
    fields = vars(preset)
    falls_over_budget = fields["final_learning_rate"] is not None and not fields["schedule_steps"]
    if falls_over_budget and vars(flags).get("steps") is None:
        preset.final_learning_rate = None
        return True
    return False


def warn_of_shadowed_arguments(flags: Namespace, preset: Preset) -> None:
    """For a command that only evaluates: report a -cp that `env.evaluation_arguments` undoes."""
    shadowing = vars(preset.env)["evaluation_arguments"]
    if not isinstance(shadowing, dict):
        return  # validation explains this
    for key in _overridden_arguments(flags):
        if key in shadowing:
            Console().warn(
                f"env.arguments.{key} has no effect in an evaluation, where "
                f"env.evaluation_arguments.{key} replaces it. Set that one."
            )


def _overridden_arguments(flags: Namespace) -> list[str]:
    """The keys of `env.arguments` that -cp sets, one by one or as a whole dict."""
    keys: list[str] = []
    for override in _env_overrides(flags):
        if override.name != "arguments":
            continue
        if override.keys:
            keys.append(override.keys[0])
        elif isinstance(override.value, dict):
            keys.extend(override.value)
    return keys


def _env_overrides(flags: Namespace) -> list[Override]:
    """What -cp assigns to the fields of `env`."""
    overrides = [each for text in flags.custom_parameter or [] for each in parse_overrides(text)]
    return [each for each in overrides if each.part == "env"]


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
        for warning in apply_overrides(preset, text):
            Console().warn(warning)
    return preset


def _set(preset: Preset, field: str, value: Any, flag: str) -> None:
    """Set a field by its dotted name, and record `flag` as its origin."""
    part, _, name = field.rpartition(".")
    group = vars(preset)[part] if part else preset
    vars(group)[name] = value
    credit(group, name, flag)


def destination(flags: Namespace) -> Destination | None:
    """The run folder that -ep or -e asks for, or None if neither was given."""
    if flags.experiment_path is not None:
        return Destination.at(flags.experiment_path)
    return None if flags.experiment_name is None else Destination.named(flags.experiment_name)


def _part_classes(flags: Namespace) -> dict[str, Any]:
    """The parameter classes that -at, -et and -ept name, by part."""
    return {
        part: find_part(part, name, f"--{flag}")
        for part, flag in _PART_FLAGS.items()
        if (name := vars(flags).get(flag)) is not None
    }
