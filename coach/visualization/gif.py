"""Writing a GIF."""

import itertools
import math
from pathlib import Path
from typing import TYPE_CHECKING

from coach.env_spec import Array
from coach.runs.files import replacing

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_FRAMES_PER_SECOND = 50
"""Browsers slow a faster GIF down."""


class Gif:
    """Holds its frames in memory, at a byte for each pixel."""

    def __init__(self) -> None:
        self.frames: list[Image] = []
        self._steps, self._seconds = 0, 0.0

    def add(self, picture: Array, steps_per_second: float) -> None:
        from PIL import Image

        every = math.ceil(steps_per_second / MOST_FRAMES_PER_SECOND)
        if self._steps % every == 0:
            image = Image.fromarray(picture).convert("RGB")
            if self.frames and image.size != self.frames[0].size:
                image = image.resize(self.frames[0].size)
            self.frames.append(image.quantize(method=Image.Quantize.FASTOCTREE))
        self._steps, self._seconds = self._steps + 1, every / steps_per_second

    def write(self, path: Path) -> None:
        first, *rest = self.frames
        # A GIF counts in hundredths of a second. Rounding each frame's end keeps the pace true.
        ends = [round(100 * self._seconds * count) for count in range(len(self.frames) + 1)]
        durations = [10 * (end - start) for start, end in itertools.pairwise(ends)]
        with replacing(path) as file:
            first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
