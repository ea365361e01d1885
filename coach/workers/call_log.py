"""The method calls that a run has made on its environments, kept so that it can make them again.

A curriculum changes environments through such calls. A restarted worker and a resumed run have new
environments, which must get the same calls.
"""

import base64
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coach.errors import InputError
from coach.state import State

MOST_CALLS = 100_000
MOST_BYTES = 32 * 10**6
"""Past either limit, the log keeps only the latest call of each method."""
MOST_BYTES_IN_A_CALL = 8 * 10**6
_MOST_NESTING = 16

Position = tuple[int, int]
"""Where an environment is: the number of its episode, and the actions taken in that so far."""


def encode_call(method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """Return a call as JSON text that keeps the types of its arguments.

    Raises:
        InputError: if an argument cannot be stored, or the call is too large.
    """
    if not isinstance(method, str):
        raise InputError(f"call_envs needs a method's name, such as 'set_level', not {method!r}.")
    try:
        text = json.dumps([method, _encode(list(args)), _encode(dict(kwargs))])
    except TypeError as error:
        raise InputError(
            f"call_envs({method!r}) was given {error}, which a checkpoint cannot store. Pass "
            "numbers, strings, paths, None, arrays of numbers, or lists, tuples and dicts of these."
        ) from None
    if len(text) > MOST_BYTES_IN_A_CALL:
        raise InputError(
            f"The arguments of call_envs({method!r}) take over {MOST_BYTES_IN_A_CALL // 10**6} MB "
            "in a checkpoint. Write them to a file, and pass its path."
        )
    return text


def decode_call(text: str) -> tuple[str, list[Any], dict[str, Any]]:
    """Return the method's name, and new copies of the arguments that `encode_call` was given."""
    method, args, kwargs = json.loads(text)
    return method, _decode(args), _decode(kwargs)


def _encode(value: Any, depth: int = 0) -> Any:
    kind = type(value)  # a subclass, such as an enum, would come back as something else
    if depth > _MOST_NESTING:
        raise TypeError(f"a value nested over {_MOST_NESTING} deep")
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [_encode(each, depth + 1) for each in value]
    if kind is tuple:
        return {"tuple": _encode(list(value), depth)}
    if kind is dict:
        return {"dict": [_encode(list(pair), depth) for pair in value.items()]}
    if isinstance(value, Path):
        return {"path": str(value)}
    if kind is np.str_:
        return str(value)
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biuf":
        fields = [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]
        return {"array" if kind is np.ndarray else "scalar": fields}
    raise TypeError(f"a value of the type {kind.__name__}")


def _decode(data: Any) -> Any:
    match data:
        case list():
            return [_decode(each) for each in data]
        case {"tuple": items}:
            return tuple(_decode(items))
        case {"dict": pairs}:
            return dict(_decode(pairs))
        case {"path": text}:
            return Path(text)
        case {"array": [dtype, shape, content]}:
            return np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()
        case {"scalar": [dtype, _, content]}:
            return np.frombuffer(base64.b64decode(content), dtype)[0]
    return data


@dataclass
class _LoggedCall:
    call: str
    count: int = 1
    """How often it was made in a row."""
    positions: list[Position] | None = None
    """Where each environment was then. None once all of those episodes have ended."""


class CallLog:
    """A pool's calls in their order, with the steps at which they fell in the open episodes.

    Args:
        warn: shows the user a warning.
    """

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._earlier: list[_LoggedCall] = []
        """The calls from before all episodes in progress."""
        self._recent: list[_LoggedCall] = []
        self._bytes = 0
        self._has_warned = False
        self._repeated: dict[int, int] = {}
        """While a run resumes: for each environment that lacks calls, the entries it has had."""

    def __bool__(self) -> bool:
        return bool(self._earlier or self._recent)

    def record(self, call: str, positions: list[Position]) -> None:
        """Log a call that every environment has had, each at its position."""
        ended = 0
        for entry in self._recent:
            pairs = zip(entry.positions or (), positions, strict=False)
            if any(then[0] == now[0] for then, now in pairs):
                break
            ended += 1
        self._forget_positions(ended)
        self._recent.append(_LoggedCall(call, positions=positions))
        self._bytes += len(call)
        if len(self._earlier) + len(self._recent) > MOST_CALLS or self._bytes > MOST_BYTES:
            self._keep_latest_calls()

    def end_episodes(self) -> None:
        """Log that every environment was reset, so that all calls precede the open episodes."""
        if not self._repeated:
            self._forget_positions(len(self._recent))

    def for_new_envs(self, envs: Iterable[int]) -> list[tuple[str, int]]:
        """Return every call with its count, for environments that are made anew."""
        for env in envs:
            self._repeated.pop(env, None)
        return [(entry.call, entry.count) for entry in (*self._earlier, *self._recent)]

    def take_due(self, env: int, position: Position | None = None) -> list[tuple[str, int]]:
        """After `restore`: return the calls, with their counts, that an environment still lacks.

        Args:
            position: leave for later the calls that were made beyond this position.
        """
        if env not in self._repeated:
            return []
        due: list[tuple[str, int]] = []
        for index in range(self._repeated[env], len(self._earlier) + len(self._recent)):
            is_earlier = index < len(self._earlier)
            entry = self._earlier[index] if is_earlier else self._recent[index - len(self._earlier)]
            if position and entry.positions and entry.positions[env] > position:
                self._repeated[env] = index
                return due
            due.append((entry.call, entry.count))
        del self._repeated[env]
        return due

    def state(self) -> State:
        entries = [*self._earlier, *self._recent]
        return {
            "calls": [entry.call for entry in entries],
            "counts": [entry.count for entry in entries],
            "positions": np.array([entry.positions for entry in self._recent], np.int64),
        }

    def restore(self, state: State, envs: int) -> None:
        """Take a saved log. None of the `envs` environments has had its calls: see `take_due`."""
        entries = [_LoggedCall(*pair) for pair in zip(state["calls"], state["counts"], strict=True)]
        positions = np.array(state["positions"]).tolist()
        if positions and len(positions[0]) != envs:  # other environments begin new episodes
            positions = []
        self._earlier = entries[: len(entries) - len(positions)]
        self._recent = entries[len(self._earlier) :]
        for entry, rows in zip(self._recent, positions, strict=True):
            entry.positions = [(number, steps) for number, steps in rows]
        self._bytes = sum(len(entry.call) for entry in entries)
        self._repeated = dict.fromkeys(range(envs), 0) if entries else {}

    def _forget_positions(self, count: int) -> None:
        """Move the first recent calls to the earlier ones, where repeats share an entry."""
        for entry in self._recent[:count]:
            if self._earlier and self._earlier[-1].call == entry.call:
                self._earlier[-1].count += entry.count
                self._bytes -= len(entry.call)
            else:
                self._earlier.append(_LoggedCall(entry.call, entry.count))
        del self._recent[:count]

    def _keep_latest_calls(self) -> None:
        """Drop all but the latest call of each method, or of each attribute that one sets."""
        latest: dict[str, _LoggedCall] = {}
        for entry in (*self._earlier, *self._recent):
            method, args, _ = json.loads(entry.call)
            key = f"{method} {args[:1]}" if method == "set_wrapper_attr" else method
            latest.pop(key, None)
            latest[key] = entry
        self._earlier = [entry for entry in latest.values() if entry.positions is None]
        self._recent = [entry for entry in latest.values() if entry.positions is not None]
        self._bytes = sum(len(entry.call) for entry in latest.values())
        if not self._has_warned:
            self._has_warned = True
            self._warn(
                f"The run has made over {MOST_CALLS:,} calls of call_envs, or over "
                f"{MOST_BYTES // 10**6} MB of them. Of those, a restarted worker or a resumed run "
                "now repeats only the latest call of each method."
            )
