"""The result of judging a policy from logs: estimates with their intervals, and warnings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from coach.console.formats import counted, number

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ReturnEstimate:
    """A mean return, and a 95% interval for the chance in which episodes were logged."""

    value: float
    """The estimate, in the dataset's rewards."""
    low: float | None
    """The interval's lower end. It is None where too few episodes carry the estimate."""
    high: float | None
    """The interval's upper end, or None."""


def jackknife(value: float, without_each_group: Sequence[float | None]) -> ReturnEstimate:
    """Give an estimate its interval, from how it moves when one group of episodes is left out."""
    from scipy.special import stdtrit

    count = len(without_each_group)
    if count < 2 or None in without_each_group:
        return ReturnEstimate(value, None, None)
    error = np.sqrt((count - 1) * np.var(np.array(without_each_group)))
    margin = float(stdtrit(count - 1, 0.975) * error)
    return ReturnEstimate(value, value - margin, value + margin)


@dataclass(frozen=True)
class Judgement:
    """What logs say of a policy. Each estimate is of the same return, in the logs' rewards."""

    fitted_q: ReturnEstimate
    """The policy's return by fitted Q evaluation."""
    model_based: ReturnEstimate | None
    """The policy's return in learned dynamics models. If it is None, `notes` say why."""
    importance_sampling: ReturnEstimate | None
    """The same by weighted importance sampling. If it is None, `notes` or `warnings` say why."""
    doubly_robust: ReturnEstimate | None
    """Fitted Q evaluation, corrected by importance sampling; or None."""
    logged: ReturnEstimate | None
    """The return that the logged policy earned. It is None if the logs end before the horizon."""
    effective_sample_size: float | None
    """How many episodes the importance weights are worth, at the step where that is fewest."""
    unsupported_share: float
    """The share of the policy's steps that no logged step resembles."""
    episodes: int
    """How many episodes were used."""
    steps: int
    """How many steps they have."""
    horizon: int
    """The most steps that a return counts."""
    discount: float
    """The discount of the returns."""
    warnings: tuple[str, ...]
    """Reasons to distrust the estimates."""
    notes: tuple[str, ...]
    """Which data was used, and why an estimate is missing."""

    def to_json(self) -> dict[str, Any]:
        """The fields as plain data, as `coach judge --json` prints them."""
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """The table of estimates, then the notes and the warnings."""
        kind = "Return" if self.discount == 1 else f"Return at a discount of {self.discount:g}"
        lines = [
            f"{kind} in up to {counted(self.horizon, 'step')}, from "
            f"{counted(self.episodes, 'episode')} with {counted(self.steps, 'step')}:",
            f"{'':32}{'Estimate':>10}   95% interval",
        ]
        estimates = {
            "The logged policy": self.logged,
            "Fitted Q evaluation": self.fitted_q,
            "Model-based": self.model_based,
            "Weighted importance sampling": self.importance_sampling,
            "Doubly robust": self.doubly_robust,
        }
        for name, estimate in estimates.items():
            if estimate is not None:
                interval = f"{number(estimate.low)} to {number(estimate.high)}"
                shown = "-" if estimate.low is None else interval
                lines.append(f"  {name:30}{number(estimate.value):>10}   {shown}")
        lines.append("The intervals cover chance in the logs, and not an estimator's bias.")
        lines.append(f"Steps of the policy outside the data: {self.unsupported_share:.0%}.")
        if self.effective_sample_size is not None:
            lines.append(f"Effective sample size: {self.effective_sample_size:,.1f} episodes.")
        return [*lines, *self.notes, *(f"Warning: {each}" for each in self.warnings)]
