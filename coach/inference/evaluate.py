"""`coach.evaluate`: what a saved run's policy earns."""

import statistics
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from coach.catalog import PresetLike, find_preset
from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.errors import InputError
from coach.parameters import Preset, VisualizationParameters
from coach.parameters.preset import set_part
from coach.parameters.validation import validate
from coach.preprocessing.game_interface import GameInterface
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun
from coach.training.builder import Builder, load_tensorflow
from coach.training.evaluator import Evaluation, PolicyEvaluator
from coach.training.games import load_game_agent
from coach.training.trainee import Trainee
from coach.workers.seeds import FINAL_EVALUATION, SeedStream

if TYPE_CHECKING:
    from coach.agents import Agent


@dataclass(frozen=True)
class Scores:
    """The result of an evaluation."""

    returns: tuple[float, ...]
    """The sum of raw rewards of each episode."""
    info: dict[str, float] = field(default_factory=dict, hash=False)
    """For each number and flag in the episodes' last `info`, its mean over those that have it."""

    @property
    def mean(self) -> float:
        """The mean return."""
        return statistics.fmean(self.returns)

    @property
    def std(self) -> float:
        """The population standard deviation of the returns, as in `evaluations.csv`."""
        return statistics.pstdev(self.returns)


def evaluate(
    run_folder: PathLike,
    checkpoint: str = "latest",
    *,
    episodes: int | None = None,
    seed: int | None = None,
    level: str | Callable[..., Any] | None = None,
    preset: PresetLike | None = None,
) -> Scores:
    """Play whole episodes with a saved run's evaluation policy. It writes no file.

    Args:
        run_folder: the folder that training named.
        checkpoint: `'latest'`, or `'best'` for the weights that evaluated highest.
        episodes: how many; by default the run's `evaluation_episodes`.
        seed: chooses the episodes. By default they are those of the run's final evaluation.
        level: another `env.level` with the same spaces.
        preset: replaces the run's. It is needed when that used a class of yours that cannot be
            imported again.

    Raises:
        InputError: if the run or an argument is refused.
        RunError: if the environment fails.
    """
    if episodes == 0:
        raise InputError("An evaluation needs at least 1 episode, not 0.")
    saved = SavedRun(run_folder)
    chosen = saved.preset(needs_level=level is None) if preset is None else find_preset(preset)
    if level is not None:
        chosen.env.level = level
    chosen = validate(chosen)
    if preset is None:  # the run may have had a window, or kept films
        set_part(chosen, "visualization", VisualizationParameters)
    if episodes is not None:
        chosen.evaluation_episodes = episodes
    if seed is not None:
        chosen.seed = seed
    console = Console(quiet=True, shows_phases=True)
    evaluation = evaluate_saved(chosen, saved, checkpoint, console)
    return Scores(tuple(evaluation.returns), evaluation.info)


def evaluate_saved(preset: Preset, saved: SavedRun, name: str, console: Console) -> Evaluation:
    """Evaluate a saved run's checkpoint `name`.

    With the run's own preset and seed, this repeats its final evaluation.
    """
    preset = saved.with_own_embedders(validate(preset))
    preset.evaluation_episodes = preset.evaluation_episodes or Preset.evaluation_episodes
    builder = Builder(preset, console, saved.seed)
    builder.follow_saved_run(saved.stored_interface())
    checkpoint = Checkpoint.read(saved.path, name)
    with console.showing_phases(), closing(builder.evaluator()) as evaluator:
        agent = load_trainee(builder, evaluator, saved, name, checkpoint)
        with closing(builder.visualizer(agent, saved.path, real_time=True)) as visualizer:
            evaluation = evaluator.evaluate(agent, FINAL_EVALUATION, visualizer.watchers())
            assert evaluation is not None  # nothing can have cut it short
            visualizer.write_best_gif(name, evaluation.mean)
    return evaluation


def load_trainee(
    builder: Builder, evaluator: PolicyEvaluator, saved: SavedRun, name: str, checkpoint: Checkpoint
) -> Trainee:
    """As `load_agent`, and for a game all its policies. `name` is that of the checkpoint."""
    if saved.is_game:
        return load_game_agent(builder, evaluator.open(SeedStream(FINAL_EVALUATION)), saved, name)
    return load_agent(builder, evaluator, checkpoint)


def load_agent(builder: Builder, evaluator: PolicyEvaluator, checkpoint: Checkpoint) -> "Agent":
    """Start the evaluator's environments, and build an agent for them with the saved weights."""
    pool = evaluator.open(SeedStream(FINAL_EVALUATION))
    if isinstance(pool.interface, GameInterface):
        raise InputError(
            "This level is a game of several agents, and the run has one. To have it play some of "
            "them, name it as a 'run' in a preset's policies."
        )
    load_tensorflow()
    with phase("Building the networks"):
        agent = builder.agent(pool.env_spec, envs=1, trains=False)
        checkpoint.load_into(agent.network)
    return agent
