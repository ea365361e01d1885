"""`coach.drive`: what a driver scores on a benchmark's routes."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from coach.benchmark.drivers import DriverLike, choose_driver
from coach.benchmark.episodes import TrialSetup, play_trials
from coach.benchmark.report import ALL, DrivingReport, RouteResult, mean_scores
from coach.benchmark.suite import Suite, SuiteChoice, load_suite
from coach.benchmark.workers import TrialWorkers
from coach.catalog import PresetLike
from coach.console.console import Console
from coach.console.formats import counted, duration
from coach.console.heartbeat import PhaseStatus
from coach.errors import InputError, require_whole
from coach.jobs.job_process import BYTES_FOR_A_PROCESS
from coach.parameters.validation import validate
from coach.resources import require_memory
from coach.runs.folder import PathLike
from coach.workers.env_groups import find_simulator

MAX_WORKERS = 256


def drive(
    driver: DriverLike,
    suite: PathLike,
    *,
    levels: PathLike | Sequence[PathLike] = (),
    tasks: str | Sequence[str] = (),
    weathers: str | Sequence[str] = (),
    routes: int | None = None,
    seed: int = 0,
    workers: int = 1,
    checkpoint: str = "latest",
    preset: PresetLike | None = None,
    wrappers: Sequence[Callable[..., Any]] = (),
    maps: PathLike | None = None,
    rules: str | None = None,
    films: PathLike | None = None,
) -> DrivingReport:
    """Score a driver on CoRL 2017, NoCrash or a Leaderboard route file, as `coach drive` does.

    Args:
        driver: a run's folder, `'autopilot'`, a function from a raw observation to an action, or
            a `Player`, which is also told when an episode begins.
        suite: `'corl2017'`, `'nocrash'`, or the path of a route file.
        levels: only these towns or OpenDRIVE files.
        tasks: only these of the suite's tasks.
        weathers: only these, by CARLA's names or ids, or `'training'` or `'test'`.
        routes: how many routes in each town. By default 25, or all of a route file's.
        seed: of the traffic. The routes are the same for every seed.
        workers: processes that drive side by side, each with its own server if there are servers.
        checkpoint: a run's `'latest'` or `'best'` weights.
        preset: gives `env`, such as the inputs and the servers. By default it is the run's, or
            else `Carla` with its defaults.
        wrappers: applied after the preset's `env.wrappers`, for example to disturb an input.
        maps: a folder with an OpenDRIVE file for each town of a route file, as `Town01.xodr`.
        rules: `'1.0'`, `'2.0'` or `'2.1'`: the Leaderboard whose penalties give the driving score.
            By default 2.1, or 1.0 for a route file in that format.
        films: a new or empty folder, for an MP4 of each failure.

    Raises:
        InputError: if the run, the suite or an argument is refused.
        RunError: if the simulator fails more often on one route than `max_worker_restarts` allows.
    """
    seed = require_whole("seed", seed, 0, 2**63)
    workers = require_whole("workers", workers, 1, MAX_WORKERS)
    if not isinstance(wrappers, list | tuple):
        raise InputError(f"wrappers must be a list, not {type(wrappers).__name__}.")
    choice = SuiteChoice(
        name=str(suite),
        levels=_texts(levels),
        tasks=_texts(tasks),
        weathers=_texts(weathers),
        routes=routes,
        seed=seed,
        maps=None if maps is None else str(maps),
        rules=None if rules is None else str(rules),
    )
    chosen = choose_driver(driver, checkpoint, preset)
    chosen.preset.env.wrappers = [*chosen.preset.env.wrappers, *wrappers]
    loaded = load_suite(choice, validate(chosen.preset).env)
    loaded.prepare(chosen.preset.env, needs_pictures=chosen.observes or films is not None)
    checked = validate(chosen.preset)

    workers = min(workers, len(loaded.trials))
    simulator = find_simulator(checked.env)
    simulator.require(workers)
    simulator.require_locally(workers)
    if chosen.is_run and workers > 1:
        needs = f"{workers} workers, each with its own copy of the policy, need"
        require_memory(int(workers * BYTES_FOR_A_PROCESS / 2), "Use fewer workers.", needs)
    setup = TrialSetup(loaded, checked.env, chosen.player, _film_folder(films))

    console = Console()
    results: dict[int, RouteResult] = {}

    def describe(seconds: float) -> PhaseStatus:
        done = f"{len(results):,} of {counted(len(loaded.trials), 'episode')}"
        return PhaseStatus(
            f"Driven {done} ({duration(seconds)})", len(results) / len(loaded.trials)
        )

    with console.showing_phases(), console.showing_progress(describe):
        if workers > 1 or simulator.needs_process or chosen.is_run:
            TrialWorkers(setup, workers, checked, results, console.warn).run()
        else:
            results.update(play_trials(setup, 0, range(len(loaded.trials)), lambda: None))
    episodes = tuple(results[number] for number in sorted(results))
    return _report(loaded, episodes, chosen.player.name, simulator.name, choice.seed)


def _report(
    suite: Suite, episodes: tuple[RouteResult, ...], driver: str, simulator: str, seed: int
) -> DrivingReport:
    groups: dict[tuple[str, str, str], list[RouteResult]] = {}
    for episode in episodes:
        groups.setdefault((episode.town, episode.task, episode.weather_set), []).append(episode)
    rows = [mean_scores(key, group, suite.rates_per_km(group)) for key, group in groups.items()]
    return DrivingReport(
        suite=suite.name,
        driver=driver,
        simulator=simulator,
        rules=suite.rules,
        seed=seed,
        total=mean_scores((ALL, ALL, ALL), episodes, suite.rates_per_km(episodes)),
        rows=tuple(rows),
        episodes=episodes,
        unstaged_scenarios=suite.unstaged_scenarios,
        notes=tuple(suite.notes),
    )


def _texts(values: object) -> tuple[str, ...]:
    """One value or several, as texts, each only once."""
    if isinstance(values, str) or not isinstance(values, Sequence):
        values = [values]
    return tuple(dict.fromkeys(map(str, values)))


def _film_folder(name: PathLike | None) -> Path | None:
    """Make the folder. One with files in it is refused, so that no film is of an earlier drive."""
    if name is None:
        return None
    folder = Path(name).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_fit = os.access(folder, os.W_OK) and not any(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot keep films in {name}: {error.strerror}.") from error
    if not is_fit:
        raise InputError(f"The films need a new or empty folder to write to, and {name} is none.")
    return folder
