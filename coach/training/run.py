"""A run from start to end: a new one, a resumed one, or the evaluation of a saved one."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coach.catalog import PresetLike, find_preset
from coach.console.console import Console, duration, number, speed
from coach.demonstrations.ensure import ensure_dataset
from coach.demonstrations.reader import Demonstrations
from coach.errors import RunError
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.runs.counters import Budget, Counters
from coach.runs.files import locked, write_json
from coach.runs.folder import Destination, PathLike, write_config
from coach.runs.history import load_history
from coach.runs.reader import SavedRun
from coach.training.builder import Builder, load_tensorflow
from coach.training.callbacks import Callback, checked
from coach.training.loop import Trainer
from coach.training.starting import Start
from coach.visualization import learning_curve
from coach.workers.pool import EnvPool
from coach.workers.seeds import derive_seed, seed_global_generators

if TYPE_CHECKING:
    import pandas as pd

    from coach.agents import Agent


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path
    """Its folder."""
    summary: dict[str, Any]
    """What its `summary.json` holds."""

    def __fspath__(self) -> str:
        """So that a run serves wherever its folder does."""
        return str(self.path)

    def history(self, table: str = "episodes") -> "pd.DataFrame":
        """The run's `'episodes'`, `'evaluations'` or `'signals'`."""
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
        callbacks: hear of episodes, updates and evaluations, and can stop the run.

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
    return run_preset(chosen, where, Console(bar=not chosen.eager), checked(callbacks))


def run_preset(
    preset: Preset,
    where: Destination | SavedRun,
    console: Console,
    callbacks: Sequence[Callback] = (),
) -> Run:
    """Train into a new folder, or go on with a saved run."""
    preset = validate(preset)
    resumed = where if isinstance(where, SavedRun) else None
    builder = Builder(preset, console, resumed.seed if resumed else None, callbacks)
    with ExitStack() as stack:
        if resumed:
            stack.enter_context(locked(resumed.path))
        start = Start(preset, resumed, console)
        counters = start.counters
        agent, pool = _prepare(builder, start, stack)
        folder = where.path if isinstance(where, SavedRun) else where.create()
        if not resumed:
            stack.enter_context(locked(folder))
        trainer = stack.enter_context(closing(Trainer(builder, agent, pool, folder, counters)))
        _announce(builder, agent, counters)
        start.restore(trainer, agent)
        write_config(folder, preset, pool.interface, builder.seed)
        reason, failure = "error", {}
        try:
            reason = trainer.run()
        except KeyboardInterrupt:  # a second one, in the middle of a step
            reason = "interrupted"
        except Exception as error:
            failure = {"error": str(error)}
            console.notice(_how_to_go_on(folder, trainer, "Stopped"))
            console.notice(f"Run folder: {folder}")
            raise
        finally:
            if reason == "interrupted":  # at once, since a further Ctrl-C ends all
                console.notice(_how_to_go_on(folder, trainer, "Interrupted"))
            summary = _summarize(builder, agent, trainer, reason) | failure
            with suppress(*[RunError] * bool(failure)):  # on a full disk, the first error says more
                write_json(folder / "summary.json", summary)

    learning_curve.draw_curve(folder, type(preset).__name__, plays=counters.is_online)
    _conclude(console, folder, summary, counters)
    if reason == "interrupted":
        raise KeyboardInterrupt
    return Run(folder.resolve(), summary)


def _prepare(builder: Builder, start: Start, stack: ExitStack) -> tuple["Agent", EnvPool]:
    """All that can refuse the preset, before anything is written."""
    preset, say = builder.preset, builder.console.say
    seed_global_generators(derive_seed(builder.seed))
    dataset = ensure_dataset(preset, say) if preset.agent.load_memory_from_file_path else None
    may_batch = not vars(preset.agent)["step_until_collecting_full_episodes"]
    pool = builder.pool(start.envs, start.episodes, may_batch=may_batch, meanwhile=load_tensorflow)
    stack.enter_context(closing(pool))
    episodes = dataset and Demonstrations(dataset, preset, pool.interface)
    agent = builder.agent(pool.env_spec, start.envs)
    start.counters.is_online = agent.is_online
    start.load_weights(agent)
    if episodes:
        say(f"Reading {_count(len(episodes), 'episode')} from {dataset}.")
        agent.load_dataset(episodes, episodes.lengths)
    agent.compile()
    return agent, pool


def _announce(builder: Builder, agent: "Agent", counters: Counters) -> None:
    preset, say = builder.preset, builder.console.say
    say(
        f"{type(preset).__name__}: {agent.describe()}, {_count(agent.envs, 'environment')} in "
        f"{_count(preset.num_threads, 'worker')}, seed {builder.seed}."
    )
    if agent.rewards.divisor != 1:
        say(f"The agent learns from rewards divided by {agent.rewards.divisor:g}.")
    if counters.steps and (spent := Budget(preset).exhausted(counters)):
        say(f"This run has used up its {spent}. To train on, give a larger --steps or --seconds.")
    if Budget(preset).is_endless and preset.stop_at_return is None:
        say("No --steps or --seconds were given: training goes on until Ctrl-C, which saves.")


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _summarize(builder: Builder, agent: "Agent", trainer: Trainer, reason: str) -> dict[str, Any]:
    counters = trainer.counters
    return {
        "env_steps": counters.env_steps,
        "episodes": counters.episodes,
        "updates": counters.updates,
        "worker_restarts": counters.restarts,
        "seconds": counters.seconds,
        "steps_per_second": counters.steps_per_second,
        "phase_seconds": dict(trainer.stopwatch.seconds),
        "train_return": counters.train_return,
        "evaluation_return": trainer.final.mean if trainer.final else None,
        **agent.summary(trainer.signals),
        "simulator": builder.simulator.name,
        "stop_reason": reason,
    }


def _how_to_go_on(folder: Path, trainer: Trainer, what: str) -> str:
    now, saved = trainer.counters, trainer.saved_steps
    if saved == now.steps:
        what += " and saved"
    else:
        what += f" without saving. The last checkpoint is of {now.unit.singular} {saved:,}"
    return f"{what}. To go on: coach --resume {shlex.quote(str(folder))}"


def _conclude(console: Console, folder: Path, summary: dict[str, Any], counters: Counters) -> None:
    if console.summary:
        steps = f"{counters.env_steps:,} steps and " * counters.is_online
        training = f"{number(counters.train_return)} in training, " * counters.is_online
        console.say(
            f"{steps}{counters.updates:,} updates in {duration(counters.seconds)} "
            f"({speed(counters)}). Return: {training}"
            f"{number(summary['evaluation_return'])} in evaluation."
        )
    console.say(f"Run folder: {folder}")
