"""Coach's final policies beside published scores.

    python benchmarks/scores.py                    # every run that the data file lacks
    python benchmarks/scores.py 'Pendulum_*'       # only those rows
    python benchmarks/scores.py --report           # the table and the curves, without training
    python benchmarks/scores.py Pendulum_SAC_Zoo --tune -cp learning_rate=1e-3

Each final run goes into docs/scores.json as it ends, so the script can be stopped and started
again. A row starts anew when its preset has changed, or with --again; its earlier runs stay in
the file, but not on the page. --tune uses other seeds, and records nothing.
"""

import argparse
import copy
import hashlib
import json
import math
import statistics
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from page import DOCS, publish, table

from coach import Preset
from coach.catalog import find_preset
from coach.cli import study_commands
from coach.cli.run_table import RunTable
from coach.console.formats import duration, number
from coach.jobs import LocalExecutor
from coach.jobs.training_job import RunJob, prepare
from coach.parameters.origins import changed_fields, flat_values
from coach.parameters.overrides import apply_overrides
from coach.parameters.stored import store
from coach.runs.files import replacing
from coach.runs.folder import Destination
from coach.studies.finished_runs import FinishedRun
from coach.studies.plots import draw_band, learning_curve
from coach.visualization.learning_curve import new_figure

FORMAT_VERSION = 1
FINAL_SEEDS = (1001, 1002, 1003, 1004, 1005)
TUNING_SEEDS = (1, 2, 3, 4, 5)
REACHED = "reached"


@dataclass(frozen=True)
class Row:
    task: str
    agent: str
    preset: str
    budget: int
    published: float
    source: str
    episodes: int = 100
    workers: int = 1
    make: Callable[[], Preset] | None = None
    """Makes the preset, where `preset` is only the row's name."""


# fmt: off
ROWS = [
    Row("CartPole-v1", "ClippedPPO", "CartPole_ClippedPPO_Zoo", 100_000, 500, "RL Zoo"),
    Row("CartPole-v1", "DQN", "CartPole_DQN_Zoo", 50_000, 500, "RL Zoo"),
    Row("CartPole-v1", "QR-DQN", "CartPole_QRDQN_Zoo", 50_000, 500, "RL Zoo"),
    Row("Acrobot-v1", "ClippedPPO", "Acrobot_ClippedPPO_Zoo", 1_000_000, -74, "RL Zoo"),
    Row("Acrobot-v1", "DQN", "Acrobot_DQN_Zoo", 100_000, -77, "RL Zoo"),
    Row("MountainCar-v0", "DQN", "MountainCar_DQN_Zoo", 120_000, -101, "RL Zoo"),
    Row("Pendulum-v1", "DDPG", "Pendulum_DDPG_Zoo", 20_000, -152, "RL Zoo"),
    Row("Pendulum-v1", "TD3", "Pendulum_TD3_Zoo", 20_000, -152, "RL Zoo"),
    Row("Pendulum-v1", "SAC", "Pendulum_SAC_Zoo", 20_000, -157, "RL Zoo"),
    Row("LunarLander-v3", "ClippedPPO", "LunarLander_ClippedPPO", 1_000_000, 242, "RL Zoo, v2"),
    Row("BipedalWalker-v3", "ClippedPPO", "BipedalWalker_ClippedPPO_Zoo", 5_000_000, 288, "RL Zoo"),
    Row("Hopper-v5", "ClippedPPO", "Hopper_ClippedPPO", 1_000_000, 2410, "RL Zoo, v3"),
    Row("HalfCheetah-v5", "SAC", "HalfCheetah_SAC", 1_000_000, 9535, "RL Zoo, v3"),
    Row("ViZDoom basic", "A3C", "Doom_Basic_A3C", 200_000, 77, "Sample Factory", 20, 2),
    Row("ViZDoom basic", "DQN", "Doom_Basic_DQN", 200_000, 77, "Sample Factory", 20),
    Row("ViZDoom health gathering", "DFP", "Doom_Health_DFP", 500_000, 2100, "Intel's Coach", 20),
    Row("Pong", "ClippedPPO", "Pong_ClippedPPO", 4_000_000, 21, "RL Zoo, 10M steps", 20),
]
# fmt: on


def seeds_for(seconds: float) -> int:
    """How many seeds a row gets, given how long its first run took."""
    if seconds < 3 * 60:
        return 5
    if seconds < 15 * 60:
        return 3
    return 1


def preset_of(row: Row, flags: argparse.Namespace) -> Preset:
    """Only the last weights are evaluated. A preset may ask for less than the row's budget."""
    preset = row.make() if row.make else find_preset(row.preset)
    preset.num_env_steps = min(preset.num_env_steps or row.budget, row.budget)
    preset.num_threads = row.workers
    preset.evaluation_episodes, preset.evaluate_every_x_steps = row.episodes, 0
    preset.visualization.dump_gifs = False
    for text in flags.custom_parameter:
        apply_overrides(preset, text)
    return preset


def settings_of(preset: Preset) -> str:
    """A digest of what a run depends on, so without the settings of the preset's test."""
    values = flat_values(preset)
    changed = {name: values[name] for name in changed_fields(preset) if not name.startswith("test")}
    text = json.dumps([store(preset)["preset_classes"], changed], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Scores:
    """The data file. For each preset it has a list of tries, of which the last one counts."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self.tries = self._read()
        self._open: dict[str, dict[str, Any]] = {}
        """For each preset, the try that this script adds to."""

    def _read(self) -> dict[str, Any]:
        has_data = self._file and self._file.exists()
        return json.loads(self._file.read_bytes())["tries"] if has_data else {}

    def begin(self, row: Row, preset: Preset, again: bool) -> None:
        """Go on with the row's last try, or open a new one."""
        settings = settings_of(preset)
        tries = self.of(row.preset)
        goes_on = tries and tries[-1]["settings"] == settings and not again
        new = {"settings": settings, "steps": preset.num_env_steps, "runs": []}
        self._open[row.preset] = tries[-1] if goes_on else new

    def runs(self, row: Row) -> list[dict[str, Any]]:
        return self._open[row.preset]["runs"]

    def of(self, preset: str) -> list[dict[str, Any]]:
        return self.tries.get(preset, [])

    def add(self, preset: str, run: dict[str, Any]) -> None:
        """The file is read again first, since a second script may have added to it."""
        self.tries = self._read() if self._file else self.tries
        tries, mine = self.tries.setdefault(preset, []), self._open[preset]
        if not mine["runs"]:
            tries.append(mine)
        mine = [each for each in tries if each["settings"] == mine["settings"]][-1]
        mine["runs"].append(run)
        self._open[preset] = mine
        if self._file:
            tries = dict(sorted(self.tries.items()))
            text = json.dumps({"format_version": FORMAT_VERSION, "tries": tries})
            with replacing(self._file) as file:
                file.write(text.replace('{"seed"', '\n{"seed"').encode() + b"\n")


@dataclass(eq=False)
class Scored(RunJob):
    scores: Any = None

    def conclude(self) -> None:
        record = {"seed": self.preset.seed, "seconds": round(self.seconds), "return": None}
        record["threads"] = self.preset.learner_threads
        if self.failure:
            record["failure"] = self.failure.splitlines()[-1]
        else:
            curve = learning_curve(FinishedRun.read(self.folder), self.preset.num_env_steps)
            record["return"] = round(self.summary["evaluation_return"], 2)
            if (success := self.summary["evaluation_info"].get("is_success")) is not None:
                record["success"] = round(success, 3)
            record["curve"] = [None if math.isnan(y) else float(f"{y:.4g}") for y in curve]
        self.scores.add(self.label, record)


def train(rows: list[Row], scores: Scores, flags: argparse.Namespace) -> None:
    """First one run of each row, whose time says how many seeds it gets; then the others."""
    seeds = TUNING_SEEDS if flags.tune else FINAL_SEEDS
    presets = {row: preset_of(row, flags) for row in rows}
    for row in rows:
        scores.begin(row, presets[row], flags.again)
    columns = {"Preset": "<28", "Seed": ">4"} | study_commands.progress_columns(presets.values())
    watcher = RunTable(columns, study_commands.seed_cells, study_commands.ending)
    prepare(presets.values(), watcher)

    def missing(row: Row) -> list[Scored]:
        runs = scores.runs(row)
        count = flags.seeds or seeds_due(runs, seeds)
        where = Destination.named(f"scores/{row.preset}")
        jobs = []
        for seed in sorted({*seeds[:count]} - {run["seed"] for run in runs}):
            preset = copy.deepcopy(presets[row])
            preset.seed, preset.learner_threads = seed, flags.threads
            jobs.append(Scored(row.preset, preset, where, watcher, scores))
        return jobs

    with closing(LocalExecutor(flags.cores)) as executor, watcher:
        for _ in range(2):
            executor.run([job for row in rows for job in missing(row)])


def each_seed(runs: list[dict[str, Any]]) -> str:
    ordered = sorted(runs, key=lambda run: run["seed"])
    return "; ".join(
        "failed" if run["return"] is None else number(run["return"]) for run in ordered
    )


def seeds_due(runs: list[dict[str, Any]], seeds: tuple[int, ...]) -> int:
    first = next((run for run in runs if run["seed"] == seeds[0]), None)
    return seeds_for(first["seconds"]) if first else 1


def comparison(row: Row, last: dict[str, Any], flags: argparse.Namespace) -> str:
    """How the mean of a row's runs stands against its published score."""
    runs = last["runs"]
    if any(run["return"] is None for run in runs):
        return "a run failed"
    if last["settings"] != settings_of(preset_of(row, flags)):
        return "the preset has changed since"
    if len(runs) < (due := seeds_due(runs, FINAL_SEEDS)):
        return f"only {len(runs)} of {due} seeds"
    mean = statistics.fmean(run["return"] for run in runs)
    shortfall = (row.published - mean) / abs(row.published)
    if shortfall <= 0:
        return REACHED
    if shortfall < 0.001:
        return "**under 0.1% short**"
    return f"**{shortfall:.1%} short**"


def result(row: Row, last: dict[str, Any], flags: argparse.Namespace) -> list[str]:
    """The cells of a row that come from its runs."""
    runs = last["runs"]
    returns = [run["return"] for run in runs]
    mean = "-" if None in returns else number(statistics.fmean(returns))
    time = duration(statistics.median(run["seconds"] for run in runs))
    return [mean, each_seed(runs), comparison(row, last, flags), time]


def section(rows: list[Row], scores: Scores, flags: argparse.Namespace) -> str:
    lines = []
    for row in rows:
        tries = scores.of(row.preset)
        steps = tries[-1]["steps"] if tries else row.budget
        workers = f" -n {row.workers}" if row.workers > 1 else ""
        published = f"{number(row.published)} ({row.source})"
        facts = [row.task, f"`coach -p {row.preset}{workers}`", f"{steps:,}", published]
        lines.append(facts + (result(row, tries[-1], flags) if tries else ["not run", "", "", ""]))
    reached = sum(REACHED in line for line in lines)
    heading = ["Task", "Command", "Steps", "Published", "Mean", "Each seed", "Result", "Time"]
    summary = f"The mean reaches the published score in {reached} of {len(rows)} rows."
    return f"{summary}\n\n{table(heading, lines)}"


def draw(rows: list[Row], scores: Scores, file: Path) -> None:
    across = min(4, len(rows))
    down = math.ceil(len(rows) / across)
    figure = new_figure(figsize=(3 * across, 2.3 * down))
    for place, row in enumerate(rows, 1):
        axes, last = figure.add_subplot(down, across, place), scores.of(row.preset)[-1]
        if runs := [run for run in last["runs"] if run["return"] is not None]:
            draw_band(axes, [run["curve"] for run in runs], last["steps"])
        axes.plot([last["steps"]] * len(runs), [run["return"] for run in runs], "C1D", markersize=4)
        axes.axhline(row.published, color="gray", linestyle="--", linewidth=1)
        axes.set_title(f"{row.task}, {row.agent}", fontsize="medium")
    file.parent.mkdir(exist_ok=True)
    figure.savefig(file)


def parse(
    arguments: list[str], rows: list[Row] = ROWS, description: str = __doc__
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], metavar="PRESET", help="names or patterns of rows")
    add("--report", action="store_true", help="train nothing")
    add("--again", action="store_true", help="start these rows anew, as after a fix")
    add("--tune", action="store_true", help="use the tuning seeds, and record nothing")
    add("-cp", "--custom_parameter", action="append", default=[], help="not for published runs")
    add("--seeds", type=int, choices=range(1, 6), help="how many (default: by the first's time)")
    add("--threads", type=int, default=1, help="the learner's threads in each run")
    add("--cores", type=int, help="how many to fill")
    add("--docs", type=Path, default=DOCS, help="the folder of scores.md and its data")
    flags = parser.parse_args(arguments)
    if flags.custom_parameter and not flags.tune and flags.docs.resolve() == DOCS:
        parser.error("-cp goes only with --tune: a final run uses its preset as it is shipped")
    for pattern in flags.patterns:
        if not any(fnmatchcase(row.preset, pattern) for row in rows):
            parser.error(f"no row matches {pattern}: {', '.join(row.preset for row in rows)}")
    return flags


def main(arguments: list[str]) -> None:
    flags = parse(arguments)
    rows = [row for row in ROWS if any(fnmatchcase(row.preset, each) for each in flags.patterns)]
    scores = Scores(None if flags.tune else flags.docs / "scores.json")
    if not flags.report:
        train(rows, scores, flags)
    if flags.tune:
        print(section(rows, scores, flags))
        return
    text = section(ROWS, scores, flags)
    if done := [row for row in ROWS if scores.of(row.preset)]:
        draw(done, scores, flags.docs / "images" / "scores.png")
        text += "\n\n![The learning curve of each row](images/scores.png)"
    publish("scores", text, flags.docs)


if __name__ == "__main__":
    main(sys.argv[1:])
