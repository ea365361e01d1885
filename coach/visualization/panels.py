"""Pictures of numbers, for the live window and for environments that have no picture."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from coach.env_spec import Array, Arrays, EnvironmentSpec, input_key
from coach.visualization.readout import PolicyOutputs

WIDTH = 480
HEIGHT = 400
_BACKGROUND_COLOR = "#14171c"
_TRACK_COLOR = "#262b33"
_TEXT_COLOR = "#d7dce3"
_BAR_COLOR = "#4c8dde"
_TAKEN_COLOR = "#f0a030"
_MARGIN = 16
_TITLE_HEIGHT = 38
_LABEL_WIDTH = 130
_LABEL_CHARACTERS = 17
_NUMBER_WIDTH = 70
_MAX_ROW_HEIGHT = 30
_MIN_ROW_HEIGHT = 11
_PLOT_HEIGHT = 100
_MOST_LINES = 40
_MOST_COLUMNS = 90
_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TITLES = {"probability": "Action probabilities", "value": "Action values"}


@dataclass(frozen=True)
class _ChartBar:
    """A bar from 0 to `value`, on a scale from `low` to `high`."""

    label: str
    value: float
    low: float
    high: float
    is_taken: bool = False


class InputPanel:
    """Draws an agent's first image input, or else its numbers, each on its widest scale so far."""

    def __init__(self, env_spec: EnvironmentSpec, title: str = "Observation") -> None:
        self._title = title
        images = [(name, part) for name, part in env_spec.inputs.items() if len(part.shape) == 3]
        self._image = images[0] if images else None
        self._scales: dict[str, float] = {}

    def draw(self, decision: Arrays, numbers: Mapping[str, Array]) -> Array:
        """The picture of one step. Both arguments have one row."""
        if self._image:
            name, part = self._image
            channels = part.shape[-1] // part.stack
            newest_frame = decision[input_key(name)][0, ..., -channels:]
            return fit_to_panel(_as_picture(newest_frame))
        bars = []
        for name, (value,) in numbers.items():
            scale = max(self._scales.get(name, 1e-6), abs(value))
            self._scales[name] = scale
            bars.append(_ChartBar(name, value, -scale, scale))
        image, pen = _canvas(self._title)
        _draw_bars(pen, bars, HEIGHT - _MARGIN)
        return np.asarray(image)


def action_panel(outputs: PolicyOutputs, values: Sequence[float], *, mark_taken: bool) -> Array:
    """Draw one step's actions as bars, over a plot of the recent `values` of states."""
    image, pen = _canvas(_TITLES[outputs.choices[0].kind] if outputs.choices else "Action")
    plot_top = HEIGHT - _PLOT_HEIGHT if values else HEIGHT
    _draw_bars(pen, _action_bars(outputs, mark_taken), plot_top - _MARGIN)
    if values:
        pen.text((_MARGIN, plot_top - 8), f"Value {values[-1]:.4g}", _TEXT_COLOR, _font(15))
        xs = np.linspace(_MARGIN, WIDTH - _MARGIN, len(values))
        ys = np.interp(values, (min(values), max(values) + 1e-9), (HEIGHT - _MARGIN, plot_top + 20))
        pen.line(np.column_stack([xs, ys]).ravel().tolist(), _BAR_COLOR, 2)
    return np.asarray(image)


def text_panel(text: str) -> Array:
    """Draw a text on a grid of equal cells, as a terminal would, and as large as fits."""
    plain = _COLOR_CODE.sub("", text).expandtabs()
    lines = [line[:_MOST_COLUMNS] for line in plain.splitlines()[:_MOST_LINES]]
    columns = max([1, *map(len, lines)])
    width = min((WIDTH - 2 * _MARGIN) / columns, (HEIGHT - 2 * _MARGIN) / max(len(lines), 1) / 1.6)
    width = min(width, _MAX_ROW_HEIGHT)
    font = _monospaced_font(round(1.4 * width))
    image, pen = _canvas("")
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            middle = _MARGIN + (column + 0.5) * width, _MARGIN + (row + 0.5) * 1.6 * width
            pen.text(middle, character, _TEXT_COLOR, font, "mm")
    return np.asarray(image)


def fit_to_panel(picture: Array) -> Array:
    """Scale a picture to the size of a panel, in RGB, keeping its proportions."""
    image = Image.fromarray(picture).convert("RGB")
    is_much_enlarged = 2 * image.height <= HEIGHT
    method = Image.Resampling.NEAREST if is_much_enlarged else Image.Resampling.BILINEAR
    return np.asarray(ImageOps.pad(image, (WIDTH, HEIGHT), method, _BACKGROUND_COLOR))


def _as_picture(frame: Array) -> Array:
    """An input of shape [H, W, C] as grey or RGB bytes. Floats are stretched to fill 0 to 255."""
    is_bytes = frame.dtype == np.uint8
    if frame.shape[-1] != 3:
        frame = frame.mean(axis=-1)
    if not is_bytes:
        frame = np.nan_to_num(frame)
        frame = 255 * (frame - frame.min()) / (np.ptp(frame) or 1)
    return frame.astype(np.uint8)


def _action_bars(outputs: PolicyOutputs, mark_taken: bool) -> list[_ChartBar]:
    bars = []
    for choice in outputs.choices:
        scores = choice.scores[0]
        prefix = f"{choice.name} " if len(outputs.choices) > 1 else ""
        finite_scores = np.nan_to_num(scores)
        low = min(0.0, *finite_scores)
        high = 1.0 if choice.kind == "probability" else max(1e-6, *finite_scores)
        for index, option in enumerate(choice.options):
            is_taken = mark_taken and index == choice.taken[0]
            bars.append(_ChartBar(prefix + option, scores[index], low, high, is_taken))
    for control in outputs.controls:
        value = control.taken[0]
        scale = max(1.0, abs(value))
        low, high = control.bounds or (-scale, scale)
        bars.append(_ChartBar(control.name, value, low, high))
    return bars


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@functools.cache
def _monospaced_font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has lines for boxes, and chess pieces."""
    import matplotlib as mpl

    return ImageFont.truetype(f"{mpl.get_data_path()}/fonts/ttf/DejaVuSansMono.ttf", size)


def _canvas(title: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (WIDTH, HEIGHT), _BACKGROUND_COLOR)
    pen = ImageDraw.Draw(image)
    pen.text((_MARGIN, 10), title, _TEXT_COLOR, _font(15))
    return image, pen


def _draw_bars(pen: ImageDraw.ImageDraw, bars: Sequence[_ChartBar], bottom: int) -> None:
    """Draw as many of the bars as fit between the title and `bottom`."""
    left = _MARGIN + _LABEL_WIDTH
    right = WIDTH - _MARGIN - _NUMBER_WIDTH
    room = bottom - _TITLE_HEIGHT
    bars = bars[: room // _MIN_ROW_HEIGHT]
    row_height = min(_MAX_ROW_HEIGHT, room // max(len(bars), 1))
    font = _font(min(14, row_height - 1))
    for index, bar in enumerate(bars):
        middle = _TITLE_HEIGHT + (index + 0.5) * row_height
        upper = middle - 0.32 * row_height
        lower = middle + 0.32 * row_height
        label = " ".join(bar.label.split())[-_LABEL_CHARACTERS:]
        pen.text((_MARGIN, middle), label, _TEXT_COLOR, font, "lm")
        pen.rectangle((left, upper, right, lower), _TRACK_COLOR)
        if math.isfinite(bar.value):
            start, end = np.interp(sorted((0, bar.value)), (bar.low, bar.high), (left, right))
            pen.rectangle((start, upper, end, lower), _TAKEN_COLOR if bar.is_taken else _BAR_COLOR)
            pen.text((WIDTH - _MARGIN, middle), f"{bar.value:.3g}", _TEXT_COLOR, font, "rm")
