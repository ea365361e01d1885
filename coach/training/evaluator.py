"""Playing whole episodes with the evaluation policy, and changing nothing that training uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Protocol

import numpy as np

from coach.console.console import Console
from coach.console.formats import counted, duration
from coach.console.heartbeat import PhaseStatus
from coach.env_spec import Steps, select
from coach.errors import InputError, WorkerError
from coach.multi_agent.table import TableActor
from coach.parameters import Preset
from coach.runs.episode_info import InfoValues, mean_info
from coach.runs.metric import EvaluationMetric
from coach.training.trainee import EvaluationActor, Trainee
from coach.visualization.visualizer import Visualizer
from coach.visualization.watcher import EpisodeWatcher, ending_of
from coach.workers.pool import EnvPool
from coach.workers.seeds import AGENT, SeedStream, derive_seed, separate_global_generators

DEFAULT_MOST_ENVS = 8
_FIRST_ROW = np.zeros(1, int)


@dataclass
class Evaluation:
    """The result of an evaluation."""

    returns: list[float] = field(default_factory=list)
    """The sum of raw rewards of each episode."""
    infos: list[InfoValues] = field(default_factory=list)
    """The numbers and flags in the last `info` of each episode that ended."""

    @property
    def mean(self) -> float:
        return fmean(self.returns)

    @property
    def info(self) -> InfoValues:
        """The mean of each entry of `info`, over the episodes that have it."""
        return mean_info(self.infos)

    def score(self, metric: EvaluationMetric) -> float | None:
        """The mean of `metric`, or None if no episode has it."""
        return metric.score(self.mean, self.info)


class Evaluator(Protocol):
    """What a training run asks of whatever judges its agent."""

    episodes: int
    """The episodes in an evaluation. With 0, the run makes none."""
    borrows_envs: bool
    """Whether it plays in the training environments. It is certain after `prepare`."""

    def prepare(self, stream: int) -> None:
        """Start whatever the evaluation of this seed stream needs."""

    def evaluate(
        self,
        agent: Trainee,
        stream: int,
        watchers: Sequence[EpisodeWatcher] = (),
        *,
        should_stop: Callable[[], bool] = ...,
        repeats: int = 1,
    ) -> Evaluation | None:
        """Judge the agent's current weights. Returns None if `should_stop` cut that short."""

    def report_final(self, visualizer: Visualizer) -> dict[str, Any]:
        """Show the run's final evaluation, and return any further entries for `summary.json`."""

    def close(self) -> None:
        """End what it has started."""


@dataclass
class _EvaluationProgress:
    label: str
    episodes: int
    finished: int = 0
    steps: int = 0

    def describe(self, seconds: float) -> PhaseStatus:
        return PhaseStatus(
            f"{self.label}: {self.finished:,} of {counted(self.episodes, 'episode')}, "
            f"{counted(self.steps, 'step')} ({duration(seconds)})",
            self.finished / self.episodes if self.finished else None,
        )


class PolicyEvaluator:
    """Evaluates an agent. `Builder.evaluator` makes one.

    It plays in rounds of one episode in each environment, so that short episodes are not favoured.

    Args:
        seed: the run's.
        envs: how many environments play side by side.
        start_pool: starts so many at the given episodes, when they are first needed.
        borrowed: the training environments, if it is to play in those.
        fallback: the training environments, if it may play in those when it can start no others.
    """

    def __init__(
        self,
        preset: Preset,
        seed: int,
        console: Console,
        envs: int,
        start_pool: Callable[[int, SeedStream], EnvPool],
        borrowed: EnvPool | None = None,
        fallback: EnvPool | None = None,
    ) -> None:
        self.episodes = preset.evaluation_episodes
        self.borrows_envs = borrowed is not None
        self._preset = preset
        self._max_steps = preset.max_evaluation_steps
        self._seed = seed
        self._console = console
        self._envs = envs
        self._start_pool = start_pool
        self._pool = borrowed
        self._fallback = fallback

    def prepare(self, stream: int) -> None:
        """Start the environments if there are none yet. After that, `borrows_envs` is certain."""
        if self._pool is None:
            with separate_global_generators(derive_seed(self._seed, stream)):
                self._pool = self._start(SeedStream(stream))

    def _start(self, episodes: SeedStream) -> EnvPool:
        """Start the environments. A robot, or a simulator with one licence, allows only one."""
        try:
            return self._start_pool(self._envs, episodes)
        except (InputError, WorkerError) as error:
            if self._fallback is None and self._envs == 1:
                raise
            cause = _headline(error)
        if self._fallback is None:
            pool = self._start_pool(1, episodes)
            self._console.warn(f"Evaluating in one environment, since more cannot be made: {cause}")
        else:
            pool = self._fallback
            self.borrows_envs = True
            self._console.warn(
                "Evaluations play in the training environments and cut their episodes short, since "
                f"no others can be made: {cause}"
            )
        self._envs = pool.size
        return pool

    def open(self, episodes: SeedStream) -> EnvPool:
        """The evaluation's environments, at the start of `episodes`."""
        if self._pool is None:
            self._pool = self._start(episodes)
        else:
            self._pool.reset(episodes)
        return self._pool

    def evaluate(
        self,
        agent: Trainee,
        stream: int,
        watchers: Sequence[EpisodeWatcher] = (),
        *,
        should_stop: Callable[[], bool] = lambda: False,
        repeats: int = 1,
        label: str = "Evaluating",
    ) -> Evaluation | None:
        """Play the preset's `evaluation_episodes`. Returns None if `should_stop` cut that short.

        Args:
            stream: the seed stream. The same one gives the same episodes.
            watchers: follow the first environment.
            repeats: play this many times as many episodes, all different.
            label: what the progress is called.
        """
        self.prepare(stream)
        total = repeats * self.episodes
        progress = _EvaluationProgress(label, total)
        evaluation = Evaluation()
        capped = 0
        with (
            separate_global_generators(derive_seed(self._seed, stream)),
            self._console.showing_progress(progress.describe),
        ):
            for first in range(0, total, self._envs):
                episodes = SeedStream(stream, first_env=first)
                size = min(self._envs, total - first)
                tries_left = self._preset.max_worker_restarts
                while True:
                    played = self._play_round(
                        agent, episodes, size, watchers, should_stop, progress
                    )
                    if not self._take_worker_failures(may_retry=tries_left > 0):
                        break
                    tries_left -= 1
                unfinished = size - len(played.infos)
                if unfinished and should_stop():
                    return None
                capped += unfinished
                evaluation.returns += played.returns
                evaluation.infos += played.infos
        if capped:
            self._console.warn(
                f"{capped} of {total} evaluation episodes did not end, and were capped at "
                f"max_evaluation_steps ({self._max_steps:,})."
            )
        return evaluation

    def _play_round(
        self,
        agent: Trainee,
        episodes: SeedStream,
        size: int,
        watchers: Sequence[EpisodeWatcher],
        should_stop: Callable[[], bool],
        progress: _EvaluationProgress,
    ) -> Evaluation:
        """Play `size` episodes side by side. Those that do not end have a return, and no info."""
        pool = self.open(episodes)
        first = episodes.first_env
        actor = self._make_actor(agent, episodes)
        playing = np.arange(size)
        returns = np.zeros(size)
        infos: list[InfoValues] = []
        for step in range(self._max_steps):
            if should_stop() or not playing.size:
                break
            self._console.tick()
            watching = []
            if playing[0] == 0:
                watching = [watcher for watcher in watchers if watcher.wants_step(first, step)]
            decision = actor.act(playing, pool.observations(playing))
            for watcher in watching:
                watcher.before_step(pool, select(decision, _FIRST_ROW))
            pool.send(playing, decision["action"])
            steps = self._receive(pool, actor)
            if pool.failures:
                for watcher in watching:
                    watcher.after_step(0.0, "failure")
                break
            for watcher in watching:
                watcher.after_step(float(steps.rewards[0]), ending_of(steps))
            returns[playing] += steps.rewards
            infos += [steps.episode_infos.get(env, {}) for env in playing[steps.done].tolist()]
            progress.steps += len(playing)
            playing = playing[~steps.done]
            progress.finished = first + size - len(playing)
        return Evaluation(returns.tolist(), infos)

    def _make_actor(self, agent: Trainee, episodes: SeedStream) -> EvaluationActor:
        seed = derive_seed(self._seed, AGENT, episodes.stream, episodes.first_env)
        return agent.make_actor(self._envs, seed)

    def _receive(self, pool: EnvPool, actor: EvaluationActor) -> Steps:
        return pool.receive()

    def _take_worker_failures(self, *, may_retry: bool) -> bool:
        """Report the workers that failed in the last round, and return whether any did."""
        assert self._pool
        failures = self._pool.failures
        self._pool.failures = []
        for failure in failures:
            if not may_retry:
                raise WorkerError(f"An evaluation's workers keep failing. {failure.cause}")
            self._console.warn(
                f"Restarting a worker, and playing its evaluation episodes again. {failure.cause}"
            )
        return bool(failures)

    def report_final(self, visualizer: Visualizer) -> dict[str, Any]:
        visualizer.write_final_film()
        return {}

    def close(self) -> None:
        if self._pool and not self.borrows_envs:
            self._pool.close()


class GameEvaluator(PolicyEvaluator):
    """Evaluates a game's policies. Each episode's `info` has the return of each."""

    def _make_actor(self, agent: Trainee, episodes: SeedStream) -> EvaluationActor:
        actor = super()._make_actor(agent, episodes)
        assert isinstance(actor, TableActor)
        actor.table.seating.begin_round(episodes.first_env)
        return actor

    def _receive(self, pool: EnvPool, actor: EvaluationActor) -> Steps:
        assert isinstance(actor, TableActor)
        steps = pool.receive()
        actor.table.observe(steps)
        return steps


def _headline(error: Exception) -> str:
    """The exception at the end of an error's traceback, or else its first sentence."""
    lines = str(error).splitlines()
    last_indented = max((row for row, line in enumerate(lines) if line[:1] == " "), default=-1)
    return lines[min(last_indented + 1, len(lines) - 1)].partition(". ")[0]
