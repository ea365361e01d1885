"""Which keys mean which action. Keys are SDL's codes: for a letter or digit, its character's."""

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
"""Some of gymnasium's environments still use these."""
_TWINS = {UP: ord("w"), LEFT: ord("a"), DOWN: ord("s"), RIGHT: ord("d")}
_CHOICE_KEYS = [*map(ord, string.digits + string.ascii_lowercase)]
_CHOICE_ARROWS = {2: (LEFT, RIGHT), 3: (LEFT, DOWN, RIGHT), 4: (LEFT, DOWN, RIGHT, UP)}
_AXIS_KEYS = [(LEFT, RIGHT), (DOWN, UP)]
_AXIS_KEYS += zip(map(ord, "qwertyuiopzxcvbnm"), map(ord, "1234567890asdfghj"), strict=True)
_NO_BOUND = 1e30

Chord = frozenset[int]
"""Keys that are held together."""
NOTHING: Chord = frozenset()


@dataclass(frozen=True)
class KeyBinding:
    """One decision: a whole action, or one number of it."""

    values: dict[Chord, Any]
    """Without `NOTHING` among the chords, the game waits for a key."""
    describe: Callable[[Any], str]

    def value(self, held: Sequence[int], allows: Callable[[Any], bool]) -> Any:
        """That of the chord with the latest of the `held` keys, and as many others as fit."""
        chords = [chord for chord in self.values if chord <= {*held} and allows(self.values[chord])]
        chords.sort(key=lambda chord: sorted(map(held.index, chord), reverse=True))
        return self.values[chords[-1]] if chords else None


class KeyMap:
    """The environment's own `get_keys_to_action()`, or else a layout that suits its space."""

    def __init__(self, env: Env) -> None:
        self._space = space = env.action_space
        own = _ask(env, "get_keys_to_action")
        self._whole = own is not None or isinstance(space, spaces.Discrete)
        if self._whole:
            values = _choices(space) if own is None else _normalized(own, space)
            self._controls = [KeyBinding(values, _describer(env))]
        else:
            self._controls = _axes(space)
        used = {key for control in self._controls for chord in control.values for key in chord}
        twins = _TWINS | {letter: arrow for arrow, letter in _TWINS.items()}
        self._aliases = {key: to for key, to in twins.items() if to in used and key not in used}

    def action(self, held: Sequence[int], mask: Any = None) -> Any:
        """For keys in the order of their pressing. None if they mean no legal action."""
        held, space = [self._aliases.get(key, key) for key in held], self._space

        def allows(value: Any) -> bool:
            if mask is None or not isinstance(space, spaces.Discrete):
                return True
            return bool(mask[value - space.start])

        values = [control.value(held, allows) for control in self._controls]
        return (
            values[0] if self._whole else np.array(values, space.dtype).reshape(space.shape or ())
        )

    def lines(self, name: Callable[[int], str]) -> list[str]:
        """A table for the player. It leaves out the chords of keys that it lists alone."""
        twins = {to: key for key, to in self._aliases.items()}
        rows: dict[str, list[str]] = {}
        for control in self._controls:
            for chord, value in control.values.items():
                if len(chord) > 1 and all(frozenset([key]) in control.values for key in chord):
                    continue
                names = rows.setdefault(control.describe(value), [])
                names.append(" + ".join(map(name, sorted(chord))) or "no key")
                names += [name(twins[key]) for key in chord if len(chord) == 1 and key in twins]
        table = [(", ".join(names), meaning) for meaning, names in rows.items()]
        width = max(len(keys) for keys, _ in table)
        lines = [f"  {keys:{width}}  {meaning}" for keys, meaning in table]
        if any(len(chord) > 1 for chord in self._controls[0].values) or self._controls[1:]:
            lines.append("Keys can be held together.")
        if NOTHING not in self._controls[0].values:
            lines.append("The game waits while no key is held.")
        return lines


def _ask(env: Env, method: str) -> Any:
    return env.get_wrapper_attr(method)() if env.has_wrapper_attr(method) else None


def _describer(env: Env) -> Callable[[Any], str]:
    space, meanings = env.action_space, _ask(env, "get_action_meanings")
    if meanings and isinstance(space, spaces.Discrete):
        return lambda action: str(meanings[action - space.start])
    return lambda action: f"action {action.tolist() if isinstance(action, np.ndarray) else action}"


def _normalized(own: Any, space: spaces.Space[Any]) -> dict[Chord, Any]:
    """gymnasium's convention: a key, or a tuple of keys, each a character or a code."""
    values = {}
    try:
        for keys, action in own.items():
            each = keys if isinstance(keys, tuple) else [keys]
            codes = [ord(key.lower()) if isinstance(key, str) else int(key) for key in each]
            values[frozenset(_FROM_SDL1.get(code, code) for code in codes)] = action
    except (AttributeError, TypeError) as error:
        raise InputError(
            "get_keys_to_action() must return a dict from tuples of keys to actions, where a key "
            f"is one character or a pygame key code ({error})."
        ) from None
    if isinstance(space, spaces.Discrete):
        values.setdefault(NOTHING, int(space.start))
    with suppress(InputError):
        idle = [axis.values[NOTHING] for axis in _axes(space)]
        values.setdefault(NOTHING, np.array(idle, space.dtype).reshape(space.shape or ()))
    return values


def _choices(space: Any) -> dict[Chord, Any]:
    """Nothing says that one of the actions is to do nothing, so each needs a key."""
    if space.n > len(_CHOICE_KEYS):
        raise _needs_own_keys(space)
    actions = range(int(space.start), int(space.start + space.n))
    arrows = zip(_CHOICE_ARROWS.get(len(actions), ()), actions, strict=False)
    pairs = itertools.chain(zip(_CHOICE_KEYS, actions, strict=False), arrows)
    return {frozenset([key]): action for key, action in pairs}


def _axes(space: Any) -> list[KeyBinding]:
    """A pair of keys for each number's two bounds. Left alone, it is as near to 0 as it may be."""
    if isinstance(space, spaces.MultiBinary):
        space = spaces.Box(0, 1, space.shape, np.int8)
    if not isinstance(space, spaces.Box) or space.low.size > len(_AXIS_KEYS):
        raise _needs_own_keys(space)
    bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
    return [_axis(index, *each) for index, each in enumerate(bounds)]


def _axis(index: int, low: float, high: float) -> KeyBinding:
    rest = min(max(0, low), high)
    ends = (low if low > -_NO_BOUND else rest - 1), (high if high < _NO_BOUND else rest + 1)
    pairs = zip(_AXIS_KEYS[index], ends, strict=True)
    values = {frozenset([key]): end for key, end in pairs if end != rest} | {NOTHING: rest}
    return KeyBinding(values, lambda value: f"action[{index}] = {value:g}")


def _needs_own_keys(space: spaces.Space[Any]) -> InputError:
    return InputError(
        f"Coach has no keys for the action space {space}. Give the environment a method "
        "get_keys_to_action(), which returns a dict such as {(): 0, ('w',): 1, ('w', 'a'): 2}."
    )
