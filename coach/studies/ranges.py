"""Parsing the ranges of `--search`, such as `learning_rate=log(1e-5, 1e-2)`. No code is run."""

import ast
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from coach.errors import InputError, did_you_mean
from coach.parameters import Preset
from coach.parameters.base import defaults
from coach.parameters.conform import MismatchError, conform, describe
from coach.parameters.overrides import Override, apply_overrides, parse_assignments, parse_overrides
from coach.parameters.validation import declarations, validate

_KINDS = ("uniform", "log", "choice")
_EXAMPLE = 'Write it like --search "learning_rate=log(1e-5, 1e-2); batch_size=choice(32, 64)".'
_MIN_DIGITS = 3
_ROUNDING_TOLERANCE = 1e-3
"""How far a drawn value may be rounded: a share of the range, or in a log range of the value."""


@dataclass(frozen=True)
class IntervalRange:
    """The range of `uniform(low, high)` or `log(low, high)`."""

    low: float
    high: float
    is_log: bool
    is_integer: bool

    def suggest(self, trial: Any, field: str) -> str:
        """Draw a value for an Optuna trial, as the text that `-cp` takes."""
        if self.is_integer:
            return str(trial.suggest_int(field, int(self.low), int(self.high), log=self.is_log))
        value = trial.suggest_float(field, self.low, self.high, log=self.is_log)
        width = value if self.is_log else self.high - self.low
        for digits in range(_MIN_DIGITS, 18):  # the fewest digits that keep it close enough
            rounded = float(f"{value:.{digits}g}")
            if abs(rounded - value) <= width * _ROUNDING_TOLERANCE:
                break
        return repr(min(max(rounded, self.low), self.high))


@dataclass(frozen=True)
class ChoiceRange:
    """The range of `choice(a, b, …)`."""

    options: tuple[str, ...]
    """Each option as the text that `-cp` takes."""

    def suggest(self, trial: Any, field: str) -> str:
        return str(trial.suggest_categorical(field, self.options))


Ranges = Mapping[str, IntervalRange | ChoiceRange]


def with_values(preset: Preset, values: Mapping[str, str]) -> Preset:
    """A copy of the preset with these fields set. Each value is text, as for `-cp`."""
    changed = copy.deepcopy(preset)
    for field, text in values.items():
        apply_overrides(changed, f"{field}={text}")
    return changed


def parse_ranges(texts: list[str], preset: Preset) -> Ranges:
    """Parse the texts of --search, and refuse values that their fields cannot take."""
    ranges: dict[str, IntervalRange | ChoiceRange] = {}
    try:
        for field, kind, options in (each for text in texts for each in _calls(text)):
            if field in ranges:
                raise InputError(f"--search cannot take {field} twice.")
            if field in ("seed", "evaluation_metric"):
                raise InputError(f"--search cannot take {field}.")
            values = [_value(preset, field, option) for option in options]
            if kind == "choice":
                ranges[field] = ChoiceRange(tuple(dict.fromkeys(options)))
            else:
                ranges[field] = _interval(preset, field, kind, values)
    except InputError as error:
        raise InputError(str(error).replace("-cp", "--search")) from None
    if not ranges:
        raise InputError(f"Say what to search. {_EXAMPLE}")
    return ranges


def _calls(text: str) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the field, the kind of range and the arguments of each `field=kind(…)`."""
    try:
        statements = parse_assignments(text)
    except InputError as error:
        raise InputError(f"{str(error).partition(' Write it like')[0]} {_EXAMPLE}") from None
    for statement in statements:
        match statement:
            case ast.Assign([target], ast.Call(ast.Name(kind), [_, *_] as options, [])):
                if kind.lower() not in _KINDS:
                    known = f"--search takes {', '.join(_KINDS)}, not {kind}."
                    raise InputError(known + did_you_mean(kind, _KINDS))
                field = ast.unparse(target).removeprefix("self.")
                yield field, kind.lower(), list(map(ast.unparse, options))
            case _:
                raise InputError(f"`{ast.unparse(statement)[:200]}` is no range. {_EXAMPLE}")


def _value(preset: Preset, field: str, text: str) -> Any:
    """The value that `text` gives a field, checked against the field's type."""
    changed = with_values(preset, {field: text})
    override = _override(field, text)
    if override.keys:  # an entry of a dict, which has no type of its own
        validate(changed)
        return override.value
    group, name = _locate(changed, field)
    if name not in defaults(type(group)):
        validate(changed)  # reports the unknown field, and suggests a name
    try:
        return conform(vars(group)[name], _type_hint(group, name))
    except MismatchError:
        kind = describe(_type_hint(group, name))
        raise InputError(f"--search lets {field} be {text}, but it must be {kind}.") from None


def _interval(preset: Preset, field: str, kind: str, ends: list[Any]) -> IntervalRange:
    if len(ends) != 2 or any(type(end) not in (int, float) for end in ends) or ends[0] >= ends[1]:
        raise InputError(f"--search: {kind}() of {field} takes a number and then a larger one.")
    if kind == "log" and ends[0] <= 0:
        raise InputError(f"--search: log() of {field} must start above 0. Or use uniform().")
    group, name = _locate(preset, field)
    if keys := _override(field).keys:
        current = vars(group)[name]
        for key in keys:
            current = current.get(key, {})
        is_integer = all(type(end) is int for end in ends) and type(current) is not float
    elif (hint := _type_hint(group, name)) is Any:  # a field of the user's own
        is_integer = all(type(each) is int for each in (*ends, vars(group)[name]))
    else:
        is_integer = type(conform(float(ends[0]), hint)) is int
    return IntervalRange(ends[0], ends[1], kind == "log", is_integer)


def _locate(preset: Preset, field: str) -> tuple[Any, str]:
    """The parameter object that holds a dotted field, and the field's name in it."""
    override = _override(field)
    return (vars(preset)[override.part] if override.part else preset), override.name


def _override(field: str, text: str = "None") -> Override:
    return parse_overrides(f"{field}={text}")[0]


def _type_hint(group: Any, name: str) -> Any:
    return declarations(type(group)).get(name, (Any,))[0]
