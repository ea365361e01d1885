"""Who chooses the actions of a recording."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from coach.preprocessing.observer import Info
from coach.simulator import Env, Simulator


class Moment(NamedTuple):
    """What a player answers."""

    observation: Any
    """As the environment gives it."""
    info: Info
    score: float
    """The episode's return so far."""


class Move(NamedTuple):
    action: Any
    """What the player would do, and what there is to imitate."""
    driven: Any
    """What is done."""


class Player(ABC):
    """Each hook but `act` is optional."""

    name: str
    """What the dataset calls its `algorithm_name`."""

    def open(self, simulator: Simulator, env: Env) -> None:  # noqa: B027
        """Meet the environment, which has not been reset, or refuse it with `InputError`."""

    def begin(self, seed: int) -> None:  # noqa: B027
        """An episode begins."""

    @abstractmethod
    def act(self, moment: Moment) -> Move | None:
        """None ends the recording."""

    def close(self) -> None:  # noqa: B027
        """Also when `open` failed."""


class FunctionPlayer(Player):
    """A plain function from an observation to an action."""

    def __init__(self, choose: Callable[[Any], Any]) -> None:
        self._choose = choose
        self.name = getattr(choose, "__name__", type(choose).__name__)

    def act(self, moment: Moment) -> Move:
        action = self._choose(moment.observation)
        return Move(action, action)
