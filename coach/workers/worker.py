"""The worker: it steps some environments, and keeps their rows of the board up to date."""

import copy
import math
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from coach.errors import RunError
from coach.parameters import EnvironmentParameters
from coach.parameters.base import fields_read
from coach.problem import MASK, Array, Problem
from coach.workers.board import Board
from coach.workers.groups import Info, find_simulator, make_group
from coach.workers.interface import Interface
from coach.workers.observer import Measurements, Observer, ends_learning
from coach.workers.seeds import Episodes


@dataclass(frozen=True)
class Job:
    """What a worker is told. It holds nothing of the agent, which might import TensorFlow."""

    env: EnvironmentParameters
    interpolation: str
    seed: int
    indices: range
    """Which of the pool's environments are this worker's."""
    measurements: bool = False
    return_as_measurement: bool = False
    may_batch: bool = True


@dataclass(frozen=True)
class Report:
    """What a worker found when it started."""

    interface: Interface
    problem: Problem
    fields_read: set[str]


class Worker:
    """Call `start`, then `attach`; then `step` and `reset` in any order; and always `close`."""

    def __init__(self) -> None:
        self._closing = ExitStack()

    def start(self, job: Job, episodes: Episodes) -> Report:
        """Make the environments and reset them: only a reset shows masks and measurements."""
        self._job = job
        simulator = find_simulator(job.env)
        batch_seed = episodes.seed(job.seed, job.indices.start, 0) if job.may_batch else None
        self._group = make_group(simulator, job.indices, batch_seed, self._closing)
        self._first = [
            copy.deepcopy(first) for first in self._group.reset_all(self._seed(episodes))
        ]

        info = self._first[0][1]
        space = self._group.observation_space
        wanted = Measurements(job.measurements, job.return_as_measurement)
        self._measurements = wanted.unless_in(space)
        space = self._measurements.widen(space, info)
        interface = Interface(space, self._group.action_space, MASK in info, simulator.label_images)
        self._observer = Observer(interface, job.env, job.interpolation)
        return Report(interface, self._observer.problem, fields_read(job.env))

    def attach(self, board: Board | tuple[int, int]) -> None:
        """Take the board, or its number of rows and its file, and write the first observations."""
        self._board = board if isinstance(board, Board) else Board(self._observer.problem, *board)
        for slot, (observation, info) in enumerate(self._first):
            self._begin(slot, observation, info)
        del self._first

    def reset(self, episodes: Episodes) -> None:
        for slot, (observation, info) in enumerate(self._group.reset_all(self._seed(episodes))):
            self._begin(slot, observation, info)

    def step(self) -> None:
        """Act in each environment that the board marks, and reset those whose episode ends."""
        board, first = self._board, self._job.indices.start
        acting = board.acting[first : self._job.indices.stop].nonzero()[0]
        slots, rows = acting.tolist(), acting + first
        outcomes = self._group.step(slots, self._observer.codec.decode(board.actions[rows]))
        results = [
            self._take(slot, *outcome) for slot, outcome in zip(slots, outcomes, strict=True)
        ]
        board.rewards[rows], board.terminated[rows], board.ended[rows] = np.array(results).T

    def _take(
        self, slot: int, observation: Any, reward: float, terminated: Any, cut: Any, info: Info
    ) -> tuple[float, bool, bool]:
        """Write one step's observation. Returns its reward, `terminated` and `ended`."""
        board, row, ended = self._board, self._job.indices[slot], bool(terminated or cut)
        if not math.isfinite(reward):
            raise RunError(f"Environment {row} gave the reward {reward}.")
        self._returns[slot] += reward
        seen = self._see(slot, observation, info)
        self._observer.advance(seen, info, ended, board.observations, row)
        terminated = ends_learning(terminated, info)
        if ended:
            for key, array in board.observations.items():
                board.last_observations[key][row] = array[row]
            self._played[slot] += 1
            seed = self._episodes.seed(self._job.seed, row, self._played[slot])
            self._begin(slot, *self._group.reset(slot, seed))
        return reward, terminated, ended

    def picture(self) -> Array | None:
        """What the first environment last showed, before preprocessing."""
        return self._observer.preprocessor.picture(self._shown)

    def close(self) -> None:
        self._closing.close()

    def _seed(self, episodes: Episodes) -> list[int]:
        count = len(self._job.indices)
        self._episodes, self._played, self._returns = episodes, [0] * count, [0.0] * count
        return [episodes.seed(self._job.seed, row, 0) for row in self._job.indices]

    def _begin(self, slot: int, observation: Any, info: Info) -> None:
        row = self._job.indices[slot]
        self._returns[slot] = 0.0
        seen = self._see(slot, observation, info)
        self._observer.start(seen, info, self._board.observations, row)

    def _see(self, slot: int, observation: Any, info: Info) -> Any:
        observation = self._measurements.add(observation, info, self._returns[slot])
        if slot == 0:
            self._shown = observation
        return observation
