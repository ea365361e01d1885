"""What `coach record` and `--play` share."""

from argparse import Namespace
from collections.abc import Callable, Collection

from coach import demonstrations
from coach.cli.parsing import CommandResult, without_flag
from coach.cli.preset_flags import chosen_preset
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.base import as_json
from coach.parameters.overrides import parse_overrides
from coach.parameters.preset import groups
from coach.parameters.validation import validate
from coach.training.interrupts import Interrupts


def run_recording(
    run: Callable[[Callable[[], bool]], demonstrations.Recording],
) -> CommandResult:
    """Run a recording that Ctrl-C stops and saves, and describe it for --json.

    `run` takes a function that says whether to stop.
    """
    with Interrupts() as interrupts:
        recording = run(lambda: interrupts.received)
    if interrupts.received:
        raise KeyboardInterrupt
    return 0, {
        "path": str(recording.path.resolve()) if recording.lengths else None,
        "episodes": len(recording.lengths),
        "steps": sum(recording.lengths),
        "returns": recording.returns,
        "seed": recording.seed,
    }


def refuse_unused_overrides(flags: Namespace, used: Collection[str] = ()) -> None:
    """Refuse a -cp that changes a field on which the recording does not depend.

    A recording without a network reads only the environment's fields, `seed`, and those in `used`.
    """
    if not flags.custom_parameter:
        return
    unused = [
        override.field
        for text in flags.custom_parameter
        for override in parse_overrides(text)
        if override.part != "env" and override.field not in ("seed", *used)
    ]
    if not unused:
        return
    after = _fields(validate(chosen_preset(flags)))
    before = _fields(validate(chosen_preset(without_flag(flags, "custom_parameter"))))
    for name in unused:
        if after[name] != before[name]:
            raise InputError(f"-cp sets {name}, which has no effect on this recording.")


def _fields(preset: Preset) -> dict[str, object]:
    """A preset's values as JSON data, by their dotted names."""
    return {
        prefix + name: value
        for prefix, group in groups(preset).items()
        for name, value in as_json(group).items()
        if prefix or f"{name}." not in groups(preset)
    }
