"""The schedule of agents that learn from a replay, and the size of that replay."""

import functools

from coach.agents.schedules import Schedule
from coach.errors import InputError
from coach.memories.replay import Replay, row_bytes
from coach.memories.ring import Ring
from coach.parameters import Preset
from coach.problem import Array, Arrays, Problem, Steps
from coach.resources import total_memory

MEMORY_SHARE = 0.5
LONG_EPISODE = 1000
"""The steps by which to judge, before any have been played, whether so many episodes will fit."""


class ReplaySchedule(Schedule):
    """So many updates for so many steps over all environments, once the heat-up is over."""

    lets_workers_lag = True

    def __init__(
        self, preset: Preset, problem: Problem, envs: int, state_size: int, *, waits: bool
    ) -> None:
        """`waits` holds steps back until their episode is over."""
        self._preset, self._problem, self._envs, self._waits = preset, problem, envs, waits
        agent = preset.agent
        self.plays = agent.collect_new_data
        self.heatup = preset.num_heatup_steps if self.plays else 0
        self.sequence_length = agent.sequence_length if state_size else 1
        self.burn_in = agent.burn_in_steps if state_size else 0
        self.row_bytes = row_bytes(problem, state_size)
        self.affordable = int(MEMORY_SHARE * total_memory() / self.row_bytes)
        self.kept = ["action"]
        """What is stored of each decision, beside the inputs."""
        self._played = self._rounds = 0
        self._has_said_cap = False

    @functools.cached_property
    def replay(self) -> Replay:
        """Made on first use: a policy that only acts needs none."""
        agent = self._preset.agent
        wanted = agent.num_transitions_in_experience_replay
        capacity = min(wanted or self.affordable, self.affordable)
        stack = max(part.stack for part in self._problem.inputs.values())
        if capacity < (least := 2 * self._envs * (stack + self.burn_in + self.sequence_length)):
            raise InputError(
                f"The replay holds {capacity:,} transitions, and {self._envs} environments need "
                f"{least:,}. Raise agent.num_transitions_in_experience_replay, or use fewer."
            )
        return Replay(
            self._problem,
            self._envs,
            Ring(capacity, grows=not wanted, prioritized=agent.prioritized_replay),
            episodes=agent.num_episodes_in_experience_replay if wanted is None else None,
            stride=self.sequence_length,
            waits=self._waits,
        )

    def cap_notice(self) -> str | None:
        """Once, if memory holds less than the preset asks for, or is likely to."""
        agent, ring = self._preset.agent, self.replay.ring
        wanted = agent.num_transitions_in_experience_replay
        if wanted is None:
            episodes = agent.num_episodes_in_experience_replay
            capped = ring.has_overflowed or (self.plays and episodes * LONG_EPISODE > ring.capacity)
            asked = f"{episodes:,} episodes"
        else:
            capped = wanted > ring.capacity or (not wanted and ring.has_overflowed)
            asked = f"{wanted:,} transitions" if wanted else "no limit"
        if self._has_said_cap or not capped:
            return None
        self._has_said_cap = True
        return (
            f"The preset asks for a replay of {asked}. It is capped at {ring.capacity:,} "
            f"transitions ({ring.capacity * self.row_bytes / 1e9:.1f} GB), half of the memory."
        )

    def begin(self, envs: Array, decision: Arrays) -> None:
        self.replay.begin(envs, decision, {key: decision[key] for key in self.kept})

    def store(self, steps: Steps, fields: Arrays, following: Arrays) -> None:
        self.replay.complete(steps.envs, fields, following, steps.ended)
        self._played += len(steps.envs)

    def cut(self, inputs: Arrays) -> None:
        self.replay.close_all()

    def discard(self) -> None:
        self.replay.finished.clear()

    def updates_due(self) -> int:
        """A resumed run starts with an empty replay, so it too waits for a heat-up's steps."""
        agent, ring = self._preset.agent, self.replay.ring
        rounds = 1
        if self.plays:
            passed = max(self._played - self.heatup, 0) // agent.num_consecutive_playing_steps
            rounds, self._rounds = passed - self._rounds, passed
        is_ready = ring.offered and (ring.end >= self._preset.batch_size or not self.plays)
        return int(rounds * agent.num_consecutive_training_steps) if is_ready else 0
