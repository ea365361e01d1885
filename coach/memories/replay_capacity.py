"""How many transitions a replay gets, and what the user is told when memory limits that."""

from coach.errors import InputError
from coach.memories.base import MemoryContext
from coach.memories.replay_storage import row_bytes
from coach.memories.ring import Ring
from coach.resources import total_memory

MEMORY_SHARE = 0.5
LONG_EPISODE = 1000
"""The steps by which to judge, before any have been played, whether so many episodes will fit."""
_HINDSIGHT_BYTES = 21
"""What `GoalStorage` adds to each row."""


class ReplayCapacity:
    """The size that a preset asks for, capped at half of the memory."""

    def __init__(self, context: MemoryContext) -> None:
        self._context = context
        self.row_bytes = row_bytes(context.env_spec, context.state_size)
        if context.preset.agent.hindsight_goals:
            self.row_bytes += _HINDSIGHT_BYTES
        self.affordable = int(MEMORY_SHARE * total_memory() / self.row_bytes)
        """The transitions that fit."""

    def make_ring(self, rows_per_sequence: int) -> Ring:
        """An empty ring of that size. Each environment needs room for two whole sequences."""
        agent, envs = self._context.preset.agent, self._context.envs
        wanted = agent.num_transitions_in_experience_replay
        capacity = min(wanted or self.affordable, self.affordable)
        stack = max(part.stack for part in self._context.env_spec.inputs.values())
        least = 2 * envs * (stack + rows_per_sequence)
        if capacity < least:
            raise InputError(
                f"The replay holds {capacity:,} transitions, and {envs} environments need "
                f"{least:,}. Raise agent.num_transitions_in_experience_replay, or use fewer."
            )
        return Ring(capacity, grows=not wanted, prioritized=agent.prioritized_replay)

    @property
    def max_episodes(self) -> int | None:
        """The limit in episodes, which applies only where none is set in transitions."""
        agent = self._context.preset.agent
        if agent.num_transitions_in_experience_replay is None:
            return int(agent.num_episodes_in_experience_replay)
        return None

    def cap_notice(self, ring: Ring, *, is_online: bool) -> str | None:
        """What to say if memory holds less than the preset asks for, or is likely to."""
        wanted = self._context.preset.agent.num_transitions_in_experience_replay
        if wanted:
            asked = f"{wanted:,} transitions"
            is_capped = wanted > ring.capacity
        elif self.max_episodes:
            asked = f"{self.max_episodes:,} episodes"
            will_overflow = is_online and self.max_episodes * LONG_EPISODE > ring.capacity
            is_capped = ring.has_overflowed or will_overflow
        else:
            asked = "any size"
            is_capped = ring.has_overflowed
        if not is_capped:
            return None
        return (
            f"The preset asks for a replay of {asked}. It is capped at {ring.capacity:,} "
            f"transitions ({ring.capacity * self.row_bytes / 1e9:.1f} GB), half of the memory."
        )
