"""Checkpoints: NumPy archives of plain arrays, with the other values as JSON. No pickle."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.lib.npyio import NpzFile

from coach.errors import InputError
from coach.problem import Array
from coach.training.files import replacing
from coach.training.folder import require_known_format

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.networks.network import BaseNetwork

FORMAT_VERSION = 1
NAMES = ("latest", "best")


@dataclass(frozen=True)
class Checkpoint:
    weights: list[Array]
    """All of the network's, in its order."""
    state: dict[str, Any]
    """Whatever else training needs to go on: arrays and JSON data."""

    def write(self, run: Path, name: str) -> None:
        arrays = {key: v for key, v in self.state.items() if isinstance(v, np.ndarray | np.generic)}
        values = {key: value for key, value in self.state.items() if key not in arrays}
        header = {"format_version": FORMAT_VERSION, "weights": len(self.weights), "state": values}
        entries: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        entries |= {f"weights/{index}": weight for index, weight in enumerate(self.weights)}
        entries |= {f"state/{key}": array for key, array in arrays.items()}
        path = _path(run, name)
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **entries)

    @classmethod
    def read(cls, run: Path, name: str) -> Self:
        if name not in NAMES:
            raise InputError(f"The checkpoint must be 'latest' or 'best', not {name!r}.")
        path = _path(run, name)
        if not path.is_file():
            raise InputError(f"{path} does not exist: the run has saved no {name} checkpoint.")
        try:
            with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                require_known_format(header["format_version"], FORMAT_VERSION, path)
                weights = [archive[f"weights/{index}"] for index in range(header["weights"])]
                keys = [key for key in archive if key.startswith("state/")]
                arrays = {key.removeprefix("state/"): archive[key] for key in keys}
                return cls(weights, header["state"] | arrays)
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged, or is not a checkpoint ({error}).") from error

    def load_into(self, network: "BaseNetwork") -> None:
        saved = [weight.shape for weight in self.weights]
        wanted = [tuple(variable.shape) for variable in network.saved]
        for index, (found, shape) in enumerate(zip(saved, wanted, strict=False)):
            if None in shape:  # a table, of any length
                wanted[index] = (*found[:1], *shape[1:])
        if saved != wanted:
            pairs = zip(saved, wanted, strict=False)
            difference = next(
                (f"a weight of shape {a} where {b} is needed" for a, b in pairs if a != b),
                f"{len(saved)} weights where {len(wanted)} are needed",
            )
            raise InputError(
                f"The checkpoint does not fit this network: it has {difference}. The layers and "
                "the environment's spaces must be those that it was trained with."
            )
        network.set_weights(self.weights)

    def restore(self, agent: "Agent") -> None:
        try:
            agent.restore(self.state)
        except (KeyError, ValueError) as error:
            raise InputError(
                "The run was trained with another agent or optimizer, so it cannot go on with this "
                "one. To start a new run from its weights, use -crd in place of --resume."
            ) from error


def _path(run: Path, name: str) -> Path:
    return run / "checkpoints" / f"{name}.npz"
