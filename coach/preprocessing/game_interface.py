"""A game's agents and their spaces, as a run stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from gymnasium import spaces

from coach.preprocessing.interface import Interface


@dataclass(frozen=True, kw_only=True)
class GameInterface(Interface):
    """The `Interface` of each seat. Its own spaces are Tuples of theirs."""

    agents: tuple[str, ...]
    """The name of each seat's agent."""
    seats: tuple[Interface, ...]
    is_turn_based: bool
    is_anonymous: bool
    """Whether the game has no `possible_agents`, so that each newcomer takes any free seat."""

    @classmethod
    def of(
        cls,
        agents: Sequence[str],
        seats: Sequence[Interface],
        *,
        is_turn_based: bool,
        is_anonymous: bool,
    ) -> Self:
        return cls(
            spaces.Tuple([seat.observation_space for seat in seats]),
            spaces.Tuple([seat.action_space for seat in seats]),
            any(seat.masked for seat in seats),
            seats[0].label_images,
            agents=tuple(agents),
            seats=tuple(seats),
            is_turn_based=is_turn_based,
            is_anonymous=is_anonymous,
        )

    def groups(self) -> list[tuple[int, ...]]:
        """The seats, in groups whose spaces are equal."""
        found: dict[int, list[int]] = {}
        for seat, interface in enumerate(self.seats):
            first = next((each for each in found if self.seats[each] == interface), seat)
            found.setdefault(first, []).append(seat)
        return [tuple(seats) for seats in found.values()]

    def to_json(self) -> dict[str, Any]:
        return {
            "agents": list(self.agents),
            "groups": [
                {"seats": list(seats), **self.seats[seats[0]].to_json()} for seats in self.groups()
            ],
            "is_turn_based": self.is_turn_based,
            "is_anonymous": self.is_anonymous,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        seats: dict[int, Interface] = {}
        for group in data["groups"]:
            seats |= dict.fromkeys(group["seats"], Interface.from_json(group))
        return cls.of(
            data["agents"],
            [seats[seat] for seat in range(len(data["agents"]))],
            is_turn_based=data["is_turn_based"],
            is_anonymous=data["is_anonymous"],
        )
