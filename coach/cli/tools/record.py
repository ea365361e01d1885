"""`coach record`: make a dataset from the autopilot or a trained run."""

from argparse import Namespace

from coach import demonstrations
from coach.cli.parsing import CommandResult, Parser, Tool, refuse, whole_number
from coach.cli.preset_flags import add_change_flags, chosen_preset
from coach.cli.recording import refuse_idle_overrides, until_interrupted
from coach.cli.trained_player import TrainedPlayer
from coach.console.console import Console
from coach.demonstrations import autopilot, layout
from coach.demonstrations.writer import require_vacant
from coach.errors import InputError
from coach.parameters.validation import validate
from coach.runs.reader import SavedRun
from coach.workers.env_groups import find_simulator


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach record (-p PRESET | -crd RUN) [-o FOLDER] [options]"
    # fmt: off
    add = parser.add_argument
    add("-p", "--preset", action="append", metavar="PRESET",
        help="record the autopilot of this preset's environment")
    add("-crd", "--checkpoint_restore_dir", metavar="RUN", help="record this run's policy")
    add("--checkpoint", choices=("latest", "best"), help="the run's weights (default: latest)")
    add("-o", "--output", metavar="FOLDER", help="the new dataset (default: one in datasets/)")
    add("--episodes", type=whole_number, metavar="N", help="stop after N whole episodes")
    add("--steps", type=whole_number, metavar="N",
        help=f"stop after N steps (default without --episodes: {autopilot.STEPS})")
    add("--seed", type=whole_number, metavar="N", help="make the recording repeat")
    add_change_flags(add, "env.allow_braking=True")
    # fmt: on


def record(flags: Namespace) -> CommandResult:
    run = None if flags.checkpoint_restore_dir is None else SavedRun(flags.checkpoint_restore_dir)
    if not (run or flags.preset):
        raise InputError("Say whom to record: -p PRESET for its autopilot, or -crd RUN.")
    if not run:
        refuse(flags, ["checkpoint"], "goes only with -crd")
        refuse_idle_overrides(flags)
    preset, console = validate(chosen_preset(flags, run)), Console()
    path = layout.new_folder(type(preset).__name__) if flags.output is None else flags.output
    require_vacant(layout.dataset_folder(path))
    simulator = find_simulator(preset.env)
    if simulator.notice:
        console.notice(simulator.notice)
    whole = flags.episodes is not None
    try:
        return until_interrupted(
            lambda stop: demonstrations.record(
                preset,
                path,
                TrainedPlayer(run, flags.checkpoint or "latest", preset)
                if run
                else demonstrations.Autopilot(),
                episodes=flags.episodes,
                steps=autopilot.STEPS if flags.steps is None and not whole else flags.steps,
                episode_steps=None if run or whole else simulator.autopilot_episode_steps,
                say=console.say,
                stop=stop,
            )
        )
    except autopilot.NoAutopilotError as error:
        raise InputError(
            f"{error} Record a trained run with `coach record -crd RUN`, or play yourself with "
            f"`coach --play -p {flags.preset[0]}`."
        ) from None


TOOL = Tool("record a dataset from the autopilot or a trained run", _add_flags, record)
