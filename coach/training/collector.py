"""The agent and its environments: acting, observing, and episodes that are cut short."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from coach.env_spec import Array, Arrays, Steps
from coach.errors import BadValueError, InputError, at_step
from coach.runs.counters import Counters
from coach.state import ONGOING, State, Stateful
from coach.training.builder import Builder
from coach.training.stopwatch import Stopwatch
from coach.workers.pool import EnvPool
from coach.workers.resuming import pool_state, resume_episodes
from coach.workers.seeds import SeedStream

if TYPE_CHECKING:
    from coach.agents import Agent

Finished = list[tuple[int, float, int]]
"""The environment, return and length of each episode that has ended."""


class Collector(Stateful):
    episode_fields = {"returns": "_returns", "lengths": "_lengths"}

    def __init__(self, builder: Builder, agent: "Agent", pool: EnvPool, counters: Counters) -> None:
        self._agent, self.pool, self._counters = agent, pool, counters
        self._console = builder.console
        self._lags = agent.may_skip_slow_workers() and builder.preset.seed is None
        self._returns, self._lengths = np.zeros(pool.size), np.zeros(pool.size, int)
        self._is_batch_to_blame = builder.simulator.repeats and not pool.repeats
        self.glance: Callable[[EnvPool, Array, Counters], None] | None = None
        """Called before the agent acts."""
        self.is_settled = True
        """False while the agent is in the middle of something, which no checkpoint may see."""

    def step(self, watch: Stopwatch) -> Finished:
        pool = self.pool
        if self.glance:
            self.glance(pool, pool.idle(), self._counters)
            self._take_failures()
        envs = self._agent.acting_envs(pool.idle())
        if envs.size:
            self.is_settled = False
            pool.send(envs, self._agent.act(envs, pool.observations(envs)))
            self.is_settled = True
        acting = watch.lap("acting")
        # A straggler is worth waiting for as long as another call to the network would take.
        steps = self._receive(patience=acting if self._lags else None)
        watch.lap("simulating")
        finished = self._observe(steps)
        watch.lap("storing")
        return finished

    def finish_steps(self) -> Finished:
        """Wait for those under way."""
        return self._observe(self._receive(None)) if self.pool.is_busy else []

    def _receive(self, patience: float | None) -> Steps:
        try:
            return self.pool.receive(patience)
        except (BadValueError, InputError) as error:
            raise at_step(self._counters.env_steps + 1, error) from error
        finally:
            if self.pool.failures:
                self._take_failures()

    def _take_failures(self) -> None:
        while self.pool.failures:
            failure = self.pool.failures.pop(0)
            self._counters.restarts += 1
            self._console.warn(
                f"Restarting a worker at step {self._counters.env_steps:,}, with new episodes. "
                f"{failure.cause}"
            )
            self._cut(failure.unanswered, None)
            self._cut(*failure.waiting)

    def _observe(self, steps: Steps) -> Finished:
        envs, finished = steps.envs, []
        if not envs.size:
            return []
        self.is_settled = False
        self._agent.observe(steps)
        self._counters.env_steps += len(envs)
        rows = slice(None) if len(envs) == len(self._returns) else envs
        self._returns[rows] += steps.rewards
        self._lengths[rows] += 1
        for env in envs[steps.done].tolist():
            finished.append((env, float(self._returns[env]), int(self._lengths[env])))
            self._returns[env] = self._lengths[env] = 0
        self.is_settled = True
        return finished

    def _cut(self, envs: Array, observations: Arrays | None) -> None:
        self._agent.cut_episodes(envs, observations)
        self._returns[envs] = self._lengths[envs] = 0

    def cut_all(self) -> None:
        """Before an evaluation borrows the environments. No step may be under way."""
        self._cut(self.pool.idle(), self.pool.observations(self.pool.idle()))

    def begin_anew(self) -> None:
        self.pool.reset(unplayed_episodes(self._counters))
        self._take_failures()

    def give_up_steps(self) -> None:
        """At the end of training: the episodes that have a step under way stop before it."""
        self._cut(self.pool.abandon(), None)

    def state(self) -> State:
        state = super().state()
        state[ONGOING]["pool"] = pool_state(self.pool)
        return state

    def restore(self, state: State) -> None:
        """Restore the agent first."""
        super().restore(state)
        if ONGOING not in state or not self._counters.is_online:
            return
        unplayed = unplayed_episodes(self._counters)
        cut = resume_episodes(self.pool, state[ONGOING]["pool"], self._returns, unplayed)
        self._cut(cut.envs, cut.observations)
        if cut.envs.size and self._counters.env_steps:
            advice = " With env.use_native_batch = False, runs resume exactly."
            self._console.notice(
                f"{len(cut.envs)} of {self.pool.size} environments begin new episodes, since "
                f"{cut.reason}. The run will differ from an unbroken one."
                + advice
                * self._is_batch_to_blame
            )
        self._take_failures()


def unplayed_episodes(counters: Counters) -> SeedStream:
    """Episodes that the run has not played: none is numbered higher than the steps so far."""
    return SeedStream(first_episode=counters.env_steps + 1 if counters.env_steps else 0)
