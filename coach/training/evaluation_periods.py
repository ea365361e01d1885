"""When training evaluates."""

from coach.parameters import Preset
from coach.runs.counters import Counters, Period

DEFAULT_STEPS_BETWEEN_EVALUATIONS = 10_000


class EvaluationPeriods:
    def __init__(self, preset: Preset, counters: Counters) -> None:
        every = {
            "steps": _steps_between_evaluations(preset, counters.is_online),
            "episodes": counters.is_online and preset.evaluate_every_x_episodes,
            "updates": preset.evaluate_every_x_training_iterations,
        }
        self._counters = counters
        self._periods = {
            name: Period(each, getattr(counters, name)) for name, each in every.items() if each
        }

    def is_due(self) -> bool:
        is_due = False
        for name, period in self._periods.items():
            is_due |= period.is_due(getattr(self._counters, name))
        return is_due


def _steps_between_evaluations(preset: Preset, plays: bool) -> int:
    has_period = (
        preset.evaluate_every_x_steps
        or preset.evaluate_every_x_training_iterations
        or (plays and preset.evaluate_every_x_episodes != Preset.evaluate_every_x_episodes)
    )
    if has_period or preset.stop_at_return is None:
        return preset.evaluate_every_x_steps
    tenth = (preset.num_env_steps or 0) // 10
    return min(tenth, DEFAULT_STEPS_BETWEEN_EVALUATIONS) or DEFAULT_STEPS_BETWEEN_EVALUATIONS
