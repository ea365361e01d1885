"""Trials that Optuna proposes and prunes, kept in a journal so that a search can go on."""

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
from coach.studies.ranges import Ranges, with_values

JOURNAL = "trials.journal"
EVALUATIONS = 10
"""In each trial that is not pruned."""
EVALUATIONS_BEFORE_PRUNING = 3
TRIALS_BEFORE_PRUNING = 4
RANDOM_TRIALS = 8
FAILURES_TO_GIVE_UP = 10
"""If no trial has yet succeeded."""
_STEPS_BETWEEN_TIMED_EVALUATIONS = 10_000


@dataclass(eq=False)
class TrialJob(RunJob):
    study: Any = None
    trial: Any = None
    values: dict[str, str] = field(default_factory=dict)
    is_pruned: bool = False

    def should_stop(self) -> bool:
        returns = self.status.evaluations
        if not self.is_pruned and self.status.share < 1:
            self.trial.report(returns[-1], len(returns))
            self.is_pruned = self.trial.should_prune()
        return self.is_pruned

    def conclude(self) -> None:
        if self.failure or self.is_pruned:
            _drop(self.study, self.trial, self.failure)
        else:
            self.trial.set_user_attr("mean_evaluation", fmean(self.status.evaluations))
            self.study.tell(self.trial, self.summary["evaluation_return"])


def _drop(study: Any, trial: Any, failure: str | None) -> None:
    """A failure too is told as pruned: the sampler would ignore it, and try such values again."""
    if failure:
        trial.set_user_attr("failure", failure)
    study.tell(trial, state=TrialState.PRUNED)


class Search:
    """Trial `n` trains with the seed `seed + n`, so that no values win by suiting one seed."""

    def __init__(self, preset: Preset, ranges: Ranges, seed: int, folder: Path) -> None:
        self._preset, self._ranges, self._seed, self._folder = preset, ranges, seed, folder
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        journal = folder / JOURNAL
        _mend(journal)
        backend = JournalFileBackend(str(journal), JournalFileOpenLock(str(journal)))
        try:
            self._study = study = optuna.create_study(
                storage=optuna.storages.JournalStorage(backend),
                study_name="coach",
                direction="maximize",
                pruner=optuna.pruners.MedianPruner(
                    TRIALS_BEFORE_PRUNING, n_warmup_steps=EVALUATIONS_BEFORE_PRUNING
                ),
                load_if_exists=True,
            )
        except (ValueError, LookupError, TypeError, AssertionError) as error:
            raise InputError(f"{journal} is damaged ({type(error).__name__}: {error}).") from error
        for cut in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(cut.number, state=TrialState.FAIL)
            study.enqueue_trial(cut.params)
        # A sampler that began anew with the same seed would propose the first trials again.
        study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_TRIALS, seed=(seed + len(study.trials)) % 2**32
        )

    def ended(self) -> list[FrozenTrial]:
        """Not those that an interrupt cut short, which are tried again."""
        return self._study.get_trials(False, [TrialState.COMPLETE, TrialState.PRUNED])

    def trials(self, total: int, watcher: RunWatcher) -> Iterator[TrialJob]:
        """As many as bring the search to `total`. Each is chosen only when it is drawn."""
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
                _drop(self._study, trial, str(error))
                watcher.say(f"Trial {trial.number} is refused: {error}")
            else:
                place = Destination.at(self._place(trial.number))
                yield TrialJob(
                    str(trial.number), preset, place, watcher, self._study, trial, values
                )

    def _place(self, number: int) -> Path:
        return self._folder / "trials" / str(number)

    def best(self) -> FrozenTrial:
        """Of equal final returns, the one whose evaluations were highest on the way."""
        complete = self._study.get_trials(False, [TrialState.COMPLETE])
        if not complete:
            last = next(filter(None, map(_failure, reversed(self.ended()))), "")
            raise RunError(f"No trial reached its end. The last failure: {last}")
        return max(complete, key=lambda each: (each.value, each.user_attrs["mean_evaluation"]))

    def describe(self, trial: FrozenTrial) -> dict[str, Any]:
        place = self._place(trial.number)
        return {
            "number": trial.number,
            "state": "failed" if _failure(trial) else trial.state.name.lower(),
            "values": trial.user_attrs["values"],
            "evaluation_return": trial.value,
            "failure": _failure(trial),
            "run_folder": str(place) if place.exists() else None,
        }


def _failure(trial: FrozenTrial) -> str | None:
    return trial.user_attrs.get("failure")


def _mend(journal: Path) -> None:
    """After a kill, its lock may be left, and its last line half written."""
    journal.with_name(f"{journal.name}.lock").unlink(missing_ok=True)
    if journal.exists():
        with journal.open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)


def _as_trial(preset: Preset, seed: int) -> Preset:
    """Evaluations come at equal shares of the budget, where trials can be held together."""
    preset = validate(preset)
    if not preset.evaluation_episodes:
        raise InputError("A trial is judged by evaluation, so evaluation_episodes must be above 0.")
    preset.seed, preset.visualization.dump_gifs = seed, False
    preset.evaluate_every_x_steps = preset.evaluate_every_x_training_iterations = 0
    preset.evaluate_every_x_episodes = Preset.evaluate_every_x_episodes
    if preset.num_env_steps is not None:
        preset.evaluate_every_x_steps = _share(preset.num_env_steps)
    elif preset.num_episodes is not None:
        preset.evaluate_every_x_episodes = _share(preset.num_episodes)
    elif preset.num_training_iterations != Preset.num_training_iterations:
        preset.evaluate_every_x_training_iterations = _share(preset.num_training_iterations)
    else:
        preset.evaluate_every_x_steps = _STEPS_BETWEEN_TIMED_EVALUATIONS
    return preset


def _share(budget: int) -> int:
    """The last falls just past the budget, where the final evaluation takes its place."""
    return budget // EVALUATIONS + 1
