"""Writing a run's logs: its episodes, its evaluations and the agent's metrics."""

import json
import math
import statistics
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from coach.errors import RunError
from coach.parameters import VisualizationParameters
from coach.runs.counters import ENV_STEPS, UPDATES, Counters, Period
from coach.runs.episode_info import InfoValues, info_columns
from coach.runs.folder import EPISODES, EVALUATIONS, SIGNALS
from coach.runs.log_writers import (
    CsvLogWriter,
    LogWriter,
    TensorBoardWriter,
    set_aside_if_foreign,
    truncate_log,
)
from coach.state import Stateful

STEPS_BETWEEN_METRICS = {ENV_STEPS: 1000, UPDATES: 50}
_EPISODE_COLUMNS = ("episode", "env_steps", "return", "length", "seconds", "env")
_EVALUATION_COLUMNS = ("evaluation", "env_steps", "return", "std", "episodes", "updates", "seconds")


class RunLogger(Stateful):
    """Appends to a run's logs, and to TensorBoard's if the preset asks for that."""

    checkpoint_fields = {
        "pending": "_unwritten_metrics",
        "signal_lines": "_metric_lines",
        "signal_periods": "_metric_periods",
    }

    def __init__(self, folder: Path, options: VisualizationParameters, counters: Counters) -> None:
        self._folder = folder
        self._options = options
        self._counters = counters
        self._writers: list[LogWriter] = []
        self._episodes: CsvLogWriter | None = None
        self._metrics: LogWriter | None = None
        self._tensorboard: TensorBoardWriter | None = None
        self._steps_between_metrics = STEPS_BETWEEN_METRICS[counters.unit]
        self._unwritten_metrics: dict[str, list[float]] = {}
        self._metric_lines = 0
        self._metric_periods = 0

    def open(self, warn: Callable[[str], None]) -> None:
        """Open the logs. A resumed run first removes what they hold past its checkpoint."""
        options = self._options
        counters = self._counters
        set_aside_if_foreign(self._folder / EPISODES, _EPISODE_COLUMNS, warn)
        set_aside_if_foreign(self._folder / EVALUATIONS, _EVALUATION_COLUMNS, warn)
        _keep_rows_up_to(self._folder / EPISODES, counters.episodes)
        _keep_rows_up_to(self._folder / EVALUATIONS, counters.evaluations)
        truncate_log(self._folder / SIGNALS, lambda index, _: index < self._metric_lines)
        if options.dump_csv:
            episodes_between_flushes = options.dump_signals_to_csv_every_x_episodes
            self._flush_period = Period(episodes_between_flushes, counters.episodes)
            self._episodes = CsvLogWriter(self._folder / EPISODES, _EPISODE_COLUMNS)
            self._writers.append(self._episodes)
        self._evaluations = CsvLogWriter(self._folder / EVALUATIONS, _EVALUATION_COLUMNS)
        self._writers.append(self._evaluations)
        self._metrics = LogWriter(self._folder / SIGNALS)
        self._writers.append(self._metrics)
        if options.tensorboard:
            self._tensorboard = TensorBoardWriter(self._folder / "tensorboard", counters.steps)
            self._writers.append(self._tensorboard)

    def log_episode(self, env: int, episode_return: float, length: int, info: InfoValues) -> None:
        counters = self._counters
        results = {"return": episode_return, "length": length} | info_columns(info)
        if self._episodes:
            position = {
                "episode": counters.episodes,
                "env_steps": counters.env_steps,
                "seconds": round(counters.seconds, 3),
                "env": env,
            }
            flush = self._flush_period.is_due(counters.episodes)
            self._episodes.write_row(position | results, flush=flush)
        self._plot("episode", results)

    def log_evaluation(self, returns: list[float], info: InfoValues) -> None:
        """Log the returns of an evaluation's episodes, and the means of their `info`."""
        counters = self._counters
        results = {"return": statistics.fmean(returns)} | info_columns(info)
        details = {
            "evaluation": counters.evaluations,
            "env_steps": counters.env_steps,
            "std": statistics.pstdev(returns),
            "episodes": len(returns),
            "updates": counters.updates,
            "seconds": round(counters.seconds, 3),
        }
        self._evaluations.write_row(details | results)
        self._plot("evaluation", results)

    def log_metrics(self, metrics: dict[str, float]) -> None:
        """Gather an update's metrics. Their means are written once in each period."""
        for name, value in metrics.items():
            self._unwritten_metrics.setdefault(name, []).append(value)
        periods = self._counters.steps // self._steps_between_metrics
        if periods != self._metric_periods:
            self._metric_periods = periods
            self._write_metrics()

    def _write_metrics(self) -> None:
        means = {name: sum(each) / len(each) for name, each in self._unwritten_metrics.items()}
        means = {name: mean for name, mean in means.items() if math.isfinite(mean)}
        self._unwritten_metrics.clear()
        if means and self._metrics:
            counters = self._counters
            position = {
                "env_steps": counters.env_steps,
                "updates": counters.updates,
                "seconds": round(counters.seconds, 3),
            }
            self._metrics.write(json.dumps(position | means).encode() + b"\n")
            self._metric_lines += 1
            self._plot("learning", means)

    def _plot(self, group: str, values: dict[str, float]) -> None:
        if self._tensorboard:
            tagged = {f"{group}/{name}": value for name, value in values.items()}
            self._tensorboard.write_scalars(self._counters.steps, tagged)

    def sync(self) -> None:
        """Put the logs on the disk. Call it before writing a checkpoint."""
        for writer in self._writers:
            writer.sync()

    def close(self) -> None:
        """Write the metrics of the unfinished period, and close the logs.

        That line comes after the last checkpoint, so a resumed run removes it and goes on exactly.
        """
        with suppress(RunError):
            self._write_metrics()
        for writer in self._writers:
            writer.close()


def _keep_rows_up_to(path: Path, last: int) -> None:
    """Truncate a CSV log whose first column numbers its rows."""
    truncate_log(path, lambda _, line: int(line.partition(b",")[0]) <= last)
