"""A training run from start to end: building its parts, running the loop, and summing up."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coach.catalog import PresetLike, find_preset
from coach.console.console import Console
from coach.console.formats import counted
from coach.console.heartbeat import phase
from coach.demonstrations.reader import Demonstrations
from coach.errors import InputError, RunError
from coach.multi_agent.game_agent import GameAgent
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.counters import Budget, Counters
from coach.runs.files import locked, write_json
from coach.runs.folder import SUMMARY, Destination, PathLike, write_config
from coach.runs.history import load_history
from coach.runs.logger import RunLogger
from coach.runs.reader import SavedRun
from coach.training import messages, sizes
from coach.training.best_weights import BestWeights
from coach.training.builder import Builder, load_tensorflow
from coach.training.callback_list import CallbackList
from coach.training.callbacks import Callback, check_callbacks, preset_callbacks
from coach.training.checkpointer import Checkpointer, TrainingState
from coach.training.collector import Collector, unplayed_episodes
from coach.training.evaluation_schedule import EvaluationSchedule
from coach.training.evaluator import Evaluator
from coach.training.games import build_game_agent
from coach.training.held_out import check_evaluation_arguments
from coach.training.interrupts import Interrupts
from coach.training.loop import Trainer
from coach.training.recorder import TrainingRecorder
from coach.training.resume import ResumeState
from coach.training.stopping import StopRules
from coach.training.stopwatch import Stopwatch
from coach.training.trackers import tracking_callbacks
from coach.training.trainee import Trainee
from coach.visualization import learning_curve
from coach.workers.goals import GoalFunctions
from coach.workers.pool import EnvPool
from coach.workers.seeds import derive_seed, seed_global_generators

if TYPE_CHECKING:
    import pandas as pd

    from coach.agents import Agent


@dataclass(frozen=True)
class Run:
    """A finished run. It can be passed wherever a run folder is asked for."""

    path: Path
    """Its folder."""
    summary: dict[str, Any]
    """What its `summary.json` holds."""

    def __fspath__(self) -> str:
        return str(self.path)

    def history(self, table: str = "episodes") -> "pd.DataFrame":
        """Read one of the run's logs.

        Args:
            table: `'episodes'` of training, `'evaluations'`, or `'signals'`: the agent's metrics.
        """
        return load_history(self.path, table)


def train(
    preset: PresetLike,
    steps: int | None = None,
    seconds: float | None = None,
    workers: int | None = None,
    seed: int | None = None,
    experiment_path: PathLike | None = None,
    *,
    callbacks: Callback | Iterable[Callback] = (),
) -> Run:
    """Train a preset. An argument that is given replaces the preset's own setting.

    Args:
        preset: a shipped preset's name, `file.py:Class`, a class or an instance.
        steps: stop after this many environment steps in total.
        seconds: stop after this many seconds of training.
        workers: how many workers step environments.
        seed: makes the run repeat bit for bit.
        experiment_path: the run folder; by default a new one under `experiments/`.
        callbacks: follow the run, and can steer or stop it. They come after the preset's own.

    Raises:
        InputError: if the preset or an argument is refused.
        RunError: if the run fails.
        KeyboardInterrupt: after saving, on Ctrl-C.
    """
    chosen = find_preset(preset)
    given = {"num_env_steps": steps, "max_seconds": seconds, "num_threads": workers, "seed": seed}
    vars(chosen).update({name: value for name, value in given.items() if value is not None})
    if experiment_path is None:
        where = Destination.named(type(chosen).__name__)
    else:
        where = Destination.at(experiment_path)
    return run_preset(chosen, where, Console(bar=not chosen.eager), check_callbacks(callbacks))


def run_preset(
    preset: Preset,
    where: Destination | SavedRun,
    console: Console,
    callbacks: Sequence[Callback] = (),
) -> Run:
    """Train into a new folder, or go on with a saved run."""
    preset = validate(preset)
    sizes.check_training_limits(preset)
    name = type(preset).__name__
    callbacks = [*tracking_callbacks(preset, console), *preset_callbacks(preset), *callbacks]
    resumed = where if isinstance(where, SavedRun) else None
    with console.showing_phases():
        with phase(f"Running {name}"), ExitStack() as cleanup:
            builder = Builder(preset, console, resumed.seed if resumed else None)
            if resumed:
                cleanup.enter_context(locked(resumed.path))
                builder.follow_saved_run(resumed.stored_interface())
            start = ResumeState(preset, resumed, console)
            agent, pool, evaluator = _build_parts(builder, start, cleanup)
            if isinstance(where, Destination):
                folder = where.create()
                cleanup.enter_context(locked(folder))
            else:
                folder = where.path
            counters = start.counters
            trainer = build_trainer(
                builder, agent, pool, evaluator, counters, folder, callbacks, cleanup
            )
            messages.say_start(console, preset, agent, builder.seed, counters)
            start.restore(trainer.state)
            plans = agent.plans if isinstance(agent, GameAgent) else ()
            policies = {plan.name: plan.to_json() for plan in plans}
            write_config(
                folder, preset, pool.interface, builder.seed, start.dataset_checksum, policies
            )
            summary = _train_and_summarize(trainer, folder, builder.simulator.name)
        with phase("Drawing the learning curve"):
            learning_curve.draw_curve(folder, name, counters.unit)
    messages.say_end(console, folder, counters, summary, trainer.evaluations.metric)
    if summary["stop_reason"] == "interrupted":
        raise KeyboardInterrupt
    unknown_metric = trainer.evaluations.metric.why_unknown(counters.info_names)
    if counters.evaluations and unknown_metric:
        raise InputError(f"{unknown_metric} The run is saved in {folder}.")
    return Run(folder.resolve(), summary)


def _build_parts(
    builder: Builder, start: ResumeState, cleanup: ExitStack
) -> tuple[Trainee, EnvPool, Evaluator]:
    """Do all that can refuse the preset, before the run folder is made."""
    preset = builder.preset
    seed_global_generators(derive_seed(builder.seed))
    dataset_folder = start.open_dataset(preset)
    envs = preset.num_threads * preset.env.envs_per_worker
    pool = builder.pool(
        envs,
        unplayed_episodes(start.counters),
        may_batch=not preset.agent._pauses_envs(),
        meanwhile=load_tensorflow,
    )
    cleanup.enter_context(closing(pool))
    check_evaluation_arguments(builder, pool)
    if builder.is_game:
        game_agent = build_game_agent(builder, pool, start)
        return game_agent, pool, builder.training_evaluator(game_agent)
    agent, evaluator = _build_agent(builder, pool, start, dataset_folder)
    return agent, pool, evaluator


def _build_agent(
    builder: Builder, pool: EnvPool, start: ResumeState, dataset_folder: Path | None
) -> tuple["Agent", Evaluator]:
    """The one agent of these environments, with its first weights and its dataset, and compiled."""
    preset = builder.preset
    with phase("Reading the dataset"):
        dataset = Demonstrations(dataset_folder, preset, pool.interface) if dataset_folder else None
    load_tensorflow()
    with phase("Building the networks"):
        agent = builder.agent(pool.env_spec, envs=preset.num_threads * preset.env.envs_per_worker)
        start.load_weights(agent)
        sizes.check_agent(agent)
    if preset.agent.hindsight_goals:
        goal_functions = GoalFunctions(pool, builder.console.warn)
        goal_functions.check()
        agent.memory.relabel_with(goal_functions)
    start.counters.is_online = agent.is_online
    if dataset:
        builder.console.say(f"Reading {counted(len(dataset), 'episode')} from {dataset_folder}.")
        for notice in dataset.notices:
            builder.console.notice(notice)
    evaluator = builder.training_evaluator(agent, dataset)
    if dataset:
        with phase("Reading the dataset"):
            agent.load_dataset(dataset, dataset.lengths)
    with phase("Compiling the networks"), agent.placement.scope():
        agent.compile_training()
    start.load_other_networks(agent)
    return agent, evaluator


def build_trainer(
    builder: Builder,
    agent: Trainee,
    pool: EnvPool,
    evaluator: Evaluator,
    counters: Counters,
    folder: Path,
    callbacks: Sequence[Callback],
    cleanup: ExitStack,
) -> Trainer:
    """Make the loop's parts, and connect them. `cleanup` closes those that need it."""
    preset = builder.preset
    console = builder.console
    collector = Collector(
        agent,
        pool,
        counters,
        console,
        is_seeded=preset.seed is not None,
        simulator_repeats=builder.simulator.repeats,
    )
    logger = RunLogger(folder, preset.visualization, counters)
    best_weights = None
    if counters.is_online and preset.restore_best_weights:
        best_weights = BestWeights(agent.network)
    callback_list = CallbackList(callbacks, folder, counters, agent, pool)
    cleanup.enter_context(closing(callback_list))
    state = TrainingState(counters, agent, collector, logger, best_weights, callback_list)

    cleanup.enter_context(closing(evaluator))
    visualizer = cleanup.enter_context(closing(builder.visualizer(agent, folder)))
    interrupts = Interrupts()
    recorder = TrainingRecorder(state, preset, callback_list, console)
    checkpointer = Checkpointer(state, folder, preset)
    evaluations = EvaluationSchedule(
        preset,
        state,
        evaluator,
        visualizer,
        recorder,
        checkpointer,
        callback_list,
        interrupts,
        console,
    )
    return Trainer(
        state=state,
        recorder=recorder,
        evaluations=evaluations,
        checkpointer=checkpointer,
        stop_rules=StopRules(Budget(preset), counters, callback_list, interrupts),
        stopwatch=Stopwatch(counters),
        live_view=visualizer.live_view,
        console=console,
    )


def _train_and_summarize(trainer: Trainer, folder: Path, simulator: str) -> dict[str, Any]:
    """Run the loop, and write `summary.json` however it ends."""
    console = trainer.console

    def say_how_to_resume(event: str) -> None:
        saved_steps = trainer.checkpointer.saved_steps
        messages.say_how_to_resume(console, event, folder, trainer.state.counters, saved_steps)

    try:
        reason = _run_loop(trainer)
    except KeyboardInterrupt:  # a second Ctrl-C, in the middle of a step
        reason = "interrupted"
    except BaseException as error:
        summary = _summary(trainer, simulator, "error") | {"error": str(error)}
        with suppress(RunError):  # on a full disk, the first error says more
            write_json(folder / SUMMARY, summary)
        say_how_to_resume("Stopped")
        console.parting_notice(f"Run folder: {folder}")
        trainer.state.callbacks.notify("on_end", summary)
        raise
    if reason == "interrupted":  # said at once, since a further Ctrl-C ends everything
        say_how_to_resume("Interrupted")
    summary = _summary(trainer, simulator, reason)
    write_json(folder / SUMMARY, summary)
    trainer.state.callbacks.notify("on_end", dict(summary))
    return summary


def _run_loop(trainer: Trainer) -> str:
    """Run the loop with its logs open, its progress shown and Ctrl-C caught."""
    state = trainer.state
    with (
        trainer.stop_rules.interrupts,
        messages.showing_training(
            trainer.console,
            trainer.stop_rules.budget,
            state,
            trainer.stopwatch,
            trainer.evaluations.metric,
        ),
        closing(state.logger),
    ):
        state.logger.open(trainer.console.warn)
        state.agent.pass_on_messages(trainer.console.say, trainer.console.warn)
        state.callbacks.notify("on_start")
        with state.agent.learning_in_background():
            reason = trainer.run()
        trainer.evaluations.report_final()
    return "interrupted" if trainer.stop_rules.is_interrupted else reason


def _summary(trainer: Trainer, simulator: str, reason: str) -> dict[str, Any]:
    state = trainer.state
    counters = state.counters
    final = trainer.evaluations.final
    return {
        "env_steps": counters.env_steps,
        "episodes": counters.episodes,
        "updates": counters.updates,
        "worker_restarts": counters.restarts,
        "seconds": counters.seconds,
        "steps_per_second": counters.steps_per_second,
        "phase_seconds": dict(trainer.stopwatch.seconds),
        "train_return": counters.train_return,
        "evaluation_return": final.mean if final else None,
        "train_info": counters.train_info,
        "evaluation_info": final.info if final else {},
        **trainer.evaluations.summary_entries,
        **state.agent.summary_entries(state.latest_metrics),
        "simulator": simulator,
        "stop_reason": reason,
    }
