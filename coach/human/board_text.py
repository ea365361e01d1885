"""A game's observation as text, for a person who plays in a terminal."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coach.env_spec import MASK, Array

OWN_MARK = "X"
OTHER_MARK = "O"
_EMPTY = "."
_MAX_SIDE = 30
_MOST_NUMBERS = 400


def observation_as_text(observation: Any, moves: range, legal: list[int]) -> str:
    """Draw an observation as a board if it looks like one, and otherwise list its numbers.

    Args:
        moves: all actions. If each is a square or a column of the board, it gets their numbers.
        legal: those that may be played now.
    """
    parts = _parts(observation)
    blocks = []
    for name, values in parts.items():
        cells = _cells(values)
        if cells is None:
            numbers = np.array2string(values, 100, 3, threshold=_MOST_NUMBERS)
            blocks.append(f"{name}:\n{numbers}" if values.ndim > 1 else f"{name}: {numbers}")
        else:
            board = _draw_board(cells, moves, legal)
            blocks.append(f"{name}:\n{board}" if len(parts) > 1 else board)
    return "\n".join(blocks)


def has_marks(observation: Any) -> bool:
    """Whether `observation_as_text` draws `OWN_MARK` and `OTHER_MARK` for it."""
    return any(_is_two_planes(values) for values in _parts(observation).values())


def _parts(observation: Any, name: str = "") -> dict[str, Array]:
    """The arrays in an observation by name, without its mask."""
    if isinstance(observation, tuple):
        observation = dict(enumerate(observation))
    if not isinstance(observation, Mapping):
        return {name or "observation": np.asarray(observation)}
    parts: dict[str, Array] = {}
    for key, part in observation.items():
        if key != MASK:
            parts |= _parts(part, f"{name}.{key}" if name else str(key))
    return parts


def _is_two_planes(values: Array) -> bool:
    """Whether it is [rows, columns, 2] flags: the observer's pieces, and the opponent's."""
    if values.ndim != 3 or values.shape[2] != 2 or max(values.shape) > _MAX_SIDE:
        return False
    return bool(np.isin(values, (0, 1)).all() and values.sum(axis=2).max() <= 1)


def _cells(values: Array) -> Array | None:
    """[rows, columns] what stands on each square, or None if these values are no board."""
    if _is_two_planes(values):
        return np.select([values[..., 0] == 1, values[..., 1] == 1], [OWN_MARK, OTHER_MARK], _EMPTY)
    if values.ndim == 2 and values.dtype.kind in "iub" and max(values.shape) <= _MAX_SIDE:
        return np.where(values == 0, _EMPTY, values.astype(int).astype(str))
    return None


def _draw_board(cells: Array, moves: range, legal: list[int]) -> str:
    columns = cells.shape[1]
    texts = cells.ravel().tolist()
    has_only_marks = set(texts) <= {OWN_MARK, OTHER_MARK, _EMPTY}
    is_one_a_square = len(moves) == cells.size and has_only_marks
    if is_one_a_square and all(texts[moves.index(move)] == _EMPTY for move in legal):
        for move in legal:
            texts[moves.index(move)] = str(move)
    width = max(map(len, [*texts, str(moves[-1])]))
    grid = [[text.rjust(width) for text in row] for row in np.reshape(texts, cells.shape)]
    if is_one_a_square:
        rule = "+".join(["-" * (width + 2)] * columns)
        return f"\n {rule}\n".join(f"  {' | '.join(row)}" for row in grid)
    lines = [f"  | {' '.join(row)} |" for row in grid]
    lines.append(f"  +{'-' * ((width + 1) * columns + 1)}+")
    if len(moves) == columns:
        labels = [str(move) if move in legal else "" for move in moves]
        lines.append(f"    {' '.join(label.rjust(width) for label in labels)}".rstrip())
    return "\n".join(lines)
