"""Turning a table's chunks into records: structured arrays with a field for each role."""

import numpy as np

from coach.demonstrations.tables.actions import ContinuousActions, DiscreteActions
from coach.demonstrations.tables.cells import Cells
from coach.demonstrations.tables.columns import plain
from coach.demonstrations.tables.table import Chunk, Table
from coach.env_spec import Array, Arrays
from coach.errors import InputError

MAX_EPISODES = 1_000_000


class RecordMaker:
    """Checks all that a row can tell by itself.

    Beside the roles' fields, a record has its `'row'`, and `'is_final'`: whether it has neither an
    action nor a reward, and so only gives the observation after an episode's last step. Its
    `'episode'` is a number, by first appearance.
    """

    def __init__(self, table: Table, actions: ContinuousActions | DiscreteActions) -> None:
        self._table = table
        self._actions = actions
        self._numbers: dict[str, int] = {}
        self._latest_episode = 0
        self._has_ended = False

    def records(self, chunk: Chunk) -> Array:
        cells = Cells(self._table, chunk)
        columns = self._table.columns
        is_final = cells.missing(columns["action"][0])
        if is_final.any():
            for name in columns["action"][1:] + columns["reward"]:
                is_final = is_final & cells.missing(name)
        fields = {
            "row": cells.rows,
            "is_final": is_final,
            "observation": self._observations(cells, columns["observation"], None),
            "action": self._actions.read(cells, is_final),
            "terminated": np.zeros_like(is_final),
            "truncated": np.zeros_like(is_final),
        }
        fields |= self._single_values(cells, is_final)
        if "next_observation" in columns:
            following = self._observations(cells, columns["next_observation"], is_final)
            if following.shape != fields["observation"].shape:
                raise InputError("next_observation must have as many values as observation.")
            fields["next_observation"] = following
        if "mask" in columns:
            fields["mask"] = np.hstack([cells.flags(name, is_final) for name in columns["mask"]])
        fields["episode"] = self._episodes(cells, fields)
        if (is_over := fields["episode"] >= MAX_EPISODES).any():
            problem = f"that makes over {MAX_EPISODES:,} episodes. Split the table."
            raise self._table.error(cells.rows[is_over.argmax()], problem)

        layout = [(role, values.dtype, values.shape[1:]) for role, values in fields.items()]
        records = np.empty(len(cells.rows), layout)
        for role, values in fields.items():
            records[role] = values
        return records

    def _single_values(self, cells: Cells, is_final: Array) -> Arrays:
        fields = {}
        for role, (name, *_) in self._table.columns.items():
            if role in ("terminated", "truncated"):
                fields[role] = cells.single(name, cells.flags(name, is_final))
            elif role in ("reward", "probability"):
                fields[role] = cells.single(name, cells.numbers(name, is_final))
            elif role == "step":
                fields[role] = cells.single(name, cells.numbers(name))
            elif role == "time":
                fields[role] = cells.single(name, cells.times(name))
        if "probability" in fields:
            (name,) = self._table.columns["probability"]
            advice = "The logged action was taken, so its probability is above 0."
            cells.require(name, is_final | (fields["probability"] > 0), advice)
            if isinstance(self._actions, DiscreteActions):
                cells.require(name, fields["probability"] <= 1, "A probability is at most 1.")
        return fields

    def _observations(self, cells: Cells, names: list[str], skip: Array | None) -> Array:
        """One array keeps its shape, and its bytes if it is an image. Several form a vector."""
        first = cells.raw(names[0])
        if len(names) > 1 or first.ndim < 3:
            return np.hstack([cells.numbers(name, skip) for name in names]).astype(np.float32)
        if first.dtype == np.uint8:
            return first
        return cells.numbers(names[0], skip).astype(np.float32).reshape(first.shape)

    def _episodes(self, cells: Cells, fields: Arrays) -> Array:
        if "episode" in self._table.columns:
            labels, indices = cells.labels(self._table.columns["episode"][0])
            known = self._numbers
            numbers = [known.setdefault(plain(label), len(known)) for label in labels]
            return np.take(numbers, indices)
        ends = fields["terminated"] | fields["truncated"] | fields["is_final"]
        begins = np.append(self._has_ended, ends[:-1]) & ~fields["is_final"]
        episodes = self._latest_episode + np.cumsum(begins)
        self._latest_episode, self._has_ended = int(episodes[-1]), bool(ends[-1])
        return np.asarray(episodes)
