"""Checks of a run's checkpoints: that they are there and whole, and the inputs that they hold."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from coach.console.formats import number
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.observation_checks import LARGE
from coach.doctor.run_history import RunHistory
from coach.env_spec import input_key
from coach.errors import InputError
from coach.runs.archives import open_archive
from coach.runs.blocks import BLOCKS, Blocks
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import CHECKPOINTS
from coach.runs.reader import dotted_settings
from coach.state import ONGOING, loaded

_FIELD = "checkpoints_to_keep"
_USES = {
    "latest": "It is what --resume, --evaluate and load_policy read.",
    "best": "It is what --checkpoint best reads.",
}


def check_checkpoints(history: RunHistory) -> Iterator[Remark]:
    """Report a latest or best checkpoint that is missing or damaged. Nothing is changed."""
    if not history.has_saved:
        yield Note("The run has saved no checkpoint yet.")
        return
    folder = history.path / CHECKPOINTS
    if not any(folder.glob("*.npz")):
        yield Fault(
            "missing-checkpoint",
            f"{folder} holds no checkpoint, so the run cannot be evaluated, loaded or resumed.",
            _FIELD,
            f"Copy {CHECKPOINTS}/ back from a backup, or train again. {_FIELD} only removes "
            "earlier checkpoints, so something else has removed these.",
        )
        return
    for name, use in _USES.items():
        path = folder / f"{name}.npz"
        if not path.is_file():
            yield _lost("missing-checkpoint", f"{path} is missing. {use}", history, name)
        elif damage := _damage(path):
            yield _lost("damaged-checkpoint", f"{damage} {use}", history, name)
        elif name == "latest":
            yield from _check_latest(history)


def _damage(path: Path) -> str | None:
    """Why a checkpoint or one of its blocks cannot be read, or None if it is whole."""
    before = path.stat()
    try:
        with open_archive(path) as archive:
            blocks = Blocks(path.parent / BLOCKS)
            for block in set(archive.json("blocks")):
                blocks.verify(block)
        Checkpoint.read_file(path, with_state=path.stem != "best", with_replay=True)
    except InputError as error:
        if path.exists() and path.stat().st_mtime_ns == before.st_mtime_ns:
            return str(error)
        # Otherwise a live run has just replaced it, and has removed its blocks.
    return None


def _lost(kind: str, symptom: str, history: RunHistory, name: str) -> Fault:
    fix = "Copy it back from a backup"
    earlier = (history.path / CHECKPOINTS).glob("earlier-*.npz")
    if name == "best":
        fix += f", or use the latest one. {_FIELD} keeps no copies of the best."
    elif any(_damage(path) is None for path in earlier):
        fix += (
            f", or run `coach --resume {shlex.quote(str(history.path))}`, which goes back to an "
            f"earlier one that {_FIELD} has kept."
        )
    else:
        fix += f", or train again. A higher {_FIELD} keeps more earlier ones to go back to."
    return Fault(kind, symptom, _FIELD, fix)


def _check_latest(history: RunHistory) -> Iterator[Remark]:
    checkpoint = Checkpoint.read(history.path, "latest", with_state=True, with_replay=False)
    unit = history.step_unit
    saved = checkpoint.counters[unit.column]
    trained = history.summary.get(unit.column, 0)
    if history.state() == "finished" and saved < trained:
        yield Fault(
            "missing-checkpoint",
            f"The run ended after {trained:,} {unit.plural}, but its latest checkpoint is of "
            f"{saved:,}.",
            _FIELD,
            f"Copy the last one back from a backup, or resume from this one. {_FIELD} never "
            "removes the last.",
        )
    yield from _check_input_scale(history, checkpoint)


def _check_input_scale(history: RunHistory, checkpoint: Checkpoint) -> Iterator[Remark]:
    """Judge the observations at which the run's environments stood when it was saved."""
    field = "env.normalize_observation"
    episodes = checkpoint.state["playing"].get(ONGOING)
    presets = [policy["preset"] for policy in history.policies.values() if "preset" in policy]
    if not episodes or history.setting(field) or any(dotted_settings(p)[field] for p in presets):
        return
    for key, values in loaded(episodes["pool"]["observations"]).items():
        if values.dtype.kind != "f" or not values.size:
            continue
        if history.is_game and not key.startswith(input_key("")):
            continue
        name = (key.rpartition("@")[0] if history.is_game else key).removeprefix(input_key(""))
        size = float(np.sqrt(np.mean(np.square(values, dtype=float), axis=0)).max())
        if size > LARGE:
            symptom = (
                f"In the latest checkpoint, {name} has a value as large as {number(size)}. "
                "A network expects about 1, and such an input drowns the rest."
            )
            if history.has_succeeded:
                yield Note(symptom)
            else:
                yield Fault("input-scale", symptom, field, f"Set {field} = True.")
