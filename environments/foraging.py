"""Level-Based Foraging, whose observations, actions and rewards are tuples, as a parallel game."""

from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

_CELL = 48
"""The side of one square of the field, in pixels."""


class ForagingGame(ParallelEnv):  # type: ignore[misc]
    """Its agents are `agent_0`, `agent_1` and so on. A time limit truncates them."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.metadata = {"name": "foraging", **env.metadata, "render_modes": ["rgb_array"]}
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
        """The field from above, with each one's level. The task's own drawing needs a display."""
        from PIL import Image, ImageDraw, ImageFont

        task = self.env.unwrapped
        rows, columns = task.field.shape
        image = Image.new("RGB", (columns * _CELL, rows * _CELL), "white")
        pen, font = ImageDraw.Draw(image), ImageFont.load_default(_CELL // 2)
        agents = {tuple(player.position): player.level for player in task.players}
        for (row, column), food in np.ndenumerate(task.field):
            left, top = column * _CELL, row * _CELL
            pen.rectangle((left, top, left + _CELL, top + _CELL), outline="#d0d4da")
            inside = left + 5, top + 5, left + _CELL - 5, top + _CELL - 5
            if food:
                pen.ellipse(inside, "#dd4b56")
            elif (row, column) in agents:
                pen.rounded_rectangle(inside, 8, "#3b7ddd")
            if level := food or agents.get((row, column)):
                pen.text((left + _CELL / 2, top + _CELL / 2), str(level), "white", font, "mm")
        return np.asarray(image)

    def close(self) -> None:
        self.env.close()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))
