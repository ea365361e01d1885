"""Level-Based Foraging, whose observations, actions and rewards are tuples, as a parallel game."""

from typing import Any

from pettingzoo import ParallelEnv


class ForagingGame(ParallelEnv):  # type: ignore[misc]
    """Its agents are `agent_0`, `agent_1` and so on. A time limit truncates them."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.metadata = {"name": "foraging", **env.metadata}
        self.possible_agents = [f"agent_{index}" for index in range(len(self.env.action_space))]
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Any:
        return self.env.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent: str) -> Any:
        return self.env.action_space[self.possible_agents.index(agent)]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        # It keeps new players off the last episode's places, so that a seed would not repeat.
        for player in self.env.unwrapped.players:
            player.position = None
        observations, _ = self.env.reset(seed=seed, options=options)
        self.agents = list(self.possible_agents)
        return self._by_agent(observations), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        agents = self.agents
        observations, rewards, is_over, truncated, _ = self.env.step([actions[a] for a in agents])
        # It reports its time limit as a termination too. The true one leaves no food.
        terminated = bool(is_over) and not self.env.unwrapped.field.any()
        truncated = bool(is_over or truncated) and not terminated
        if terminated or truncated:
            self.agents = []
        return (
            self._by_agent(observations),
            self._by_agent(rewards),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, truncated),
            {agent: {} for agent in agents},
        )

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))
