"""What an evaluation is judged by: its return, or an entry of `info`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from coach.errors import did_you_mean
from coach.runs.episode_info import INFO_PREFIX

RETURN = "return"


@dataclass(frozen=True)
class EvaluationMetric:
    """A preset's `evaluation_metric`. Its value for an evaluation is called the score."""

    column: str = RETURN
    """Its name in the logs: `return` or `info/NAME`."""
    lower_is_better: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `return`, `NAME` or `info/NAME`, each with `min:` or `max:` in front or without."""
        lower_is_better = text.startswith("min:")
        name = text.removeprefix("min:" if lower_is_better else "max:").strip()
        if name != RETURN and not name.startswith(INFO_PREFIX):
            name = INFO_PREFIX + name
        return cls(name, lower_is_better)

    def __str__(self) -> str:
        """The text that `parse` turns into this metric."""
        return f"min:{self.column}" if self.lower_is_better else self.column

    @property
    def is_return(self) -> bool:
        return self.column == RETURN

    @property
    def name(self) -> str:
        """`return`, or the key in `info`."""
        return self.column.removeprefix(INFO_PREFIX)

    @property
    def label(self) -> str:
        """Its name for a table or a plot."""
        return f"{self.name} (lower is better)" if self.lower_is_better else self.name

    @property
    def sign(self) -> int:
        """Multiply scores by this, and higher is better."""
        return -1 if self.lower_is_better else 1

    def is_entry(self, name: str) -> bool:
        """Whether the metric is this entry of `info`."""
        return self.column == INFO_PREFIX + name

    def score(self, mean_return: float | None, info: Mapping[str, float]) -> float | None:
        """The score of episodes with this mean return and mean `info`. None if they lack it."""
        return mean_return if self.is_return else info.get(self.name)

    def reaches(self, score: float | None, goal: float) -> bool:
        """Whether `score` is as good as `goal`, or better."""
        return score is not None and self.sign * score >= self.sign * goal

    def goal(self, threshold: float) -> str:
        """A threshold in words, as in `a mean cost of 5 or less`."""
        return (
            f"a mean {self.name} of {threshold:g} or {'less' if self.lower_is_better else 'more'}"
        )

    def why_unknown(self, info_names: Iterable[str]) -> str | None:
        """A message for the user if the metric is neither the return nor one of these entries."""
        names = sorted(info_names)
        if self.is_return or self.name in names:
            return None
        return (
            f"The metric is {self.name!r}, but no episode has ended with that in its info."
            f"{did_you_mean(self.name, names)} Available: {', '.join([RETURN, *names])}."
        )
