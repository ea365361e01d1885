"""What a stored step would have earned under another goal, and whether it would have been last."""

from collections.abc import Callable

import numpy as np

from coach.env_spec import ACHIEVED_GOAL, DESIRED_GOAL, Array, Arrays, input_key
from coach.memories.base import GoalFunction, MemoryContext
from coach.memories.batches import INFO
from coach.memories.ring import Ring
from coach.state import Stateful

ACHIEVED, DESIRED = input_key(ACHIEVED_GOAL), input_key(DESIRED_GOAL)
HAS_FAILED = "has_failed"
"""The field that marks an episode's last step, if its `info['is_success']` was false."""
_ROUNDING = 1e-4
"""Scaled rewards that differ by less count as equal."""


class GoalOutcomes(Stateful):
    """Splits a step's reward and its termination into what depends on the goal, and the rest.

    The reward under a new goal is that of `compute_reward`, plus whatever the real step earned
    beyond `compute_reward`, such as a penalty for a crash.

    The step terminates if it reaches the new goal and success ends episodes, or if the real step
    terminated for another cause than its goal. `compute_terminated` says when a goal ends an
    episode. What that leaves unexplained is judged by a step's *closeness*: its reward, less that
    of achieving the goal exactly. Success ends episodes if one has terminated closer to its goal
    than any has been and gone on. Every step that is so close then counts as a success.
    """

    checkpoint_fields = {"went_on": "_closest_going_on", "ended": "_closest_ending"}

    def __init__(self, context: MemoryContext) -> None:
        self.function: GoalFunction | None = None
        """The environment's own functions. Training sets it."""
        self._divisor = context.rewards.divisor
        self._info_keys = context.preset.agent.info_keys
        self._notify: Callable[[str], None] | None = context.notify
        self._closest_going_on: float | None = None
        self._closest_ending: float | None = None

    def observe_episode(self, frames: Arrays, fields: Arrays) -> Arrays:
        """From an episode's [T + 1] frames and [T] fields, the [T] fields that `under` needs."""
        achieved, desired = frames[ACHIEVED][1:], frames[DESIRED][1:]
        rewards, is_explained = self._ask(achieved, desired, fields)
        exact_rewards, _ = self._ask(achieved, achieved, fields)
        terminated = fields["discount"] == 0
        is_unexplained = terminated & ~is_explained
        closeness = rewards - exact_rewards
        self._closest_going_on = _highest(self._closest_going_on, closeness[~terminated])
        closeness[fields.get(HAS_FAILED, False) & is_unexplained] = -np.inf
        self._closest_ending = _highest(self._closest_ending, closeness[is_unexplained])

        extra_rewards = fields["reward"] - rewards
        self._report_mismatch(extra_rewards)
        return {
            "extra_reward": extra_rewards.astype(np.float32),
            "exact_reward": exact_rewards.astype(np.float32),
            "closeness": closeness.astype(np.float32),
            "unexplained_end": is_unexplained,
        }

    def under(self, goals: Array, ring: Ring, ids: Array) -> tuple[Array, Array]:
        """The [N] scaled rewards and terminations of these steps, had they had these goals."""
        names = ["next", "extra_reward", "exact_reward", "closeness", "unexplained_end"]
        steps = ring.read_all([*names, *(INFO + key for key in self._info_keys)], ids)
        rewards, terminated = self._ask(ring.read(ACHIEVED, steps["next"]), goals, steps)
        succeeds = self._ends_in_success(rewards - steps["exact_reward"])
        has_other_cause = steps["unexplained_end"] & ~self._ends_in_success(steps["closeness"])
        return rewards + steps["extra_reward"], terminated | succeeds | has_other_cause

    def _ends_in_success(self, closeness: Array) -> Array:
        """[N] whether an episode ends so close to its goal, going by those that were played."""
        if self._closest_ending is not None and self._closest_going_on is not None:
            threshold = self._closest_going_on + _ROUNDING
            if self._closest_ending > threshold:
                return closeness > threshold
        return np.zeros(len(closeness), bool)

    def _ask(self, achieved: Array, desired: Array, fields: Arrays) -> tuple[Array, Array]:
        assert self.function, "Memory.relabel_with has not been called"
        info = {key: fields[INFO + key] for key in self._info_keys}
        rewards, terminated = self.function(achieved, desired, info)
        return rewards / self._divisor, terminated

    def _report_mismatch(self, extra_rewards: Array) -> None:
        """Say once that most of an episode's rewards are not those of `compute_reward`."""
        differs = np.abs(extra_rewards) > _ROUNDING
        if self._notify and np.count_nonzero(differs) > max(len(differs) / 2, 1):
            self._notify(
                "The environment's step gives other rewards than its compute_reward. Hindsight "
                "keeps the difference, which is right only if that does not depend on the goal. "
                "A wrapper that changes goals or scales rewards needs a compute_reward of its own."
            )
            self._notify = None


def _highest(so_far: float | None, values: Array) -> float | None:
    candidates = values[np.isfinite(values)].tolist()
    if so_far is not None:
        candidates.append(so_far)
    return max(candidates, default=None)
