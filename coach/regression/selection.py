"""Choosing the presets to test by tier, name, pattern or file."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from coach.catalog import find_preset, presets_in, shipped_presets
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.imports import import_file, is_python_file

NO_TEST = "Set test = True, test_min_return_threshold and test_max_env_steps."


def select(
    choices: Sequence[str], tier: str | None, find: Callable[[str], Preset] = find_preset
) -> dict[str, Preset]:
    """Return the presets to test, each once, under a name that `-p` takes for it alone.

    Args:
        choices: the values of `-p`. A pattern or a file stands for those of its presets that
            have `test = True`. With no choices, all shipped presets are considered.
        tier: keep only this tier. By default it is `'quick'` without choices, and else `'all'`.
        find: makes the preset of a name.
    """
    tier = tier or ("all" if choices else "quick")
    chosen: dict[str, Preset] = {}
    for choice in _split(choices or ["*"]):
        names = _expand(choice)
        if names is None:
            found = {choice: find(choice)}
        else:
            presets = {name: find(name) for name in names}
            found = {name: preset for name, preset in presets.items() if preset.test}
            if not found:
                raise InputError(f"No preset that {choice} stands for has a test. {NO_TEST}")
        found = {name: each for name, each in found.items() if tier in ("all", each.test_tier)}
        if not found:
            raise InputError(f"{choice} has no test in the {tier} tier. Leave out --tier.")
        for name, preset in found.items():
            is_repeat = any(type(preset) is type(other) for other in chosen.values())
            if not is_repeat or type(preset) is Preset:  # a bare Preset's class says nothing
                chosen[name] = preset
    return chosen


def _split(choices: Sequence[str]) -> Iterator[str]:
    """Split lists at their commas, unless the comma is part of a file's name."""
    for choice in choices:
        if _is_file(choice) or _is_file(choice.rpartition(":")[0]):
            yield choice
        else:
            yield from map(str.strip, choice.split(","))


def _is_file(name: str) -> bool:
    try:
        return Path(name).expanduser().is_file()
    except (OSError, RuntimeError):
        return False


def _is_coach_file(file: str) -> bool:
    """Whether this is a file of Coach presets. Another toolkit's must never be run."""
    from coach import importers  # only now, since every command imports this module

    return is_python_file(file) and not importers.is_foreign(file)


def _expand(choice: str) -> list[str] | None:
    """The names that a pattern or a file of several presets stands for. None for a plain name."""
    if is_python_file(choice):
        if not _is_file(choice):
            return None  # `find_preset` reports that it is missing
        file = choice
        pattern = "*"
    else:
        file, _, pattern = choice.rpartition(":")
        has_wildcard = any(character in pattern for character in "*?[")
        if not has_wildcard or _is_file(choice):
            return None
    if file and not _is_coach_file(file):
        return None
    names = list(presets_in(import_file(file)) if file else shipped_presets())
    if file == choice and len(names) < 2:
        return None
    matches = [
        f"{file}:{name}" if file else name
        for name in names
        if fnmatchcase(name.lower(), pattern.lower()) and not name.startswith("_")
    ]
    if not matches:
        hint = "" if file else " `coach -l` lists them."
        raise InputError(f"No preset matches {choice}.{hint}")
    return matches
