"""What can sit in a game's seats: an agent that learns, fixed weights, or a script."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.env_spec import MASK, Array, Arrays, Steps, input_key, select
from coach.errors import CoachError, InputError, RunError
from coach.exploration.policies import random_actions
from coach.multi_agent.seats import PolicySeats
from coach.preprocessing.actions import ActionCodec
from coach.state import State, Stateful
from coach.workers.boundary.failures import format_traceback

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.agents.parts.actor import Actor


class SeatPlayer(Stateful, ABC):
    """Plays some seats. Each of its rows is to it what an environment is to an agent."""

    def __init__(self, seats: PolicySeats) -> None:
        self.seats = seats

    @abstractmethod
    def act(self, rows: Array, observations: Arrays) -> Array:
        """Return the [B, action_size] actions of these rows, whose turn it is."""

    def observe_games(self, steps: Steps, is_seated: Array) -> None:
        """Before `observe`: see whole games step, and [B, seats] where it sits in them."""

    def observe(self, steps: Steps) -> None:
        """Take note of what came of earlier actions. `steps.envs` are its rows."""

    def cut_episodes(self, rows: Array) -> None:
        """Forget the episodes of these rows, whose games begin anew."""


class LearningPlayer(SeatPlayer):
    """An agent in training, which has an environment for each row."""

    checkpoint_fields = {"agent": "agent"}

    def __init__(self, seats: PolicySeats, agent: "Agent") -> None:
        super().__init__(seats)
        self.agent = agent
        self._is_lost: Array | None = None
        """After resuming without a replay: the rows whose last action the agent does not have."""

    def act(self, rows: Array, observations: Arrays) -> Array:
        if self._is_lost is not None:
            self._is_lost[rows] = False
        return self.agent.act(rows, observations)

    def observe(self, steps: Steps) -> None:
        if self._is_lost is not None:
            is_lost = self._is_lost[steps.envs]
            self.agent.cut_episodes(steps.envs[is_lost], None)
            steps = _only(steps, ~is_lost)
        if steps.envs.size:
            self.agent.observe(steps)

    def cut_episodes(self, rows: Array) -> None:
        self.agent.cut_episodes(rows, None)

    def restore(self, state: State) -> None:
        super().restore(state)
        if state["agent"]["schedule"].get("replay", True) is None:
            self._is_lost = np.ones(self.agent.envs, bool)


def _only(steps: Steps, chosen: Array) -> Steps:
    flags = steps.terminated[chosen], steps.done[chosen]
    observations = select(steps.observations, chosen)
    return Steps(steps.envs[chosen], observations, steps.rewards[chosen], *flags)


class FixedPlayer(SeatPlayer):
    """Acts by a network's current weights, as an evaluation does, and learns nothing."""

    checkpoint_fields = {"actor": "actor"}

    def __init__(self, seats: PolicySeats, actor: "Actor") -> None:
        super().__init__(seats)
        self.actor = actor

    def act(self, rows: Array, observations: Arrays) -> Array:
        return self.actor.act(rows, observations)["action"]

    def observe(self, steps: Steps) -> None:
        self.cut_episodes(steps.envs[steps.done])

    def cut_episodes(self, rows: Array) -> None:
        self.actor.start_episodes(rows)


class RandomSeatPlayer(SeatPlayer):
    """Takes random legal actions."""

    checkpoint_fields = {"random": "random"}

    def __init__(self, seats: PolicySeats, seed: int) -> None:
        super().__init__(seats)
        self.random = np.random.default_rng(seed)

    def act(self, rows: Array, observations: Arrays) -> Array:
        return random_actions(self.seats.env_spec, len(rows), observations.get(MASK), self.random)


class ScriptPlayer(SeatPlayer):
    """Asks a user's `script(observation, action_mask, random)` for each action.

    The observation is preprocessed: one array, or a dict of them if it has several parts.
    """

    checkpoint_fields = {"random": "random"}

    def __init__(
        self, seats: PolicySeats, script: Callable[..., Any], codec: ActionCodec, seed: int
    ) -> None:
        super().__init__(seats)
        self._script = script
        self._name = getattr(script, "__name__", type(script).__name__)
        self._codec = codec
        self.random = np.random.default_rng(seed)

    def act(self, rows: Array, observations: Arrays) -> Array:
        actions = []
        for row in range(len(rows)):
            parts = {
                name: observations[input_key(name)][row] for name in self.seats.env_spec.inputs
            }
            mask = observations[MASK][row] if MASK in observations else None
            actions.append(self._ask(parts if len(parts) > 1 else parts.popitem()[1], mask))
        try:
            return self._codec.encode(actions)
        except InputError as error:
            raise InputError(f"From the script {self._name}: {error}") from None

    def _ask(self, observation: Any, mask: Array | None) -> Any:
        try:
            return self._script(observation, mask, self.random)
        except CoachError:
            raise
        except Exception as error:
            raise RunError(
                f"The script {self._name}(observation, action_mask, random) failed:\n\n"
                f"{format_traceback(error)}"
            ) from error
