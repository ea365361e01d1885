"""Mapping keys to actions. A key is an SDL key code, which for a letter or digit is its ASCII."""

import itertools
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.errors import InputError
from coach.simulator import Env

RIGHT, LEFT, DOWN, UP = range(0x4000004F, 0x40000053)
_FROM_SDL1 = {273: UP, 274: DOWN, 275: RIGHT, 276: LEFT}
"""The arrow keys' codes in SDL 1, which some of gymnasium's environments still use."""
_ARROW_TO_WASD = {UP: ord("w"), LEFT: ord("a"), DOWN: ord("s"), RIGHT: ord("d")}
_CHOICE_KEYS = [*map(ord, string.digits + string.ascii_lowercase)]
_CHOICE_ARROWS = {2: (LEFT, RIGHT), 3: (LEFT, DOWN, RIGHT), 4: (LEFT, DOWN, RIGHT, UP)}
_AXIS_KEYS = [(LEFT, RIGHT), (DOWN, UP)]
_AXIS_KEYS += zip(map(ord, "qwertyuiopzxcvbnm"), map(ord, "1234567890asdfghj"), strict=True)
_NO_BOUND = 1e30

Chord = frozenset[int]
"""Keys that are held together."""
NO_KEYS: Chord = frozenset()


@dataclass(frozen=True)
class KeyBinding:
    """The keys for a whole action, or for one of its numbers."""

    values: dict[Chord, Any]
    """The value of each chord. If `NO_KEYS` has none, the game waits for a key."""
    describe: Callable[[Any], str]

    def value(self, held: Sequence[int], allows: Callable[[Any], bool]) -> Any:
        """The value of the best chord among the `held` keys, or None if none is allowed.

        The best chord has the most recently pressed key, and then as many other keys as possible.
        """
        chords = [chord for chord in self.values if chord <= {*held} and allows(self.values[chord])]
        chords.sort(key=lambda chord: sorted(map(held.index, chord), reverse=True))
        return self.values[chords[-1]] if chords else None


class KeyMap:
    """Maps keys to actions, by `env.get_keys_to_action()` or else by a default layout."""

    def __init__(self, env: Env) -> None:
        space = env.action_space
        self._space = space
        env_keys = _call_if_present(env, "get_keys_to_action")
        self._binds_whole_actions = env_keys is not None or isinstance(space, spaces.Discrete)
        if self._binds_whole_actions:
            values = _choices(space) if env_keys is None else _normalized(env_keys, space)
            self._bindings = [KeyBinding(values, _describer(env))]
        else:
            self._bindings = _axes(space)
        used = {key for binding in self._bindings for chord in binding.values for key in chord}
        # The arrows and W, A, S, D stand for each other, unless both have a meaning.
        twins = _ARROW_TO_WASD | {letter: arrow for arrow, letter in _ARROW_TO_WASD.items()}
        self._aliases = {key: to for key, to in twins.items() if to in used and key not in used}

    def action(self, held: Sequence[int], mask: Any = None) -> Any:
        """The action of the `held` keys, oldest first, or None if they give no legal one."""
        held = [self._aliases.get(key, key) for key in held]
        space = self._space

        def allows(value: Any) -> bool:
            if mask is None or not isinstance(space, spaces.Discrete):
                return True
            return bool(mask[value - space.start])

        values = [binding.value(held, allows) for binding in self._bindings]
        if self._binds_whole_actions:
            return values[0]
        return np.array(values, space.dtype).reshape(space.shape or ())

    def lines(self, name: Callable[[int], str]) -> list[str]:
        """A table of keys for the player. It omits chords of keys that it lists singly."""
        twins = {to: key for key, to in self._aliases.items()}
        rows: dict[str, list[str]] = {}
        for binding in self._bindings:
            for chord, value in binding.values.items():
                if len(chord) > 1 and all(frozenset([key]) in binding.values for key in chord):
                    continue
                names = rows.setdefault(binding.describe(value), [])
                names.append(" + ".join(map(name, sorted(chord))) or "no key")
                names += [name(twins[key]) for key in chord if len(chord) == 1 and key in twins]
        table = [(", ".join(names), meaning) for meaning, names in rows.items()]
        width = max(len(keys) for keys, _ in table)
        lines = [f"  {keys:{width}}  {meaning}" for keys, meaning in table]
        if any(len(chord) > 1 for chord in self._bindings[0].values) or len(self._bindings) > 1:
            lines.append("Keys can be held together.")
        if NO_KEYS not in self._bindings[0].values:
            lines.append("The game waits while no key is held.")
        return lines


def _call_if_present(env: Env, method: str) -> Any:
    return env.get_wrapper_attr(method)() if env.has_wrapper_attr(method) else None


def _describer(env: Env) -> Callable[[Any], str]:
    """A function that names an action, by the environment's action meanings if it has any."""
    space, meanings = env.action_space, _call_if_present(env, "get_action_meanings")
    if meanings and isinstance(space, spaces.Discrete):
        return lambda action: str(meanings[action - space.start])
    return lambda action: f"action {action.tolist() if isinstance(action, np.ndarray) else action}"


def _normalized(env_keys: Any, space: spaces.Space[Any]) -> dict[Chord, Any]:
    """Convert the result of `get_keys_to_action()` to chords, and add an idle action.

    By gymnasium's convention, its keys are characters or key codes, singly or in tuples.
    """
    values = {}
    try:
        for keys, action in env_keys.items():
            each = keys if isinstance(keys, tuple) else [keys]
            codes = [ord(key.lower()) if isinstance(key, str) else int(key) for key in each]
            values[frozenset(_FROM_SDL1.get(code, code) for code in codes)] = action
    except (AttributeError, TypeError) as error:
        raise InputError(
            "get_keys_to_action() must return a dict from tuples of keys to actions, where a key "
            f"is one character or a pygame key code ({error})."
        ) from None
    if isinstance(space, spaces.Discrete):
        values.setdefault(NO_KEYS, int(space.start))
    with suppress(InputError):
        idle = [axis.values[NO_KEYS] for axis in _axes(space)]
        values.setdefault(NO_KEYS, np.array(idle, space.dtype).reshape(space.shape or ()))
    return values


def _choices(space: Any) -> dict[Chord, Any]:
    """The default keys of a `Discrete` space. No action is known to be idle, so each has one."""
    if space.n > len(_CHOICE_KEYS):
        raise _needs_own_keys(space)
    actions = range(int(space.start), int(space.start + space.n))
    arrows = zip(_CHOICE_ARROWS.get(len(actions), ()), actions, strict=False)
    pairs = itertools.chain(zip(_CHOICE_KEYS, actions, strict=False), arrows)
    return {frozenset([key]): action for key, action in pairs}


def _axes(space: Any) -> list[KeyBinding]:
    """The default keys of a `Box` or `MultiBinary` space: a pair for each number's bounds."""
    if isinstance(space, spaces.MultiBinary):
        space = spaces.Box(0, 1, space.shape, np.int8)
    if not isinstance(space, spaces.Box) or space.low.size > len(_AXIS_KEYS):
        raise _needs_own_keys(space)
    bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [_axis(index, *each) for index, each in enumerate(bounds)]


def _axis(index: int, low: float, high: float) -> KeyBinding:
    """The binding of one number, which without a key rests as near to 0 as its bounds allow."""
    rest = min(max(0, low), high)
    lowest = low if low > -_NO_BOUND else rest - 1
    highest = high if high < _NO_BOUND else rest + 1
    values = {}
    for key, value in zip(_AXIS_KEYS[index], (lowest, highest), strict=True):
        if value != rest:
            values[frozenset([key])] = value
    values[NO_KEYS] = rest
    return KeyBinding(values, lambda value: f"action[{index}] = {value:g}")


def _needs_own_keys(space: spaces.Space[Any]) -> InputError:
    return InputError(
        f"Coach has no keys for the action space {space}. Give the environment a method "
        "get_keys_to_action(), which returns a dict such as {(): 0, ('w',): 1, ('w', 'a'): 2}."
    )
