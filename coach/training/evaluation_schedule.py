"""The evaluations of a training run: when they are due, and what follows from each."""

from dataclasses import dataclass
from typing import Any

from coach.console.console import Console
from coach.errors import BadValueError
from coach.parameters import Preset
from coach.runs.counters import Counters, Period
from coach.runs.metric import EvaluationMetric
from coach.training.callback_list import CallbackList
from coach.training.checkpointer import Checkpointer, TrainingState
from coach.training.evaluator import Evaluation, Evaluator
from coach.training.interrupts import Interrupts
from coach.training.recorder import TrainingRecorder
from coach.training.stopping import Goal
from coach.visualization.visualizer import Visualizer
from coach.workers.seeds import FINAL_EVALUATION, FIRST_EVALUATION

DEFAULT_STEPS_BETWEEN_EVALUATIONS = 10_000


@dataclass
class EvaluationSchedule:
    """Runs the periodic evaluations and the final one, and saves the weights that did best."""

    preset: Preset
    state: TrainingState
    evaluator: Evaluator
    visualizer: Visualizer
    recorder: TrainingRecorder
    checkpointer: Checkpointer
    callbacks: CallbackList
    interrupts: Interrupts
    console: Console

    def __post_init__(self) -> None:
        self._counters = self.state.counters
        self._periods = _evaluation_periods(self.preset, self._counters)
        self.metric = EvaluationMetric.parse(self.preset.evaluation_metric)
        self._goal = Goal(self.preset.stop_at_return, self.metric)
        self._forget_best_of_other_metric()
        self.final: Evaluation | None = None
        """The evaluation of the last weights, once there is one."""
        self.summary_entries: dict[str, Any] = {}
        """What `report_final` found for `summary.json`."""

    def _forget_best_of_other_metric(self) -> None:
        """A run that is resumed with another metric cannot compare new scores with its best."""
        counters = self._counters
        if counters.best_metric != str(self.metric) and counters.best_score is not None:
            self.console.say("The metric has changed, so the search for the best begins anew.")
            counters.best_score = None
        counters.best_metric = str(self.metric)

    @property
    def borrows_envs(self) -> bool:
        """Whether evaluations play in the training environments, as with a costly simulator."""
        return self.evaluator.borrows_envs

    def is_due(self) -> bool:
        """Whether a period has ended since the last call."""
        is_due = False
        for counter, period in self._periods:  # all must be asked, so that each moves on
            if period.is_due(getattr(self._counters, counter)):
                is_due = True
        return is_due

    def had_reached_goal(self) -> bool:
        """Whether the checkpoint that the run resumes from had reached `stop_at_return`."""
        confirmation = Evaluation(self.state.goal_returns, [self.state.goal_info])
        if not self._goal.is_reached_by(confirmation):
            self.state.goal_returns = []  # the goal may have been raised
            return False
        self.console.say("This run has reached its stop_at_return. To train on, raise that.")
        self.final = confirmation
        return True

    def run_periodic(self) -> bool:
        """Run the evaluation that is due, and return whether the goal has been reached."""
        is_reached = self._check_goal(self._evaluate(self._next_stream()))
        self.state.is_evaluation_due = self.interrupts.received and not is_reached
        return is_reached

    def run_final(self) -> bool:
        """Evaluate the last weights, and return whether the goal has been reached."""
        if self.final:  # they have just confirmed the goal
            return True
        if self.state.best_weights:
            self.state.best_weights.load_best()
        self.final = self._evaluate(FINAL_EVALUATION, may_be_final=True)
        is_reached = self._check_goal(self.final)
        if self.final or self.state.best_weights:
            self.checkpointer.save()
        return is_reached

    def report_final(self) -> None:
        """Show the final evaluation, if there was one: as a film, or as a table of estimates."""
        if self.final:
            self.summary_entries = self.evaluator.report_final(self.visualizer)

    def _check_goal(self, evaluation: Evaluation | None) -> bool:
        def evaluate_again(repeats: int) -> Evaluation | None:
            return self._evaluate(self._next_stream(), may_be_final=True, repeats=repeats)

        confirmation = self._goal.confirm(evaluation, evaluate_again)
        if confirmation is None:
            return False
        self.final = confirmation
        self.state.goal_returns = confirmation.returns
        self.state.goal_info = confirmation.info
        return True

    def _next_stream(self) -> int:
        """The seed stream of episodes that no evaluation has played yet."""
        return FIRST_EVALUATION + self._counters.evaluations

    def _evaluate(
        self, stream: int, *, may_be_final: bool = False, repeats: int = 1
    ) -> Evaluation | None:
        """Play and record an evaluation. None if the preset wants none, or if it is interrupted."""
        if not self.evaluator.episodes:
            return None
        collector = self.state.collector
        try:
            self.evaluator.prepare(stream)
            if self.borrows_envs:
                if stream != FINAL_EVALUATION:  # by then, steps under way have been given up
                    self.recorder.record_episodes(collector.finish_steps())
                collector.truncate_all_episodes()
            evaluation = self.evaluator.evaluate(
                self.state.agent,
                stream,
                self.visualizer.watchers(may_be_final=may_be_final),
                should_stop=lambda: self.interrupts.received,
                repeats=repeats,
            )
        except BadValueError as error:
            step = self._counters.steps
            raise BadValueError(f"In the evaluation at step {step:,}: {error}") from error
        if self.borrows_envs and stream != FINAL_EVALUATION:
            collector.begin_new_episodes()
        if evaluation is not None:
            self.recorder.record_evaluation(evaluation)
            self._keep_if_best(evaluation)
            self.callbacks.notify("on_evaluation", evaluation.returns, info=evaluation.info)
        return evaluation

    def _keep_if_best(self, evaluation: Evaluation) -> None:
        """Save weights that equal or beat the best so far. Only beating it is worth a GIF."""
        counters = self._counters
        best = counters.best_score
        score = evaluation.score(self.metric)
        if score is None or (best is not None and not self.metric.reaches(score, best)):
            return
        if score != best:
            name = f"{counters.unit.plural}_{counters.steps:09}"
            self.visualizer.write_best_gif(name, evaluation.mean)
        counters.best_score = score
        self.checkpointer.save_best()


def _evaluation_periods(preset: Preset, counters: Counters) -> list[tuple[str, Period]]:
    """Each counter that triggers evaluations, with its period."""
    lengths = {
        "steps": _steps_between_evaluations(preset, counters.is_online),
        "episodes": preset.evaluate_every_x_episodes if counters.is_online else 0,
        "updates": preset.evaluate_every_x_training_iterations,
    }
    return [
        (counter, Period(length, getattr(counters, counter)))
        for counter, length in lengths.items()
        if length
    ]


def _steps_between_evaluations(preset: Preset, is_online: bool) -> int:
    """The preset's period. A run with a goal and no period gets one, or it could never stop."""
    has_period = (
        preset.evaluate_every_x_steps
        or preset.evaluate_every_x_training_iterations
        or (is_online and preset.evaluate_every_x_episodes != Preset.evaluate_every_x_episodes)
    )
    if has_period or preset.stop_at_return is None:
        return preset.evaluate_every_x_steps
    tenth_of_budget = (preset.num_env_steps or 0) // 10
    if 0 < tenth_of_budget < DEFAULT_STEPS_BETWEEN_EVALUATIONS:
        return tenth_of_budget
    return DEFAULT_STEPS_BETWEEN_EVALUATIONS
