"""What `coach compare` and `coach sweep` share: flags, training on seeds, and the report."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coach.cli.executors import add_cluster_flag, add_cores_flag
from coach.cli.parsing import Parser, number, whole_number
from coach.cli.preset_flags import (
    add_accept_flag,
    add_agent_flag,
    add_change_flags,
    add_metric_flag,
)
from coach.cli.run_table import RunTable, score_column
from coach.console import formats
from coach.errors import RunError
from coach.jobs import Executor
from coach.jobs.training_job import RunJob
from coach.parameters import Preset
from coach.runs.files import write_json
from coach.studies.finished_runs import FinishedRun
from coach.studies.seed_jobs import seed_folder, unfinished_jobs

if TYPE_CHECKING:
    from coach.studies.comparison import Comparison

DEFAULT_SEEDS = 5
TRAINING_FLAGS = (
    "steps",
    "seconds",
    "num_workers",
    "level",
    "agent_type",
    "custom_parameter",
    "seed",
    "accept_unsupported",
)


def add_training_flags(parser: Parser) -> None:
    # fmt: off
    add = parser.add_argument
    add("--steps", type=whole_number, metavar="N", help="environment steps in each run")
    add("--seconds", type=number, metavar="S", help="seconds of training in each run")
    add("-n", "--num_workers", type=whole_number, metavar="N", help="workers in each run")
    add_agent_flag(add)
    add_change_flags(add, "evaluation_episodes=20")
    add_metric_flag(add)
    add_accept_flag(add)
    add("--seed", type=whole_number, metavar="N", help="the first seed (default: 0)")
    add_cores_flag(parser)
    add_cluster_flag(parser, "the runs")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-e", "--experiment_name", metavar="NAME", help="make a new folder in experiments/NAME")
    add("-ep", "--experiment_path", metavar="FOLDER", help="use this new or empty folder")
    # fmt: on


def progress_columns(presets: Iterable[Preset]) -> dict[str, str]:
    return score_column(presets) | {"Steps": ">10", "Time": ">7"}


def progress_cells(run: RunJob) -> list[str]:
    """A run's entries for `progress_columns`."""
    latest = run.status.latest_score
    return [formats.number(latest), f"{run.status.steps:,}", formats.duration(run.seconds)]


def ending(run: RunJob) -> tuple[str, str | None]:
    """A word for how a run ended, and the details if it failed."""
    if run.failure:
        return "FAILED", f"{run.failure}\nRun folder: {run.folder}"
    return "done", None


def train_on_seeds(
    presets: dict[str, tuple[Preset, Path]],
    seeds: Sequence[int],
    executor: Executor,
    flags: Namespace,
) -> tuple[dict[str, list[FinishedRun]], list[str]]:
    """Train each preset on each seed, skipping runs that have already finished.

    Args:
        presets: by name, a preset and the folder for its runs.
        seeds: the seeds that every preset is trained on.
        executor: where the runs go.
        flags: the command's flags.

    Returns:
        The finished runs of each name, and the folders of the runs that failed.
    """
    columns = {"Preset": f"<{max(6, *map(len, presets))}", "Seed": ">7"}
    columns |= progress_columns(preset for preset, _ in presets.values())
    table = RunTable(columns, seed_cells, ending, flags.verbose)
    jobs = [
        job
        for seed in seeds
        for name, (preset, folder) in presets.items()
        for job in unfinished_jobs(name, preset, [seed], folder, table)
    ]
    with table:
        executor.run(jobs)
    failed = [job.folder for job in jobs if job.failure]
    runs = {}
    for name, (_, folder) in presets.items():
        run_folders = [seed_folder(folder, seed) for seed in seeds]
        runs[name] = [FinishedRun.read(each) for each in run_folders if each not in failed]
        if not runs[name]:
            raise RunError(f"Every run of {name} failed, so there is nothing to compare.")
    return runs, [str(folder) for folder in failed]


def seed_cells(run: RunJob) -> list[str]:
    return [run.label, str(run.preset.seed), *progress_cells(run)]


def report(comparison: "Comparison", failed: list[str], folder: Path) -> dict[str, Any]:
    """Print the comparison, save it in `folder` as JSON and as a plot, and return the JSON."""
    from coach.studies.plots import draw_comparison

    plot = folder / "comparison.png"
    draw_comparison(comparison, plot)
    data = comparison.as_data() | {"failed_runs": failed, "plot": str(plot.resolve())}
    write_json(folder / "comparison.json", data)
    print(f"\n{comparison}")
    if failed:
        print(
            f"Warning: Runs that failed are left out, which flatters their preset: {len(failed)}."
        )
    print(f"\nPlot: {plot}")
    return data
