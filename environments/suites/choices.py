"""Checking the options that narrow a suite."""

from collections.abc import Collection, Sequence
from pathlib import Path

from coach.errors import InputError, did_you_mean, require_whole

from ..driving.opendrive import is_opendrive
from ..driving.scoring import Leaderboard
from ..driving.settings import short_name
from ..driving.settings_file import WEATHERS

MAX_ROUTES = 10_000


def chosen_tasks(names: Sequence[str], known: Collection[str], suite: str) -> list[str]:
    """The tasks of these names, in the suite's order."""
    for name in names:
        if name not in known:
            raise InputError(
                f"{suite} has no task {name!r}.{did_you_mean(name, known)} It has "
                f"{', '.join(known)}."
            )
    return [name for name in known if name in names]


def chosen_weather(word: str, sets: Collection[str] = ()) -> str:
    """CARLA's name for a name in any letter case, or for an id. `sets` are named in the error."""
    for number, name in enumerate(WEATHERS):
        if word.lower() in (name.lower(), str(number)):
            return name
    words = [*sets, *WEATHERS[1:]]
    raise InputError(
        f"There is no weather {word!r}.{did_you_mean(word, words)} Choose {', '.join(words)}, or "
        f"an id from 1 to {len(WEATHERS) - 1}."
    )


def chosen_count(routes: int | None, default: int) -> int:
    """The number of routes in each town."""
    if routes is None:
        return default
    return require_whole("routes", routes, 1, MAX_ROUTES)


def chosen_version(rules: str | None, default: Leaderboard) -> Leaderboard:
    """The Leaderboard whose penalties apply."""
    if rules is None:
        return default
    if rules not in list(Leaderboard):
        raise InputError(f"rules must be one of {', '.join(Leaderboard)}, not {rules!r}.")
    return Leaderboard(rules)


def town_name(level: str) -> str:
    """What the report calls a level: a file's name without its suffix, or a town's short name."""
    return Path(level).stem if is_opendrive(level) else short_name(level)
