"""Pictures of numbers, for the live window and for environments that have no picture."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from coach.env_spec import Array, Arrays, EnvironmentSpec, input_key
from coach.visualization.readout import Thoughts

SIZE = WIDTH, HEIGHT = 480, 400
_BACKGROUND, _TRACK, _TEXT, _BAR, _TAKEN = "#14171c", "#262b33", "#d7dce3", "#4c8dde", "#f0a030"
_MARGIN, _LABELS, _NUMBERS, _ROW, _LEAST_ROW = 16, 130, 70, 30, 11


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    low: float
    high: float
    taken: bool = False


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _canvas(title: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", SIZE, _BACKGROUND)
    pen = ImageDraw.Draw(image)
    pen.text((_MARGIN, 10), title, _TEXT, _font(15))
    return image, pen


def _draw_bars(pen: ImageDraw.ImageDraw, bars: Sequence[Bar], bottom: int) -> None:
    top, left, right = 38, _MARGIN + _LABELS, WIDTH - _MARGIN - _NUMBERS
    bars = bars[: (bottom - top) // _LEAST_ROW]
    row = min(_ROW, (bottom - top) // max(len(bars), 1))
    font = _font(min(14, row - 1))
    for index, bar in enumerate(bars):
        y, half = top + (index + 0.5) * row, 0.32 * row
        label = " ".join(bar.label.split())[-17:]
        pen.text((_MARGIN, y), label, _TEXT, font, "lm")
        pen.rectangle((left, y - half, right, y + half), _TRACK)
        if math.isfinite(bar.value):
            ends = np.interp(sorted((0, bar.value)), (bar.low, bar.high), (left, right))
            pen.rectangle((ends[0], y - half, ends[1], y + half), _TAKEN if bar.taken else _BAR)
            pen.text((WIDTH - _MARGIN, y), f"{bar.value:.3g}", _TEXT, font, "rm")


class InputPanel:
    """An agent's inputs: its first grid, or else its numbers, each on the widest scale so far."""

    def __init__(self, env_spec: EnvironmentSpec) -> None:
        grids = [(name, part) for name, part in env_spec.inputs.items() if len(part.shape) == 3]
        self._grid = grids[0] if grids else None
        self._reach: dict[str, float] = {}

    def draw(self, decision: Arrays, inputs: Mapping[str, Array]) -> Array:
        if self._grid:
            name, part = self._grid
            newest = decision[input_key(name)][0, ..., -(part.shape[-1] // part.stack) :]
            frame = newest if newest.shape[-1] == 3 else newest.mean(axis=-1)
            if part.dtype != "uint8":
                frame = np.nan_to_num(frame)
                frame = 255 * (frame - frame.min()) / (np.ptp(frame) or 1)
            return fitted(frame.astype(np.uint8))
        bars = []
        for name, (value,) in inputs.items():
            reach = self._reach[name] = max(self._reach.get(name, 1e-6), abs(value))
            bars.append(Bar(name, value, -reach, reach))
        image, pen = _canvas("Observation")
        _draw_bars(pen, bars, HEIGHT - _MARGIN)
        return np.asarray(image)


def action_panel(thoughts: Thoughts, values: Sequence[float], *, mark_taken: bool) -> Array:
    """One step's actions, over a plot of the recent `values` of states."""
    bars = []
    for choice in thoughts.choices:
        (scores,), prefix = choice.scores, f"{choice.name} " * (len(thoughts.choices) > 1)
        known = np.nan_to_num(scores)
        low, high = min(0.0, *known), 1.0 if choice.kind == "probability" else max(1e-6, *known)
        for index, option in enumerate(choice.options):
            taken = mark_taken and index == choice.taken[0]
            bars.append(Bar(prefix + option, scores[index], low, high, taken))
    for control in thoughts.controls:
        reach = max(1.0, abs(control.taken[0]))
        bars.append(Bar(control.name, control.taken[0], *(control.bounds or (-reach, reach))))
    kinds = {"probability": "Action probabilities", "value": "Action values"}
    image, pen = _canvas(kinds[thoughts.choices[0].kind] if thoughts.choices else "Action")
    top = HEIGHT - 100 if values else HEIGHT
    _draw_bars(pen, bars, top - _MARGIN)
    if values:
        pen.text((_MARGIN, top - 8), f"Value {values[-1]:.4g}", _TEXT, _font(15))
        xs = np.linspace(_MARGIN, WIDTH - _MARGIN, len(values))
        ys = np.interp(values, (min(values), max(values) + 1e-9), (HEIGHT - _MARGIN, top + 20))
        pen.line(np.column_stack([xs, ys]).ravel().tolist(), _BAR, 2)
    return np.asarray(image)


def fitted(picture: Array, size: tuple[int, int] = SIZE) -> Array:
    """As RGB, and as large as fits in `size`."""
    image = Image.fromarray(picture).convert("RGB")
    grows = 2 * image.height <= size[1]
    method = Image.Resampling.NEAREST if grows else Image.Resampling.BILINEAR
    return np.asarray(ImageOps.pad(image, size, method, _BACKGROUND))
