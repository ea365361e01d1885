"""Writing an MP4 that any browser plays: H.264, with its index in front."""

import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from coach.env_spec import Array
from coach.runs.files import replacing


class Mp4:
    """Encodes each frame as it comes. The first one sets the size and the pace."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._container = av.open(str(scratch), "w", "mp4", options={"movflags": "faststart"})
        self._stream: av.VideoStream | None = None

    def add(self, picture: Array, steps_per_second: float) -> None:
        picture = picture if picture.ndim == 3 else np.dstack([picture] * 3)
        # H.264 keeps colour for blocks of two by two pixels.
        picture = np.pad(
            picture, [(0, picture.shape[0] % 2), (0, picture.shape[1] % 2), (0, 0)], "edge"
        )
        if self._stream is None:
            rate = Fraction(steps_per_second).limit_denominator(1000)
            options = {"crf": "20", "preset": "veryfast"}
            self._stream = self._container.add_stream("libx264", rate, options)
            self._stream.height, self._stream.width = picture.shape[:2]
            self._stream.pix_fmt = "yuv420p"
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))

    def write(self, path: Path) -> None:
        assert self._stream
        self._container.mux(self._stream.encode(None))
        self.close()
        with replacing(path) as file, self._scratch.open("rb") as encoded:
            shutil.copyfileobj(encoded, file)

    def close(self) -> None:
        self._container.close()
