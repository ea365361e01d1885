"""PettingZoo's two interfaces, each behind that of one gymnasium environment."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from coach.env_spec import MASK, Array
from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.parameters.kinds import is_turn_based
from coach.preprocessing.game_observer import GameObservation
from coach.preprocessing.observer import Info
from coach.workers.boundary.results import StepResult, checked_step, describe
from coach.workers.games.roster import Roster, SeatList


class GameEnv(gymnasium.Env[Any, Any], ABC):
    """A game as one environment, whose episode ends when its last agent has left.

    An action has an entry for each seat, and an observation is a `GameObservation`. An episode's
    rewards add up to the mean return of its agents.
    """

    def __init__(self, game: Any, env: EnvironmentParameters) -> None:
        self.game = game
        self.seats = SeatList(game, env)
        self.observation_space = spaces.Tuple([each[0] for each in self.seats.spaces])
        self.action_space = spaces.Tuple([each[1] for each in self.seats.spaces])
        self.metadata = getattr(game, "metadata", {})
        self.gives_state = False
        """Whether observations include the game's `state()`."""
        self.has_masks_in_info = False
        """Whether any agent had a mask in its `info` at the last reset."""
        self.warn: Callable[[str], None] = lambda text: None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GameObservation, Info]:
        self._roster = Roster(self.seats)
        infos = self._begin(seed)
        if not self._roster.living:
            raise InputError("The game has no agent to act after reset. List them in self.agents.")
        self.has_masks_in_info = any(
            isinstance(info, Mapping) and info.get(MASK) is not None for info in infos.values()
        )
        return self._observation(), {}

    def step(self, action: Sequence[Any]) -> StepResult:
        roster = self._roster
        self._play(action)
        is_over = not roster.living
        info = roster.final_info() if is_over else {}
        return self._observation(), roster.take_reward(), is_over, False, info

    @abstractmethod
    def _begin(self, seed: int | None) -> Mapping[Any, Any]:
        """Reset the game, and tell the roster of the first turns. Returns the agents' infos."""

    @abstractmethod
    def _play(self, actions: Sequence[Any]) -> None:
        """Step the game, and tell the roster of the turns that follow."""

    def _observation(self) -> GameObservation:
        state = self.flat_state() if self.gives_state else None
        return GameObservation(self._roster.take_turns(), state)

    def flat_state(self) -> Array | None:
        """The game's `state()` as a float32 vector, or None if it has none."""
        try:
            state = self.game.state()
        except NotImplementedError:
            return None
        try:
            if hasattr(self.game, "state_space"):
                state = spaces.flatten(self.game.state_space, state)
            return np.asarray(state, np.float32).ravel()
        except (TypeError, ValueError, LookupError):
            raise InputError(
                f"The game's state() gave {describe(state)}. Return an array of numbers, or a "
                "member of the game's state_space."
            ) from None

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()

    @property
    def unwrapped(self) -> Any:
        return self.game.unwrapped

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self.game, name) or hasattr(self.unwrapped, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self.game if hasattr(self.game, name) else self.unwrapped, name)


class ParallelGame(GameEnv):
    """All living agents act in each step."""

    _has_lost_reward = False

    def _begin(self, seed: int | None) -> Mapping[Any, Any]:
        answer = self.game.reset(seed=seed)
        observations, infos = _dicts("reset", answer, ("observations", "infos"))
        self._tell_all(observations, {}, {}, {}, infos)
        return infos

    def _play(self, actions: Sequence[Any]) -> None:
        living = self._roster.living
        answer = self.game.step({agent: actions[each.seat] for agent, each in living.items()})
        names = "observations", "rewards", "terminations", "truncations", "infos"
        self._tell_all(*_dicts("step", answer, names))

    def _tell_all(self, *dicts: Mapping[Any, Any]) -> None:
        """The dicts may lack an agent, and may have keys that are no agents."""
        observations, rewards, terminations, truncations, infos = dicts
        roster = self._roster
        listed = dict.fromkeys(self.game.agents)
        agents = dict.fromkeys(roster.living) | listed
        for agent in agents:
            observation, reward, terminated, truncated, info = _checked_for(
                agent,
                observations.get(agent),
                rewards.get(agent, 0.0),
                terminations.get(agent, False),
                truncations.get(agent, False),
                infos.get(agent, {}),
            )
            if agent not in listed and not truncated:
                terminated = True
            if agent in roster.living or not (terminated or truncated):
                roster.tell(agent, observation, reward, terminated, truncated, info)
            elif reward:  # it left earlier, and is still listed
                self._warn_of_lost_reward(agent)
        for agent in rewards.keys() - agents.keys():
            if agent in roster.departed and rewards[agent]:
                self._warn_of_lost_reward(agent)

    def _warn_of_lost_reward(self, agent: Any) -> None:
        if not self._has_lost_reward:
            self._has_lost_reward = True
            self.warn(
                f"The game gave a reward to {agent!r} after it had left, and that is ignored. To "
                "have an agent share in later rewards, keep it in the game until the end."
            )


class TurnBasedGame(GameEnv):
    """One living agent acts in each step. The last turns of those that have left are no steps."""

    def _begin(self, seed: int | None) -> Mapping[Any, Any]:
        self.game.reset(seed=seed)
        infos = dict(self.game.infos)
        self._go_to_next_living()
        return infos

    def _play(self, actions: Sequence[Any]) -> None:
        self.game.step(actions[self._seat_to_act])
        self._go_to_next_living()

    def _go_to_next_living(self) -> None:
        game, roster = self.game, self._roster
        while game.agents:
            agent = game.agent_selection
            observation, reward, terminated, truncated, info = _checked_for(agent, *game.last())
            if not (terminated or truncated):
                roster.tell(agent, observation, reward, False, False, info)
                self._seat_to_act = roster.living[agent].seat
                break
            # The game may use the same array for the next agent.
            roster.tell(agent, copy.deepcopy(observation), reward, terminated, truncated, info)
            game.step(None)
            if agent in game.agents:
                raise InputError(
                    f"The agent {agent!r} is terminated or truncated, but stays in the game after "
                    "step(None). Begin step with `self._was_dead_step(action)` for such an agent."
                )
        for agent in [each for each in roster.living if each not in game.agents]:
            # The game has removed it without a last turn.
            reward = game._cumulative_rewards.get(agent, 0.0)
            truncated = game.truncations.get(agent, False)
            terminated = game.terminations.get(agent, False) or not truncated
            roster.tell(agent, *_checked_for(agent, None, reward, terminated, truncated, {}))


def as_one_env(game: Any, env: EnvironmentParameters) -> GameEnv:
    """A PettingZoo environment as a `GameEnv`. If it is refused, it is closed."""
    try:
        return TurnBasedGame(game, env) if is_turn_based(game) else ParallelGame(game, env)
    except BaseException:
        game.close()
        raise


def _checked_for(agent: Any, *result: Any) -> StepResult:
    try:
        return checked_step(result)
    except InputError as error:
        raise InputError(f"For the agent {agent!r}: {error}") from None


def _dicts(method: str, answer: Any, names: Sequence[str]) -> Sequence[Mapping[Any, Any]]:
    """What a parallel game's method returned, if that is a dict for each of `names`."""
    is_complete = isinstance(answer, tuple | list) and len(answer) == len(names)
    if not (is_complete and all(isinstance(each, dict | Mapping) for each in answer)):
        raise InputError(
            f"A parallel game's {method} must return ({', '.join(names)}), each a dict by agent, "
            f"but gave {describe(answer)}."
        )
    return answer  # type: ignore[no-any-return]
