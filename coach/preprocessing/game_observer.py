"""Turning what a game's agents see into the arrays of a `GameSpec`, and those into actions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from coach.env_spec import MASK, Array, Arrays
from coach.errors import InputError
from coach.game_spec import (
    ACTING,
    COMPLETED,
    GAME_STATE,
    LEFT,
    REWARDS,
    TERMINATED,
    GameSpec,
    SeatGroup,
    group_key,
)
from coach.parameters import EnvironmentParameters
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.observer import Info, Observer


class Turn(NamedTuple):
    """What one agent is told after a step of the game. It must then act, unless it has left."""

    seat: int
    observation: Any
    """None if the game gave none, so that its last one stays."""
    mask: Any
    """That of its `info`, or None."""
    reward: float
    is_first: bool
    """Whether it has not acted yet."""
    terminated: bool
    has_left: bool


class GameObservation(NamedTuple):
    """A game's raw observation."""

    turns: list[Turn]
    state: Array | None


class GameCodec:
    """Maps the row of a game's action to a list with an action for each seat."""

    def __init__(self, spec: GameSpec, codecs: Sequence[ActionCodec]) -> None:
        self._num_seats = spec.num_seats
        self._groups = [
            (group.seats, spec.action_columns(index), codecs[index])
            for index, group in enumerate(spec.groups)
        ]

    def decode(self, rows: Array) -> Sequence[list[Any]]:
        games = [[None] * self._num_seats for _ in range(len(rows))]
        for seats, columns, codec in self._groups:
            actions = iter(codec.decode(rows[:, columns].reshape(-1, codec.size)))
            for game in games:
                for seat in seats:
                    game[seat] = next(actions)
        return games


class GameObserver:
    """Does for a game what an `Observer` does for one agent, with one of those for each group.

    Args:
        state_size: the width of the game's state, or 0 to leave it out.
    """

    is_identity = False

    def __init__(
        self,
        interface: GameInterface,
        env: EnvironmentParameters,
        interpolation: str,
        state_size: int,
    ) -> None:
        self._interface = interface
        self._observers = []
        groups = []
        for seats in interface.groups():
            try:
                observer = Observer(interface.seats[seats[0]], env, interpolation)
            except InputError as error:
                raise self._for_agent(seats[0], error) from None
            self._observers.append(observer)
            groups.append(SeatGroup(seats, observer.env_spec))
        self.env_spec = GameSpec.of(tuple(groups), state_size)
        self.codec = GameCodec(self.env_spec, [each.codec for each in self._observers])
        self._places = [self.env_spec.locate(seat) for seat in range(len(interface.seats))]
        self._keys = [
            {key: group_key(key, index) for key in group.env_spec.blank_observations(0)}
            for index, group in enumerate(groups)
        ]
        self._blank = self.env_spec.blank_observations(1)

    def start(self, observation: GameObservation, info: Info, batch: Arrays, row: int) -> None:
        """Write the first observation of an episode. Nothing stays of the last one's seats."""
        for key, blank in self._blank.items():
            batch[key][row] = blank[0]
        self.advance(observation, info, False, batch, row)

    def advance(
        self, observation: GameObservation, info: Info, done: bool, batch: Arrays, row: int
    ) -> None:
        """Write the observation after a step."""
        turns, state = observation
        acting, completed, rewards = batch[ACTING][row], batch[COMPLETED][row], batch[REWARDS][row]
        terminated, left = batch[TERMINATED][row], batch[LEFT][row]
        for array in (acting, completed, rewards, terminated, left):
            array.fill(0)
        inputs = [{key: batch[own][row] for key, own in keys.items()} for keys in self._keys]
        for seat, seen, mask, reward, is_first, is_terminal, has_left in turns:
            rewards[seat] = reward
            completed[seat] = not is_first
            if has_left:
                left[seat] = True
                terminated[seat] = is_terminal
            else:
                acting[seat] = True
            if seen is None or (is_first and has_left):
                continue
            if mask is None and self._interface.seats[seat].masked and isinstance(seen, Mapping):
                mask = seen.get(MASK)
            own_info = {} if mask is None else {MASK: mask}
            group, place = self._places[seat]
            try:
                if is_first:
                    self._observers[group].start(seen, own_info, inputs[group], place)
                else:
                    self._observers[group].advance(seen, own_info, has_left, inputs[group], place)
            except InputError as error:
                raise self._for_agent(seat, error) from None
        if state is not None:
            batch[GAME_STATE][row] = state

    def picture(self, observation: GameObservation) -> Array | None:
        """The image that the first agent to act sees, before preprocessing."""
        for seat, seen, *_ in observation[0]:
            if seen is not None:
                return self._observers[self._places[seat][0]].picture(seen)
        return None

    def name_place(self, key: str, place: list[int]) -> str:
        """Say where a value of one of the game's arrays came from."""
        if key == GAME_STATE:
            return f"state(){place}"
        own_key, _, group = key.rpartition("@")
        seat = self.env_spec.groups[int(group)].seats[place[0]]
        within = self._observers[int(group)].name_place(own_key, place[1:])
        return f"{within} of {self._interface.agents[seat]!r}"

    def _for_agent(self, seat: int, error: InputError) -> InputError:
        return InputError(f"For the agent {self._interface.agents[seat]!r}: {error}")
