"""When a run stops: at the end of its budget, on request, or once it has reached its goal."""

from collections.abc import Callable

from coach.runs.counters import Budget, Counters
from coach.runs.metric import EvaluationMetric
from coach.training.callback_list import CallbackList
from coach.training.evaluator import Evaluation
from coach.training.interrupts import Interrupts

CONFIRMATION_FACTOR = 3
"""A confirmation has this many times as many episodes as an evaluation."""


class StopRules:
    """The reasons for stopping that the loop checks before each step."""

    def __init__(
        self, budget: Budget, counters: Counters, callbacks: CallbackList, interrupts: Interrupts
    ) -> None:
        self.budget = budget
        self._counters = counters
        self._callbacks = callbacks
        self.interrupts = interrupts

    @property
    def is_interrupted(self) -> bool:
        """Whether Ctrl-C or a signal has asked the run to save and end."""
        return self.interrupts.received

    def reason(self) -> str | None:
        """The `stop_reason`, if the budget is used up or a callback has asked to stop."""
        if limit := self.budget.exhausted(self._counters):
            return limit
        if self._callbacks.has_asked_to_stop:
            return "callback"
        return None


class Goal:
    """A preset's `stop_at_return`, as a score of its metric. With None, nothing reaches it."""

    def __init__(self, stop_at_return: float | None, metric: EvaluationMetric) -> None:
        self._threshold = stop_at_return
        self._metric = metric

    def is_reached_by(self, evaluation: Evaluation | None) -> bool:
        if self._threshold is None or evaluation is None or not evaluation.returns:
            return False
        return self._metric.reaches(evaluation.score(self._metric), self._threshold)

    def confirm(
        self, evaluation: Evaluation | None, evaluate: Callable[[int], Evaluation | None]
    ) -> Evaluation | None:
        """Check an evaluation that reaches the goal with a larger one, since it may be luck.

        Args:
            evaluation: the one to check, or None if it was interrupted.
            evaluate: plays fresh episodes, so many times the usual number.

        Returns:
            The larger evaluation if both reach the goal, and otherwise None.
        """
        if not self.is_reached_by(evaluation):
            return None
        confirmation = evaluate(CONFIRMATION_FACTOR)
        return confirmation if self.is_reached_by(confirmation) else None
