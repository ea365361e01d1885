"""How a replay stores the episodes of a goal environment: each in one piece, once it has ended."""

import numpy as np

from coach.env_spec import Array, Arrays, EnvironmentSpec
from coach.memories.batches import NEXT
from coach.memories.fragments import Fragments
from coach.memories.goal_outcomes import HAS_FAILED, GoalOutcomes
from coach.memories.replay_storage import ReplayStorage
from coach.memories.ring import Ring

LONGEST_EPISODE = 10_000
"""A longer one is stored in pieces, so that an endless one is learned from too."""


class GoalStorage(ReplayStorage):
    """The rows of an episode have consecutive ids, so that any of its goals is one read away.

    Each step also has its `'time'` in the episode, and the `'steps_left'`, which count itself.
    """

    checkpoint_fields = {"running": "_running", "outcomes": "outcomes"}

    def __init__(
        self,
        env_spec: EnvironmentSpec,
        envs: int,
        ring: Ring,
        episodes: int | None,
        outcomes: GoalOutcomes,
    ) -> None:
        super().__init__(env_spec, envs, ring, episodes=episodes)
        self.outcomes = outcomes
        self._running = Fragments(envs)

    def begin(self, envs: Array, inputs: Arrays, fields: Arrays) -> None:
        self._running.begin(envs, self._frames(inputs, slice(None)) | fields)

    def complete(self, envs: Array, fields: Arrays, next_inputs: Arrays, done: Array) -> None:
        frames = self._frames(next_inputs, slice(None))
        self._running.complete(envs, fields | {NEXT + key: x for key, x in frames.items()}, {})
        closing = done | (self._running.lengths[envs] >= LONGEST_EPISODE)
        if np.count_nonzero(closing):
            self.close(envs[closing])

    def close(self, envs: Array) -> None:
        self._running.close(envs, {})
        while self._running.closed:
            steps = self._running.closed.pop(0).steps
            keys = [key.removeprefix(NEXT) for key in steps if key.startswith(NEXT)]
            frames = {
                key: np.concatenate([steps.pop(key)[:1], steps.pop(NEXT + key)]) for key in keys
            }
            self.add_episode(frames, steps)

    def add_episode(self, frames: Arrays, fields: Arrays, lead: int = 0) -> None:
        times = np.arange(len(fields["action"]), dtype=np.int32)
        fields = fields | self.outcomes.observe_episode(frames, fields)
        fields |= {"time": times, "steps_left": len(times) - times}
        fields.pop(HAS_FAILED, None)
        super().add_episode(frames, fields, lead)
