"""Which format a name asks for, and a place for the file until it has passed its check."""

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
    name: str
    runtime: str
    modules: tuple[str, ...] = ()
    """What it needs of the `export` extra."""
    batch: int | None = None
    """None is any number of environments at a time."""


ONNX = Format("ONNX", "onnxruntime", ("tf2onnx", "onnxruntime"))
# LiteRT's delegates, even its default one, fail when some shapes change.
TFLITE = Format("TFLite", "LiteRT", ("ai_edge_litert",), batch=1)
SAVED_MODEL = Format("SavedModel", "TensorFlow")
_BY_SUFFIX = {".onnx": ONNX, ".tflite": TFLITE, ".savedmodel": SAVED_MODEL, "": SAVED_MODEL}
_IN_A_SAVED_MODEL = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}


class Target:
    """Where an export goes."""

    def __init__(self, output: PathLike, *, replace: bool) -> None:
        self.path, self._replace = Path(output).expanduser(), replace
        if self.path.name in ("", ".."):
            raise InputError("The output needs a name of its own, such as policy.onnx.")
        suffix = self.path.suffix.lower()
        if suffix not in _BY_SUFFIX:
            raise InputError(
                f"{self.path} names no format. End it in .onnx or .tflite; or for a SavedModel "
                f"folder, in .savedmodel or nothing.{did_you_mean(suffix, _BY_SUFFIX)}"
            )
        self.format = _BY_SUFFIX[suffix]
        if missing := [name for name in self.format.modules if find_spec(name) is None]:
            raise InputError(
                f"{self.format.name} needs the 'export' extra, which is not installed. Run "
                f"`pip install {' '.join(missing).replace('_', '-')}`, or "
                '`pip install ".[export]"` in a checkout of Coach. A SavedModel needs neither.'
            )

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write to. It moves into place if the block succeeds, and else is removed."""
        try:
            self._require_vacant()
            nearest = next(folder for folder in self.path.absolute().parents if folder.exists())
            with tempfile.TemporaryDirectory(prefix=".export-", dir=nearest) as folder:
                yield (draft := Path(folder, "draft"))
                self._require_vacant()
                self.path.parent.mkdir(parents=True, exist_ok=True)
                if self.path.is_dir():
                    self.path.rename(Path(folder, "replaced"))
                draft.replace(self.path)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror or error}.") from error

    def _require_vacant(self) -> None:
        if not os.path.lexists(self.path):
            return
        if self.format is SAVED_MODEL:
            inside = {each.name for each in self.path.iterdir()} if self.path.is_dir() else None
            if inside == set():
                return
            is_alike = inside and "saved_model.pb" in inside and inside <= _IN_A_SAVED_MODEL
        else:
            is_alike = self.path.is_file()
        if not is_alike:
            raise InputError(
                f"{self.path} exists, and is not an export of this kind. Choose another name, "
                "such as policy.onnx, policy.tflite or policy.savedmodel."
            )
        if not self._replace:
            raise InputError(f"{self.path} exists. Choose another name with -o, or add --force.")
