"""Measuring where a run's time goes."""

import time
from collections import defaultdict
from typing import Self

from coach.runs.counters import Counters

PHASES = {
    "acting": "the network and the exploration",
    "simulating": "stepping and preprocessing, or waiting for the workers to",
    "storing": "rewards, the rollout or replay, and finished episodes",
    "learning": "drawing batches, targets and updates",
    "saving": "checkpoints",
    "reporting": "progress",
}
_ADVICE = {
    "acting": "More environments share each call to the network: raise -n or env.envs_per_worker.",
    "simulating": "More workers help while there are cores for them: raise -n.",
    "learning": "A smaller network, fewer epochs or updates, or a GPU would help.",
}


class Stopwatch:
    """Adds up the time of each of the loop's phases, and of all of them in `counters.seconds`.

    It begins paused, and pauses at the end of a `with` block.
    """

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._began = 0.0
        self.phase: str | None = None
        """The one that is being timed, or None in a pause."""
        self.seconds: dict[str, float] = defaultdict(float)

    def start(self, phase: str | None) -> float:
        """End the current phase and begin another. Returns the seconds of the one that ended."""
        now = time.perf_counter()
        taken = now - self._began
        if self.phase is not None:
            self.seconds[self.phase] += taken
            self._counters.seconds += taken
        self._began = now
        self.phase = phase
        return taken

    def pause(self) -> None:
        self.start(None)

    def exclude(self, seconds: float) -> None:
        """Leave this much of the current phase uncounted."""
        self._began += seconds

    @property
    def seconds_in_phase(self) -> float:
        return time.perf_counter() - self._began

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.pause()


def report(seconds: dict[str, float], steps: int, unit: str) -> str:
    """A table of the phases' times, and advice on the largest. `unit` is a plural."""
    total = sum(seconds.values()) or 1.0
    heading = f"µs for each {unit.removesuffix('s')}"
    lines = [f"{'':10}  {'share':>5}  {heading:>18}"]
    for phase, meaning in PHASES.items():
        if taken := seconds.get(phase):
            microseconds = 1e6 * taken / max(steps, 1)
            lines.append(f"{phase:10}  {taken / total:5.0%}  {microseconds:18,.1f}  {meaning}")
    largest = max(seconds, key=lambda phase: seconds[phase], default="")
    if largest in _ADVICE:
        lines.append(_ADVICE[largest])
    return "\n".join(lines)
