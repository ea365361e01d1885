"""What an evaluation asks of those who follow it: a film, or the live window."""

from typing import Literal, Protocol

from coach.env_spec import Arrays, Steps
from coach.game_spec import TERMINATED
from coach.workers.pool import EnvPool

Ending = Literal["crash", "success", "terminal", "time limit", "failure"]
"""How an episode ended. `'failure'` is that of a worker, after which it is played again."""


def ending_of(steps: Steps) -> Ending | None:
    """How these steps ended the first environment's episode, or None if it goes on."""
    if not steps.done[0]:
        return None
    # A game always terminates. Its last agents tell whether a time limit ended it.
    terminated = steps.observations.get(TERMINATED, steps.terminated)[0]
    if not terminated.any():
        return "time limit"
    info = steps.episode_infos.get(0, {})
    if info.get("collision") or info.get("crashed"):
        return "crash"
    return "success" if info.get("is_success") else "terminal"


class EpisodeWatcher(Protocol):
    """Follows the first environment of an evaluation."""

    def wants_step(self, episode: int, step: int) -> bool:
        """Whether to be shown this step. Both numbers count from 0."""

    def before_step(self, pool: EnvPool, decision: Arrays) -> None:
        """Called when the agent has chosen, and the environment has yet to move.

        Args:
            decision: one row of what the agent's actor returned.
        """

    def after_step(self, reward: float, ending: Ending | None) -> None:
        """Called with the step's raw reward, and how it ended the episode, if it did."""
