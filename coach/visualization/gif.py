"""Writing a GIF."""

import itertools
import math
from pathlib import Path
from typing import TYPE_CHECKING

from coach.console.heartbeat import phase
from coach.env_spec import Array
from coach.runs.files import replacing

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_FRAMES_PER_SECOND = 50
"""Browsers slow a faster GIF down, so a faster one drops frames."""


class Gif:
    """Gathers frames in memory, at a byte for each pixel, and writes them as one GIF."""

    def __init__(self) -> None:
        self.frames: list[Image] = []
        self._steps = 0
        self._seconds_per_frame = 0.0

    def add(self, picture: Array, steps_per_second: float) -> None:
        """Add the picture of one step. The first sets the size."""
        from PIL import Image

        steps_per_frame = math.ceil(steps_per_second / MAX_FRAMES_PER_SECOND)
        if self._steps % steps_per_frame == 0:
            image = Image.fromarray(picture).convert("RGB")
            if self.frames and image.size != self.frames[0].size:
                image = image.resize(self.frames[0].size)
            self.frames.append(image.quantize(method=Image.Quantize.FASTOCTREE))
        self._steps += 1
        self._seconds_per_frame = steps_per_frame / steps_per_second

    def write(self, path: Path) -> None:
        first, *rest = self.frames
        # A GIF counts in hundredths of a second. Rounding each frame's end keeps the pace true.
        counts = range(len(self.frames) + 1)
        ends = [round(100 * self._seconds_per_frame * count) for count in counts]
        milliseconds = [10 * (end - start) for start, end in itertools.pairwise(ends)]
        with phase("Writing the GIF"), replacing(path) as file:
            first.save(
                file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0
            )
