"""Reading finished runs."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coach.errors import InputError
from coach.parameters.preset import PARTS
from coach.runs.counters import step_unit
from coach.runs.folder import CONFIG, MAX_CONFIG_BYTES
from coach.runs.reader import SavedRun

MAX_DEPTH = 3
MAX_RUNS = 1000


@dataclass(frozen=True)
class FinishedRun:
    path: Path
    preset: str
    settings: dict[str, Any]
    """The preset's fields, by their dotted names."""
    seed: int
    steps: int
    """Or updates, if it did not play."""
    plays: bool
    evaluation_return: float | None
    train_return: float | None
    weights: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuses a run that is damaged, or that did not reach its end."""
        seed = SavedRun(folder).seed
        if not (folder / "summary.json").exists():
            raise InputError(f"{folder} has not finished.")
        try:
            config, summary = (_load(folder / name) for name in (CONFIG, "summary.json"))
            if (reason := summary["stop_reason"]) in ("error", "interrupted"):
                raise InputError(f"{folder} did not finish: its stop_reason is {reason!r}.")
            plays = bool(config["preset"]["agent"]["collect_new_data"])
            return cls(
                folder,
                str(config["preset_name"]),
                by_dotted_name(config["preset"]),
                seed,
                int(summary[step_unit(plays).column]),
                plays,
                _score(summary["evaluation_return"]),
                _score(summary["train_return"]),
                str(summary["weights_sha256"]),
            )
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as e:
            raise InputError(f"{folder} is damaged ({type(e).__name__}: {e}).") from e


def _load(file: Path) -> Any:
    if file.stat().st_size > MAX_CONFIG_BYTES:
        raise ValueError(f"{file.name} is over {MAX_CONFIG_BYTES >> 20} MB")
    return json.loads(file.read_bytes())


def _score(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def by_dotted_name(preset: dict[str, Any]) -> dict[str, Any]:
    """The fields of a stored preset, without those of what it shows."""
    fields = {name: value for name, value in dict(preset).items() if name not in PARTS}
    for part in ("agent", "env", "exploration"):
        fields |= {f"{part}.{name}": value for name, value in dict(preset.get(part, {})).items()}
    return fields


def finished_runs(folder: Path, warn: Callable[[str], None]) -> list[FinishedRun]:
    """The run in `folder`, or those beneath it. A run that repeats another counts once."""
    folders = sorted(_run_folders(folder, MAX_DEPTH))
    if len(folders) > MAX_RUNS:
        raise InputError(f"{folder} holds over {MAX_RUNS:,} runs. Name a folder within it.")
    runs: dict[tuple[int, str], FinishedRun] = {}
    for each in folders:
        try:
            run = FinishedRun.read(each)
        except InputError as error:
            warn(f"{error} It is left out.")
            continue
        if (first := runs.setdefault((run.seed, run.weights), run)) is not run:
            warn(f"{each} repeats {first.path}, with the same seed and weights. It is left out.")
    if not runs:
        raise InputError(f"There is no finished run in {folder}, or {MAX_DEPTH} levels beneath it.")
    return list(runs.values())


def _run_folders(folder: Path, depth: int) -> Iterator[Path]:
    try:
        if (folder / CONFIG).is_file():
            yield folder
        elif depth:
            for child in filter(Path.is_dir, folder.iterdir()):
                yield from _run_folders(child, depth - 1)
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
