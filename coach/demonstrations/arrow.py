"""Reading Minari's Arrow and Parquet storage, which has one table for each episode."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.demonstrations import layout
from coach.demonstrations.metadata import DatasetMetadata
from coach.env_spec import MASK, MEASUREMENTS, Array
from coach.errors import InputError
from coach.preprocessing.spaces import leaves

_INFOS_TO_READ = (
    layout.DRIVEN,
    layout.PROBABILITY,
    *(f"{layout.INFOS}/{key}" for key in (MASK, MEASUREMENTS, layout.LIFE_LOST)),
)


def import_pyarrow(reason: str) -> Any:
    """Import pyarrow with its Parquet reader. If it is missing, the error starts with `reason`."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(f'{reason}, which needs pyarrow: pip install ".[arrow]".') from None
    return pyarrow


class ArrowEpisodes:
    """The episodes by name, each with the arrays that it would have in an HDF5 file.

    An episode is a dict from names such as `observations/position` to arrays. As in HDF5, the name
    of a group gives the names of its members.
    """

    def __init__(self, folder: Path, metadata: DatasetMetadata) -> None:
        self._arrow = import_pyarrow(f"The dataset {folder} is stored as {metadata.storage}")
        self._metadata = metadata

    def __contains__(self, name: str) -> bool:
        return self._file(name).is_file()

    def __getitem__(self, name: str) -> dict[str, Any]:
        table = self._read(self._file(name))
        # In each column but the observations and the infos, the last row is padding.
        steps = table.slice(0, max(len(table) - 1, 0))
        episode: dict[str, Any] = {}
        for key in (layout.REWARDS, layout.TERMINATIONS, layout.TRUNCATIONS):
            episode[key] = self._as_array(steps[key].combine_chunks())
        for root, rows, space in (
            (layout.OBSERVATIONS, table, self._metadata.observation_space),
            (layout.ACTIONS, steps, self._metadata.action_space),
        ):
            whole = rows[root].combine_chunks()
            for path, leaf in leaves(space, root):
                column = whole
                for part in path:
                    column = column.field(str(part))
                episode[layout.column_name(root, path)] = _shaped(self._as_array(column), leaf)
        if layout.INFOS in table.column_names:
            infos = table[layout.INFOS].combine_chunks()
            for field in infos.type:
                if (key := f"{layout.INFOS}/{field.name}") in _INFOS_TO_READ:
                    self._add_info(episode, key, infos.field(field.name))
        return episode

    def _file(self, name: str) -> Path:
        return self._metadata.arrow_file(int(name.rpartition("_")[2]))

    def _read(self, file: Path) -> Any:
        if self._metadata.storage == "parquet":
            with self._arrow.parquet.ParquetFile(file) as parquet:
                return parquet.read(use_threads=False)
        with self._arrow.OSFile(str(file)) as source:
            table = self._arrow.ipc.open_file(source).read_all()
        table.validate(full=True)  # its offsets are otherwise trusted
        return table

    def _add_info(self, episode: dict[str, Any], name: str, column: Any) -> None:
        if not self._arrow.types.is_struct(column.type):
            episode[name] = self._as_array(column)
            return
        episode[name] = []
        for field in column.type:
            key = f"_index_{field.name}" if field.name.isdigit() else field.name
            episode[name].append(key)
            self._add_info(episode, f"{name}/{key}", column.field(field.name))

    def _as_array(self, column: Any) -> Array:
        if self._arrow.types.is_binary(column.type):  # JPEGs
            images = np.empty(len(column), object)
            for row, data in enumerate(column.to_pylist()):
                images[row] = np.frombuffer(data, np.uint8)
            return images
        if hasattr(column, "value_lengths"):  # a list in each row
            return self._as_array(column.flatten()).reshape(len(column), -1)
        return np.asarray(column.to_numpy(zero_copy_only=False))


def _shaped(rows: Array, space: spaces.Space[Any]) -> Array:
    """Give flattened rows the shape of their space, if they have its size."""
    shape = space.shape or ()
    if rows.dtype != object and rows.size == len(rows) * math.prod(shape):
        return rows.reshape(len(rows), *shape)
    return rows
