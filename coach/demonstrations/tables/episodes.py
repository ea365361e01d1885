"""From the records of one episode to a dataset's arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.console.formats import counted
from coach.demonstrations import layout
from coach.demonstrations.tables.actions import ContinuousActions, DiscreteActions
from coach.demonstrations.tables.table import Table
from coach.env_spec import MASK, Array, Arrays


class EpisodeMaker:
    """Puts an episode's records in order, checks that they fit together, and finds its end.

    Args:
        dtype: that of the records, all of which have been read.
    """

    def __init__(
        self, table: Table, actions: ContinuousActions | DiscreteActions, dtype: np.dtype[np.void]
    ) -> None:
        self._table = table
        self._actions = actions
        self._roles = table.columns.keys()
        observation = dtype["observation"]
        self.observation_space: spaces.Box[Any]
        if observation.base == np.uint8:
            self.observation_space = spaces.Box(0, 255, observation.shape, np.uint8)
        else:
            self.observation_space = spaces.Box(-np.inf, np.inf, observation.shape)
        self.action_space = actions.finish(
            dtype["mask"].shape[0] if "mask" in self._roles else None
        )
        self._shortened = 0
        self._left_out = 0

    def arrays(self, records: Array) -> Arrays | None:
        """The arrays of an episode by their names, or None if it has no whole step."""
        records = self._in_order(records)
        self._require_one_end(records)
        last = records[-1]
        terminated = bool(records["terminated"].any())
        steps = records
        observations = records["observation"]
        if last["is_final"]:
            steps = records[:-1]
        elif "next_observation" in self._roles:
            observations = np.concatenate([observations, records["next_observation"][-1:]])
        elif terminated:  # no value is bootstrapped from it, so any observation serves
            observations = np.concatenate([observations, observations[-1:]])
        else:
            steps = records[:-1]
            self._shortened += bool(len(steps))
        if not len(steps):
            self._left_out += 1
            return None

        is_last = np.arange(len(steps)) == len(steps) - 1
        arrays = {
            layout.OBSERVATIONS: observations,
            layout.ACTIONS: self._actions.values(steps["action"]),
            layout.REWARDS: steps["reward"],
            layout.TERMINATIONS: is_last & terminated,
            layout.TRUNCATIONS: is_last & (not terminated),
        }
        if "probability" in self._roles:
            arrays[layout.PROBABILITY] = np.append(1.0, steps["probability"])
        if "mask" in self._roles:
            arrays[f"{layout.INFOS}/{MASK}"] = self._masks(records, arrays[layout.ACTIONS])
        return arrays

    def notices(self) -> Iterator[str]:
        """What was lost for want of a last observation."""
        if self._shortened:
            yield (
                f"{counted(self._shortened, 'episode')} stopped without terminating, and with no "
                "observation after the last row. That row gives the final observation, and its "
                "action and reward are left out."
            )
        if self._left_out:
            yield f"Left out {counted(self._left_out, 'episode')} of one row and no whole step."

    def _in_order(self, records: Array) -> Array:
        for role in {"step", "time"} & self._roles:
            records = records[np.argsort(records[role], kind="stable")]
            rises = np.diff(records[role])
            (name,) = self._table.columns[role]
            self._refuse(
                records, rises == 0, "its episode has the same {name!r} in row {before}.", name=name
            )
            if role == "step":
                problem = (
                    "{name!r} does not go up by 1 from row {before}, so steps are missing. Start "
                    "a new episode there, or name the column as time if gaps are no matter."
                )
                self._refuse(records, rises != 1, problem, name=name)
        return records

    def _require_one_end(self, records: Array) -> None:
        earlier, later = records[:-1], records[1:]
        if earlier["is_final"].any():
            raise self._table.error(
                earlier["row"][earlier["is_final"].argmax()],
                "it has no action and no reward, which only an episode's last row may lack.",
            )
        problem = (
            "its episode has ended in row {before}. Give each episode its own id, or if the rows "
            "are out of order, name a column as step or time."
        )
        has_ended = earlier["terminated"] | earlier["truncated"]
        self._refuse(records, has_ended & ~later["is_final"], problem)
        if "next_observation" in self._roles:
            is_same = np.isclose(earlier["next_observation"], later["observation"])
            problem = (
                "its observation is not the next_observation of row {before}. Is a row missing?"
            )
            self._refuse(records, ~is_same.all(axis=tuple(range(1, is_same.ndim))), problem)

    def _refuse(self, records: Array, is_wrong: Array, problem: str, name: str = "") -> None:
        """Refuse the first record that does not follow the one before. `is_wrong` is [N - 1]."""
        if is_wrong.any():
            before, row = records["row"][is_wrong.argmax() :][:2]
            raise self._table.error(row, problem.format(before=before, name=name))

    def _masks(self, records: Array, actions: Array) -> Array:
        """[T + 1, options]. If the last observation has no mask, all is legal there."""
        steps = len(actions)
        masks = np.ones((steps + 1, records["mask"].shape[1]), bool)
        masks[: len(records)] = records["mask"]
        if not masks[-1].any():
            masks[-1] = True
        if not (is_legal := masks[np.arange(steps), actions]).all():
            raise self._table.error(
                records["row"][is_legal.argmin()], "its mask forbids its action."
            )
        return masks


def cut_episode(arrays: Arrays, max_steps: int | None) -> Iterator[Arrays]:
    """Yield an episode in pieces of at most `max_steps`, of which all but the last are truncated.

    No step is lost: the observation at a cut ends one piece and begins the next.
    """
    steps = len(arrays[layout.REWARDS])
    size = max_steps or steps
    for start in range(0, steps, size):
        piece = {}
        for name, values in arrays.items():
            extra_rows = len(values) - steps  # observations and infos have one
            piece[name] = values[start : start + size + extra_rows]
        terminations = piece[layout.TERMINATIONS]
        is_last = np.arange(len(terminations)) == len(terminations) - 1
        yield piece | {layout.TRUNCATIONS: is_last & ~terminations}
