"""`coach.load_history`: a run's logs as pandas tables. The run may still be writing them."""

import os
from typing import TYPE_CHECKING

from coach.errors import InputError, did_you_mean
from coach.runs.folder import EPISODES, EVALUATIONS, SIGNALS, PathLike
from coach.runs.log_readers import read_columns
from coach.runs.reader import SavedRun

if TYPE_CHECKING:
    import pandas as pd

_FILES = {"episodes": EPISODES, "evaluations": EVALUATIONS, "signals": SIGNALS}
_REQUIRED_COLUMNS = {
    "episodes": ["episode", "env_steps", "return", "length", "seconds", "env"],
    "evaluations": ["evaluation", "env_steps", "return", "std", "episodes", "updates"],
    "signals": ["env_steps", "updates"],
}
_INTEGER_COLUMNS = {"episode", "episodes", "evaluation", "env_steps", "updates", "length", "env"}


def load_history(run_folder: PathLike, table: str = "episodes") -> "pd.DataFrame":
    """Read one of a run's logs. A line that is half written or damaged is left out.

    Args:
        run_folder: the folder that training named.
        table: `'episodes'` of training, `'evaluations'`, or `'signals'`: the agent's metrics.

    Returns:
        A row for each line of the log. A log that the run did not write gives no rows.
        Episodes and evaluations have a column `info/NAME` for each number and flag in `info`.
    """
    import pandas as pd

    if not isinstance(table, str) or table not in _FILES:
        raise InputError(
            f"A run has no table {table!r}.{did_you_mean(str(table), _FILES)} "
            f"It has {', '.join(map(repr, _FILES))}."
        )
    path = SavedRun(run_folder).path / _FILES[table]
    if os.path.lexists(path) and not (path.is_file() and os.access(path, os.R_OK)):
        raise InputError(f"Cannot read {path}.")

    required = _REQUIRED_COLUMNS[table]
    if columns := read_columns(path):
        rows = pd.DataFrame(columns, dtype=float)
    else:
        rows = pd.DataFrame(columns=required, dtype=float)
    if missing := [name for name in required if name not in rows]:
        raise InputError(f"{path} is damaged, or is not Coach's: it has no {missing[0]!r}.")

    rows = rows.dropna(subset=required)
    integers = [name for name in required if name in _INTEGER_COLUMNS]
    fits_int64 = (rows[integers].abs() < 2**62).all(axis=1)
    dtypes = {name: "int64" if name in integers else "float64" for name in rows}
    return rows[fits_int64].astype(dtypes).reset_index(drop=True)
