"""The one training loop. It knows no algorithm: what to learn, and when, is the agent's affair."""

from dataclasses import dataclass

from coach.console.console import Console
from coach.errors import BadValueError, CoachError, at_step
from coach.training.checkpointer import Checkpointer, TrainingState
from coach.training.evaluation_schedule import EvaluationSchedule
from coach.training.recorder import TrainingRecorder
from coach.training.stopping import StopRules
from coach.training.stopwatch import Stopwatch
from coach.visualization.live import LiveView


@dataclass
class Trainer:
    """Collects experience, learns, evaluates and saves, until a stop rule holds."""

    state: TrainingState
    recorder: TrainingRecorder
    evaluations: EvaluationSchedule
    checkpointer: Checkpointer
    stop_rules: StopRules
    stopwatch: Stopwatch
    live_view: LiveView | None
    console: Console
    _is_updating = False
    _seconds_excluded = 0.0

    def run(self) -> str:
        """Train, then save and evaluate the last weights. Returns the reason for stopping."""
        if not self.state.counters.steps:
            self.checkpointer.save()  # so that whatever happens next, the run can be resumed
        try:
            reason = "return" if self.evaluations.had_reached_goal() else self._train()
            if self.evaluations.borrows_envs and not self.stop_rules.is_interrupted:
                self._finish_steps()
        except BaseException:
            self._save_after_failure()
            raise
        self._stop_and_save()
        self.recorder.record_end()
        if not self.stop_rules.is_interrupted and self.evaluations.run_final():
            reason = "return"
        return reason

    def _train(self) -> str:
        state = self.state
        with self.stopwatch:
            while not self.stop_rules.is_interrupted:
                if state.is_evaluation_due:
                    self.stopwatch.pause()
                    if self.evaluations.run_periodic():
                        return "return"
                if reason := self.stop_rules.reason():
                    return reason
                if state.counters.is_online:
                    self._collect()
                self._learn()
                state.is_evaluation_due = self.evaluations.is_due()
                if self.checkpointer.is_due():
                    self.stopwatch.start("saving")
                    self._finish_steps()
                    self.checkpointer.save()
                self.stopwatch.start("reporting")
                self.console.progress(state.counters, state.latest_metrics)
        return "interrupted"

    def _collect(self) -> None:
        """One step: the agent acts, the environments answer, and the agent observes that."""
        collector = self.state.collector
        self.stopwatch.start("acting")
        if self.live_view:
            self.live_view.show_training(collector.pool, self.state.counters)
        collector.act()
        seconds_acting = self.stopwatch.start("simulating")
        steps = collector.receive(seconds_acting)
        self.stopwatch.start("storing")
        if episodes := collector.observe(steps):
            self.recorder.record_episodes(episodes)

    def _learn(self) -> None:
        """Let the agent update its networks, if it has the experience that it was waiting for."""
        agent = self.state.agent
        self.stopwatch.start("learning")
        self._is_updating = True
        try:
            metrics = agent.learn_if_due()
        except BadValueError as error:
            raise at_step(self.state.counters.steps, error) from error
        self._is_updating = False
        if metrics is not None:
            seconds_compiling = agent.seconds_compiling
            self.stopwatch.exclude(seconds_compiling - self._seconds_excluded)
            self._seconds_excluded = seconds_compiling
            self.recorder.record_update(metrics)
        agent.pass_on_messages(self.console.say, self.console.warn)

    def _finish_steps(self) -> None:
        self.recorder.record_episodes(self.state.collector.finish_steps())

    def _stop_and_save(self) -> None:
        self.state.collector.abandon_steps()
        self.checkpointer.save()

    def _save_after_failure(self) -> None:
        """Save, unless the failure left the agent half changed or was itself in a save."""
        if self._is_updating or self.state.collector.is_in_agent or self.checkpointer.is_saving:
            return
        try:
            self._stop_and_save()
        except CoachError as error:  # the first failure says more, so that one is raised
            self.console.warn(str(error))
