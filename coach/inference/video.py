"""Playing a saved run's evaluation episodes again, in front of a camera."""

import math
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from coach.console.console import Console
from coach.env_spec import Array
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from coach.runs.counters import Period
from coach.runs.reader import SavedRun
from coach.training.builder import Builder
from coach.training.evaluation import Evaluator
from coach.visualization.film import Film
from coach.visualization.gif import Gif
from coach.visualization.mp4 import Mp4
from coach.visualization.scene import Scene
from coach.workers.seeds import FINAL_EVALUATION, SeedStream

LEAST_SIDE = 256
"""A smaller picture is enlarged by a whole factor, since players would blur it."""
_SECONDS_BETWEEN_LINES = 10


@dataclass(frozen=True)
class Take:
    """What to film."""

    checkpoint: str
    episodes: int
    steps: int
    """In all."""
    steps_per_second: float | None
    """None is real time."""


def make_video(
    preset: Preset, saved: SavedRun, take: Take, path: Path, trace: Path | None, console: Console
) -> Film:
    """An MP4 or, by its name, a GIF; and the first episode's trace, if it has a place to go."""
    preset = validate(preset)
    preset.evaluation_episodes, preset.evaluation_envs = take.episodes, 1
    weights = Checkpoint.read(saved.path, take.checkpoint)
    builder = Builder(preset, console, saved.seed)
    with ExitStack() as stack:
        evaluator = stack.enter_context(closing(Evaluator(builder, may_batch=False)))
        agent = builder.agent(evaluator.open(SeedStream(FINAL_EVALUATION)).env_spec, envs=1)
        weights.load_into(agent.network)
        video: Gif | Mp4 = Gif()
        if path.suffix.lower() != ".gif":
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()), "video.mp4")
            video = stack.enter_context(closing(Mp4(scratch)))

        start, report = time.monotonic(), Period(_SECONDS_BETWEEN_LINES, now=0)

        def reel(picture: Array, real_time: float) -> None:
            video.add(_enlarged(picture), take.steps_per_second or real_time)
            if report.is_due(time.monotonic() - start):
                console.say(f"{film.steps:,} steps filmed")

        film = Film(
            Scene(builder, agent),
            reel,
            steps=take.steps,
            episodes=take.episodes,
            drawn=True,
            traced=trace is not None,
        )
        evaluator.evaluate(agent, FINAL_EVALUATION, [film], should_stop=lambda: film.is_full)
        video.write(path)
        if trace:
            film.write_trace(trace)
    return film


def _enlarged(picture: Array) -> Array:
    factor = math.ceil(LEAST_SIDE / max(picture.shape[:2]))
    return picture if factor == 1 else picture.repeat(factor, 0).repeat(factor, 1)
