"""`--play`: make a dataset from the keyboard, or with -crd play against a run."""

from argparse import Namespace

from coach import demonstrations
from coach.cli.parsing import CommandResult, refuse
from coach.cli.playing_a_run import play_against_run
from coach.cli.preset_flags import chosen_preset
from coach.cli.recording import refuse_unused_overrides, run_recording
from coach.console.console import Console
from coach.demonstrations.keyboard import is_played
from coach.parameters import Preset
from coach.parameters.preset import PARTS
from coach.parameters.validation import validate
from coach.workers.env_groups import find_simulator

_TRAINING_FLAGS = (
    "num_workers",
    "seconds",
    "save_model_sec",
    "checkpoint_restore_dir",
    "experiment_name",
    "experiment_path",
    "tensorboard",
    "dump_gifs",
    "no_summary",
    "framework",
    "eager",
)
_FIELDS_USED_IN_PLAY = (
    "visualization.max_fps_for_human_control",
    "num_env_steps",
    "num_episodes",
    "agent.type",
)


def wants_keyboard(preset: Preset) -> bool:
    """Whether a preset asks for keyboard play. An incomplete one is left for validation."""
    is_complete = all(isinstance(vars(preset).get(part), kind) for part, kind in PARTS.items())
    return is_complete and is_played(preset)


def is_against_run(flags: Namespace) -> bool:
    """Whether the flags ask for a game in the terminal."""
    return bool(flags.play) and flags.checkpoint_restore_dir is not None


def play(flags: Namespace) -> CommandResult:
    """Record keyboard play as a dataset, or play against the run that -crd names."""
    if is_against_run(flags):
        return play_against_run(flags)
    refuse(flags, _TRAINING_FLAGS, "does not go with keyboard play")
    refuse_unused_overrides(flags, _FIELDS_USED_IN_PLAY)
    preset = validate(chosen_preset(flags))
    console = Console()
    if notice := find_simulator(preset.env).notice:
        console.notice(notice)
    return run_recording(
        lambda stop: demonstrations.play(
            preset, flags.output, episodes=flags.episodes, say=console.say, stop=stop
        )
    )


def refuse_play_flags(flags: Namespace) -> None:
    """Refuse -o and --episodes, for a command that records nothing."""
    refuse(flags, ["output", "episodes"], "goes only with --play or `coach record`")
