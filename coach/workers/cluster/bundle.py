"""The user's code and files, which travel to the nodes, and the paths that name them."""

import io
import os
import pickle
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any, Self

import cloudpickle

from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.imports import FILE_MODULE_PREFIX, import_file
from coach.simulator import Simulator

MAX_BYTES = 500 * 10**6
MAX_FILES = 20_000


@dataclass
class CodeBundle:
    """What a run needs beyond the installed packages. All paths are this machine's, in full."""

    files: dict[Path, bytes] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)
    """Those that travel whole."""
    import_roots: list[Path] = field(default_factory=list)
    file_modules: dict[str, Path] = field(default_factory=dict)
    variables: dict[str, str | None] = field(default_factory=dict)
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
        """`also` are more files or folders. Like those that `env` names, a huge one stays here."""
        bundle = cls(variables={name: os.environ.get(name) for name in simulator.variables})
        for name in preset.cluster_files:
            if not os.path.exists(path := _full(name)) or not name:  # noqa: PTH110 - never raises
                raise InputError(f"cluster_files names {name!r}, which does not exist.")
            if not bundle._add(path):
                raise InputError(f"cluster_files names {_too_much(path)}")
        bundle._add_code(warn)
        named = filter(os.path.isfile, map(_full, _texts(vars(preset.env))))
        for path in map(_full, [*named, *simulator.files, *also]):
            if not _is_installed(path) and not bundle._add(path):
                warn(f"The run needs {_too_much(path)}")
        return bundle

    def _add_code(self, warn: Callable[[str], None]) -> None:
        """Each module of the user's, with the Python files that it could import later."""
        folders = set()
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or not file.lower().endswith(".py"):
                continue
            path, real_name = _full(file), getattr(module.__dict__.get("__spec__"), "name", name)
            if real_name.partition(".")[0] == "coach" or _is_installed(path) or not path.is_file():
                continue
            if name.startswith(FILE_MODULE_PREFIX):
                self.file_modules[name] = path
            depth = min(real_name.count(".") + (path.stem == "__init__"), len(path.parents) - 1)
            if path.parents[depth] not in self.import_roots:
                self.import_roots.append(path.parents[depth])
            self._take([path])
            folders.add(path.parent)
        for folder in sorted(folders):
            find = folder.rglob if (folder / "__init__.py").exists() else folder.glob
            if not self._take(each for each in find("*.py") if os.access(each, os.R_OK)):
                warn(f"The run may need the Python files in {_too_much(folder)}")

    def _add(self, path: Path) -> bool:
        if not path.is_dir():
            return self._take([path])
        if fits := self._take(_files_in(path)):
            self.folders.add(path)
        return fits

    def _take(self, paths: Iterable[Path]) -> bool:
        """All of them or, if they are too much, none."""
        new, size = [], sum(map(len, self.files.values()))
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

    def add_empty(self, folder: Path) -> Path:
        """A folder to write in. Returns its full path."""
        self.folders.add(_full(folder))
        return _full(folder)

    def pack(self, value: object, *, runs_files: bool = False) -> bytes:
        """A pickle for `StagingDir.parcel`, in which the full paths of what travels are marked.

        Unless the node `runs_files`, which may load TensorFlow, it holds copies of their classes.
        """
        for name in self.file_modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            if runs_files:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
        with io.BytesIO() as file:
            try:
                _Marker(file, self).dump(value)
            except Exception as error:
                raise InputError(
                    f"The preset cannot be sent to the cluster: {error}. Create what cannot be "
                    "copied inside the environment."
                ) from error
            return file.getvalue()

    def holds(self, path: Path) -> bool:
        return path in self.files or any(map(path.is_relative_to, self.folders))


class StagingDir:
    """A folder on a node that stands for the driver's `/`. It lasts as long as this process."""

    def __init__(self) -> None:
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="coach-"))
        # Ray ends an actor without notice, and its children with it, but not an orphan.
        remove = 'exec 3<&0; (read _ <&3; rm -rf "$0") >/dev/null 2>&1 &'
        self._janitor = subprocess.Popen(
            ["sh", "-c", remove, self.root], stdin=subprocess.PIPE, start_new_session=True
        )
        self._janitor.wait()
        self._own_variables = dict(os.environ)

    def place(self, path: Path) -> Path:
        return Path(f"{self.root}{_full(path)}")

    def move_in(self, bundle: CodeBundle) -> None:
        """Unpack it, and make this process work there."""
        if (version := metadata.version("coach-toolkit")) != bundle.version:
            raise InputError(
                f"The node has Coach {version}, and the driver {bundle.version}. Install the same."
            )
        parents = {path.parent for path in bundle.files}
        for folder in {bundle.working_folder, *bundle.folders, *parents}:
            self.place(folder).mkdir(parents=True, exist_ok=True)
        for path, content in bundle.files.items():
            self.place(path).write_bytes(content)
        os.chdir(self.place(bundle.working_folder))
        roots = [str(self.place(root)) for root in bundle.import_roots]
        sys.path[:] = dict.fromkeys([*roots, *sys.path])
        for name, value in bundle.variables.items():
            if value:
                os.environ[name] = self._own_variables.get(name) or value
            else:
                os.environ.pop(name, None)

    def parcel(self, packed: bytes, modules: Mapping[str, Path] = {}) -> Any:
        """Its pickle loads as what was packed, once these files have run under these names."""
        return _Parcel(packed, self.root, {name: self.place(modules[name]) for name in modules})

    def unmirrored(self, text: str) -> str:
        return text.replace(self.root, "")


class _Marker(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, bundle: CodeBundle) -> None:
        super().__init__(file)
        self._bundle = bundle

    def persistent_id(self, value: Any) -> tuple[bool, bytes] | None:
        if type(value) is str or isinstance(value, PurePath):
            text = os.path.expanduser(value) if "\0" not in str(value) else ""  # noqa: PTH111
            if text.startswith("/") and any(map(self._bundle.holds, map(_full, _texts(text)))):
                return type(value) is str, os.fsencode(text)
        return None


@dataclass
class _Parcel:
    packed: bytes
    root: str
    modules: dict[str, Path]

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, (self.packed, self.root, self.modules)


def _open(packed: bytes, root: str, modules: dict[str, Path]) -> Any:
    class Relocator(pickle.Unpickler):
        def persistent_load(self, mark: tuple[bool, bytes]) -> str | Path:
            is_text, path = mark[0], root + os.fsdecode(mark[1])
            return path if is_text else Path(path)

    for name, file in modules.items():
        sys.modules[name] = import_file(str(file))
    return Relocator(io.BytesIO(packed)).load()


def _texts(value: object) -> Iterator[str]:
    """Whatever in a field could be a path, also that in `file.py:Class`."""
    if isinstance(value, str | PurePath):
        yield from filter(None, {str(value), str(value).rpartition(":")[0]})
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _full(path: str | PurePath) -> Path:
    """A link is left unresolved, so that the name by which it is known leads to its copy."""
    text = str(path).replace("\0", "")
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111 - never raise


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        yield from (Path(parent, name) for name in names)


def _is_installed(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))


def _too_much(path: Path) -> str:
    return (
        f"{path}, which is too much to send: the limit is {MAX_BYTES // 10**6} MB and "
        f"{MAX_FILES:,} files in all. Put it on every node, and name it by its full path."
    )
