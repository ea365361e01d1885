"""From a dataset into a replay."""

from collections.abc import Iterator, Sequence

import numpy as np

from coach.agents.agent import Agent
from coach.agents.replay_schedule import ReplaySchedule
from coach.env_spec import STATE, Array, Demonstration
from coach.memories.pieces import Piece, pieces
from coach.memories.replay import Replay
from coach.state import Stateful

_DRAWS_FOR_EACH_STREAMED_STEP = 4


class Feeder(Stateful):
    """Loads what fits. For an agent that does not play, the rest takes its turn as it learns."""

    checkpoint_fields = {"owed": "_owed", "order": "_order", "piece": "_piece"}

    def __init__(self, agent: Agent, schedule: ReplaySchedule, *, imitates: bool) -> None:
        """An imitator learns the actions that were wanted, and a critic those that were done."""
        self._agent, self._schedule, self._imitates = agent, schedule, imitates
        self._streamed: tuple[Sequence[Demonstration], Array] | None = None
        self._order: list[int] = []
        """The episodes left in this round of the stream, and which piece of the first is next."""
        self._piece, self._owed = 0, 0.0
        self._pieces: list[Piece] = []

    def fill(self, episodes: Sequence[Demonstration], chosen: Array) -> None:
        replay, plays = self._schedule.replay, self._schedule.plays
        order = self._agent.random.permutation(chosen).tolist()
        for piece in (piece for index in order for piece in self._split(episodes[index])):
            self.add(replay, *piece)
            if replay.ring.oldest:
                fate = "The rest is left out." if plays else "It will stream through."
                self._agent.notices.append(f"The dataset is larger than the replay. {fate}")
                self._streamed = None if plays else (episodes, chosen)
                break

    def keep_up(self, drawn: int) -> None:
        """So many more steps have been learned from."""
        self._owed += drawn / _DRAWS_FOR_EACH_STREAMED_STEP
        while self._streamed and self._owed > 0:
            episodes, chosen = self._streamed
            self._order = self._order or self._agent.random.permutation(chosen).tolist()
            self._pieces = self._pieces or list(self._split(episodes[self._order[0]]))
            for episode, lead in self._pieces[self._piece : self._piece + 1]:
                self.add(self._schedule.replay, episode, lead)
                self._owed -= len(episode.rewards) - lead
            self._piece += 1
            if self._piece >= len(self._pieces):
                self._order, self._piece, self._pieces = self._order[1:], 0, []

    def _split(self, episode: Demonstration) -> Iterator[Piece]:
        replay = self._schedule.replay
        return pieces(episode, replay.ring.capacity // 2, replay.history + self._schedule.burn_in)

    def add(self, replay: Replay, episode: Demonstration, lead: int = 0) -> None:
        """Only what goes into the agent's own replay moves its normaliser."""
        agent, frames, steps = self._agent, episode.frames, len(episode.rewards)
        if agent.network.normalizes and replay is self._schedule.replay:
            blank = agent.env_spec.blank_observations(0)
            stacks = {key: blank[key].shape[-1] // frames[key].shape[-1] for key in frames}
            agent.network.observe({key: np.tile(frames[key], stacks[key]) for key in frames})
        if size := agent.network.state_size:
            frames = frames | {STATE: np.zeros((steps + 1, size), np.float32)}
        # NaN stands for what only playing records.
        fields = dict.fromkeys(self._schedule.recorded, np.full(steps, np.nan, np.float32))
        fields |= agent.rewards.episode(episode.rewards, episode.terminated)
        actions = episode.actions if self._imitates else episode.driven
        replay.add_episode(frames, fields | {"action": actions.astype(np.float32)}, lead)
