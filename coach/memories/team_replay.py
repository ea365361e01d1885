"""A replay buffer whose transitions are steps of a whole team."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from coach.env_spec import (
    CENTRAL_INPUT,
    CENTRAL_STATE,
    MASK,
    STATE,
    Array,
    Arrays,
    EnvironmentSpec,
    Input,
    Steps,
    input_key,
)
from coach.memories.base import MemoryContext
from coach.memories.replay_buffer import ReplayBuffer
from coach.memories.replay_capacity import ReplayCapacity
from coach.memories.replay_storage import ReplayStorage
from coach.memories.sequences import ReplaySample

_ACTS_INPUT, _PRESENT_INPUT = "team/acts", "team/present"
ACTS = input_key(_ACTS_INPUT)
"""[B, K] 1 where a seat's agent acts next, and otherwise 0."""
PRESENT = input_key(_PRESENT_INPUT)
"""[B, K] 1 where a seat's agent has a future: it acts next, or has only now been truncated."""


class TeamReplay(ReplayBuffer):
    """Stores the steps of the K seats of each game together, with the sum of their rewards.

    In a batch, each part of the observation is [B, K, ...]. Actions, masks and recurrent states lie
    side by side, seat after seat. `ACTS`, `PRESENT` and `CENTRAL_STATE` join the observation.

    The agent's environments are the seats: the row `game * K + seat`. A team's steps are filed
    under the row of its first seat.
    """

    def __init__(self, context: MemoryContext, team_size: int) -> None:
        self._size = team_size
        self._seat_keys = [*context.env_spec.blank_observations(0), "action"]
        if context.state_size:
            self._seat_keys.append(STATE)
        self._state_size = context.env_spec.central_state_size
        team_context = dataclasses.replace(
            context,
            env_spec=_team_spec(context.env_spec, team_size),
            state_size=team_size * context.state_size,
            update_normalizers=functools.partial(_update_by_agent, context.update_normalizers),
        )
        super().__init__(team_context)
        games = context.envs // team_size
        self.capacity = ReplayCapacity(dataclasses.replace(team_context, envs=games))

    def begin(self, envs: Array, decision: Arrays) -> None:
        """Record the decisions of all the seats that act in some games."""
        super().begin(*self._join(envs, decision, acts=True))

    def complete_teams(
        self, rows: Array, inputs: Arrays, acts: Array, terminated: Array, rewards: Array
    ) -> None:
        """Record what came of those. A team's episode lasts as long as one of its agents acts.

        Args:
            rows: in rising order, the R seats whose agents have acted or now join.
            inputs: [R, ...] the network's inputs there.
            acts: [R] whether the agent acts next.
            terminated: [R] whether it has reached a terminal state.
            rewards: the raw reward of each of those teams.
        """
        teams, joined = self._join(rows, inputs, acts, present=~terminated)
        is_terminal, is_over = joined[PRESENT].sum(axis=1) == 0, joined[ACTS].sum(axis=1) == 0
        self.complete(Steps(teams, joined, rewards, is_terminal, is_over), joined)

    def read(self, storage: ReplayStorage, starts: Array) -> ReplaySample:
        """The same sequences, but an n-step return ends where an agent is truncated alone.

        Only that row has the agent's last observation, from which the target must bootstrap.
        """
        sample = super().read(storage, starts)
        path = storage.walk(sample.ids, self.reader.horizon - 1)
        for horizon in reversed(range(1, self.reader.horizon)):  # so that the earliest end stays
            ends_here = _has_lone_truncation(storage, path[:, horizon])
            if ends_here.any():
                shorter = dataclasses.replace(self.reader, horizon=horizon).read(storage, starts)
                for key, values in shorter.steps.items():
                    sample.steps[key][ends_here] = values[ends_here]
        return sample

    def example(self, decision: Arrays, next_inputs: Arrays) -> ReplaySample:
        row = np.zeros(1, int)
        state = {CENTRAL_STATE: np.zeros((1, self._state_size), np.float32)}
        _, before = self._join(row, decision | state, acts=True)
        _, after = self._join(row, next_inputs | state, acts=True)
        return super().example(before, after)

    def _join(
        self, rows: Array, arrays: Arrays, acts: Array | bool, present: Array | bool = True
    ) -> tuple[Array, Arrays]:
        """Each team's first row, and its seats' arrays joined. Other seats get zeros."""
        games, seats = np.divmod(rows, self._size)
        starts_team = np.ones(len(rows), bool)
        starts_team[1:] = games[1:] != games[:-1]
        teams = starts_team.cumsum() - 1
        shape = (teams[-1] + 1, self._size)

        joined = {CENTRAL_STATE: arrays[CENTRAL_STATE][starts_team]}
        for key, flags in (ACTS, acts), (PRESENT, present):
            joined[key] = np.zeros(shape, np.float32)
            joined[key][teams, seats] = flags
        for key in self._seat_keys:
            if key in arrays:
                whole = np.zeros((*shape, *arrays[key].shape[1:]), arrays[key].dtype)
                whole[teams, seats] = arrays[key]
                is_flat = key in (MASK, STATE, "action")
                joined[key] = whole.reshape(len(whole), -1) if is_flat else whole
        return games[starts_team] * self._size, joined


def _has_lone_truncation(storage: ReplayStorage, ids: Array) -> Array:
    """Whether an agent has just been truncated at these rows, while others of its team go on."""
    acts, present = storage.ring.read(ACTS, ids) > 0, storage.ring.read(PRESENT, ids) > 0
    return np.asarray((present & ~acts).any(axis=1) & acts.any(axis=1))


def _team_spec(seat: EnvironmentSpec, size: int) -> EnvironmentSpec:
    """A team as one agent. Its frame stacks are stored whole, as each seat's begins by itself."""
    inputs = {name: Input((size, *part.shape), part.dtype) for name, part in seat.inputs.items()}
    inputs[_ACTS_INPUT] = inputs[_PRESENT_INPUT] = Input((size,), "float32")
    inputs[CENTRAL_INPUT] = Input((seat.central_state_size,), "float32")
    return dataclasses.replace(seat, inputs=inputs, discrete_sizes=seat.discrete_sizes * size)


def _update_by_agent(update_normalizers: Callable[[Arrays], None], teams: Arrays) -> None:
    """Give the normalisers what each agent that was there saw, and the game's states."""
    is_present = teams[PRESENT] > 0
    if is_present.any():
        others = ACTS, PRESENT, MASK, STATE, CENTRAL_STATE
        seen = {key: values[is_present] for key, values in teams.items() if key not in others}
        update_normalizers(seen | {CENTRAL_STATE: teams[CENTRAL_STATE]})
