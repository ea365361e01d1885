"""The file formats, and the path that an export is moved to once it has passed its check."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from coach.errors import InputError, did_you_mean
from coach.runs.folder import PathLike


@dataclass(frozen=True)
class Format:
    """A file format, and the name of the runtime that runs it."""

    name: str
    runtime: str
    modules: tuple[str, ...] = ()
    """The modules of the `export` extra that it needs."""
    batch: int | None = None
    """The fixed batch size, or None for any."""


ONNX = Format("ONNX", "onnxruntime", ("tf2onnx", "onnxruntime"))
# LiteRT's delegates, even its default one, fail when some shapes change.
TFLITE = Format("TFLite", "LiteRT", ("ai_edge_litert",), batch=1)
SAVED_MODEL = Format("SavedModel", "TensorFlow")
_BY_SUFFIX = {".onnx": ONNX, ".tflite": TFLITE, ".savedmodel": SAVED_MODEL, "": SAVED_MODEL}
_IN_A_SAVED_MODEL = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}


class OutputPath:
    """The path of an export, and the format that its suffix selects.

    Raises:
        InputError: if the path names no format, or the format's packages are not installed.
    """

    def __init__(self, output: PathLike, *, replace: bool) -> None:
        self.path = Path(output).expanduser()
        self._replace = replace
        if self.path.name in ("", ".."):
            raise InputError("The output needs a name of its own, such as policy.onnx.")
        suffix = self.path.suffix.lower()
        if suffix not in _BY_SUFFIX:
            raise InputError(
                f"{self.path} names no format. End it in .onnx or .tflite; or for a SavedModel "
                f"folder, in .savedmodel or nothing.{did_you_mean(suffix, _BY_SUFFIX)}"
            )
        self.format = _BY_SUFFIX[suffix]
        missing = [name for name in self.format.modules if find_spec(name) is None]
        if missing:
            raise InputError(
                f"{self.format.name} needs the 'export' extra, which is not installed. Run "
                f"`pip install {' '.join(missing).replace('_', '-')}`, or "
                '`pip install ".[export]"` in a checkout of Coach. A SavedModel needs neither.'
            )

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a temporary path, which is moved into place only if the block succeeds."""
        try:
            self._require_vacant()
            # On the same file system as the destination, so that the move is a rename.
            nearest = next(folder for folder in self.path.absolute().parents if folder.exists())
            with tempfile.TemporaryDirectory(prefix=".export-", dir=nearest) as folder:
                draft = Path(folder, "draft")
                yield draft
                self._require_vacant()  # something may have been put there meanwhile
                self.path.parent.mkdir(parents=True, exist_ok=True)
                if self.path.is_dir():  # a rename cannot replace a folder that holds files
                    self.path.rename(Path(folder, "replaced"))
                draft.replace(self.path)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror or error}.") from error

    def _require_vacant(self) -> None:
        """Refuse to overwrite anything but an export of this kind that the user wants replaced."""
        if not os.path.lexists(self.path):
            return
        if self.format is not SAVED_MODEL:
            is_export = self.path.is_file()
        elif self.path.is_dir():
            names = {entry.name for entry in self.path.iterdir()}
            if not names:
                return
            is_export = "saved_model.pb" in names and names <= _IN_A_SAVED_MODEL
        else:
            is_export = False
        if not is_export:
            raise InputError(
                f"{self.path} exists, and is not an export of this kind. Choose another name, "
                "such as policy.onnx, policy.tflite or policy.savedmodel."
            )
        if not self._replace:
            raise InputError(f"{self.path} exists. Choose another name with -o, or add --force.")
