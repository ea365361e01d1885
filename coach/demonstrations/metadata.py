"""Reading a dataset's `metadata.json`. Minari's own reader may run code that the file names."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import xxhash

from coach.demonstrations import layout
from coach.errors import InputError
from coach.preprocessing.spaces import Space
from coach.runs.user_files import checksum

MAX_BYTES = 256 * 2**20
"""The limit is high because Minari writes out both bounds of every pixel."""
STORAGES = ("hdf5", "arrow", "parquet")
REPLACE = "Copy it again, or delete it and record a new one."


@contextmanager
def reading(folder: Path, part: str) -> Iterator[None]:
    """Report any exception in the block as damage to `part` of the dataset.

    The parsers raise all kinds of exceptions for damaged files.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise damaged(folder, f"{part} cannot be read ({cause or type(error).__name__})") from error


def damaged(folder: Path, problem: str) -> InputError:
    """The error for a damaged dataset."""
    return InputError(f"The dataset {folder} is damaged: {problem}. {REPLACE}")


@dataclass(frozen=True)
class DatasetMetadata:
    """The spaces and the size of a dataset."""

    data: Path
    """The folder that holds the metadata and the episodes."""
    observation_space: Space
    action_space: Space
    episodes: int
    steps: int
    facts: dict[str, Any]
    """Coach's own entries. A dataset from another tool has none."""
    player: str
    """Minari's `algorithm_name`: who played. It may be empty."""
    storage: str
    """One of `STORAGES`."""
    env_frame_skip: int | None
    """The frame skip that Minari's `env_spec` states, if it does."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        from minari.serialization import deserialize_space

        with reading(folder, layout.METADATA):
            data = folder if (folder / layout.METADATA).is_file() else folder / layout.DATA
            fields = _load(folder, data / layout.METADATA)
            facts = dict(fields.get(layout.OWN_METADATA, {}))
            _require_readable(folder, fields, facts)
            observation_space = deserialize_space(fields["observation_space"])
            action_space = deserialize_space(fields["action_space"])
            episodes = _count(fields, "total_episodes")
            steps = _count(fields, "total_steps")
            player = str(fields.get("algorithm_name", ""))
        if episodes == 0 or steps == 0:
            raise InputError(f"The dataset {folder} is empty. Delete it, and record a new one.")
        storage, skip = fields["data_format"], _frame_skip(fields.get("env_spec"))
        return cls(
            data, observation_space, action_space, episodes, steps, facts, player, storage, skip
        )

    def arrow_file(self, episode: int) -> Path:
        """The file of an episode, unless the storage is HDF5."""
        return self.data / str(episode) / f"part-0.{self.storage}"

    def checksum(self) -> str | None:
        """A checksum of all episodes, or None if a file cannot be read."""
        if self.storage == "hdf5":
            return checksum(self.data / layout.EPISODES)
        whole = xxhash.xxh3_128()
        for episode in range(self.episodes):
            if (digest := checksum(self.arrow_file(episode))) is None:
                return None
            whole.update(digest.encode())
        return whole.hexdigest()


_SPACES = ("observation_space", "action_space")


def _load(folder: Path, file: Path) -> dict[str, Any]:
    if not folder.exists():
        advice = layout.download_advice(folder) or " Make one with `coach record` or --play."
        raise InputError(f"There is no dataset {folder}.{advice}")
    if not file.is_file():
        inside = sorted(folder.glob(f"*/{layout.DATA}/{layout.METADATA}"))
        hint = f"Did you mean {inside[0].parents[1]}?" if inside else "Name a Minari dataset."
        raise InputError(f"{folder} is no dataset: it has no {layout.DATA}/{file.name}. {hint}")
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES // 2**20} MB")
    fields = json.loads(file.read_bytes())
    if not isinstance(fields, dict):
        raise ValueError("it is no JSON object")
    return fields


def _require_readable(folder: Path, fields: dict[str, Any], facts: dict[str, Any]) -> None:
    if facts and _count(facts, "format_version") > layout.FORMAT_VERSION:
        raise InputError(
            f"The dataset {folder} has format version {facts['format_version']}, and this Coach "
            f"reads up to {layout.FORMAT_VERSION}. Upgrade it."
        )
    if missing := [key for key in _SPACES if key not in fields]:
        raise InputError(
            f"The dataset {folder} does not state its {' or '.join(missing)}. Minari would run the "
            "code that its env_spec names to find out, which Coach never does. If you trust it, "
            f"add the spaces to {layout.METADATA} with minari.serialization.serialize_space."
        )
    if fields["data_format"] not in STORAGES:
        raise InputError(
            f"The dataset {folder} is stored as {fields['data_format']}, and Coach reads only "
            f"{', '.join(STORAGES)}. Convert it with MinariStorage.update_from_storage."
        )


def _frame_skip(env_spec: Any) -> int | None:
    """The product of an Atari game's own frame skip and its wrappers', from a spec's JSON."""
    try:
        spec = json.loads(env_spec)
        wrappers = [wrapper["kwargs"] or {} for wrapper in spec["additional_wrappers"]]
        skips = [spec["kwargs"].get("frameskip"), *(each.get("frame_skip") for each in wrappers)]
    except (TypeError, ValueError, LookupError, AttributeError, RecursionError):
        return None  # the spec is optional, and nothing else is read from it
    stated = [skip for skip in skips if type(skip) is int]
    return math.prod(stated) if stated else None


def _count(fields: dict[str, Any], key: str) -> int:
    count = fields[key]
    if type(count) is not int or count < 0:
        raise ValueError(f"{key} is {count!r}, which is no count")
    return count
