"""Writing an MP4 that any browser plays: H.264, with its index in front."""

import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from coach.env_spec import Array
from coach.runs.files import replacing


class Mp4:
    """Encodes frames into the file `scratch` as they come. The first sets the size and pace."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._container = av.open(str(scratch), "w", "mp4", options={"movflags": "faststart"})
        self._stream: av.VideoStream | None = None

    def add(self, picture: Array, steps_per_second: float) -> None:
        if picture.ndim == 2:
            picture = np.dstack([picture] * 3)
        height, width, _ = picture.shape
        if height % 2 or width % 2:  # H.264 keeps colour for blocks of two by two pixels
            picture = np.pad(picture, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        if self._stream is None:
            rate = Fraction(steps_per_second).limit_denominator(1000)
            options = {"crf": "20", "preset": "veryfast"}
            self._stream = self._container.add_stream("libx264", rate, options)
            self._stream.height, self._stream.width = picture.shape[:2]
            self._stream.pix_fmt = "yuv420p"
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))

    def write(self, path: Path) -> None:
        """Finish the video, and copy it to `path`."""
        assert self._stream
        self._container.mux(self._stream.encode(None))
        self.close()
        with replacing(path) as file, self._scratch.open("rb") as encoded:
            shutil.copyfileobj(encoded, file)

    def close(self) -> None:
        self._container.close()
