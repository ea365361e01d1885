"""The one training loop."""

from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from coach.console.console import number
from coach.errors import BadValueError, CoachError, at_step
from coach.parameters.usage import unread_field_warnings
from coach.runs.checkpoints import Checkpoint
from coach.runs.counters import Budget, Counters, Period
from coach.runs.logger import RunLogger
from coach.state import State, Stateful, loaded
from coach.training.best_weights import BestWeights
from coach.training.builder import Builder
from coach.training.callbacks import Progress
from coach.training.collector import Collector, Finished
from coach.training.evaluation import Evaluation, Evaluator
from coach.training.evaluation_periods import EvaluationPeriods
from coach.training.interrupts import Interrupts
from coach.training.stopwatch import Stopwatch
from coach.visualization.visualizer import Visualizer
from coach.workers.pool import EnvPool
from coach.workers.seeds import (
    FINAL_EVALUATION,
    FIRST_EVALUATION,
    global_generators,
    restore_global_generators,
)

if TYPE_CHECKING:
    from coach.agents import Agent

DEFAULT_SECONDS_BETWEEN_SAVES = 600
CONFIRMATION = 3
"""How many times as large as an evaluation its confirmation is."""


class Trainer(Stateful):
    """Acts, observes and learns until a rule says stop; evaluates and saves on the way."""

    checkpoint_fields = {
        "agent": "_agent",
        "playing": "_playing",
        "history": "_history",
        "owes_evaluation": "_owes_evaluation",
        "reached": "_reached",
        "signals": "signals",
    }

    def __init__(
        self, builder: Builder, agent: "Agent", pool: EnvPool, folder: Path, counters: Counters
    ) -> None:
        self._preset = preset = builder.preset
        self._console, self._agent = builder.console, agent
        self._folder, self.counters = folder, counters
        self._callbacks, self._told_to_stop = builder.callbacks, False
        self._budget = Budget(preset)
        self._learns, self._goal = preset.train, preset.stop_at_return
        self._playing = Collector(builder, agent, pool, counters)
        self._evaluator = Evaluator(builder, pool if builder.simulator.costly else None)
        self._evaluations, self._owes_evaluation = EvaluationPeriods(preset, counters), False
        self._audience = Visualizer(builder, agent, folder)
        self._playing.glance = self._audience.live.glance if self._audience.live else None
        seconds_between_saves = preset.save_model_sec or DEFAULT_SECONDS_BETWEEN_SAVES
        self._save_period = Period(seconds_between_saves, counters.seconds)
        self._saves_kept = preset.checkpoints_to_keep
        keeps_best = counters.is_online and preset.restore_best_weights
        self._best = BestWeights(agent.network) if keeps_best else None
        self._history = RunLogger(folder, preset.visualization, counters)
        self._interrupts, self._warned = Interrupts(), False
        self._reached: list[float] = []
        """The returns that confirmed the goal."""
        self.saved_steps = counters.steps
        """Where the run would resume."""
        self.stopwatch = Stopwatch(counters)
        self.signals: dict[str, float] = {}
        """The latest of each."""
        self.final: Evaluation | None = None
        """The evaluation of the last weights, once there is one."""

    def run(self) -> str:
        """Train, and return the reason for stopping. Whatever is sound at the end is saved."""
        with self._interrupts, self._console.training(self._budget), closing(self._history):
            self._history.open()
            self._pass_on_notices()
            if not self.counters.steps:
                self._save()  # so that whatever happens next, the run can be resumed
            try:
                reason = "return" if self._has_reached_goal() else self._train()
                if self._evaluator.borrows and not self._interrupts.received:
                    self._record(self._playing.finish_steps())
            except BaseException as failure:
                try:
                    self._stop_and_save()
                except CoachError as error:  # the first failure says more
                    if error is not failure:
                        self._console.warn(str(error))
                raise
            self._stop_and_save()
            self._warn_of_unread_fields()
            if self._learns and self.counters.env_steps and not self.counters.updates:
                self._console.say(
                    "The run ended before its first update. This agent waits for more steps, or "
                    "for whole episodes."
                )
            if not self.final and not self._interrupts.received:
                reason = "return" if self._evaluate_last_weights() else reason
            if self.final:
                self._audience.keep_last_film()
        return "interrupted" if self._interrupts.received else reason

    def _stop_and_save(self) -> None:
        if self._playing.is_settled:
            self._playing.give_up_steps()
            self._save()

    def _has_reached_goal(self) -> bool:
        """Before it was resumed."""
        if self._reached and self._goal is not None and fmean(self._reached) >= self._goal:
            self._console.say("This run has reached its stop_at_return. To train on, raise that.")
            self.final = Evaluation(self._reached)
        else:
            self._reached = []
        return bool(self._reached)

    def _train(self) -> str:
        counters, watch, agent = self.counters, self.stopwatch, self._agent
        while not self._interrupts.received:
            if self._owes_evaluation and self._reaches_goal():
                return "return"
            if reason := self._budget.exhausted(counters) or "callback" * self._told_to_stop:
                return reason
            watch.restart()
            if counters.is_online and (finished := self._playing.step(watch)):
                self._record(finished)
                watch.lap("storing")
            compiling = agent.seconds_compiling
            self._learn()
            watch.lap("learning", less=agent.seconds_compiling - compiling)
            self._owes_evaluation = self._evaluations.is_due()
            if self._save_period.is_due(counters.seconds):
                self._record(self._playing.finish_steps())
                self._save()
                watch.lap("saving")
            self._console.progress(counters, self.signals)
            watch.lap("reporting")
        return "interrupted"

    def _record(self, finished: Finished) -> None:
        for env, total, length in finished:
            self.counters.add_episode(total)
            self._history.log_episode(env, total, length)
            if self._best:
                self._best.add_episode(total)
        for _, total, length in finished if self._callbacks else ():
            self._tell("on_episode", total, length)

    def _learn(self) -> None:
        agent, self._playing.is_settled = self._agent, False
        try:
            signals = agent.update()
        except BadValueError as error:
            raise at_step(self.counters.steps, error) from error
        self._playing.is_settled = True
        if signals is not None:
            if self._best:
                self._best.note_update()
            self.counters.updates = agent.num_updates
            self._history.log_metrics(signals)
            self.signals |= signals
            self._tell("on_update", signals)
            self._warn_of_unread_fields()
        self._pass_on_notices()

    def _reaches_goal(self) -> bool:
        is_reached = self._confirms(self._evaluate(FIRST_EVALUATION + self.counters.evaluations))
        self._owes_evaluation = self._interrupts.received and not is_reached
        return is_reached

    def _evaluate_last_weights(self) -> bool:
        """Returns whether they reach the goal."""
        if self._best:
            self._best.bring_back()
        self.final = self._evaluate(FINAL_EVALUATION, may_be_last=True)
        is_reached = self._confirms(self.final)
        if self.final or self._best:
            self._save()
        return is_reached

    def _confirms(self, evaluation: Evaluation | None) -> bool:
        """One lucky evaluation is not enough: more and fresh episodes must confirm it."""
        if evaluation is None or self._goal is None or evaluation.mean < self._goal:
            return False
        stream = FIRST_EVALUATION + self.counters.evaluations
        second = self._evaluate(stream, may_be_last=True, times=CONFIRMATION)
        if second is None or second.mean < self._goal:
            return False
        self.final, self._reached = second, second.returns
        return True

    def _evaluate(
        self, stream: int, *, may_be_last: bool = False, times: int = 1
    ) -> Evaluation | None:
        if not self._evaluator.episodes:
            return None
        counters = self.counters
        if self._evaluator.borrows:
            self._record(self._playing.finish_steps())
            self._playing.cut_all()
        try:
            evaluation = self._evaluator.evaluate(
                self._agent,
                stream,
                self._audience.watchers(may_be_last=may_be_last),
                should_stop=lambda: self._interrupts.received,
                times=times,
            )
        except BadValueError as error:
            raise BadValueError(f"In the evaluation at step {counters.steps:,}: {error}") from error
        if self._evaluator.borrows and stream != FINAL_EVALUATION:
            self._playing.begin_anew()
        if evaluation is None:
            return None
        counters.evaluations += 1
        self._history.log_evaluation(evaluation.returns)
        self._console.say(
            f"{counters.steps:,} {counters.unit.plural}  evaluation {number(evaluation.mean)}"
        )
        self._audience.note(evaluation.mean, counters)
        if counters.best_return is None or evaluation.mean >= counters.best_return:
            counters.best_return = evaluation.mean
            self._save("best")
        self._tell("on_evaluation", evaluation.returns)
        return evaluation

    def _tell(self, event: str, *details: object) -> None:
        now = self.counters
        for callback in self._callbacks:
            progress = Progress(self._folder, now.env_steps, now.episodes, now.updates, now.seconds)
            self._told_to_stop |= bool(getattr(callback, event)(progress, *details))

    def _save(self, name: str = "latest") -> None:
        if name == "latest" and self.counters.best_return is None:
            self._save("best")  # for want of an evaluation
        self._playing.is_settled = False  # a save that fails, or is broken off, is not tried again
        self._history.sync()
        weights, counters = self._agent.network.get_weights(), self.counters.to_json()
        checkpoint = Checkpoint(weights, counters, self.state() if name == "latest" else {})
        try:
            checkpoint.write(self._folder, name, self._saves_kept)
        except BadValueError as error:
            raise at_step(self.counters.steps, error) from error
        self._playing.is_settled = True
        if name == "latest":
            self.saved_steps = self.counters.steps

    def state(self) -> State:
        best = self._best.state() if self._best else None
        own = {"envs": self._playing.pool.size, "globals": global_generators()}
        return super().state() | own | {"best_weights": best}

    def restore(self, state: State) -> None:
        super().restore(state)
        restore_global_generators(loaded(state["globals"]))
        if self._best and state["best_weights"]:
            self._best.restore(state["best_weights"])

    def _pass_on_notices(self) -> None:
        for notice in self._agent.take_notices():
            self._console.say(notice)

    def _warn_of_unread_fields(self) -> None:
        if not self._warned:
            self._warned = True
            for warning in unread_field_warnings(self._preset):
                self._console.warn(warning)

    def close(self) -> None:
        self._audience.close()
        self._evaluator.close()
