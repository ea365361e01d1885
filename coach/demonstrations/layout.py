"""The names of a Minari dataset's files and arrays, and those that Coach adds."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gymnasium import spaces

from coach.errors import InputError, did_you_mean
from coach.preprocessing.spaces import Path as LeafPath

FORMAT_VERSION = 1
OWN_METADATA = "coach"
DATA = "data"
METADATA = "metadata.json"
EPISODES = "main_data.hdf5"

OBSERVATIONS = "observations"
ACTIONS = "actions"
REWARDS = "rewards"
TERMINATIONS = "terminations"
TRUNCATIONS = "truncations"
INFOS = "infos"
"""Like the observations, each has an entry for the reset and one after each step."""
DRIVEN = f"{INFOS}/driven_action"
PROBABILITY = f"{INFOS}/action_probability"
"""Optional: the behaviour's probability or density of the executed action. The first is padding."""
LIFE_LOST = "life_lost"

_PICKLE_SUFFIXES = (".p", ".pkl", ".pickle")

DatasetPath = str | os.PathLike[str]


def episode_name(number: int) -> str:
    return f"episode_{number}"


def column_name(root: str, path: LeafPath) -> str:
    """The name of the HDF5 array for one leaf of a nested space."""
    return "/".join([root, *(f"_index_{key}" if isinstance(key, int) else key for key in path)])


def assemble(space: Any, leaf: Callable[[LeafPath], Any], path: LeafPath = ()) -> Any:
    """Build a value that is nested like `space`. `leaf` gives the value at each path."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, leaf, (*path, key)) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, leaf, (*path, key)) for key, part in enumerate(space))
    return leaf(path)


def dataset_folder(name: DatasetPath) -> Path:
    """The folder of the dataset `name`.

    Presets for Coach 0.9 name a pickle, such as `demo.p`. That now means the folder `demo`.
    """
    if not os.fspath(name):
        raise InputError("The name of a dataset is empty. Give a folder, such as datasets/mine.")
    path = Path(name).expanduser()
    if path.suffix in _PICKLE_SUFFIXES and not os.path.isdir(path):  # noqa: PTH112 - never raises
        if os.path.lexists(path):
            raise InputError(
                f"{path} is a pickle by its name, and Coach never loads one: that can run any "
                f"code. Move it away. The name then means the dataset {path.with_suffix('')}."
            )
        path = path.with_suffix("")
    if os.path.isfile(path):  # noqa: PTH113 - never raises
        raise InputError(f"{path} is a file. A dataset is a folder, which has {DATA}/{METADATA}.")
    return path


def find_dataset(name: DatasetPath) -> Path:
    """The folder from which to read `name`: a path, or else an id in Minari's own folder."""
    folder = dataset_folder(name)
    if is_vacant(folder) and is_minari_id(name):
        downloaded = minari_folder() / name
        if (downloaded / DATA / METADATA).is_file():
            return downloaded
    return folder


def is_minari_id(name: DatasetPath) -> bool:
    """Whether a name has the form of `mujoco/hopper/medium-v0`."""
    return bool(re.fullmatch(r"([-\w]+/)*[-\w]+-v\d+", Path(name).as_posix()))


def download_advice(name: DatasetPath) -> str:
    """Sentences for the error about a missing dataset, if its name may be a Minari id."""
    if not is_minari_id(name):
        return ""
    wanted = Path(name).as_posix()
    root = minari_folder()
    present = [each.parent.relative_to(root).as_posix() for each in root.glob(f"**/{DATA}")]
    return (
        f" Nor is it in Minari's folder, {root}.{did_you_mean(wanted, present)} Coach downloads "
        f"nothing: for a published dataset, run `minari download {wanted}`."
    )


def minari_folder() -> Path:
    """Where Minari keeps its datasets. Minari's own function would create the folder."""
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def new_folder(name: str) -> Path:
    """A path in `datasets/` for a new dataset, made of `name` and the time."""
    return Path("datasets", f"{name}_{time.strftime('%Y-%m-%d_%H-%M-%S')}")


def is_vacant(folder: Path) -> bool:
    """Whether a folder is empty or does not exist."""
    try:
        return not any(folder.iterdir())
    except FileNotFoundError:
        return True
    except OSError as error:
        raise InputError(f"Cannot use {folder} for a dataset: {error.strerror}.") from error
