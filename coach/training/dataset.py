"""The dataset of a run: finding it, and making sure that a resumed run still has the same one."""

import shlex
from pathlib import Path

from coach.console.console import Console
from coach.demonstrations import layout
from coach.demonstrations.ensure import ensure_dataset
from coach.demonstrations.metadata import DatasetMetadata
from coach.errors import InputError
from coach.parameters import Preset
from coach.runs.reader import SavedRun
from coach.runs.user_files import checksum

_FIELD = "agent.load_memory_from_file_path"


def open_dataset(
    preset: Preset, resumed: SavedRun | None, console: Console
) -> tuple[Path, str | None]:
    """The folder of the preset's dataset, and the checksum of its episodes.

    Args:
        resumed: the run that goes on from a checkpoint, if one does.

    Raises:
        InputError: if that run learned from another dataset. Its checkpoint holds that one's steps.
    """
    try:
        folder = ensure_dataset(preset, console.say)
    except InputError as error:
        if resumed is None:
            raise
        raise InputError(
            f"{error} If the run's dataset has moved, name its new place: "
            f"-cp \"{_FIELD}='FOLDER'\"."
        ) from error
    digest = _checksum(folder)
    if resumed and digest:
        _require_same(resumed, folder, digest, console)
    return folder, digest


def _checksum(folder: Path) -> str | None:
    return checksum(DatasetMetadata.read(folder).data / layout.EPISODES)


def _require_same(run: SavedRun, folder: Path, digest: str, console: Console) -> None:
    name = run.dataset_name
    if name is None:
        raise _refusal(
            run, f"The run began without a dataset, and its replay would replace {folder}."
        )
    old_folder = layout.dataset_folder(name)
    old_digest = run.config.get("dataset_checksum")
    if old_digest is None:  # the first release recorded none
        try:
            old_digest = _checksum(old_folder)
        except InputError:
            console.warn(f"{old_folder} is gone. {folder} is taken to be the same dataset.")
            return
    if old_digest == digest:
        return
    if old_folder.resolve() == folder.resolve():
        raise _refusal(
            run, f"The dataset {folder} has changed since the run began to learn from it."
        )
    raise _refusal(
        run, f"The run has learned from the dataset {old_folder}, and {folder} is another."
    )


def _refusal(run: SavedRun, cause: str) -> InputError:
    return InputError(
        f"{cause} A run keeps its dataset. To learn from this one, start a new run from the "
        f"weights: give the preset with -p, and -crd {shlex.quote(str(run.path))} in place of "
        "--resume."
    )
