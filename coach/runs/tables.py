"""A run's logs as pandas tables. The run may still be writing them."""

import os
from typing import TYPE_CHECKING

from coach.errors import InputError, did_you_mean
from coach.runs.folder import PathLike, SavedRun
from coach.runs.history import EPISODES, EVALUATIONS, SIGNALS
from coach.runs.log_readers import read_columns

if TYPE_CHECKING:
    import pandas as pd

_FILES = {"episodes": EPISODES, "evaluations": EVALUATIONS, "signals": SIGNALS}
_COLUMNS = {
    "episodes": ["episode", "env_steps", "return", "length", "seconds", "env"],
    "evaluations": ["evaluation", "env_steps", "return", "std", "episodes", "updates"],
    "signals": ["env_steps", "updates"],
}
_COUNTS = {"episode", "episodes", "evaluation", "env_steps", "updates", "length", "env"}


def load_history(run_folder: PathLike, table: str = "episodes") -> "pd.DataFrame":
    """One of a run's logs. A line that is half written or damaged is left out.

    Args:
        run_folder: the folder that training named.
        table: `'episodes'` of training, `'evaluations'`, or the agent's `'signals'`.
    """
    import pandas as pd

    if table not in list(_FILES):
        raise InputError(
            f"A run has no table {table!r}.{did_you_mean(str(table), _FILES)} "
            f"It has {', '.join(map(repr, _FILES))}."
        )
    path = SavedRun(run_folder).path / _FILES[table]
    if os.path.lexists(path) and not (path.is_file() and os.access(path, os.R_OK)):
        raise InputError(f"Cannot read {path}.")
    needed, columns = _COLUMNS[table], read_columns(path)
    rows = pd.DataFrame(columns or None, columns=None if columns else needed, dtype=float)
    if missing := [name for name in needed if name not in rows]:
        raise InputError(f"{path} is damaged, or is not Coach's: it has no {missing[0]!r}.")
    rows = rows.dropna(subset=needed)
    counts = _COUNTS.intersection(needed)
    rows = rows[(rows[list(counts)].abs() < 2**62).all(axis=1)]
    kinds = {name: "int64" if name in counts else "float64" for name in rows}
    return rows.astype(kinds).reset_index(drop=True)
