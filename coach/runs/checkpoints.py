"""A run's checkpoints: the latest, a few before it, and the best."""

import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from coach.env_spec import Array
from coach.errors import BadValueError, InputError, did_you_mean
from coach.runs.archives import DamageError, StatePacker, json_as_array, open_archive
from coach.runs.blocks import BLOCKS, Blocks
from coach.runs.files import replacing, sync_folder, writing
from coach.runs.folder import CHECKPOINTS, require_known_format
from coach.state import State

FORMAT_VERSION = 2
"""Version 1 differs only in the agent's state, which `coach/agents/parts/migration.py` upgrades."""
NAMES = ("latest", "best")
_REPLAY = "replay"


def _print_warning(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr, flush=True)


class Weights(Protocol):
    """A network, or several as one, as far as a checkpoint is concerned."""

    @property
    def saved_variables(self) -> list[Any]: ...

    def get_weights(self) -> list[Array]: ...

    def set_weights(self, weights: list[Array]) -> None: ...


@dataclass(frozen=True)
class Checkpoint:
    """One saved moment of a run."""

    weights: list[Array]
    """All of the network's weights, in its order."""
    counters: dict[str, Any]
    """The run's `Counters`, as JSON data."""
    state: State = field(default_factory=dict)
    """Whatever else training needs to go on. `read` leaves it empty unless asked for it."""
    return_scale: float | None = None
    """The agent's, which gives the critic's weights their units. Older checkpoints lack it."""
    parts: dict[str, list[int]] | None = None
    """Which of the weights each named part of the network has. Older checkpoints lack it."""
    policies: dict[str, dict[str, Any]] | None = None
    """In a game, for each policy with a network: the `'start'` and `'stop'` of its weights, and its
    own `'return_scale'` and `'parts'`."""

    def of_policy(self, name: str | None) -> Self:
        """What a single-agent run of this policy would have saved. None is for no game's policy.

        A checkpoint of one agent stands for a policy of any name.
        """
        if self.policies is None:
            return self
        if name is None:
            raise InputError("The checkpoint is of a game of several agents, and this run has one.")
        if name not in self.policies:
            raise InputError(
                f"The checkpoint has no policy {name!r}.{did_you_mean(name, self.policies)} It "
                f"has: {', '.join(self.policies)}."
            )
        own = self.policies[name]
        return replace(
            self,
            weights=self.weights[own["start"] : own["stop"]],
            state=_players(self.state)[name] if self.state else {},
            return_scale=own["return_scale"],
            parts=own["parts"],
            policies=None,
        )

    @property
    def lacks_replay(self) -> bool:
        """Whether the agent has a replay buffer that was not saved, or was not read."""
        return any(holder[_REPLAY] is None for holder in _replay_holders(self.state))

    def write(self, run: Path, name: str, keep: int = 1) -> None:
        """Write `checkpoints/NAME.npz`, which appears whole or not at all.

        Args:
            keep: how many checkpoints named `'latest'` to keep, counting this one.
        """
        if (index := _first_not_finite(self.weights)) is not None:
            raise BadValueError(
                f"The network's weights are no longer finite (array {index}), so they are not "
                "saved. Lower learning_rate."
            )
        folder = run / CHECKPOINTS
        path = folder / f"{name}.npz"
        is_latest = name == "latest"
        keep_previous = None
        if is_latest and keep > 1:
            keep_previous = functools.partial(_keep_as_earlier, path)
        try:
            with writing(path):
                folder.mkdir(exist_ok=True)
                entries = self._pack(Blocks(folder / BLOCKS))
                sync_folder(folder / BLOCKS)
                with replacing(path, before=keep_previous) as file:
                    np.savez(file, allow_pickle=False, **entries)
                sync_folder(folder)
                if is_latest:
                    for old in _earlier_checkpoints(folder)[keep - 1 :]:
                        old.unlink()
        finally:  # after a full disk too
            if is_latest:
                _remove_unused_blocks(folder)

    def _pack(self, blocks: Blocks) -> dict[str, Array]:
        """The entries of the archive. Large arrays of the state are written to `blocks` instead."""
        header = {
            "format_version": FORMAT_VERSION,
            "weights": len(self.weights),
            "counters": self.counters,
            "return_scale": self.return_scale,
            "parts": self.parts,
        } | ({"policies": self.policies} if self.policies else {})
        packer = StatePacker(blocks)
        entries = {f"weights/{index}": each for index, each in enumerate(self.weights)}
        entries["header"] = json_as_array(header)
        entries["state"] = json_as_array(packer.pack(self.state))
        entries["blocks"] = json_as_array(packer.block_names)
        return entries | packer.arrays

    @classmethod
    def read(
        cls,
        run: Path,
        name: str,
        *,
        with_state: bool = False,
        with_replay: bool = True,
        warn: Callable[[str], None] = _print_warning,
    ) -> Self:
        """Read `'latest'` or `'best'`. If the latest is damaged, the one before it is used.

        Args:
            with_state: also read what training needs to go on.
            with_replay: if False, the state has no replay buffer, which then need not be whole.
            warn: is told of each damaged checkpoint that is passed over.
        """
        if name not in NAMES:
            raise InputError(f"The checkpoint must be 'latest' or 'best', not {name!r}.")
        candidates = [run / CHECKPOINTS / f"{name}.npz"]
        if name == "latest":
            candidates += _earlier_checkpoints(run / CHECKPOINTS)
        damage = None
        for path in filter(Path.is_file, candidates):
            if path != candidates[0]:
                warn(f"{damage or f'{candidates[0]} is missing.'} Going back to {path.name}.")
            try:
                return cls.read_file(path, with_state=with_state, with_replay=with_replay)
            except DamageError as error:
                damage = error
        if damage:
            raise damage
        raise InputError(f"{candidates[0]} does not exist: the run has saved no {name} checkpoint.")

    @classmethod
    def read_file(cls, path: Path, *, with_state: bool, with_replay: bool) -> Self:
        """Read exactly this file. Raises `DamageError` if it is damaged."""
        with open_archive(path) as archive:
            header = archive.json("header")
            require_known_format(header["format_version"], FORMAT_VERSION, path)
            weights = [archive.array(f"weights/{index}") for index in range(header["weights"])]
            if (index := _first_not_finite(weights)) is not None:
                raise ValueError(f"weights/{index} is not finite")
            state = archive.json("state") if with_state else {}
            if with_state and not with_replay:
                _drop_replay(state)
            scale = header.get("return_scale")
            return cls(
                weights,
                dict(header["counters"]),
                dict(archive.unpack(state)),
                None if scale is None else float(scale),
                _checked_parts(header.get("parts"), len(weights)),
                _checked_policies(header.get("policies")),
            )

    def load_into(self, network: Weights) -> None:
        """Set the network's weights, or refuse if their shapes differ."""
        saved = [weight.shape for weight in self.weights]
        wanted = [tuple(variable.shape) for variable in network.saved_variables]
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


def _checked_parts(parts: Any, count: int) -> dict[str, list[int]] | None:
    if parts is None:
        return None
    checked = {name: [int(index) for index in indices] for name, indices in dict(parts).items()}
    if any(not 0 <= index < count for indices in checked.values() for index in indices):
        raise ValueError("its parts name weights that it does not have")
    return checked


def _checked_policies(policies: Any) -> dict[str, dict[str, Any]] | None:
    if policies is None:
        return None
    return {
        name: {
            "start": int(own["start"]),
            "stop": int(own["stop"]),
            "return_scale": None if own["return_scale"] is None else float(own["return_scale"]),
            "parts": _checked_parts(own["parts"], own["stop"] - own["start"]),
        }
        for name, own in dict(policies).items()
    }


def _players(state: State) -> dict[str, State]:
    """The state of each policy, in that of a game's run. One that learns has an `'agent'`."""
    players: dict[str, State] = state["agent"]["table"]["players"]
    return players


def _replay_holders(state: State) -> list[State]:
    """The parts of a run's state that have the key `_REPLAY`: one for each replay buffer."""
    owners = _players(state).values() if "table" in state["agent"] else [state]
    memories = [owner["agent"]["schedule"] for owner in owners if "agent" in owner]
    return [memory for memory in memories if _REPLAY in memory]


def _drop_replay(state: State) -> None:
    """Make the state look as if `checkpoint_replay` had been off."""
    for holder in _replay_holders(state):
        holder.clear()
        holder[_REPLAY] = None


def _first_not_finite(weights: list[Array]) -> int | None:
    for index, array in enumerate(weights):
        if not np.isfinite(array).all():
            return index
    return None


def _earlier_checkpoints(folder: Path) -> list[Path]:
    """The checkpoints before the latest, newest first."""
    return sorted(folder.glob(f"earlier-{'[0-9]' * 8}.npz"), reverse=True)


def _keep_as_earlier(latest: Path) -> None:
    """Give the latest checkpoint a second name, before a new one replaces it.

    It is a hard link, so that a reader finds `latest.npz` at every moment.
    """
    earlier = _earlier_checkpoints(latest.parent)
    if not latest.exists():
        return
    if earlier and latest.samefile(earlier[0]):  # the last save was killed after this step
        return
    serial = int(earlier[0].stem.removeprefix("earlier-")) + 1 if earlier else 1
    second_name = latest.with_name(f"earlier-{serial:08}.npz")
    try:
        os.link(latest, second_name)
    except OSError:  # not every file system has links
        latest.rename(second_name)


def _remove_unused_blocks(folder: Path) -> None:
    used = set()
    for path in filter(Path.is_file, folder.glob("*.npz")):
        try:
            with open_archive(path) as archive:
                used.update(archive.json("blocks"))
        except DamageError as error:
            if isinstance(error.__cause__, OSError):  # it may be whole, and only out of reach
                return
    Blocks(folder / BLOCKS).keep_only(used)
