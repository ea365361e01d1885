"""Hyperparameter search with Optuna, kept in a journal file so that it can be resumed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from coach.errors import InputError, RunError
from coach.jobs.training_job import RunJob, RunWatcher, prepare
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.folder import Destination
from coach.runs.metric import EvaluationMetric
from coach.studies.ranges import Ranges, with_values

JOURNAL = "trials.journal"
EVALUATIONS_PER_TRIAL = 10
EVALUATIONS_BEFORE_PRUNING = 3
TRIALS_BEFORE_PRUNING = 4
RANDOM_TRIALS = 8
FAILURES_TO_GIVE_UP = 10
"""The search stops after this many trials if all of them have failed."""
_STEPS_BETWEEN_TIMED_EVALUATIONS = 10_000


@dataclass(eq=False)
class TrialJob(RunJob):
    """One training run of a sweep, which reports its evaluations to Optuna."""

    study: Any = None
    trial: Any = None
    values: dict[str, str] = field(default_factory=dict)
    is_pruned: bool = False

    def should_stop(self) -> bool:
        """Report the latest evaluation, and return whether Optuna prunes the trial."""
        scores = self.status.evaluations
        if not self.is_pruned and self.status.share < 1 and scores[-1] is not None:
            self.trial.report(scores[-1], len(scores))
            self.is_pruned = self.trial.should_prune()
        return self.is_pruned

    def conclude(self) -> None:
        """Tell Optuna how the trial ended."""
        if self.failure or self.is_pruned:
            _mark_pruned(self.study, self.trial, self.failure)
            return
        final_return = self.summary["evaluation_return"]
        score = self.metric.score(final_return, self.summary.get("evaluation_info", {}))
        if score is None:
            self.failure = (
                f"No episode of its final evaluation had {self.metric.name!r} in its info."
            )
            _mark_pruned(self.study, self.trial, self.failure)
            return
        self.trial.set_user_attr("mean_evaluation", fmean(self.status.scores))
        self.trial.set_user_attr("evaluation_return", final_return)
        self.study.tell(self.trial, score)


def _mark_pruned(study: Any, trial: Any, failure: str | None) -> None:
    """End a trial as pruned.

    Failures end so too: Optuna's sampler ignores failed trials, and would try such values again.
    """
    if failure:
        trial.set_user_attr("failure", failure)
    study.tell(trial, state=TrialState.PRUNED)


class Search:
    """Proposes the trials of a sweep, and finds the best.

    Trial `n` trains with the seed `seed + n`, so that no values win by suiting one seed.
    """

    def __init__(self, preset: Preset, ranges: Ranges, seed: int, folder: Path) -> None:
        self._preset = preset
        self._ranges = ranges
        self._seed = seed
        self._folder = folder
        self.metric = EvaluationMetric.parse(preset.evaluation_metric)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        journal = folder / JOURNAL
        _repair_journal(journal)
        backend = JournalFileBackend(str(journal), JournalFileOpenLock(str(journal)))
        try:
            study = optuna.create_study(
                storage=optuna.storages.JournalStorage(backend),
                study_name="coach",
                direction="minimize" if self.metric.lower_is_better else "maximize",
                pruner=optuna.pruners.MedianPruner(
                    TRIALS_BEFORE_PRUNING, n_warmup_steps=EVALUATIONS_BEFORE_PRUNING
                ),
                load_if_exists=True,
            )
        except (ValueError, LookupError, TypeError, AssertionError) as error:
            raise InputError(f"{journal} is damaged ({type(error).__name__}: {error}).") from error
        self._study = study
        for interrupted in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(interrupted.number, state=TrialState.FAIL)
            study.enqueue_trial(interrupted.params)
        # A sampler that began anew with the same seed would propose the first trials again.
        study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_TRIALS, seed=(seed + len(study.trials)) % 2**32
        )

    def ended(self) -> list[FrozenTrial]:
        """The trials that were completed or pruned. Interrupted ones are tried again."""
        return self._study.get_trials(
            deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]
        )

    def trials(self, total: int, watcher: RunWatcher) -> Iterator[TrialJob]:
        """Yield trials until there are `total`. Each gets its values only when it is drawn."""
        for _ in range(total - len(self.ended())):
            ended = self.ended()
            if len(ended) >= FAILURES_TO_GIVE_UP and all(map(_failure, ended)):
                return
            trial = self._study.ask()
            values = {name: each.suggest(trial, name) for name, each in self._ranges.items()}
            trial.set_user_attr("values", values)
            try:
                preset = _as_trial(with_values(self._preset, values), self._seed + trial.number)
                prepare([preset], watcher)
            except InputError as error:  # values that do not go together
                _mark_pruned(self._study, trial, str(error))
                watcher.say(f"Trial {trial.number} is refused: {error}")
            else:
                folder = Destination.at(self._run_folder(trial.number))
                yield TrialJob(
                    str(trial.number), preset, folder, watcher, self._study, trial, values
                )

    def _run_folder(self, number: int) -> Path:
        return self._folder / "trials" / str(number)

    def best(self) -> FrozenTrial:
        """The trial with the best final score. A tie goes to the better mean evaluation."""
        complete = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if not complete:
            failures = [_failure(trial) for trial in self.ended() if _failure(trial)]
            last = failures[-1] if failures else ""
            raise RunError(f"No trial reached its end. The last failure: {last}")
        best_of = min if self.metric.lower_is_better else max
        return best_of(complete, key=lambda each: (each.value, each.user_attrs["mean_evaluation"]))

    def describe(self, trial: FrozenTrial) -> dict[str, Any]:
        """A trial's entry in the output of `--json`."""
        folder = self._run_folder(trial.number)
        return {
            "number": trial.number,
            "state": "failed" if _failure(trial) else trial.state.name.lower(),
            "values": trial.user_attrs["values"],
            "score": trial.value,
            "evaluation_return": (
                trial.value if self.metric.is_return else trial.user_attrs.get("evaluation_return")
            ),
            "failure": _failure(trial),
            "run_folder": str(folder) if folder.exists() else None,
        }


def _failure(trial: FrozenTrial) -> str | None:
    return trial.user_attrs.get("failure")


def _repair_journal(journal: Path) -> None:
    """Remove the stale lock and the half-written last line that a kill may leave."""
    journal.with_name(f"{journal.name}.lock").unlink(missing_ok=True)
    if journal.exists():
        with journal.open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)


def _as_trial(preset: Preset, seed: int) -> Preset:
    """Seed a preset, and make it evaluate at fixed shares of its budget.

    Pruning compares trials at those points.
    """
    preset = validate(preset)
    if not preset.evaluation_episodes:
        raise InputError("A trial is judged by evaluation, so evaluation_episodes must be above 0.")
    preset.seed = seed
    preset.visualization.dump_gifs = False
    preset.evaluate_every_x_steps = 0
    preset.evaluate_every_x_training_iterations = 0
    preset.evaluate_every_x_episodes = Preset.evaluate_every_x_episodes
    if preset.num_env_steps is not None:
        preset.evaluate_every_x_steps = _evaluation_period(preset.num_env_steps)
    elif preset.num_episodes is not None:
        preset.evaluate_every_x_episodes = _evaluation_period(preset.num_episodes)
    elif preset.num_training_iterations != Preset.num_training_iterations:
        preset.evaluate_every_x_training_iterations = _evaluation_period(
            preset.num_training_iterations
        )
    else:
        preset.evaluate_every_x_steps = _STEPS_BETWEEN_TIMED_EVALUATIONS
    return preset


def _evaluation_period(budget: int) -> int:
    """The period at which the last evaluation falls just past the budget.

    The run's final evaluation takes the place of that one.
    """
    return budget // EVALUATIONS_PER_TRIAL + 1
