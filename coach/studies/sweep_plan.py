"""`sweep.json`, which stores a sweep's flags so that it can be resumed."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from coach.errors import InputError
from coach.parameters.conform import MismatchError, conform
from coach.runs.files import write_json
from coach.runs.folder import MAX_CONFIG_BYTES, require_known_format

FORMAT_VERSION = 1
PLAN = "sweep.json"


@dataclass
class SweepPlan:
    """The flags of a sweep. The field names are the keys of `sweep.json`."""

    preset: str | None
    """The value of `-p`. Without one, Coach chooses a preset for `level`."""
    search: list[str]
    trials: int
    seeds: int
    steps: int | None
    seconds: float | None
    num_workers: int | None
    level: str | None
    agent_type: str | None
    custom_parameter: list[str] | None
    seed: int | None
    accept_unsupported: bool
    working_folder: str
    """The folder that relative paths in the flags start from."""
    resolved: dict[str, Any]
    """The resolved preset, with which a resumed sweep notices edits to the preset's file."""
    metric: str | None = None

    def write(self, folder: Path) -> None:
        write_json(folder / PLAN, {"format_version": FORMAT_VERSION} | asdict(self))

    @classmethod
    def read(cls, folder: Path) -> Self:
        file = folder / PLAN
        try:
            if not file.is_file():
                raise InputError(f"{folder} is not the folder of a sweep: it has no {PLAN}.")
            with file.open("rb") as opened:
                data = json.loads(opened.read(MAX_CONFIG_BYTES))
            require_known_format(data["format_version"], FORMAT_VERSION, file)
            data = {"metric": None, "agent_type": None} | data  # an older sweep has neither
            kinds = cls.__annotations__.items()
            return cls(**{name: conform(data[name], kind) for name, kind in kinds})
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, RecursionError, MismatchError) as e:
            raise InputError(f"{file} is damaged ({type(e).__name__}: {e}).") from e
