"""`coach record`: make a dataset from the autopilot or a trained run."""

import shlex
from argparse import Namespace

from coach import demonstrations
from coach.cli.parsing import CommandResult, Parser, Tool, refuse, whole_number
from coach.cli.preset_flags import add_change_flags, chosen_preset
from coach.cli.recording import refuse_unused_overrides, run_recording
from coach.console.console import Console
from coach.demonstrations import autopilot, layout
from coach.demonstrations.writer import require_vacant
from coach.errors import InputError
from coach.inference.player import TrainedPlayer
from coach.inference.sampling_player import SamplingPlayer
from coach.parameters.validation import validate
from coach.runs.reader import SavedRun
from coach.workers.env_groups import find_simulator


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach record (-lvl LEVEL | -p PRESET | -crd RUN) [-o FOLDER] [options]"
    # fmt: off
    add = parser.add_argument
    add("-p", "--preset", action="append", metavar="PRESET",
        help="record the autopilot of this preset's environment")
    add("-crd", "--checkpoint_restore_dir", metavar="RUN", help="record this run's policy")
    add("--checkpoint", choices=("latest", "best"), help="the run's weights (default: latest)")
    add("--sample", action="store_true",
        help="sample the run's actions as in training, and store their probabilities")
    add("-o", "--output", metavar="FOLDER", help="the new dataset (default: one in datasets/)")
    add("--episodes", type=whole_number, metavar="N", help="stop after N whole episodes")
    add("--steps", type=whole_number, metavar="N",
        help="stop after N steps (default without --episodes: agent.recording_steps, 30000)")
    add("--seed", type=whole_number, metavar="N", help="make the recording repeat")
    add_change_flags(add, "env.allow_braking=True")
    # fmt: on


def record(flags: Namespace) -> CommandResult:
    run = None if flags.checkpoint_restore_dir is None else SavedRun(flags.checkpoint_restore_dir)
    if not (run or flags.preset or flags.level is not None):
        raise InputError(
            "Say whom to record: -lvl LEVEL or -p PRESET for its autopilot, or -crd RUN."
        )
    if not run:
        refuse(flags, ["checkpoint", "sample"], "goes only with -crd")
        refuse_unused_overrides(flags, used=_recording_fields(flags))
    preset = validate(chosen_preset(flags, run))
    console = Console()
    path = layout.new_folder(type(preset).__name__) if flags.output is None else flags.output
    require_vacant(layout.dataset_folder(path))
    simulator = find_simulator(preset.env)
    if simulator.notice:
        console.notice(simulator.notice)

    steps = flags.steps
    if steps is None and flags.episodes is None:
        steps = preset.agent.recording_steps
    episode_steps = None
    player: demonstrations.Player
    if run and flags.sample:
        player = SamplingPlayer(run, flags.checkpoint or "latest", preset, console.notice)
    elif run:
        player = TrainedPlayer(run, flags.checkpoint or "latest", preset)
    else:
        player = demonstrations.Autopilot(preset.agent.recording_noise)
        if flags.episodes is None:  # short episodes give more starting points
            episode_steps = simulator.autopilot_episode_steps
    try:
        return run_recording(
            lambda stop: demonstrations.record(
                preset,
                path,
                player,
                episodes=flags.episodes,
                steps=steps,
                episode_steps=episode_steps,
                say=console.say,
                stop=stop,
            )
        )
    except autopilot.NoAutopilotError as error:
        what = ["-p", flags.preset[0]] if flags.preset else ["-lvl", flags.level]
        raise InputError(
            f"{error} Record a trained run with `coach record -crd RUN`, or play yourself with "
            f"`coach --play {shlex.join(what)}`."
        ) from None


def _recording_fields(flags: Namespace) -> list[str]:
    """The agent's fields that a recording of the autopilot reads."""
    if flags.steps is None and flags.episodes is None:
        return ["agent.recording_noise", "agent.recording_steps"]
    return ["agent.recording_noise"]


TOOL = Tool("record a dataset from the autopilot or a trained run", _add_flags, record)
