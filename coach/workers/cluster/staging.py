"""The folder on a node into which a `CodeBundle` is unpacked."""

import io
import os
import pickle
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from coach.errors import InputError
from coach.parameters.imports import import_file
from coach.processes import Janitor
from coach.workers.cluster.bundle import CodeBundle, PathMark, absolute_path


class StagingDir:
    """A temporary folder that stands for the driver's `/`. It lasts as long as this process."""

    def __init__(self) -> None:
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="coach-"))
        self._janitor = Janitor([self.root], detach=True)  # Ray ends an actor without notice
        self._node_variables = dict(os.environ)

    def path_of(self, driver_path: Path) -> Path:
        """Where the copy of one of the driver's paths lies."""
        return Path(f"{self.root}{absolute_path(driver_path)}")

    def unpack(self, bundle: CodeBundle) -> None:
        """Write the files, and take on the driver's working folder, import paths and variables."""
        version = metadata.version("coach-toolkit")
        if version != bundle.version:
            raise InputError(
                f"The node has Coach {version}, and the driver {bundle.version}. Install the same."
            )
        parents = {path.parent for path in bundle.files}
        for folder in {bundle.working_folder, *bundle.folders, *parents}:
            self.path_of(folder).mkdir(parents=True, exist_ok=True)
        for path, content in bundle.files.items():
            self.path_of(path).write_bytes(content)
        os.chdir(self.path_of(bundle.working_folder))
        roots = [str(self.path_of(root)) for root in bundle.import_roots]
        sys.path[:] = roots + [path for path in sys.path if path not in roots]
        for name, value in bundle.variables.items():
            if value:
                os.environ[name] = self._node_variables.get(name) or value
            else:
                os.environ.pop(name, None)

    def relocate(self, packed: bytes, file_modules: Mapping[str, Path] = {}) -> Any:
        """Wrap what `CodeBundle.pack` made, so that its paths lead to the copies here.

        Pickle the result. Unpickling that, in any process of this node, first runs the files of
        `file_modules` under their names, and then gives the value that was packed.
        """
        copies = {name: self.path_of(path) for name, path in file_modules.items()}
        return _RelocatedPickle(packed, self.root, copies)

    def with_driver_paths(self, text: str) -> str:
        """Replace each path of a copy in `text` by the driver's own, for the user to read."""
        return text.replace(self.root, "")


@dataclass
class _RelocatedPickle:
    packed: bytes
    root: str
    file_modules: dict[str, Path]

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_relocated, (self.packed, self.root, self.file_modules)


def _load_relocated(packed: bytes, root: str, file_modules: dict[str, Path]) -> Any:
    for name, file in file_modules.items():
        sys.modules[name] = import_file(str(file))
    return _RelocatingUnpickler(packed, root).load()


class _RelocatingUnpickler(pickle.Unpickler):
    """Puts `root` before each path that `CodeBundle.pack` has marked."""

    def __init__(self, packed: bytes, root: str) -> None:
        super().__init__(io.BytesIO(packed))
        self._root = root

    def persistent_load(self, mark: PathMark) -> str | Path:
        is_string, encoded = mark
        path = self._root + os.fsdecode(encoded)
        return path if is_string else Path(path)
