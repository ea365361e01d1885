"""Playing whole episodes with the evaluation policy, and changing nothing that training uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Protocol

import numpy as np

from coach.env_spec import Arrays, select
from coach.errors import WorkerError
from coach.training.builder import Builder
from coach.workers.pool import EnvPool
from coach.workers.seeds import AGENT, SeedStream, derive_seed

if TYPE_CHECKING:
    from coach.agents import Agent

DEFAULT_MOST_ENVS = 8


class Watcher(Protocol):
    """Follows the first environment of an evaluation."""

    def wants(self, episode: int, step: int) -> bool: ...

    def see(self, pool: EnvPool, decision: Arrays) -> None:
        """The agent has chosen, and the environment has yet to move. `decision` has one row."""

    def settle(self, reward: float, ended: bool) -> None:
        """What followed."""


@dataclass
class Evaluation:
    returns: list[float] = field(default_factory=list)
    """Raw, one for each episode."""

    @property
    def mean(self) -> float:
        return fmean(self.returns)


class Evaluator:
    """Plays in rounds of one episode in each environment, so short episodes are not favoured."""

    def __init__(
        self, builder: Builder, borrowed: EnvPool | None = None, *, may_batch: bool = True
    ) -> None:
        preset = builder.preset
        self._assembly, self._may_batch = builder, may_batch
        self.episodes = preset.evaluation_episodes
        self._longest = preset.max_evaluation_steps
        self._pool, self.borrows = borrowed, borrowed is not None
        if borrowed:
            self._envs = borrowed.size
        else:
            most = preset.num_threads if builder.simulator.costly else DEFAULT_MOST_ENVS
            self._envs = min(preset.evaluation_envs or most, self.episodes)

    def open(self, episodes: SeedStream) -> EnvPool:
        """The evaluation's environments, at the start of `episodes`."""
        if self._pool is None:
            self._pool = self._assembly.pool(self._envs, episodes, may_batch=self._may_batch)
        else:
            self._pool.reset(episodes)
        return self._pool

    def evaluate(
        self,
        agent: "Agent",
        stream: int,
        watchers: Sequence[Watcher] = (),
        *,
        should_stop: Callable[[], bool] = lambda: False,
        times: int = 1,
    ) -> Evaluation | None:
        """Play the preset's episodes so many `times` over, each of them another.

        The same `stream` gives the same episodes. None if `should_stop` cut it short.
        """
        result, capped, count = Evaluation(), 0, times * self.episodes
        for first in range(0, count, self._envs):
            episodes, size = SeedStream(stream, first_env=first), min(self._envs, count - first)
            for tries_left in reversed(range(self._assembly.preset.max_worker_restarts + 1)):
                returns, unfinished = self._play(agent, episodes, size, watchers, should_stop)
                if not self._has_lost_a_worker(tries_left):
                    break
            if unfinished and should_stop():
                return None
            capped += unfinished
            result.returns += returns
        if capped:
            self._assembly.console.warn(
                f"{capped} of {count} evaluation episodes did not end, and were capped at "
                f"max_evaluation_steps ({self._longest:,})."
            )
        return result

    def _play(
        self,
        agent: "Agent",
        episodes: SeedStream,
        size: int,
        watchers: Sequence[Watcher],
        should_stop: Callable[[], bool],
    ) -> tuple[list[float], int]:
        """One round: its returns, and how many of its episodes have not ended."""
        pool, first = self.open(episodes), episodes.first_env
        seed = derive_seed(self._assembly.seed, AGENT, episodes.stream, first)
        actor, playing, returns = (
            agent.make_actor(self._envs, seed),
            np.arange(size),
            np.zeros(size),
        )
        for step in range(self._longest):
            if should_stop() or not playing.size:
                break
            self._assembly.console.tick()
            watching = [each for each in watchers if not playing[0] and each.wants(first, step)]
            decision = actor.act(playing, pool.observations(playing))
            for watcher in watching:
                watcher.see(pool, select(decision, np.zeros(1, int)))
            pool.send(playing, decision["action"])
            steps = pool.receive()
            if pool.failures:
                for watcher in watching:
                    watcher.settle(0.0, ended=True)
                break
            for watcher in watching:
                watcher.settle(float(steps.rewards[0]), bool(steps.done[0]))
            returns[playing] += steps.rewards
            playing = playing[~steps.done]
        return returns.tolist(), len(playing)

    def _has_lost_a_worker(self, tries_left: int) -> bool:
        assert self._pool
        failures, self._pool.failures = self._pool.failures, []
        for failure in failures:
            if not tries_left:
                raise WorkerError(f"An evaluation's workers keep failing. {failure.cause}")
            self._assembly.console.warn(
                f"Restarting a worker, and playing its evaluation episodes again. {failure.cause}"
            )
        return bool(failures)

    def close(self) -> None:
        if self._pool and not self.borrows:
            self._pool.close()
