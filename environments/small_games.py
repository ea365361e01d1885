"""Two tiny games for a team, which train in seconds. They need no extra package."""

from typing import Any

import numpy as np
from gymnasium import spaces


class ParallelEnv:
    """PettingZoo's parallel interface, for agents that share their spaces and their reward.

    Args:
        sights: the number of different observations.
    """

    def __init__(self, agents: int, sights: int, actions: int) -> None:
        self.metadata: dict[str, Any] = {"name": type(self).__name__, "render_modes": []}
        self.possible_agents = [f"agent_{index}" for index in range(agents)]
        self.agents: list[str] = []
        self._spaces = spaces.Discrete(sights), spaces.Discrete(actions)
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> Any:
        return self._spaces[0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[1]

    @property
    def unwrapped(self) -> "ParallelEnv":
        return self

    def state(self) -> Any:
        """The agents' observations together say all, so there is no state besides."""
        raise NotImplementedError

    def render(self) -> None:
        """There is nothing to draw."""

    def close(self) -> None:
        """There is nothing to release."""

    def _seed(self, seed: int | None) -> None:
        if seed is not None:
            self._random = np.random.default_rng(seed)

    def _started(self, observations: list[int]) -> tuple[Any, ...]:
        """What `reset` returns."""
        self.agents = list(self.possible_agents)
        infos: dict[str, Any] = {agent: {} for agent in self.agents}
        return dict(zip(self.agents, observations, strict=True)), infos

    def _stepped(self, observations: list[int], reward: float, is_over: bool) -> tuple[Any, ...]:
        """What `step` returns."""
        agents = self.agents
        if is_over:
            self.agents = []
        return (
            dict(zip(agents, observations, strict=True)),
            dict.fromkeys(agents, reward),
            dict.fromkeys(agents, is_over),
            dict.fromkeys(agents, False),
            {agent: {} for agent in agents},
        )


class TwoStep(ParallelEnv):
    """QMIX's two-step game (Rashid et al., 2018, arXiv:1803.11485, section 5).

    The first agent chooses a payoff matrix, and then both play that. One always pays 7. The other
    pays 8 if both take action 1, which no sum of the agents' values can express.

    So that no policy wins by luck, each episode may swap each agent's two actions. Both see that.
    """

    PAYOFFS = (((7, 7), (7, 7)), ((0, 1), (1, 8)))

    def __init__(self) -> None:
        super().__init__(agents=2, sights=12, actions=2)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        self._seed(seed)
        self._swaps = int(self._random.integers(4))  # a bit for each agent
        self._stage = 0  # then 1 or 2, for the matrix
        return self._started(self._observations())

    def step(self, actions: dict[str, int]) -> tuple[Any, ...]:
        first = int(actions["agent_0"]) ^ (self._swaps % 2)
        second = int(actions["agent_1"]) ^ (self._swaps // 2)
        if not self._stage:
            self._stage = 1 + first
            return self._stepped(self._observations(), 0.0, is_over=False)
        reward = float(self.PAYOFFS[self._stage - 1][first][second])
        return self._stepped(self._observations(), reward, is_over=True)

    def _observations(self) -> list[int]:
        return [4 * self._stage + self._swaps] * 2


class Chorus(ParallelEnv):
    """In each of five steps, each agent must repeat a note that it alone sees.

    All are paid the share of right notes, so each has to find its own part in that reward. Perfect
    play earns 5, and chance 1.25.
    """

    NOTES, LENGTH = 4, 5

    def __init__(self, agents: int = 4) -> None:
        super().__init__(agents, sights=self.NOTES, actions=self.NOTES)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        self._seed(seed)
        self._time = 0
        return self._started(self._draw_notes())

    def step(self, actions: dict[str, int]) -> tuple[Any, ...]:
        pairs = zip(self.agents, self._notes, strict=True)
        share = sum(actions[agent] == note for agent, note in pairs) / len(self.agents)
        self._time += 1
        return self._stepped(self._draw_notes(), float(share), self._time == self.LENGTH)

    def _draw_notes(self) -> list[int]:
        count = len(self.possible_agents)
        notes: list[int] = self._random.integers(self.NOTES, size=count).tolist()
        self._notes = notes
        return notes


SMALL_GAMES = {"coach/Chorus-v0": Chorus, "coach/TwoStep-v0": TwoStep}
