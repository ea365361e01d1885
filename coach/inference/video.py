"""`coach video`: playing a saved run's evaluation episodes again, and filming them."""

import math
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.env_spec import Array
from coach.inference.evaluate import load_trainee
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from coach.runs.episode_info import InfoValues
from coach.runs.reader import SavedRun
from coach.training.builder import Builder
from coach.visualization.film import Film
from coach.visualization.gif import Gif
from coach.visualization.mp4 import Mp4
from coach.workers.seeds import FINAL_EVALUATION

MIN_SIDE = 256
"""A smaller picture is enlarged by a whole factor, since players would blur it."""


@dataclass(frozen=True)
class VideoOptions:
    """What to film."""

    checkpoint: str
    episodes: int
    steps: int
    """The most steps, over all episodes."""
    steps_per_second: float | None
    """None means real time."""


def make_video(
    preset: Preset,
    saved: SavedRun,
    options: VideoOptions,
    path: Path,
    trace: Path | None,
    console: Console,
) -> tuple[Film, InfoValues]:
    """Film a saved run. Also returns the means of the episodes' last `info`, if all have ended.

    Args:
        path: where the video goes. It is a GIF if its name says so, and otherwise an MP4.
        trace: where the first episode's trace goes, if it is wanted.
    """
    preset = saved.with_own_embedders(validate(preset))
    preset.evaluation_episodes = options.episodes
    preset.evaluation_envs = 1
    checkpoint = Checkpoint.read(saved.path, options.checkpoint)
    builder = Builder(preset, console, saved.seed)
    builder.follow_saved_run(saved.stored_interface())
    with console.showing_phases(), ExitStack() as cleanup:
        evaluator = cleanup.enter_context(closing(builder.evaluator(may_batch=False)))
        agent = load_trainee(builder, evaluator, saved, options.checkpoint, checkpoint)
        video: Gif | Mp4
        if path.suffix.lower() == ".gif":
            video = Gif()
        else:
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            video = cleanup.enter_context(closing(Mp4(scratch / "video.mp4")))

        def add_frame(picture: Array, real_time_rate: float) -> None:
            video.add(_enlarge(picture), options.steps_per_second or real_time_rate)

        film = Film(
            builder.scene(agent),
            add_frame,
            steps=options.steps,
            episodes=options.episodes,
            render=True,
            with_trace=trace is not None,
        )
        evaluation = evaluator.evaluate(
            agent, FINAL_EVALUATION, [film], should_stop=lambda: film.is_full, label="Filming"
        )
        with phase("Writing the video"):
            video.write(path)
            if trace:
                film.write_trace(trace)
    return film, evaluation.info if evaluation else {}


def _enlarge(picture: Array) -> Array:
    factor = math.ceil(MIN_SIDE / max(picture.shape[:2]))
    if factor == 1:
        return picture
    return picture.repeat(factor, axis=0).repeat(factor, axis=1)
