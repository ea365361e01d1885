"""The dataset of a run: finding it and its spaces, and keeping a resumed run to the same one."""

import shlex
from collections.abc import Callable
from pathlib import Path

from coach.console.console import Console
from coach.demonstrations import layout
from coach.demonstrations.ensure import ensure_dataset
from coach.demonstrations.metadata import DatasetMetadata
from coach.demonstrations.reader import has_masks
from coach.env_spec import MASK
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.environments import has_environment
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.interface import Interface, has_mask_entry
from coach.preprocessing.observer import Measurements
from coach.runs.reader import SavedRun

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
        folder = find_or_record(preset, console.say)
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


def find_or_record(preset: Preset, say: Callable[[str], None]) -> Path:
    """The folder of the preset's dataset. An environment's autopilot records a missing one."""
    if has_environment(preset.env):
        return ensure_dataset(preset, say)
    return _existing_folder(preset)


def dataset_interface(preset: Preset) -> Interface:
    """The spaces of a preset that has no environment: those of its dataset."""
    folder = _existing_folder(preset)
    metadata = DatasetMetadata.read(folder)
    observations, actions = metadata.observation_space, metadata.action_space
    if Measurements.wanted_by(preset.agent).unless_in(observations).added:
        raise InputError(
            "agent.input_types asks for measurements, which need an environment unless they are a "
            "part of the dataset's observations. Remove that input."
        )
    has_entry = has_mask_entry(observations, ActionCodec(actions))
    return Interface(
        observations,
        actions,
        masked=has_entry or has_masks(folder),
        label_images=frozenset(),
        mask_in_observation=has_entry and observations[MASK].shape is not None,  # type: ignore[index]
        mask_in_info=not has_entry,
    )


def _existing_folder(preset: Preset) -> Path:
    """The dataset's folder, where there is no environment to record a missing one in."""
    folder = layout.find_dataset(str(preset.agent.load_memory_from_file_path))
    if layout.is_vacant(folder):
        raise InputError(
            f"There is no dataset {folder}.{layout.download_advice(folder)} `coach dataset` makes "
            "one from a table or a run."
        )
    return folder


def _checksum(folder: Path) -> str | None:
    return DatasetMetadata.read(folder).checksum()


def _require_same(run: SavedRun, folder: Path, digest: str, console: Console) -> None:
    name = run.dataset_name
    if name is None:
        raise _refusal(
            run, f"The run began without a dataset, and its replay would replace {folder}."
        )
    old_folder = layout.find_dataset(name)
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
