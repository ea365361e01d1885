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
from coach.workers.games.resetting import reset_game
from coach.workers.games.roster import Roster, SeatList


class GameEnv(gymnasium.Env[Any, Any], ABC):
    """A game as one environment, whose episode ends when its last agent has left.

    An action has an entry for each seat, and an observation is a `GameObservation`. An episode's
    rewards add up to the mean return of its agents.
    """

    _SET_BY_RESET: tuple[str, ...]
    """The attributes that a game with this interface must have after its `reset`."""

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
        self.warn: Callable[[str], object] = lambda text: None
        self._has_warned_of_rewards = False
        self.on_step: Callable[[GameObservation, bool], None] | None = None
        """Is told each step's observation, and whether the game is over, before any reset."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[GameObservation, Info]:
        self._roster = Roster(self.seats)
        answer = reset_game(self.game, seed, self._SET_BY_RESET)
        infos = self._begin(answer)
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
        observation = self._observation()
        if self.on_step:
            self.on_step(observation, is_over)
        return observation, roster.take_reward(), is_over, False, info

    @abstractmethod
    def _begin(self, answer: Any) -> Mapping[Any, Any]:
        """Tell the roster of the first turns, given what `reset` returned. Returns the infos."""

    @abstractmethod
    def _play(self, actions: Sequence[Any]) -> None:
        """Step the game, and tell the roster of the turns that follow."""

    def _warn_of_rewards(self, text: str) -> None:
        """Warn of the first reward that is not what the game's author seems to have meant."""
        if not self._has_warned_of_rewards:
            self._has_warned_of_rewards = True
            self.warn(text)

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

    _SET_BY_RESET = ("agents",)

    def _begin(self, answer: Any) -> Mapping[Any, Any]:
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
            if (agent in roster.departed or agent in self.seats) and rewards[agent]:
                self._warn_of_lost_reward(agent)
        if roster.living and (terminations.get("__all__") or truncations.get("__all__")):
            raise InputError(
                "The game's step sets '__all__', which ends an episode in RLlib, but not in "
                "PettingZoo. Set each agent's own termination or truncation."
            )

    def _warn_of_lost_reward(self, agent: Any) -> None:
        when = "after it had left" if agent in self._roster.departed else "before it had joined"
        self._warn_of_rewards(
            f"The game gave a reward to {agent!r} {when}, and that is ignored. To have an agent "
            "share in such rewards, keep it in self.agents."
        )


class TurnBasedGame(GameEnv):
    """One living agent acts in each step. The last turns of those that have left are no steps."""

    _SET_BY_RESET = (
        "agents",
        "agent_selection",
        "rewards",
        "_cumulative_rewards",
        "terminations",
        "truncations",
        "infos",
    )

    def _begin(self, answer: Any) -> Mapping[Any, Any]:
        self._earned: dict[Any, Any] = {}
        """For each agent that has acted, the sum of its `rewards` since then."""
        self._go_to_next_living()
        return self.game.infos  # type: ignore[no-any-return]

    def _play(self, actions: Sequence[Any]) -> None:
        self.game.step(actions[self._roster.living[self._mover].seat])
        self._earned[self._mover] = 0.0
        rewards = self.game.rewards
        for agent in self._earned:
            self._earned[agent] += rewards.get(agent, 0.0)
        self._go_to_next_living()

    def _go_to_next_living(self) -> None:
        game, roster = self.game, self._roster
        while game.agents:
            agent = game.agent_selection
            if agent not in game.agents:
                raise InputError(
                    f"The game's agent_selection is {describe(agent)}, but must be one of its "
                    f"agents, {describe(game.agents)}."
                )
            observation, reward, terminated, truncated, info = _checked_for(agent, *game.last())
            self._check_reward(agent, reward)
            if not (terminated or truncated):
                roster.tell(agent, observation, reward, False, False, info)
                self._mover = agent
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
            self._earned.pop(agent, None)
            reward = game._cumulative_rewards.get(agent, 0.0)
            truncated = game.truncations.get(agent, False)
            terminated = game.terminations.get(agent, False) or not truncated
            roster.tell(agent, *_checked_for(agent, None, reward, terminated, truncated, {}))

    def _check_reward(self, agent: Any, reward: float) -> None:
        """Warn if `last()` disagrees with `rewards`, as when a game forgets to add them up."""
        earned = self._earned.pop(agent, reward)
        if earned != reward and not np.isclose(earned, reward, atol=1e-4):
            self._warn_of_rewards(
                f"The game's last() gave {agent!r} the reward {reward}, from which it learns, but "
                f"self.rewards gave it {earned} since its action. In step, set the mover's "
                "self._cumulative_rewards to 0, fill in all of self.rewards, and then call "
                "self._accumulate_rewards()."
            )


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
