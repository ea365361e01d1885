"""Writing a Minari dataset step by step, in a hidden folder that is renamed when complete.

Minari's own writer takes whole episodes, and stores images raw or as JPEG. These arrays are
deflated and have checksums, which HDF5 undoes for any reader.
"""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from coach.demonstrations import layout
from coach.env_spec import Array, Arrays
from coach.errors import InputError, RunError
from coach.locks import holding_lock
from coach.preprocessing.spaces import Space

_CHUNK_BYTES = 2**16
_BUFFER_BYTES = 2**22
_SPARE_BYTES = 2**26
"""HDF5 cannot close a file once a write has failed, so it must never fill the disk."""


def _storage_options(rows: Array) -> dict[str, Any]:
    """How HDF5 is to store an array that begins with these rows."""
    rows_per_chunk = min(len(rows), max(_CHUNK_BYTES // max(rows[0].nbytes, 1), 1))
    return {
        "chunks": (rows_per_chunk, *(size or 1 for size in rows.shape[1:])),
        "compression": "gzip",
        "compression_opts": 1,
        "fletcher32": True,
    }


class _Column:
    """An HDF5 array that grows by buffered rows. An interrupt loses no earlier row."""

    def __init__(self, group: Any, name: str) -> None:
        self._group = group
        self._name = name
        self._written = 0
        self._buffer: list[Array] = []

    def append(self, row: Array) -> None:
        self._buffer.append(row)
        if len(self._buffer) * row.nbytes >= _BUFFER_BYTES:
            self.flush(self._written + len(self._buffer))

    def flush(self, length: int) -> None:
        """Make the file hold exactly the first `length` rows."""
        rows = np.array(self._buffer[: max(length - self._written, 0)])
        if self._name not in self._group:
            self._group.create_dataset(
                self._name,
                (0, *rows.shape[1:]),
                rows.dtype,
                maxshape=(None, *(size or None for size in rows.shape[1:])),
                **_storage_options(rows),
            )
        array = self._group[self._name]
        array.resize(length, axis=0)
        if rows.size:
            array[self._written :] = rows
        # One statement, so that Ctrl-C cannot come between the two.
        self._written, self._buffer = length, []


class DatasetWriter:
    """Writes a new dataset.

    For each episode call `begin`, `add` and `end`, or else `add_episode`. Then call `publish`.
    Always call `close`.
    """

    def __init__(self, folder: Path, observations: Space, actions: Space) -> None:
        import h5py
        from minari.dataset.minari_storage import MinariStorage

        self.folder = folder
        self.lengths: list[int] = []
        self._steps = 0
        with ExitStack() as closing, self._writing():
            self._partial = closing.enter_context(_partial_folder(folder))
            data = self._partial / layout.DATA
            self._storage = MinariStorage.new(data, observations, actions, jpeg_encoding=False)
            # From this version on, the file's own structure has checksums too.
            self._file = h5py.File(data / layout.EPISODES, "w", libver="v110")
            self._closing = closing.pop_all()

    def begin(self, seed: int, state: Arrays) -> None:
        """Start an episode. `state` has the reset's rows, for arrays of length T + 1."""
        self._group = self._file.create_group(layout.episode_name(len(self.lengths)))
        self._group.attrs.update(id=len(self.lengths), seed=seed)
        self._columns: dict[str, _Column] = {}
        self._state_names = set(state)
        self._append(state)

    def add(self, step: Arrays, state: Arrays) -> None:
        """Append a step: `step` to the arrays of length T, and `state` to those of T + 1."""
        # An array that only a step can fill begins with padding.
        if late := {name: np.ones_like(state[name]) for name in state.keys() - self._state_names}:
            self._state_names |= late.keys()
            self._append(late)
        self._append(step | state)
        self._steps += 1

    def end(self) -> None:
        """Finish the episode. If the environment has not ended it, it counts as truncated."""
        steps = self._steps
        self._steps = 0
        if not steps:
            return
        with self._writing():
            for name, column in self._columns.items():
                column.flush(steps + 1 if name in self._state_names else steps)
            if not self._group[layout.TERMINATIONS][-1]:
                self._group[layout.TRUNCATIONS][-1] = True
            self._group.attrs["total_steps"] = steps
        self.lengths.append(steps)

    def add_episode(self, arrays: Arrays) -> None:
        """Write a whole episode from its arrays, by their names."""
        steps = len(arrays[layout.REWARDS])
        with self._writing():
            self._require_room(sum(array.nbytes for array in arrays.values()))
            group = self._file.create_group(layout.episode_name(len(self.lengths)))
            group.attrs.update(id=len(self.lengths), total_steps=steps)
            for name, rows in arrays.items():
                group.create_dataset(name, data=rows, **_storage_options(rows))
        self.lengths.append(steps)

    def publish(self, player: str, facts: dict[str, Any]) -> None:
        """Write the metadata, and give the dataset its final name.

        Args:
            player: the player's name.
            facts: Coach's own metadata, such as the level and the seed.
        """
        import minari

        name = re.sub(r"[^-\w]", "_", self._target().name)
        with self._writing():
            self._file.pop(layout.episode_name(len(self.lengths)), None)  # begun, and not ended
            self._file.close()
            self._storage.update_metadata(
                {
                    "dataset_id": name if re.search(r".-v\d+$", name) else f"{name}-v0",
                    "minari_version": minari.__version__,
                    "algorithm_name": player,
                    "total_episodes": len(self.lengths),
                    "total_steps": sum(self.lengths),
                    "dataset_size": float(self._storage.get_size()),
                    layout.OWN_METADATA: {"format_version": layout.FORMAT_VERSION, **facts},
                }
            )
            for path in (self._partial / layout.DATA).iterdir():
                with path.open("r+b") as file:  # Windows syncs only what is open for writing
                    os.fsync(file.fileno())
            self._partial.rename(self._target())

    def close(self) -> None:
        """Release the lock, and delete the dataset unless it was published."""
        with self._closing, suppress(OSError, RuntimeError):  # it is about to be deleted
            self._file.close()

    def _target(self) -> Path:
        return self.folder.resolve()

    def _append(self, rows: Arrays) -> None:
        with self._writing():
            self._require_room()
            for name, row in rows.items():
                if name not in self._columns:
                    self._columns[name] = _Column(self._group, name)
                self._columns[name].append(row)

    def _require_room(self, size: int = 0) -> None:
        if shutil.disk_usage(self._partial).free < _SPARE_BYTES + size:
            raise OSError(errno.ENOSPC, "")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Report a failed write as a `RunError` that names the dataset."""
        try:
            yield
        except (OSError, RuntimeError) as error:
            number = getattr(error, "errno", 0)
            cause = os.strerror(number) if number else error
            raise RunError(f"Cannot write the dataset {self.folder}: {cause}.") from error


def require_vacant(folder: Path) -> None:
    """Raise `InputError` unless `folder` is empty or does not exist."""
    if not layout.is_vacant(folder):
        raise InputError(
            f"{folder} already exists, and Coach never overwrites a dataset. "
            "Delete it, or choose another folder with -o."
        )


@contextmanager
def _partial_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty hidden folder beside `folder`, locked against a second recording."""
    whole = folder.resolve()
    partial = whole.with_name(f".{whole.name}.partial")
    if_taken = f"Another process is recording {folder}. Wait for it."
    with ExitStack() as closing:
        try:
            whole.parent.mkdir(parents=True, exist_ok=True)
            # The lock lies beside the folder, so that it does not become part of the dataset.
            closing.enter_context(holding_lock(partial.with_suffix(".lock"), if_taken))
            partial.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot put a dataset in {folder}: {error.strerror}.") from error
        closing.callback(shutil.rmtree, partial, ignore_errors=True)
        require_vacant(folder)
        shutil.rmtree(partial / layout.DATA, ignore_errors=True)  # left by a killed recording
        yield partial
