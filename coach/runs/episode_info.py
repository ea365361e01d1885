"""The numbers and flags in the `info` of an episode's last step, as a run records them."""

import math
from collections.abc import Iterable, Mapping

from coach.workers.info_entries import MOST_EPISODE_ENTRIES

INFO_PREFIX = "info/"
"""Starts the name of each entry's column in `episodes.csv` and `evaluations.csv`."""
POLICY_RETURN = "return."
"""With a policy's name after it: the entry that holds the mean return of that policy's agents."""
ELO = "elo"
"""In self-play: the entry that holds the learner's rating."""
WIN_RATE, LOSS_RATE, RETURN_AGAINST = "win_rate.", "loss_rate.", "return_against."
"""In self-play, with an opponent's name after them: how the learner did against it."""
AS_SIDE = ".as_"
"""Stands between that name and a side's, in the entries that count only that side's episodes."""
MAX_INFO_NAMES = MOST_EPISODE_ENTRIES
MAX_NAME_LENGTH = 100

InfoValues = dict[str, float]


def info_columns(info: Mapping[str, float]) -> InfoValues:
    """The same values, under the names that they have in the logs."""
    return {INFO_PREFIX + name: value for name, value in info.items()}


def without_details(info: Mapping[str, float], keep: str = "") -> InfoValues:
    """The entries for a line of text. Of each opponent in self-play, only the two rates stay.

    Args:
        keep: an entry that stays in any case, such as the run's metric.
    """
    opponents = [name.removeprefix(WIN_RATE) for name in info if name.startswith(WIN_RATE)]
    details = set()
    for opponent in opponents:
        details.add(RETURN_AGAINST + opponent)
        if opponent.rpartition(AS_SIDE)[0] in opponents:
            details |= {WIN_RATE + opponent, LOSS_RATE + opponent}
    return {name: value for name, value in info.items() if name == keep or name not in details}


def mean_info(infos: Iterable[Mapping[str, float]]) -> InfoValues:
    """The mean of each entry, over the episodes that have it."""
    values: dict[str, list[float]] = {}
    for info in infos:
        for name, value in info.items():
            values.setdefault(name, []).append(value)
    return {name: _mean(each) for name, each in values.items()}


def _mean(values: list[float]) -> float:
    try:
        return math.fsum(values) / len(values)
    except OverflowError:  # an environment may use the largest float to mean "never"
        return max(values, key=abs)


def why_not_logged(name: str, logged: list[str]) -> str | None:
    """Why a new entry cannot get a column beside those already `logged`, or None if it can."""
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        return f"a name must be one line of at most {MAX_NAME_LENGTH} characters"
    if len(logged) >= MAX_INFO_NAMES:
        return f"a run logs at most {MAX_INFO_NAMES} entries"
    return None
