"""The run folder: the names of its files, where a new one goes, and writing its `config.json`."""

import os
import platform
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import gymnasium

from coach.errors import InputError
from coach.parameters import Preset, stored
from coach.parameters.imports import FILE_MODULE_PREFIX
from coach.preprocessing.interface import Interface
from coach.runs.files import write_json
from coach.runs.user_files import checksums, imported_checksums
from coach.workers.ids import level_matches

FORMAT_VERSION = 1
GAME_FORMAT_VERSION = 1
"""Of what a game of several agents adds to `config.json` and to checkpoints."""
MAX_CONFIG_BYTES = 64 * 2**20

CONFIG = "config.json"
SUMMARY = "summary.json"
EPISODES = "episodes.csv"
EVALUATIONS = "evaluations.csv"
SIGNALS = "signals.jsonl"
"""The log of the agent's metrics, such as its losses."""
LOGS = (EPISODES, EVALUATIONS, SIGNALS)
CHECKPOINTS = "checkpoints"

_PACKAGES = ("coach-toolkit", "tensorflow", "keras", "gymnasium", "numpy")

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Destination:
    """Where a new run will go. Nothing is written until the run is known to be able to start."""

    path: Path
    exact: bool
    """Whether `path` is the run folder. If not, the run gets a folder in it, named by the time."""

    @classmethod
    def at(cls, folder: PathLike) -> Self:
        """Exactly this folder, which must not hold a run."""
        path = as_folder(folder)
        with _as_input_error(path):
            if path.exists() and not path.is_dir():
                raise InputError(f"{path} is a file. A run needs a folder.")
            _require_no_run(path)
        return cls(path, exact=True)

    @classmethod
    def named(cls, name: str) -> Self:
        """A new folder in `experiments/NAME`."""
        path = Path(name)
        if not path.parts or path.is_absolute() or ".." in path.parts:
            raise InputError(
                f"{name!r} is no name for a folder under experiments/. Use -ep to give a path."
            )
        return cls("experiments" / path, exact=False)

    def create(self) -> Path:
        """Make the run folder, and return its path."""
        with _as_input_error(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            if not self.exact:
                return _make_dated_folder(self.path)
            _require_no_run(self.path)  # another run may have begun there since `at`
            return self.path


def _make_dated_folder(parent: Path) -> Path:
    """Make a folder named by the time. Runs that begin in the same second are numbered."""
    stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
    folder = parent / stamp
    serial = 1
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            serial += 1
            folder = parent / f"{stamp}_{serial}"
        else:
            return folder


def _require_no_run(path: Path) -> None:
    if (path / CONFIG).exists():
        raise InputError(
            f"{path} already holds a run. Choose another folder, or go on with that run by "
            f"`coach --resume {shlex.quote(str(path))}`."
        )


def as_folder(given: PathLike) -> Path:
    """The path of a folder that the user named."""
    if not os.fspath(given):  # as from a shell variable that is not set
        raise InputError("The name of a folder is empty. Use . for the current one.")
    return Path(given).expanduser()


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot put a run in {path}: {error.strerror}.") from error


def write_config(
    folder: Path,
    preset: Preset,
    interface: Interface,
    seed: int,
    dataset_checksum: str | None = None,
    policies: dict[str, Any] | None = None,
) -> None:
    """Write `config.json`: all that is needed to build the run's agent and environment again.

    Args:
        policies: for a game, what `PolicyPlan.to_json` gives for each of its policies.
    """
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    config = {
        "format_version": FORMAT_VERSION,
        **stored.store(preset),
        "versions": versions,
        "seeds": {"run": seed},
        "working_folder": str(Path.cwd()),
        "run_folder": str(folder.resolve()),
        "interface": interface.to_json(),
        "registered_in": _file_that_registers_level(preset),
        "dataset_checksum": dataset_checksum,
    }
    if policies:
        config["game"] = {"format_version": GAME_FORMAT_VERSION, "policies": policies}
    config["file_checksums"] = checksums(config["preset"])
    config["imported_checksums"] = imported_checksums(config["file_checksums"])
    write_json(folder / CONFIG, config)


def _file_that_registers_level(preset: Preset) -> str | None:
    """The preset's file, if running it may be what registers the level with gymnasium."""
    module = type(preset).__module__
    level = vars(preset.env).get("level")
    if not module.startswith(FILE_MODULE_PREFIX) or not isinstance(level, str):
        return None
    for spec in gymnasium.registry.values():
        if level_matches(level, spec) and not str(spec.entry_point).startswith("ale_py"):
            return sys.modules[module].__file__
    return None


def require_known_format(found: int, newest: int, file: Path) -> None:
    """Refuse a file that a later version of Coach wrote.

    Raises:
        ValueError: if `found` is no version at all, which the caller reports as damage.
    """
    if type(found) is not int or found < 1:
        raise ValueError(f"format_version is {found!r:.40}")
    if found > newest:
        raise InputError(
            f"{file} has format version {found}, and this Coach reads up to {newest}. Upgrade it."
        )
