"""The run folder: where it goes, and its `config.json`."""

import itertools
import json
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
from coach.workers.ids import names

FORMAT_VERSION = 1
MAX_CONFIG_BYTES = 64 * 2**20
CONFIG = "config.json"
_PACKAGES = ("coach-toolkit", "tensorflow", "keras", "gymnasium", "numpy")

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Destination:
    """Where a new run will go. Nothing is written until the run is known to be able to start."""

    path: Path
    exact: bool
    """Otherwise `path` holds an experiment's runs, each named by its time."""

    @classmethod
    def at(cls, folder: PathLike) -> Self:
        path = _folder(folder)
        with _as_input_error(path):
            if path.exists() and not path.is_dir():
                raise InputError(f"{path} is a file. A run needs a folder.")
            _require_no_run(path)
        return cls(path, exact=True)

    @classmethod
    def named(cls, name: str) -> Self:
        path = Path(name)
        if not path.parts or path.is_absolute() or ".." in path.parts:
            raise InputError(
                f"{name!r} is no name for a folder under experiments/. Use -ep to give a path."
            )
        return cls("experiments" / path, exact=False)

    def create(self) -> Path:
        with _as_input_error(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            if self.exact:
                _require_no_run(self.path)  # one may have begun since `at`
                return self.path
            stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
            for suffix in itertools.chain([""], (f"_{n}" for n in itertools.count(2))):
                with suppress(FileExistsError):
                    (self.path / (stamp + suffix)).mkdir()
                    break
            return self.path / (stamp + suffix)


def _require_no_run(path: Path) -> None:
    if (path / CONFIG).exists():
        raise InputError(
            f"{path} already holds a run. Choose another folder, or go on with that run by "
            f"`coach --resume {shlex.quote(str(path))}`."
        )


def _folder(given: PathLike) -> Path:
    if not os.fspath(given):  # as from a shell variable that is not set
        raise InputError("The name of a folder is empty. Use . for the current one.")
    return Path(given).expanduser()


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot put a run in {path}: {error.strerror}.") from error


def write_config(folder: Path, preset: Preset, interface: Interface, seed: int) -> None:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    config = {"format_version": FORMAT_VERSION, **stored.store(preset), "versions": versions}
    config |= {"seeds": {"run": seed}, "working_folder": str(Path.cwd())}
    config |= {"interface": interface.to_json(), "registered_in": _registered_in(preset)}
    write_json(folder / CONFIG, config)


def _registered_in(preset: Preset) -> str | None:
    """The preset's file, if that may be what registers the level with gymnasium."""
    module, level = type(preset).__module__, vars(preset.env).get("level")
    if not module.startswith(FILE_MODULE_PREFIX) or not isinstance(level, str):
        return None
    specs = [spec for spec in gymnasium.registry.values() if names(level, spec)]
    is_own = any(not str(spec.entry_point).startswith("ale_py") for spec in specs)
    return sys.modules[module].__file__ if is_own else None


class SavedRun:
    """A run folder that is being read."""

    def __init__(self, folder: PathLike) -> None:
        path = _folder(folder)
        self.path = path.parent if path.name == "checkpoints" else path
        self._file = self.path / CONFIG
        if not self._file.is_file():
            inside = sorted(self.path.glob(f"*/{CONFIG}"))
            hint = f" Did you mean {inside[-1].parent}?" if inside else ""
            raise InputError(f"{self.path} is not a run folder: it has no {CONFIG}.{hint}")
        if self._file.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(
                f"{self._file} is over {MAX_CONFIG_BYTES >> 20} MB: it is not Coach's."
            )
        with self._reading():
            self._config: dict[str, Any] = json.loads(self._file.read_bytes())
            require_known_format(self._config["format_version"], FORMAT_VERSION, self._file)
            self.seed = int(self._config["seeds"]["run"])

    @property
    def has_checkpoints(self) -> bool:
        """Or has had: a run that has trained and lost them must not be taken for a new one."""
        if any(path.stem != "best" for path in self.path.glob("checkpoints/*.npz")):
            return True
        with suppress(OSError, ValueError, LookupError, TypeError):
            summary = json.loads((self.path / "summary.json").read_bytes())
            return bool(summary["env_steps"] or summary["updates"])
        return any(path.read_bytes().count(b"\n") > 1 for path in self.path.glob("*.csv"))

    @property
    def first_weights(self) -> str | None:
        """The folder that `-crd` named when the run began."""
        with self._reading():
            source = self._config["preset"]["checkpoint_restore_dir"]
            return source and str(self._config["working_folder"] / Path(source).expanduser())

    def preset(self, *, with_environment: bool = True) -> Preset:
        with self._reading():
            preset = stored.restore(self._config, with_environment=with_environment)
            preset.checkpoint_restore_dir = None  # the run has weights of its own now
            self._find_files(vars(preset.env))
            self._find_dataset(vars(preset.agent))
            if with_environment:
                self._find_id(vars(preset.env))
            return preset

    def _find_files(self, fields: dict[str, Any]) -> None:
        """A relative path in `env` means the file that it meant in the run's working folder."""
        folder = Path(self._config["working_folder"])
        for name, value in fields.items():
            if isinstance(value, str) and folder != Path.cwd():
                file = Path(value.partition(":")[0])
                if file.suffix and os.path.isfile(folder / file):  # noqa: PTH113 - never raises
                    fields[name] = str(folder / value)

    def _find_dataset(self, fields: dict[str, Any]) -> None:
        folder, path = Path(self._config["working_folder"]), fields["load_memory_from_file_path"]
        if path and folder != Path.cwd() and os.path.exists(folder / path):  # noqa: PTH110
            fields["load_memory_from_file_path"] = str(folder / path)

    def _find_id(self, fields: dict[str, Any]) -> None:
        """An id that the preset's file registers is known only once that file has run again."""
        file, specs = self._config.get("registered_in"), gymnasium.registry.values()
        if file and not any(names(fields["level"], spec) for spec in specs):
            fields["level"] = f"{file}:{fields['level']}"

    def interface(self) -> Interface:
        with self._reading():
            return Interface.from_json(self._config["interface"])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as error:
            raise InputError(
                f"{self._file} is damaged, or is not Coach's ({type(error).__name__}: {error})."
            ) from error


def require_known_format(found: int, newest: int, file: Path) -> None:
    if found > newest:
        raise InputError(
            f"{file} has format version {found}, and this Coach reads up to {newest}. Upgrade it."
        )
