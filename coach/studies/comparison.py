"""Comparing the scores of two groups of runs."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from coach.console.formats import number
from coach.errors import InputError
from coach.runs.metric import EvaluationMetric
from coach.studies import significance
from coach.studies.finished_runs import FinishedRun
from coach.studies.significance import SIGNIFICANCE, Estimate

FORMAT_VERSION = 1
_MAX_DIFFERENCES_SHOWN = 8
_IGNORED_FIELDS = (
    "seed",
    "evaluation_metric",
    "learner_threads",
    "checkpoint_replay",
    "checkpoints_to_keep",
    "save_model_sec",
    "worker_timeout_sec",
)
_CHOOSE_HELD_OUT_EPISODES = {"agent.load_memory_from_file_path", "agent.held_out_share"}
_MAX_LENGTH_RATIO = 1.1


@dataclass(frozen=True)
class RunGroup:
    """The runs of one preset, with the score of each and their interquartile mean."""

    name: str
    runs: Sequence[FinishedRun]
    scores: list[float]
    score: Estimate


class Comparison:
    """Whether one group of runs is significantly better than another.

    A run's score is the mean of `metric` in its final evaluation. If any run has none, all runs are
    scored by their last training episodes.

    Args:
        groups: exactly two entries, A and B, each a name with its runs.
    """

    def __init__(self, groups: dict[str, Sequence[FinishedRun]], metric: EvaluationMetric) -> None:
        runs = [run for each in groups.values() for run in each]
        self.metric = metric
        self.is_evaluated = all(run.evaluation_score(metric) is not None for run in runs)
        """Whether the scores are those of evaluations, and not of training episodes."""
        if not self.is_evaluated:
            _require_train_scores(runs, metric)
        self._estimated = sum(run.is_estimated for run in runs)
        name_a, name_b = groups
        self.a = self._group(name_a, groups[name_a])
        self.b = self._group(name_b, groups[name_b])
        self.probability = significance.probability_of_improvement(
            [metric.sign * score for score in self.b.scores],
            [metric.sign * score for score in self.a.scores],
        )
        """The probability that a run of B beats a run of A."""
        self.p_value = significance.p_value(self.a.scores, self.b.scores)
        self.leader = self.b if self.probability > 0.5 else self.a
        self.other = self.a if self.leader is self.b else self.b
        self.better = self.leader if self.p_value <= SIGNIFICANCE else None
        """The leader, if its lead is significant."""

    def _group(self, name: str, runs: Sequence[FinishedRun]) -> RunGroup:
        score_of = FinishedRun.evaluation_score if self.is_evaluated else FinishedRun.train_score
        scores = [score for run in runs if (score := score_of(run, self.metric)) is not None]
        return RunGroup(name, runs, scores, significance.estimate(scores))

    @property
    def source(self) -> str:
        """Which episodes the scores come from."""
        if self._estimated == len(self.a.runs) + len(self.b.runs):
            return "final estimate from held-out episodes"
        return "final evaluation" if self.is_evaluated else "last training episodes"

    def verdict(self) -> str:
        """The conclusion, as a sentence."""
        if self.better:
            return f"{self.better.name} is better (p = {self.p_value:.2g})."
        if not significance.can_ever_tell(len(self.a.runs), len(self.b.runs)):
            return "The data cannot tell which is better: that takes 4 or more runs of each."
        if len({*self.a.scores, *self.b.scores}) == 1:
            return "The data cannot tell which is better: all runs score the same. Try fewer steps."
        return f"The data cannot tell which is better (p = {self.p_value:.2g}). Try more seeds."

    def differences(self) -> dict[str, tuple[Any, Any]]:
        """The fields that are constant within each group and differ between the two."""
        a = _common_settings(self.a.runs)
        b = _common_settings(self.b.runs)
        return {name: (a[name], b[name]) for name in a if name in b and a[name] != b[name]}

    def caveats(self) -> Iterator[str]:
        """Warnings that the comparison may be unfair."""
        groups = self.a, self.b
        if not self.is_evaluated and self.metric.is_return:
            yield "Not every run has a final evaluation, so the scores are training returns."
        elif not self.is_evaluated:
            yield (
                f"Not every run has {self.metric.name} in a final evaluation, so the scores are "
                "those of training episodes."
            )
        for group in groups:
            if mixed := _settings(group.runs[0]).keys() - _common_settings(group.runs).keys():
                listed = ", ".join(sorted(mixed)[:_MAX_DIFFERENCES_SHOWN])
                yield f"The runs of {group.name} are not of one preset: they differ in {listed}."
        if "env.level" in self.differences():
            yield "The two play different levels, so their returns may not be comparable."
        if 0 < self._estimated < len(self.a.runs) + len(self.b.runs):
            yield "Some scores are estimates from a dataset, and others were played."
        elif self._estimated and self.differences().keys() & _CHOOSE_HELD_OUT_EPISODES:
            yield "The two hold out different episodes, so their estimates may not be comparable."
        steps = [run.steps for group in groups for run in group.runs]
        if max(steps) > _MAX_LENGTH_RATIO * min(steps):
            yield f"The runs are of unequal length, from {min(steps):,} to {max(steps):,} steps."

    def __str__(self) -> str:
        width = max(len(self.a.name), len(self.b.name))
        heading = f"{'':{width}}  Runs  Interquartile mean  {significance.CONFIDENCE:.0%} interval"
        rows = []
        for group in (self.a, self.b):
            score = group.score
            interval = "-" if score.low is None else f"{number(score.low)} to {number(score.high)}"
            rows.append(
                f"{group.name:{width}}  {len(group.runs):4}  {number(score.value):>18}  {interval}"
            )
        chance = max(self.probability, 1 - self.probability)
        odds = f"A run of {self.leader.name} beats one of {self.other.name}"
        paragraphs = [
            list(self._difference_lines()),
            [f"Scores: {self.metric.label} in the {self.source}.", heading, *rows],
            [f"{odds} with probability {chance:.2f}.", self.verdict()],
            [f"Warning: {caveat}" for caveat in self.caveats()],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def main_differences(self) -> list[tuple[str, tuple[Any, Any]]]:
        """The `differences` that are worth showing, in order."""
        found = self.differences()
        if "agent.type" in found:  # different agents always differ in many fields
            found = {
                name: pair
                for name, pair in found.items()
                if name == "agent.type" or not name.startswith("agent.")
            }
        return sorted(found.items())

    def _difference_lines(self) -> Iterator[str]:
        differences = self.main_differences()
        for name, (a, b) in differences[:_MAX_DIFFERENCES_SHOWN]:
            yield f"{name}: {json.dumps(a)} against {json.dumps(b)}"
        if rest := differences[_MAX_DIFFERENCES_SHOWN:]:
            yield f"and {len(rest)} more, which --json lists"

    def as_data(self) -> dict[str, Any]:
        """The contents of `comparison.json`."""
        sides = {
            side: {
                "name": group.name,
                "runs": [str(run.path) for run in group.runs],
                "scores": group.scores,
                "interquartile_mean": dataclasses.asdict(group.score),
            }
            for side, group in (("a", self.a), ("b", self.b))
        }
        better = None
        if self.better:
            better = "a" if self.better is self.a else "b"
        episodes = "evaluation" if self.is_evaluated else "train"
        return {
            "format_version": FORMAT_VERSION,
            "metric": f"{episodes}_{self.metric.column}",
            "lower_is_better": self.metric.lower_is_better,
            **sides,
            "differences": self.differences(),
            "probability_b_beats_a": self.probability,
            "p_value": self.p_value,
            "better": better,
            "verdict": self.verdict(),
            "warnings": list(self.caveats()),
        }


def _require_train_scores(runs: Sequence[FinishedRun], metric: EvaluationMetric) -> None:
    """Refuse runs that cannot all be scored by their last training episodes."""
    for run in runs:
        if problem := metric.why_unknown(run.evaluation_info | run.train_info):
            raise InputError(f"{run.path}: {problem}")
        if run.train_score(metric) is None:
            raise InputError(
                f"{run.path} has no {metric.name} in common with the other runs: not all have one "
                "from a final evaluation, and it has none from a training episode."
            )


def _settings(run: FinishedRun) -> dict[str, Any]:
    """The fields of a run that can affect what it learns, apart from the seed."""
    return {
        name: value
        for name, value in run.settings.items()
        if name not in _IGNORED_FIELDS and not name.startswith("test")
    }


def _common_settings(runs: Sequence[FinishedRun]) -> dict[str, Any]:
    """The settings on which all these runs agree."""
    return {
        name: value
        for name, value in _settings(runs[0]).items()
        if all(run.settings.get(name, value) == value for run in runs)
    }
