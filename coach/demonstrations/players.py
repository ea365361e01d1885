"""The interface of a player, which chooses the actions of a recording."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from coach.preprocessing.observer import Info
from coach.simulator import Env, Simulator


class Moment(NamedTuple):
    """The state in which a player acts."""

    observation: Any
    """The raw observation, as the environment gives it."""
    info: Info
    """The `info` of the last reset or step."""
    score: float
    """The episode's return so far."""


class Move(NamedTuple):
    """A player's answer. Both fields are members of the action space, and are often the same."""

    action: Any
    """The action that the player wants, which is stored as the one to imitate."""
    driven: Any
    """The action that the environment executes."""


class Player(ABC):
    """Chooses the actions of a recording. A subclass sets `name` and defines `act`.

    `record` calls `open` once, `begin` for each episode, `act` for each step, and then `close`.
    """

    name: str
    """Stored in the dataset as Minari's `algorithm_name`."""
    action_probability: float | None = None
    """`act` may set it in every step, to store the executed action's probability or density."""

    def open(self, simulator: Simulator, env: Env) -> None:  # noqa: B027
        """Prepare for the recording. Raise `InputError` to refuse the environment.

        Args:
            simulator: the adapter that made the environment.
            env: the environment to be recorded. It has not yet been reset.
        """

    def begin(self, seed: int) -> None:  # noqa: B027
        """Start an episode, just after the environment's reset.

        Args:
            seed: the seed with which the environment was reset.
        """

    @abstractmethod
    def act(self, moment: Moment) -> Move | None:
        """Choose the next action.

        Args:
            moment: the raw observation, its `info`, and the episode's return so far.

        Returns:
            The action to store and the action to execute, or None to end the recording.
        """

    def close(self) -> None:  # noqa: B027
        """Release what `open` acquired. It is also called if `open` failed."""


class FunctionPlayer(Player):
    """Plays with a function from an observation to an action."""

    def __init__(self, choose: Callable[[Any], Any]) -> None:
        self._choose = choose
        self.name = getattr(choose, "__name__", type(choose).__name__)

    def act(self, moment: Moment) -> Move:
        action = self._choose(moment.observation)
        return Move(action, action)
