"""A run's checkpoints: the latest, a few before it, and the best."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coach.console.console import Console
from coach.env_spec import Array
from coach.errors import BadValueError, InputError
from coach.runs.archives import DamageError, Packer, as_bytes, opened
from coach.runs.blocks import Blocks
from coach.runs.files import replacing, sync_folder, writing
from coach.runs.folder import require_known_format
from coach.state import State

if TYPE_CHECKING:
    from coach.networks.network import BaseNetwork

FORMAT_VERSION = 1
NAMES = ("latest", "best")
FOLDER = "checkpoints"


@dataclass(frozen=True)
class Checkpoint:
    weights: list[Array]
    """All of the network's, in its order."""
    counters: dict[str, Any]
    state: State = field(default_factory=dict)
    """Whatever else training needs to go on. It is empty unless it was asked for."""

    def write(self, run: Path, name: str, keep: int = 1) -> None:
        """The file appears whole or not at all. Of `'latest'`, `keep` are kept in all."""
        if (index := _first_not_finite(self.weights)) is not None:
            raise BadValueError(
                f"The network's weights are no longer finite (array {index}), so they are not "
                "saved. Lower learning_rate."
            )
        folder, is_latest = run / FOLDER, name == "latest"
        path, packer = folder / f"{name}.npz", Packer(Blocks(folder / "blocks"))
        try:
            with writing(path):
                folder.mkdir(exist_ok=True)
                header = {"format_version": FORMAT_VERSION, "weights": len(self.weights)}
                entries = {f"weights/{index}": each for index, each in enumerate(self.weights)}
                entries["header"] = as_bytes(header | {"counters": self.counters})
                entries["state"] = as_bytes(packer.pack(self.state))
                entries |= {"blocks": as_bytes(packer.names), **packer.arrays}
                sync_folder(folder / "blocks")
                aside = (lambda: _set_aside(path)) if is_latest and keep > 1 else None
                with replacing(path, before=aside) as file:
                    np.savez(file, allow_pickle=False, **entries)
                sync_folder(folder)
                for old in _earlier(folder)[keep - 1 :] if is_latest else ():
                    old.unlink()
        finally:  # after a full disk too
            if is_latest:
                _drop_unused_blocks(folder)

    @classmethod
    def read(
        cls,
        run: Path,
        name: str,
        *,
        with_state: bool = False,
        warn: Callable[[str], None] | None = None,
        prune: Callable[[State], None] = lambda state: None,
    ) -> Self:
        """In place of a damaged `'latest'` comes the one before it, with a warning.

        `prune` removes from the state what need not be whole.
        """
        if name not in NAMES:
            raise InputError(f"The checkpoint must be 'latest' or 'best', not {name!r}.")
        first, damage = run / FOLDER / f"{name}.npz", None
        for path in [first, *(_earlier(first.parent) if name == "latest" else ())]:
            if path.is_file():
                if damage:
                    (warn or Console().warn)(f"{damage} Going back to {path.name}.")
                try:
                    return cls._read(path, prune if with_state else None)
                except DamageError as error:
                    damage = error
        raise damage or InputError(
            f"{first} does not exist: the run has saved no {name} checkpoint."
        )

    @classmethod
    def _read(cls, path: Path, prune: Callable[[State], None] | None) -> Self:
        with opened(path) as archive:
            header = archive.json("header")
            require_known_format(header["format_version"], FORMAT_VERSION, path)
            weights = [archive.array(f"weights/{index}") for index in range(header["weights"])]
            if (index := _first_not_finite(weights)) is not None:
                raise ValueError(f"weights/{index} is not finite")
            state = {}
            if prune:
                prune(state := archive.json("state"))
            return cls(weights, dict(header["counters"]), dict(archive.unpack(state)))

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


def _first_not_finite(weights: list[Array]) -> int | None:
    return next((at for at, each in enumerate(weights) if not np.isfinite(each).all()), None)


def _earlier(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder.glob(f"earlier-{'[0-9]' * 8}.npz"), reverse=True)


def _set_aside(latest: Path) -> None:
    """By a second name, so that a reader finds the latest at every moment."""
    earlier = _earlier(latest.parent)
    if not latest.exists() or (earlier and latest.samefile(earlier[0])):  # as after a kill
        return
    serial = int(earlier[0].stem[-8:]) + 1 if earlier else 1
    aside = latest.with_name(f"earlier-{serial:08}.npz")
    try:
        os.link(latest, aside)
    except OSError:  # not every file system has links
        latest.rename(aside)


def _drop_unused_blocks(folder: Path) -> None:
    used = set()
    for path in filter(Path.is_file, folder.glob("*.npz")):
        try:
            with opened(path) as archive:
                used.update(archive.json("blocks"))
        except DamageError as error:
            if isinstance(error.__cause__, OSError):  # it may be whole, and only out of reach
                return
    Blocks(folder / "blocks").keep_only(used)
