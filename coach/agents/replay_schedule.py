"""The schedule of agents that learn from a replay, and the size of that replay."""

import functools

from coach.agents.schedules import Schedule
from coach.env_spec import Array, Arrays, EnvironmentSpec, Steps
from coach.errors import InputError
from coach.memories.replay import Replay, row_bytes
from coach.memories.ring import Ring
from coach.parameters import Preset
from coach.resources import total_memory
from coach.state import State

MEMORY_SHARE = 0.5
LONG_EPISODE = 1000
"""The steps by which to judge, before any have been played, whether so many episodes will fit."""


class ReplaySchedule(Schedule):
    """So many updates for so many steps over all environments, once the heat-up is over."""

    lets_workers_lag = True
    checkpoint_fields = {"replay": "replay", "played": "_played", "rounds": "_rounds"}

    def __init__(
        self, preset: Preset, env_spec: EnvironmentSpec, envs: int, state_size: int, *, waits: bool
    ) -> None:
        """`waits` holds steps back until their episode is over."""
        self._preset, self._problem, self._envs, self._waits = preset, env_spec, envs, waits
        agent = preset.agent
        self.plays = bool(agent.collect_new_data)
        self.heatup = preset.num_heatup_steps if self.plays else 0
        self.heats_up_by_network = self.heatup > 0 and preset.heatup_using_network_decisions
        self._round_steps = agent.num_consecutive_playing_steps if self.plays else 1
        self._round_updates = agent.num_consecutive_training_steps
        self.sequence_length = agent.sequence_length if state_size else 1
        self.burn_in = agent.burn_in_steps if state_size else 0
        self.minibatch_size: int = preset.batch_size
        self.row_bytes = row_bytes(env_spec, state_size)
        self.affordable = int(MEMORY_SHARE * total_memory() / self.row_bytes)
        self.recorded = ["action"]
        """What is stored of each decision, beside the inputs."""
        self._played = self._rounds = 0
        self._said: set[str] = set()
        self._judged_when_full: bool | None = None
        self._is_saved = bool(preset.checkpoint_replay) or not self.plays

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

    def news(self) -> list[str]:
        """What the user must know of the replay, each once."""
        ring = self.replay.ring
        if self._judged_when_full == ring.has_overflowed:  # at the start, and when it fills up
            return []
        self._judged_when_full = ring.has_overflowed
        news = [self._cap_notice()] if self._is_capped() else []
        if self._waits and ring.has_overflowed and self.plays and not ring.offered:
            news.append(
                "The replay has filled up before any episode ended, and this agent learns only "
                "from finished ones. Give the environment a time limit, or use DQN."
            )
        news = [each for each in news if each not in self._said]
        self._said.update(news)
        return news

    def _is_capped(self) -> bool:
        """Whether memory holds less than the preset asks for, or is likely to."""
        agent, ring = self._preset.agent, self.replay.ring
        if wanted := agent.num_transitions_in_experience_replay:
            return bool(wanted > ring.capacity)
        likely = wanted is None and agent.num_episodes_in_experience_replay * LONG_EPISODE
        return ring.has_overflowed or (self.plays and likely > ring.capacity)

    def _cap_notice(self) -> str:
        agent, capacity = self._preset.agent, self.replay.ring.capacity
        if (wanted := agent.num_transitions_in_experience_replay) is None:
            asked = f"{agent.num_episodes_in_experience_replay:,} episodes"
        else:
            asked = f"{wanted:,} transitions" if wanted else "any size"
        return (
            f"The preset asks for a replay of {asked}. It is capped at {capacity:,} transitions "
            f"({capacity * self.row_bytes / 1e9:.1f} GB), half of the memory."
        )

    def begin(self, envs: Array, decision: Arrays) -> None:
        self.replay.begin(envs, decision, {key: decision[key] for key in self.recorded})

    def store(self, steps: Steps, fields: Arrays, following: Arrays) -> None:
        self.replay.complete(steps.envs, fields, following, steps.done)
        self._played += len(steps.envs)

    def cut(self, envs: Array, inputs: Arrays | None) -> None:
        self.replay.close(envs)

    def discard(self) -> None:
        self.replay.finished.clear()

    def updates_due(self) -> int:
        ring, rounds = self.replay.ring, 1
        if self.plays:
            passed = max(self._played - self.heatup, 0) // self._round_steps
            rounds, self._rounds = passed - self._rounds, passed
        is_ready = ring.offered and (ring.end >= self.minibatch_size or not self.plays)
        return int(rounds * self._round_updates) if is_ready else 0

    def state(self) -> State:
        return super().state() if self._is_saved else {"replay": None}

    def restore(self, state: State) -> None:
        """Without its replay, a run waits for a heat-up's steps before it learns again."""
        if state["replay"]:
            super().restore(state)
