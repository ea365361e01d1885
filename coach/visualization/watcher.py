"""What an evaluation asks of those who follow it: a film, or the live window."""

from typing import Protocol

from coach.env_spec import Arrays
from coach.workers.pool import EnvPool


class EpisodeWatcher(Protocol):
    """Follows the first environment of an evaluation."""

    def wants_step(self, episode: int, step: int) -> bool:
        """Whether to be shown this step. Both numbers count from 0."""

    def before_step(self, pool: EnvPool, decision: Arrays) -> None:
        """Called when the agent has chosen, and the environment has yet to move.

        Args:
            decision: one row of what the agent's actor returned.
        """

    def after_step(self, reward: float, done: bool) -> None:
        """Called with the step's raw reward, and whether it ended the episode."""
