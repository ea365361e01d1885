"""Where a run's time goes."""

import time
from collections import defaultdict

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
    """Each lap gives the time since the one before to a phase, and to the run's seconds."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self.seconds: dict[str, float] = defaultdict(float)
        self.restart()

    def restart(self) -> None:
        self._last = time.perf_counter()

    def lap(self, phase: str, less: float = 0.0) -> float:
        """`less` is time within the lap that does not count."""
        now = time.perf_counter()
        taken, self._last = now - self._last - less, now
        self.seconds[phase] += taken
        self._counters.seconds += taken
        return taken


def report(seconds: dict[str, float], steps: int, unit: str) -> str:
    """A table of the phases, and what to do about the largest."""
    total = sum(seconds.values()) or 1.0
    lines = [f"{'':10}  {'share':>5}  {'µs for each ' + unit.removesuffix('s'):>18}"]
    for phase, meaning in PHASES.items():
        if taken := seconds.get(phase):
            each = 1e6 * taken / max(steps, 1)
            lines.append(f"{phase:10}  {taken / total:5.0%}  {each:18,.1f}  {meaning}")
    largest = max(seconds, key=seconds.__getitem__, default="")
    return "\n".join([*lines, _ADVICE.get(largest, "")]).rstrip()
