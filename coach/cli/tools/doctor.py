"""`coach doctor`: find faults in a preset before training, or in a run's logs."""

import dataclasses
from argparse import Namespace
from pathlib import Path

from coach.catalog import shipped_presets
from coach.cli.parsing import CommandResult, Parser, Tool, refuse, whole_number, without_flag
from coach.cli.preset_flags import add_accept_flag, add_agent_flag, add_change_flags, chosen_preset
from coach.errors import InputError

_PRESET_FLAGS = (
    "agent_type",
    "custom_parameter",
    "num_workers",
    "seed",
    "steps",
    "accept_unsupported",
)


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach doctor (-lvl LEVEL | -p PRESET | RUN) [options]"
    parser.epilog = "exit status: 0 no fault, 1 a fault was found, 2 the input was refused"
    # fmt: off
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help="check the metrics in this run folder")
    add("-p", "--preset", action="append", metavar="PRESET",
        help="step this preset's environment, without training")
    add("--steps", type=whole_number, metavar="N", help="random steps (default and minimum: 1000)")
    add("--seed", type=whole_number, metavar="N", help="play other episodes")
    add("-n", "--num_workers", type=whole_number, metavar="N", help="workers to check memory for")
    add_agent_flag(add)
    add_change_flags(add, "env.normalize_observation=True")
    add_accept_flag(add)
    # fmt: on


def doctor(flags: Namespace) -> CommandResult:
    from coach.doctor.preset_checks import MIN_STEPS, examine_preset
    from coach.doctor.run_checks import examine_run

    is_level_alone = flags.level is not None and flags.run is None and not flags.preset
    if len(flags.preset or []) + (flags.run is not None) + is_level_alone != 1:
        raise InputError(
            "Say what to examine: one preset with -p, an environment with -lvl, or one run folder."
        )
    if flags.run is None:
        # Here --steps is the doctor's own, and leaves the run's budget alone.
        preset = chosen_preset(without_flag(flags, "steps"))
        diagnosis = examine_preset(preset, MIN_STEPS if flags.steps is None else flags.steps)
    else:
        refuse(flags, ["level", *_PRESET_FLAGS], "goes only with -p or -lvl, and not with a run")
        if flags.run.endswith(".py") or (
            flags.run in shipped_presets() and not Path(flags.run).exists()
        ):
            raise InputError(f"That is a preset, not a run. Try: coach doctor -p {flags.run}")
        diagnosis = examine_run(flags.run)
    print(diagnosis)
    status = 1 if diagnosis.findings else 0
    return status, dataclasses.asdict(diagnosis)


TOOL = Tool("find faults in a preset or in a run", _add_flags, doctor)
