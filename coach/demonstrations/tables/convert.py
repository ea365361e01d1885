"""`make_dataset`: from a table of logs to a dataset."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from coach.demonstrations import layout
from coach.demonstrations.summary import DatasetSummary, summarize
from coach.demonstrations.tables.actions import ContinuousActions, DiscreteActions
from coach.demonstrations.tables.array_tables import ArrayTable, ParquetTable
from coach.demonstrations.tables.columns import Names, Roles, as_roles
from coach.demonstrations.tables.csv_table import CsvTable
from coach.demonstrations.tables.episodes import EpisodeMaker, cut_episode
from coach.demonstrations.tables.numerals import DECIMAL_MARKS
from coach.demonstrations.tables.records import MAX_EPISODES, RecordMaker
from coach.demonstrations.tables.spool import Spool
from coach.demonstrations.tables.table import Table
from coach.demonstrations.writer import DatasetWriter, require_vacant
from coach.errors import InputError, RunError, require_whole


def make_dataset(
    table: Any,
    path: layout.DatasetPath,
    *,
    observation: Names,
    action: Names,
    reward: str,
    episode: str | None = None,
    terminated: str | None = None,
    truncated: str | None = None,
    step: str | None = None,
    time: str | None = None,
    next_observation: Names | None = None,
    probability: str | None = None,
    mask: Names | None = None,
    action_names: Sequence[Any] | None = None,
    action_bounds: Sequence[Any] | None = None,
    decimal: str | None = None,
    max_episode_steps: int | None = None,
) -> DatasetSummary:
    """Make a dataset from a table that has a row for each step.

    A row holds an observation, the action taken on it, and the reward and end that followed.
    The arguments from `observation` to `mask` name columns. Where they take several, a name may
    be a pattern such as `'sensor_*'`.

    Args:
        table: the path of a CSV or Parquet file, or arrays by name, as in a dict or a DataFrame.
        path: the dataset's folder, which must be new or empty.
        observation: numbers, which form a vector. One array of images keeps its shape.
        action: one column of words or whole numbers; or with `action_bounds`, any numbers.
        reward: what the row's action earned.
        episode: an id. Episodes may be interleaved. Without it, one begins after each end.
        terminated: whether the step ended its episode for good, so that no reward could follow.
        truncated: whether a time limit cut the episode there.
        step: a count that goes up by 1 in an episode. It orders the rows, and shows missing ones.
        time: a number or an ISO date, which only orders the rows.
        next_observation: the observation after the step, if the table has it.
        probability: the logging policy's probability of the action, or its density.
        mask: a flag for each discrete action, which says whether it was legal.
        action_names: all discrete actions as the table spells them, to be numbered from 0.
        action_bounds: `(low, high)` of continuous actions, each a number or one for each action.
        decimal: `'.'` or `','`, for a CSV file whose numbers leave it in doubt.
        max_episode_steps: cut longer episodes into pieces of so many steps, as a time limit would.
            A run holds out whole episodes, so the log of a process that never ends needs this.

    Returns:
        The dataset's path, size and spaces, and the names of its actions.

    Raises:
        InputError: for a gap or a wrong value, whose row it names. Nothing is then written.
        RunError: if the dataset cannot be written.
    """
    roles = as_roles(
        episode=episode,
        observation=observation,
        action=action,
        reward=reward,
        terminated=terminated,
        truncated=truncated,
        step=step,
        time=time,
        next_observation=next_observation,
        probability=probability,
        mask=mask,
    )
    if action_names is not None and action_bounds is not None:
        raise InputError("Give action_names for discrete actions or action_bounds, but not both.")
    if max_episode_steps is not None:
        max_episode_steps = require_whole("max_episode_steps", max_episode_steps, 1)
    folder = layout.dataset_folder(path)
    require_vacant(folder)
    source = _open_table(table, roles, decimal)
    if action_bounds is None:
        return _convert(source, DiscreteActions(source, action_names), folder, max_episode_steps)
    return _convert(source, ContinuousActions(source, action_bounds), folder, max_episode_steps)


def _open_table(table: Any, roles: Roles, decimal: str | None) -> Table:
    if decimal not in (None, *DECIMAL_MARKS):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    source: Table
    if isinstance(table, str | os.PathLike):
        file = Path(table).expanduser()
        if not _is_parquet(file):
            return CsvTable(file, roles, decimal)
        source = ParquetTable(file, roles)
    elif hasattr(table, "keys"):
        source = ArrayTable(table, roles)
    else:
        raise InputError(
            f"The table is a {type(table).__name__}. Give the path of a CSV or Parquet file, or a "
            "dict of arrays."
        )
    if decimal:
        raise InputError("decimal is only for CSV files. Leave it out.")
    return source


def _is_parquet(file: Path) -> bool:
    try:
        if file.exists() and not file.is_file():
            raise InputError(f"{file} is no regular file. Give one CSV or Parquet file.")
        with file.open("rb") as opened:
            return opened.read(4) == b"PAR1"
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error


def _convert(
    table: Table, actions: ContinuousActions | DiscreteActions, folder: Path, max_steps: int | None
) -> DatasetSummary:
    no_steps = InputError(
        f"{table.name} has no whole step, which takes two rows of one episode, or one that "
        "terminates."
    )
    with _spool_near(folder) as spool:
        records = RecordMaker(table, actions)
        has_steps = False
        for chunk in map(records.records, table.chunks()):
            spool.add(chunk)
            has_steps = has_steps or not chunk["is_final"].all()
        if not has_steps:
            raise no_steps
        if max_steps and spool.lengths.sum() > max_steps * MAX_EPISODES:
            raise InputError(f"That makes over {MAX_EPISODES:,} episodes. Raise max_episode_steps.")
        maker = EpisodeMaker(table, actions, spool.dtype)
        with closing(DatasetWriter(folder, maker.observation_space, maker.action_space)) as writer:
            for arrays in filter(None, map(maker.arrays, spool.episodes())):
                for piece in cut_episode(arrays, max_steps):
                    writer.add_episode(piece)
            if not writer.lengths:
                raise no_steps
            facts = {
                "observation_columns": table.columns["observation"],
                "action_columns": table.columns["action"],
                "action_names": actions.names,
            }
            writer.publish("logs", facts)
    notices = list(maker.notices())
    if len(writer.lengths) == 1:
        notices.append(
            "A run cannot hold out a dataset's only episode. To cut it, give max_episode_steps."
        )
    return summarize(folder, notices)


@contextmanager
def _spool_near(folder: Path) -> Iterator[Spool]:
    """A spool on the dataset's own disk, since the system's temporary folder may be memory."""
    try:
        place = next(filter(Path.is_dir, folder.resolve().parents))
        with tempfile.TemporaryFile(dir=place) as one, tempfile.TemporaryFile(dir=place) as other:
            yield Spool(one, other)
    except OSError as error:
        raise RunError(f"Cannot write the dataset {folder}: {error.strerror}.") from error
