"""The user's code and data files, gathered on the driver to be sent to the nodes."""

import io
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any, Self

import cloudpickle

from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.imports import FILE_MODULE_PREFIX
from coach.simulator import Simulator

MAX_BYTES = 500 * 10**6
MAX_FILES = 20_000

PathMark = tuple[bool, bytes]
"""A path inside a pickle: whether it was a string, and its text as bytes."""


@dataclass
class CodeBundle:
    """What a run needs beyond the installed packages. All paths are the driver's, and absolute."""

    files: dict[Path, bytes] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)
    """The folders that are sent whole."""
    import_roots: list[Path] = field(default_factory=list)
    """What a node adds to `sys.path`."""
    file_modules: dict[str, Path] = field(default_factory=dict)
    """The files that Coach has loaded by their paths, such as the preset's, by module name."""
    variables: dict[str, str | None] = field(default_factory=dict)
    """The driver's values of `Simulator.variables`."""
    working_folder: Path = field(default_factory=Path.cwd)
    version: str = field(default_factory=lambda: metadata.version("coach-toolkit"))

    @classmethod
    def of(
        cls,
        preset: Preset,
        simulator: Simulator,
        warn: Callable[[str], None],
        also: Iterable[Path] = (),
    ) -> Self:
        """Gather `cluster_files`, the user's code, the files that `env` names, and `also`.

        Whatever exceeds the limits is left out with a warning, but in `cluster_files` is refused.
        """
        bundle = cls(variables={name: os.environ.get(name) for name in simulator.variables})
        for name in preset.cluster_files:
            path = absolute_path(name)
            if not name or not os.path.exists(path):  # noqa: PTH110 - it never raises
                raise InputError(f"cluster_files names {name!r}, which does not exist.")
            if not bundle._add(path):
                raise InputError(f"cluster_files names {_too_much(path)}")
        bundle._add_code(warn)
        candidates = map(absolute_path, _possible_paths(vars(preset.env)))
        named_files = filter(os.path.isfile, candidates)
        for path in map(absolute_path, [*named_files, *simulator.files, *also]):
            if not _is_installed(path) and not bundle._add(path):
                warn(f"The run needs {_too_much(path)}")
        return bundle

    def add_output_folder(self, folder: Path) -> Path:
        """Have a node make an empty copy of `folder` to write in. Returns its absolute path."""
        path = absolute_path(folder)
        self.folders.add(path)
        return path

    def holds(self, path: Path) -> bool:
        """Whether `path` has a copy on the nodes."""
        return path in self.files or any(map(path.is_relative_to, self.folders))

    def pack(self, value: object, *, runs_files: bool = False) -> bytes:
        """Pickle `value` for `StagingDir.relocate`, marking each absolute path that has a copy.

        Args:
            value: what to send.
            runs_files: whether the node runs `file_modules`, which may load TensorFlow. If it does
                not, the pickle holds copies of their classes.
        """
        for name in self.file_modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            if runs_files:  # only what is registered can be unregistered
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
        with io.BytesIO() as file:
            try:
                _PathMarkingPickler(file, self).dump(value)
            except Exception as error:
                raise InputError(
                    f"The preset cannot be sent to the cluster: {error}. Create what cannot be "
                    "copied inside the environment."
                ) from error
            return file.getvalue()

    def _add_code(self, warn: Callable[[str], None]) -> None:
        """Add each loaded module of the user's, with the Python files that it may import later."""
        folders = set()
        for name, import_name, path in _user_modules():
            if name.startswith(FILE_MODULE_PREFIX):
                self.file_modules[name] = path
            root = _import_root(import_name, path)
            if root not in self.import_roots:
                self.import_roots.append(root)
            self._add_files([path])
            folders.add(path.parent)
        for folder in sorted(folders):
            is_package = (folder / "__init__.py").exists()
            sources = folder.rglob("*.py") if is_package else folder.glob("*.py")
            if not self._add_files(each for each in sources if os.access(each, os.R_OK)):
                warn(f"The run may need the Python files in {_too_much(folder)}")

    def _add(self, path: Path) -> bool:
        """Add a file or a folder, and return whether it fitted."""
        if not path.is_dir():
            return self._add_files([path])
        fits = self._add_files(_files_in(path))
        if fits:
            self.folders.add(path)
        return fits

    def _add_files(self, paths: Iterable[Path]) -> bool:
        """Add all of the files or, if they exceed the limits, none. Returns whether they fitted."""
        new = []
        size = sum(map(len, self.files.values()))
        try:
            for path in paths:
                if path not in self.files and path.is_file():
                    new.append(path)
                    size += path.stat().st_size
                    if size > MAX_BYTES or len(self.files) + len(new) > MAX_FILES:
                        return False
            self.files |= {path: path.read_bytes() for path in new}
        except OSError as error:
            raise InputError(
                f"Cannot send {error.filename} to the cluster: {error.strerror}."
            ) from error
        return True


class _PathMarkingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Stores each absolute path that the bundle holds as a `PathMark`."""

    def __init__(self, file: io.BytesIO, bundle: CodeBundle) -> None:
        super().__init__(file)
        self._bundle = bundle

    def persistent_id(self, value: Any) -> PathMark | None:
        is_string = type(value) is str
        if not (is_string or isinstance(value, PurePath)) or "\0" in str(value):
            return None
        text = os.path.expanduser(value)  # noqa: PTH111 - it never raises
        if not text.startswith("/"):
            return None
        if any(self._bundle.holds(absolute_path(path)) for path in _possible_paths(text)):
            return is_string, os.fsencode(text)  # as a string, it would be marked again
        return None


def absolute_path(path: str | PurePath) -> Path:
    """Make any text an absolute path. Links stay, so that a link's name leads to its copy."""
    text = str(path).replace("\0", "")
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111 - never raise


def _user_modules() -> Iterator[tuple[str, str, Path]]:
    """The key in `sys.modules`, import name and file of each loaded module that is the user's."""
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})  # asking a lazy module would load it
        file = attributes.get("__file__")
        if not isinstance(file, str) or not file.lower().endswith(".py"):
            continue
        path = absolute_path(file)
        import_name = getattr(attributes.get("__spec__"), "name", name)
        is_coach = import_name.partition(".")[0] == "coach"
        if not is_coach and not _is_installed(path) and path.is_file():
            yield name, import_name, path


def _import_root(import_name: str, file: Path) -> Path:
    """The folder that must be on `sys.path` for `import_name` to lead to `file`."""
    depth = import_name.count(".")
    if file.stem == "__init__":
        depth += 1
    return file.parents[min(depth, len(file.parents) - 1)]


def _possible_paths(value: object) -> Iterator[str]:
    """Each text inside a field's value that could be a path, also the one in `file.py:Class`."""
    if isinstance(value, str | PurePath):
        text = str(value)
        before_colon = text.rpartition(":")[0]
        yield from (each for each in (text, before_colon) if each)
    elif isinstance(value, Mapping):
        yield from _possible_paths(list(value.values()))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _possible_paths(each)


def _files_in(folder: Path) -> Iterator[Path]:
    """All files under `folder`, except those in hidden folders and `__pycache__`."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        yield from (Path(parent, name) for name in names)


def _is_installed(path: Path) -> bool:
    """Whether `path` belongs to Python or an installed package, which every node has."""
    in_packages = "site-packages" in path.parts or "dist-packages" in path.parts
    return in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))


def _too_much(path: Path) -> str:
    return (
        f"{path}, which is too much to send: the limit is {MAX_BYTES // 10**6} MB and "
        f"{MAX_FILES:,} files in all. Put it on every node, and name it by its full path."
    )
