"""What `coach record` and `--play` share."""

from argparse import Namespace
from collections.abc import Callable, Collection

from coach import demonstrations
from coach.cli.parsing import CommandResult
from coach.cli.preset_flags import chosen_preset
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.base import as_json
from coach.parameters.preset import groups
from coach.parameters.validation import validate
from coach.training.interrupts import Interrupts


def until_interrupted(
    run: Callable[[Callable[[], bool]], demonstrations.Recording],
) -> CommandResult:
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


def refuse_idle_overrides(flags: Namespace, useful: Collection[str] = ()) -> None:
    """Without a network, little but the environment matters."""
    if not flags.custom_parameter:
        return
    validate(after := chosen_preset(flags))
    before = _fields(chosen_preset(Namespace(**vars(flags) | {"custom_parameter": None})))
    for name, value in _fields(after).items():
        matters = name.startswith("env.") or name in ("seed", *useful)
        if not matters and value != before.get(name, value):
            raise InputError(f"-cp sets {name}, which has no effect on this recording.")


def _fields(preset: Preset) -> dict[str, object]:
    return {
        prefix + name: value
        for prefix, group in groups(preset).items()
        for name, value in as_json(group).items()
        if prefix or f"{name}." not in groups(preset)
    }
