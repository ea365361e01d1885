"""`--play -crd RUN`: play a turn-based game against a run."""

import secrets
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack

from coach.cli.parsing import CommandResult, refuse
from coach.cli.preset_flags import chosen_preset, warn_of_shadowed_arguments
from coach.errors import InputError
from coach.human.prompts import PlayerLeft, ask
from coach.inference.terminal_play import Match, verdict
from coach.parameters.overrides import parse_overrides
from coach.parameters.validation import validate
from coach.runs.reader import SavedRun

_UNUSED_FLAGS = (
    *("num_workers", "steps", "seconds", "save_model_sec", "experiment_name", "experiment_path"),
    *("tensorboard", "render", "dump_gifs", "no_summary", "framework", "eager", "output"),
)
_USED_FIELDS = ("level", "arguments", "evaluation_arguments")
_YES_OR_NO = {"": True, "y": True, "yes": True, "n": False, "no": False}
_INTERRUPTED = 130


def play_against_run(flags: Namespace) -> CommandResult:
    """Play games until the person has had enough, and give the score."""
    _refuse_unused(flags)
    saved = SavedRun(flags.checkpoint_restore_dir)
    preset = validate(chosen_preset(flags, saved))
    warn_of_shadowed_arguments(flags, preset)
    seed = secrets.randbelow(2**31) if flags.seed is None else flags.seed
    checkpoint = flags.checkpoint or "latest"
    status = 0
    with ExitStack() as closing:
        match = Match(saved, checkpoint, preset, seed, closing, own_preset=bool(flags.preset))
        try:
            match.take_seat(flags.seat)
            print(f"You play {match.person} against {saved.path}. q quits.")
            match.play_game()
            while _plays_again(match, flags.episodes):
                match.play_game()
        except PlayerLeft:
            pass
        except KeyboardInterrupt:
            print()
            status = _INTERRUPTED
    counts = Counter(verdict(returns, match.person) for returns in match.results)
    score = {name: counts[name] for name in ("won", "drawn", "lost")}
    if any(score.values()):
        print("You won {won}, drew {drawn} and lost {lost}.".format(**score))
    return status, {**score, "returns": match.results}


def _plays_again(match: Match, episodes: int | None) -> bool:
    if episodes is not None:
        return len(match.results) < episodes
    return ask("Play again? [Y/n] ", _YES_OR_NO, "Answer y or n.")


def _refuse_unused(flags: Namespace) -> None:
    refuse(flags, _UNUSED_FLAGS, "does not go with playing against a run")
    if flags.episodes is not None and flags.episodes < 1:
        raise InputError(f"--episodes is {flags.episodes}, but must be 1 or more.")
    for text in flags.custom_parameter or []:
        for override in parse_overrides(text):
            if override.part != "env" or override.name not in _USED_FIELDS:
                raise InputError(
                    f"-cp sets {override.name}, which has no effect in a game against a run. It "
                    "can set env.arguments."
                )
