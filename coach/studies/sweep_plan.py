"""`sweep.json`, which stores a sweep's flags so that it can be resumed."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from coach.errors import InputError
from coach.parameters.conform import MismatchError, conform
from coach.parameters.kinds import Count, Natural
from coach.runs.files import write_json
from coach.runs.folder import MAX_CONFIG_BYTES, require_known_format
from coach.runs.relocation import Relocation, map_texts, named_files

FORMAT_VERSION = 1
PLAN = "sweep.json"


@dataclass
class SweepPlan:
    """The flags of a sweep. The field names are the keys of `sweep.json`."""

    preset: str | None
    """The value of `-p`. Without one, Coach chooses a preset for `level`."""
    search: list[str]
    trials: Count
    seeds: Natural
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
    folder: str | None = None
    """Where the sweep was when the plan was written."""

    def follow_move(self, folder: Path) -> None:
        """Use the files of the project that the sweep is in now, if that was moved or copied."""
        old = Path(self.working_folder).absolute()
        relocation = Relocation(old, Path(self.folder) if self.folder else None, folder.resolve())
        files = [file for text in (self.preset, self.level) if text for file in named_files(text)]

        def files_found(place: Path) -> int:
            return sum(os.path.isfile(place / file) for file in files)  # noqa: PTH113

        places = filter(os.path.isdir, relocation.candidates("."))
        new = max(places, key=files_found, default=Path.cwd())

        def moved(text: str) -> str:
            is_inside = text.startswith(f"{old}{os.sep}")
            return f"{new}{text.removeprefix(str(old))}" if is_inside else text

        self.working_folder = str(new)
        self.preset, self.level, self.resolved = map_texts(
            [self.preset, self.level, self.resolved], moved
        )

    def write(self, folder: Path) -> None:
        self.folder = str(folder.resolve())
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
            for name in ("metric", "agent_type", "folder"):  # older sweeps lack these
                data.setdefault(name, None)
            kinds = cls.__annotations__.items()
            return cls(**{name: conform(data[name], kind) for name, kind in kinds})
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, RecursionError, MismatchError) as e:
            raise InputError(f"{file} is damaged ({type(e).__name__}: {e}).") from e
