"""Who sits where in a game's current episode, and what each has earned."""

from collections.abc import Hashable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import gymnasium

from coach.env_spec import MASK
from coach.errors import InputError, did_you_mean
from coach.parameters import EnvironmentParameters
from coach.parameters.limits import MAX_AGENTS
from coach.preprocessing.game_observer import Turn
from coach.preprocessing.observer import Info
from coach.preprocessing.spaces import Space
from coach.workers.boundary.results import describe
from coach.workers.games.resetting import reset_game
from coach.workers.info_entries import episode_info


class SeatList:
    """A game's seats: one for each of its `possible_agents`.

    A game without those gets `env.max_agents` equal seats, and is reset once to see its spaces.
    """

    def __init__(self, game: Any, env: EnvironmentParameters) -> None:
        self._game = game
        if not hasattr(game, "possible_agents"):
            reset_game(game, 0, ["agents"])
        self.is_anonymous = not hasattr(game, "possible_agents")
        agents = list(game.agents if self.is_anonymous else game.possible_agents)
        if not 0 < len(agents) <= MAX_AGENTS:
            raise InputError(f"The game has {len(agents):,} agents, and needs 1 to {MAX_AGENTS:,}.")
        if self.is_anonymous:
            self.names = [f"agent_{seat}" for seat in range(env.max_agents)]
            self.spaces = [self._spaces_of(agents[0])] * env.max_agents
        else:
            self.names = [str(agent) for agent in agents]
            self.spaces = [self._spaces_of(agent) for agent in agents]
        if len(set(self.names)) < len(self.names):
            raise InputError(f"The game's possible_agents repeats a name: {describe(agents)}.")
        self._seat_of = {agent: seat for seat, agent in enumerate(agents)}

    def __contains__(self, agent: Hashable) -> bool:
        """Whether it is among the `possible_agents`."""
        return not self.is_anonymous and agent in self._seat_of

    def find(self, agent: Hashable, taken: set[int]) -> int:
        """The seat for an agent that joins. Those in `taken` are in use, or were in this step."""
        if self.is_anonymous:
            return self._find_free(agent, taken)
        if agent not in self._seat_of:
            raise InputError(
                f"The game has the agent {agent!r}, which is not among its possible_agents."
                f"{did_you_mean(str(agent), self.names)} Add it there."
            )
        if self._seat_of[agent] in taken:
            raise InputError(
                f"The agent {agent!r} came back in the step in which it left. Have it wait a step, "
                "or do not set its termination."
            )
        return self._seat_of[agent]

    def _find_free(self, agent: Hashable, taken: set[int]) -> int:
        if self._spaces_of(agent) != self.spaces[0]:
            raise InputError(
                f"The agent {agent!r} has other spaces than the game's first one. Where spaces "
                "differ, the game must list all its agents in possible_agents."
            )
        for seat in range(len(self.names)):
            if seat not in taken:
                return seat
        raise InputError(
            f"The game has more than {len(self.names)} agents in one step, and no possible_agents. "
            "Raise env.max_agents."
        )

    def _spaces_of(self, agent: Hashable) -> tuple[Space, Space]:
        found = []
        for method in ("observation_space", "action_space"):
            try:
                space = getattr(self._game, method)(agent)
            except (AttributeError, LookupError, TypeError):
                space = None
            if not isinstance(space, gymnasium.Space):
                raise InputError(
                    f"The game's {method}({agent!r}) must return one of gymnasium.spaces. Define "
                    f"the method {method}(self, agent)."
                )
            found.append(space)
        return found[0], found[1]


@dataclass
class _Occupant:
    seat: int
    reward: float = 0.0
    """What it has earned and has not been told, as before its first action."""


class Roster:
    """The agents of one episode. It gathers their turns, step by step."""

    def __init__(self, seats: SeatList) -> None:
        self._seats = seats
        self.living: dict[Hashable, _Occupant] = {}
        self.departed: set[Hashable] = set()
        self._turns: list[Turn] = []
        self._num_agents = 0
        self._total_reward = 0.0
        self._reported_mean = 0.0
        self._last_infos: list[dict[str, float]] = []

    def tell(
        self,
        agent: Hashable,
        observation: Any,
        reward: float,
        terminated: bool,
        truncated: bool,
        info: Info,
    ) -> None:
        """Give an agent its turn. If it is neither terminated nor truncated, it acts next."""
        has_left = bool(terminated or truncated)
        occupant = self.living.get(agent)
        is_first = occupant is None
        if occupant is None:
            if observation is None and not has_left:
                raise InputError(f"The agent {agent!r} must act, but the game gave no observation.")
            occupant = self._seat(agent)
        self._total_reward += reward
        reward += occupant.reward
        occupant.reward = 0.0
        if is_first and not has_left:  # it has no transition yet, so this goes into its first
            occupant.reward, reward = reward, 0.0
        if has_left:
            del self.living[agent]
            self.departed.add(agent)
            if info:
                self._last_infos.append(episode_info(info))
        self._turns.append(
            Turn(occupant.seat, observation, info.get(MASK), reward, is_first, terminated, has_left)
        )

    def _seat(self, agent: Hashable) -> _Occupant:
        taken = {each.seat for each in self.living.values()} | {each.seat for each in self._turns}
        self.living[agent] = _Occupant(self._seats.find(agent, taken))
        self._num_agents += 1
        return self.living[agent]

    def take_turns(self) -> list[Turn]:
        """The turns since the last call."""
        turns, self._turns = self._turns, []
        return turns

    def take_reward(self) -> float:
        """The game's reward since the last call. An episode's add up to its agents' mean return."""
        mean = self._total_reward / self._num_agents
        reward, self._reported_mean = mean - self._reported_mean, mean
        return reward

    def final_info(self) -> Info:
        """Each number in the agents' last `info`, as a mean over those that have it."""
        names = dict.fromkeys(name for info in self._last_infos for name in info)
        return {
            name: fmean(info[name] for info in self._last_infos if name in info) for name in names
        }
