"""Collecting experience: passing actions and observations between an agent and its environments."""

from typing import NamedTuple

import numpy as np

from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.env_spec import Array, Arrays, Steps
from coach.errors import BadValueError, InputError, at_step
from coach.runs.counters import Counters
from coach.state import ONGOING, State, Stateful
from coach.training.trainee import Trainee
from coach.workers.pool import EnvPool
from coach.workers.resuming import pool_state, restart_episodes, resume_episodes
from coach.workers.seeds import SeedStream


class FinishedEpisode(NamedTuple):
    env: int
    episode_return: float
    """The sum of raw rewards."""
    length: int
    info: dict[str, float]
    """The numbers and flags in its last step's `info`."""


class Collector(Stateful):
    """Steps the training environments, and keeps the return and length of their episodes.

    A step is `act`, `receive` and `observe`, in that order.

    Args:
        is_seeded: the run must repeat, so it always waits for all workers.
        simulator_repeats: the simulator's episodes can be replayed, if not in a native batch.
    """

    episode_fields = {"returns": "_returns", "lengths": "_lengths"}

    def __init__(
        self,
        agent: Trainee,
        pool: EnvPool,
        counters: Counters,
        console: Console,
        *,
        is_seeded: bool,
        simulator_repeats: bool,
    ) -> None:
        self.pool = pool
        self.is_in_agent = False
        """True while the agent acts or observes, and for ever after it failed in that."""
        self._agent = agent
        self._counters = counters
        self._console = console
        self._skips_slow_workers = agent.may_skip_slow_workers() and not is_seeded
        self._simulator_repeats = simulator_repeats
        self._returns = np.zeros(pool.size)
        self._lengths = np.zeros(pool.size, int)

    def act(self) -> None:
        """Have the agent choose actions for the idle environments, and send them."""
        pool = self.pool
        if pool.failures:  # a worker can also fail while it draws the live view
            self._handle_worker_failures()
        envs = self._agent.acting_envs(pool.idle())
        if envs.size:
            self.is_in_agent = True
            pool.send(envs, self._agent.act(envs, pool.observations(envs)))
            self.is_in_agent = False

    def receive(self, seconds_acting: float | None = None) -> Steps:
        """Wait for the environments to step.

        Args:
            seconds_acting: what `act` took. If slow workers may be skipped, they are worth waiting
                for only as long as another call to the network would take. None waits for all.
        """
        try:
            return self.pool.receive(seconds_acting if self._skips_slow_workers else None)
        except (BadValueError, InputError) as error:
            raise at_step(self._counters.env_steps + 1, error) from error
        finally:
            if self.pool.failures:
                self._handle_worker_failures()

    def observe(self, steps: Steps) -> list[FinishedEpisode]:
        """Give the rewards and next observations to the agent. Returns the episodes that ended."""
        envs = steps.envs
        if not envs.size:
            return []
        self.is_in_agent = True
        self._agent.observe(steps)
        self._counters.env_steps += len(envs)
        rows = slice(None) if len(envs) == len(self._returns) else envs  # a slice is faster
        self._returns[rows] += steps.rewards
        self._lengths[rows] += 1
        finished = []
        for env in envs[steps.done].tolist():
            info = steps.episode_infos.get(env, {})
            episode = FinishedEpisode(env, float(self._returns[env]), int(self._lengths[env]), info)
            finished.append(episode)
            self._returns[env] = 0
            self._lengths[env] = 0
        self.is_in_agent = False
        return finished

    def finish_steps(self) -> list[FinishedEpisode]:
        """Wait for the steps that are under way, and observe them."""
        if not self.pool.is_busy:
            return []
        return self.observe(self.receive())

    def abandon_steps(self) -> None:
        """End the episodes that have a step under way before that step, as training ends."""
        self._truncate(self.pool.abandon(), None)

    def truncate_all_episodes(self) -> None:
        """End all episodes, so that an evaluation can borrow the environments.

        No step may be under way. Call `begin_new_episodes` before training goes on.
        """
        envs = self.pool.idle()
        self._truncate(envs, self.pool.observations(envs))

    def begin_new_episodes(self) -> None:
        self.pool.reset(unplayed_episodes(self._counters))
        self._handle_worker_failures()

    def _truncate(self, envs: Array, observations: Arrays | None) -> None:
        """End these episodes as at a time limit. They are not logged."""
        self._agent.cut_episodes(envs, observations)
        self._returns[envs] = 0
        self._lengths[envs] = 0

    def _handle_worker_failures(self) -> None:
        """Report each worker that the pool has replaced, and end its episodes."""
        while self.pool.failures:
            failure = self.pool.failures.pop(0)
            self._counters.restarts += 1
            self._console.warn(
                f"Restarting a worker at step {self._counters.env_steps:,}, with new episodes. "
                f"{failure.cause}"
            )
            self._truncate(failure.unanswered, None)
            self._truncate(*failure.waiting)

    def state(self) -> State:
        state = super().state()
        state[ONGOING]["pool"] = pool_state(self.pool)
        state["env_calls"] = self.pool.call_log.state()
        return state

    def restore(self, state: State) -> None:
        """Replay the episodes in progress. The agent must have been restored already."""
        super().restore(state)
        unplayed = unplayed_episodes(self._counters)
        if "env_calls" in state:
            self.pool.call_log.restore(state["env_calls"], self.pool.size)
        if ONGOING not in state or not self._counters.is_online:
            if self.pool.call_log:
                restart_episodes(self.pool, unplayed)
            return
        with phase("Replaying the episodes in progress"):
            cut = resume_episodes(self.pool, state[ONGOING]["pool"], self._returns, unplayed)
        self._truncate(cut.envs, cut.observations)
        if cut.envs.size and self._counters.env_steps:
            message = (
                f"{len(cut.envs)} of {self.pool.size} environments begin new episodes, since "
                f"{cut.reason}. The run will differ from an unbroken one."
            )
            if self._simulator_repeats and not self.pool.repeats:
                message += " With env.use_native_batch = False, runs resume exactly."
            self._console.notice(message)
        self._handle_worker_failures()


def unplayed_episodes(counters: Counters) -> SeedStream:
    """Episodes that the run has not played: none so far is numbered higher than its steps."""
    return SeedStream(first_episode=counters.env_steps + 1 if counters.env_steps else 0)
