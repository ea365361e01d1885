"""The results of finished runs, for comparisons and sweeps."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coach.errors import InputError
from coach.parameters.environments import is_no_simulator
from coach.runs.counters import StepUnit
from coach.runs.episode_info import InfoValues
from coach.runs.metric import RETURN, EvaluationMetric
from coach.runs.reader import SavedRun, find_runs, finite_number

MAX_DEPTH = 3
MAX_RUNS = 1000


@dataclass(frozen=True)
class FinishedRun:
    """The settings and final scores of one run."""

    path: Path
    preset: str
    settings: dict[str, Any]
    """The preset's fields, by their dotted names."""
    seed: int
    steps: int
    """The run's length, in `step_unit`."""
    step_unit: StepUnit
    evaluation_return: float | None
    train_return: float | None
    weights_sha256: str
    evaluation_info: InfoValues
    train_info: InfoValues

    @property
    def metric(self) -> EvaluationMetric:
        """What the run itself was judged by."""
        return EvaluationMetric.parse(str(self.settings.get("evaluation_metric", RETURN)))

    @property
    def is_estimated(self) -> bool:
        """Whether it had no environment, so that its evaluations are estimates from its dataset."""
        return is_no_simulator(self.settings.get("env.type", ""))

    def evaluation_score(self, metric: EvaluationMetric) -> float | None:
        """The mean of `metric` in the final evaluation."""
        return metric.score(self.evaluation_return, self.evaluation_info)

    def train_score(self, metric: EvaluationMetric) -> float | None:
        """The mean of `metric` in the last training episodes."""
        return metric.score(self.train_return, self.train_info)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a run. Raises `InputError` if it is damaged, or did not reach its end."""
        run = SavedRun(folder)
        run.require_finished()
        run.setting("agent.collect_new_data")  # refuses a config without a preset
        try:
            return cls(
                path=folder,
                preset=run.preset_name,
                settings=without_visualization(run.settings),
                seed=run.seed,
                steps=_count(run.summary[run.step_unit.column]),
                step_unit=run.step_unit,
                evaluation_return=_score(run.summary["evaluation_return"]),
                train_return=_score(run.summary["train_return"]),
                weights_sha256=str(run.summary["weights_sha256"]),
                evaluation_info=run.summary_info("evaluation_info"),
                train_info=run.summary_info("train_info"),
            )
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            raise InputError(f"{folder} is damaged ({type(error).__name__}: {error}).") from error


def _score(value: Any) -> float | None:
    if value is not None and not isinstance(value, int | float):
        raise ValueError(f"{value!r:.40} is no return")
    return finite_number(value)


def _count(value: Any) -> int:
    if not 0 <= value < 2**63:
        raise ValueError(f"{value!r:.40} is no count")
    return int(value)


def without_visualization(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the `visualization` fields, which do not affect learning, from dotted settings."""
    return {
        name: value for name, value in settings.items() if not name.startswith("visualization.")
    }


def finished_runs(folder: Path, warn: Callable[[str], None]) -> list[FinishedRun]:
    """Read the run in `folder`, or those beneath it.

    Unfinished, damaged and duplicate runs are left out, each with a call to `warn`.
    """
    folders = sorted(find_runs(folder, MAX_DEPTH))
    if len(folders) > MAX_RUNS:
        raise InputError(f"{folder} holds over {MAX_RUNS:,} runs. Name a folder within it.")
    runs: dict[tuple[int, str], FinishedRun] = {}
    for each in folders:
        try:
            run = FinishedRun.read(each)
        except InputError as error:
            warn(f"{error} It is left out.")
            continue
        first = runs.setdefault((run.seed, run.weights_sha256), run)
        if first is not run:
            warn(f"{each} repeats {first.path}, with the same seed and weights. It is left out.")
    if not runs:
        raise InputError(f"There is no finished run in {folder}, or {MAX_DEPTH} levels beneath it.")
    return list(runs.values())
