"""The logs that grow as a run goes: episodes, evaluations and learning signals."""

import json
import math
import statistics
from contextlib import suppress
from pathlib import Path

from coach.errors import RunError
from coach.parameters import VisualizationParameters
from coach.runs.logs import Events, Log, cut
from coach.state import Stateful
from coach.training.counters import Counters, Period

EPISODES, EVALUATIONS, SIGNALS = "episodes.csv", "evaluations.csv", "signals.jsonl"
_BETWEEN_SIGNALS = {"steps": 1000, "updates": 50}


class History(Stateful):
    """Appends to a run's logs."""

    checkpoint_fields = {
        "pending": "_pending",
        "signal_lines": "_signal_lines",
        "signal_periods": "_signal_periods",
    }

    def __init__(self, folder: Path, shown: VisualizationParameters, counters: Counters) -> None:
        self._folder, self._shown, self._counters = folder, shown, counters
        self._logs: list[Log] = []
        self._episodes: Log | None = None
        self._events: Events | None = None
        self._pending: dict[str, list[float]] = {}
        self._signal_lines = self._signal_periods = 0

    def open(self) -> None:
        """What the logs hold past the checkpoint is from a lost stretch, and goes."""
        folder, shown, now = self._folder, self._shown, self._counters
        cut(folder / EPISODES, lambda _, line: int(line.partition(b",")[0]) <= now.episodes)
        cut(folder / EVALUATIONS, lambda _, line: int(line.partition(b",")[0]) <= now.evaluations)
        cut(folder / SIGNALS, lambda index, _: index < self._signal_lines)
        if shown.dump_csv:
            self._flush_period = Period(shown.dump_signals_to_csv_every_x_episodes, now.episodes)
            self._episodes = self._open(EPISODES, "episode,env_steps,return,length,seconds,env")
        self._evaluations = self._open(
            EVALUATIONS, "evaluation,env_steps,return,std,episodes,updates,seconds"
        )
        self._signals = self._open(SIGNALS)
        if shown.tensorboard:
            self._events = Events(folder / "tensorboard", now.steps)
            self._logs.append(self._events)

    def _open(self, name: str, header: str = "") -> Log:
        self._logs.append(log := Log(self._folder / name))
        if header and log.is_new:
            log.row(header)
        return log

    def episode(self, env: int, total_reward: float, length: int) -> None:
        now = self._counters
        if self._episodes:
            row = now.episodes, now.env_steps, total_reward, length, round(now.seconds, 3), env
            self._episodes.row(*row, flush=self._flush_period.is_due(now.episodes))
        self._plot("episode", {"return": total_reward, "length": length})

    def evaluation(self, returns: list[float]) -> None:
        mean, now = statistics.fmean(returns), self._counters
        row = now.evaluations, now.env_steps, mean, statistics.pstdev(returns), len(returns)
        self._evaluations.row(*row, now.updates, round(now.seconds, 3))
        self._plot("evaluation", {"return": mean})

    def signals(self, signals: dict[str, float]) -> None:
        pending, now = self._pending, self._counters
        for name, value in signals.items():
            pending.setdefault(name, []).append(value)
        if (periods := now.steps // _BETWEEN_SIGNALS[now.unit]) != self._signal_periods:
            self._signal_periods = periods
            self._write_signals()

    def _write_signals(self) -> None:
        means = {name: sum(values) / len(values) for name, values in self._pending.items()}
        means = {name: mean for name, mean in means.items() if math.isfinite(mean)}
        self._pending.clear()
        if means:
            now = self._counters
            place = {
                "env_steps": now.env_steps,
                "updates": now.updates,
                "seconds": round(now.seconds, 3),
            }
            self._signals.row(json.dumps(place | means))
            self._signal_lines += 1
            self._plot("learning", means)

    def _plot(self, group: str, values: dict[str, float]) -> None:
        if self._events:
            self._events.plot(self._counters.steps, group, values)

    def sync(self) -> None:
        """Before a checkpoint."""
        for log in self._logs:
            log.sync()

    def close(self) -> None:
        """The last signals come after the last checkpoint, so a resumed run takes them back."""
        if hasattr(self, "_signals"):
            with suppress(RunError):
                self._write_signals()
        for log in self._logs:
            log.close()
