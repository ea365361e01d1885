"""`coach video`: record a video of a saved run's policy."""

from argparse import Namespace
from pathlib import Path

from coach.cli.outputs import make_folder_of, new_file
from coach.cli.parsing import CommandResult, Parser, Tool, number, whole_number, without_flag
from coach.cli.preset_flags import add_change_flags, chosen_preset, warn_of_shadowed_arguments
from coach.console import console, formats
from coach.errors import InputError
from coach.runs.episode_info import without_details
from coach.runs.reader import SavedRun

STEPS = {".mp4": (10_000, 1_000_000), ".gif": (1000, 5000)}
"""The default and the maximum number of steps for each format. A GIF is held in memory."""
FPS_RANGE = 0.1, 1000


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach video RUN [-o FILE] [options]"
    # fmt: off
    add = parser.add_argument
    add("run", metavar="RUN", help="the run folder")
    add("-o", "--output", metavar="FILE",
        help="an .mp4 or a .gif (default: an MP4 and a trace in RUN, for the dashboard)")
    add("--checkpoint", choices=("latest", "best"), default="latest",
        help="the run's weights (default: latest)")
    add("--episodes", type=whole_number, default=1, metavar="N",
        help="episodes to film (default: 1)")
    add("--steps", type=whole_number, metavar="N",
        help="stop after N steps (default: 10,000, or 1,000 for a GIF)")
    add("--fps", type=number, metavar="N", help="steps a second (default: real time)")
    add("--seed", type=whole_number, metavar="N", help="film other episodes than the run's own")
    add("--force", action="store_true", help="replace a file that is there")
    add_change_flags(add, "max_evaluation_steps=500")
    add("-p", "--preset", action="append", metavar="PRESET",
        help="needed only if the run used a class that cannot be imported again")
    # fmt: on


def video(flags: Namespace) -> CommandResult:
    saved = SavedRun(flags.run)
    path, trace = _destinations(flags, saved.path)
    default, most = STEPS[path.suffix.lower()]
    steps = default if flags.steps is None else flags.steps
    for flag, value, (low, high) in (
        ("steps", steps, (1, most)),
        ("episodes", flags.episodes, (1, most)),
        ("fps", flags.fps, FPS_RANGE),
    ):
        if value is not None and not low <= value <= high:
            raise InputError(
                f"--{flag} is {value:,}, but for {path.name} it must be from {low} to {high:,}."
            )
    preset = chosen_preset(without_flag(flags, "steps"), saved)
    warn_of_shadowed_arguments(flags, preset)

    from coach.inference.video import VideoOptions, make_video

    make_folder_of(path)
    take = VideoOptions(flags.checkpoint, flags.episodes, steps, flags.fps)
    film, info = make_video(preset, saved, take, path, trace, console.Console())
    returns = ", ".join(map(formats.number, film.returns))
    written = f"{path} and {trace.name}" if trace else path
    print(f"Wrote {written}: {film.steps:,} steps, return {returns}.")
    if saved.is_game and info:
        print(f"Info in these episodes: {formats.named_numbers(without_details(info))}.")
    if film.is_full and not (film.ended and len(film.returns) == flags.episodes):
        print("It stops before its last episode ends. A larger --steps films more.")
    result = {"path": str(path.resolve()), "trace": str(trace.resolve()) if trace else None}
    return 0, result | {"steps": film.steps, "returns": film.returns}


def _destinations(flags: Namespace, run: Path) -> tuple[Path, Path | None]:
    """The paths of the video and of its trace, checked before anything is filmed."""
    from coach.visualization.trace import SUFFIX

    if flags.output is not None:
        return new_file(flags.output, STEPS, force=flags.force), None
    path = new_file(run / f"{flags.checkpoint}.mp4", force=flags.force)
    return path, new_file(path.with_suffix(SUFFIX), force=flags.force)


TOOL = Tool("film a run's policy, as MP4 or GIF", _add_flags, video)
