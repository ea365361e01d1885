"""`--play`: make a dataset from the keyboard."""

from argparse import Namespace

from coach import demonstrations
from coach.cli.parsing import CommandResult, refuse
from coach.cli.preset_flags import chosen_preset
from coach.cli.recording import refuse_idle_overrides, until_interrupted
from coach.console.console import Console
from coach.demonstrations.keyboard import is_played
from coach.parameters import Preset
from coach.parameters.preset import PARTS
from coach.parameters.validation import validate
from coach.workers.env_groups import find_simulator

_OF_TRAINING = (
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
_OF_PLAY = (
    "visualization.max_fps_for_human_control",
    "num_env_steps",
    "num_episodes",
    "agent.type",
)


def wants_keyboard(preset: Preset) -> bool:
    """A preset that lacks a part is left for validation to explain."""
    whole = all(isinstance(vars(preset).get(part), kind) for part, kind in PARTS.items())
    return whole and is_played(preset)


def play(flags: Namespace) -> CommandResult:
    refuse(flags, _OF_TRAINING, "does not go with keyboard play")
    refuse_idle_overrides(flags, _OF_PLAY)
    preset, console = validate(chosen_preset(flags)), Console()
    if notice := find_simulator(preset.env).notice:
        console.notice(notice)
    return until_interrupted(
        lambda stop: demonstrations.play(
            preset, flags.output, episodes=flags.episodes, say=console.say, stop=stop
        )
    )


def refuse_play_flags(flags: Namespace) -> None:
    refuse(flags, ["output", "episodes"], "goes only with --play or `coach record`")
