"""The worker: it steps some environments, and keeps their rows of the buffers up to date."""

import copy
import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from coach.env_spec import MASK, Array, EnvironmentSpec
from coach.errors import BadValueError
from coach.parameters import EnvironmentParameters
from coach.parameters.base import fields_read
from coach.preprocessing.interface import Interface
from coach.preprocessing.observer import Info, Measurements, Observer, ends_learning
from coach.workers.env_groups import BatchedEnvs, Outcome, find_simulator, has_news, make_group
from coach.workers.ids import register
from coach.workers.seeds import SeedStream
from coach.workers.shared_buffers import SharedBuffers

_LARGEST_REWARD = float(np.finfo(np.float32).max)
"""A larger one is infinite to an agent."""


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker is told. It holds nothing of the agent, which might import TensorFlow."""

    env: EnvironmentParameters
    interpolation: str
    seed: int
    indices: range
    """Which of the pool's environments are this worker's."""
    measurements: bool = False
    return_as_measurement: bool = False
    may_batch: bool = True
    draws: bool = False
    """Whether the first environment may be asked for pictures, which a batch cannot give."""
    specs: tuple[EnvSpec, ...] = ()
    """What the learner's gymnasium has under the level's id."""


@dataclass(frozen=True)
class WorkerInfo:
    """What a worker found when it started."""

    interface: Interface
    env_spec: EnvironmentSpec
    fields_read: set[str]
    repeats: bool


class Worker:
    """Call `start`, then `attach`; then `step` and `reset` in any order; and always `close`."""

    def __init__(self) -> None:
        self._closing = ExitStack()

    def start(self, config: WorkerConfig, episodes: SeedStream, numbers: list[int]) -> WorkerInfo:
        """Make the environments and reset them: only a reset shows masks and measurements."""
        self._config = config
        register(config.specs)
        simulator = find_simulator(config.env)
        seeds = self._seed(episodes, numbers)
        batch_seed = seeds[0] if config.may_batch else None
        self._group = make_group(
            simulator, config.indices, batch_seed, self._closing, draws=config.draws
        )
        self._first = [copy.deepcopy(first) for first in self._group.reset_all(seeds)]

        info = self._first[0][1]
        space = self._group.observation_space
        wanted = Measurements(config.measurements, config.return_as_measurement)
        self._measurements = wanted.unless_in(space)
        space = self._measurements.widen(space, info)
        interface = Interface(space, self._group.action_space, MASK in info, simulator.label_images)
        self._observer = Observer(interface, config.env, config.interpolation)
        repeats = simulator.repeats and self._group.seeds_each_episode
        return WorkerInfo(interface, self._observer.env_spec, fields_read(config.env), repeats)

    def attach(self, buffers: SharedBuffers | tuple[int, int]) -> None:
        """Take the buffers, or their number of rows and file; write the first observations."""
        whole = (
            buffers
            if isinstance(buffers, SharedBuffers)
            else SharedBuffers(self._observer.env_spec, *buffers)
        )
        self._buffers = buffers = whole.part(self._config.indices)
        self._floats = {k: a for k, a in buffers.observations.items() if a.dtype == np.float32}
        is_plain = self._observer.is_idle and not self._measurements.added
        self._frames = next(iter(buffers.observations.values())) if is_plain else None
        """The observations, where they are written just as they come."""
        for slot, (observation, info) in enumerate(self._first):
            self._begin(slot, observation, info)
        del self._first

    def reset(self, episodes: SeedStream) -> None:
        seeds = self._seed(episodes, [0] * len(self._numbers))
        self._buffers.rewards.fill(0)  # a step that failed may have left NaN
        for slot, (observation, info) in enumerate(self._group.reset_all(seeds)):
            self._begin(slot, observation, info)

    def begin(self, numbers: dict[int, int]) -> None:
        """These environments begin the episodes of these numbers."""
        for env, number in numbers.items():
            self._begin_episode(self._config.indices.index(env), number)

    def step(self) -> None:
        """Act in each environment that the buffers marks, and reset those whose episode ends."""
        buffers, group = self._buffers, self._group
        slots = buffers.acting.nonzero()[0].tolist()
        actions = buffers.actions if len(slots) == len(buffers.acting) else buffers.actions[slots]
        buffers.terminated.fill(False)
        buffers.done.fill(False)
        if isinstance(group, BatchedEnvs):
            group.advance(slots, self._observer.codec.decode(actions))
            self._take_batch(group, slots)
        else:
            self._take_each(slots, group.step(slots, self._observer.codec.decode(actions)))
        if not math.hypot(*buffers.rewards.tolist()) < _LARGEST_REWARD:
            slot = int(np.abs(buffers.rewards).argmax())
            raise self._bad_value(slot, f"the reward {buffers.rewards[slot]}")
        self._require_finite(slice(None))

    def _take_batch(self, batch: BatchedEnvs, slots: list[int]) -> None:
        """All at once where that will do, and then the ends of episodes one by one."""
        frames, observations = self._frames, batch.observations
        fits = frames is not None and getattr(observations, "shape", None) == frames.shape
        if frames is not None and fits and len(slots) == len(frames) and not batch.has_news:
            frames[:], self._buffers.rewards[:] = observations, batch.rewards
            self._shown, slots = observations[0], batch.ended.nonzero()[0].tolist()
        self._take_each(slots, map(batch.outcome, slots))

    def _take_each(self, slots: list[int], outcomes: Iterable[Outcome]) -> None:
        frames, rewards = self._frames, self._buffers.rewards
        shape = None if frames is None else frames.shape[1:]
        for slot, outcome in zip(slots, outcomes, strict=True):
            observation, rewards[slot], terminated, cut, info = outcome
            is_ready = type(observation) is np.ndarray and observation.shape == shape
            if frames is None or not is_ready or terminated or cut or has_news(info):
                self._take(slot, *outcome)
            else:
                frames[slot] = observation
                self._shown = self._shown if slot else observation

    def _take(
        self, slot: int, observation: Any, reward: float, terminated: Any, cut: Any, info: Info
    ) -> None:
        """Write one step's observation and flags."""
        buffers, ended = self._buffers, bool(terminated or cut)
        self._returns[slot] += reward
        seen = self._see(slot, observation, info)
        self._observer.advance(seen, info, ended, buffers.observations, slot)
        buffers.terminated[slot], buffers.done[slot] = ends_learning(terminated, info), ended
        if ended:
            self._require_finite(slice(slot, slot + 1))
            for key, array in buffers.observations.items():
                buffers.last_observations[key][slot] = array[slot]
            self._begin_episode(slot, self._numbers[slot] + 1)

    def _require_finite(self, slots: slice) -> None:
        for key, array in self._floats.items():
            if np.count_nonzero(finite := np.isfinite(array[slots])) < finite.size:
                row, *place = np.argwhere(~finite)[0].tolist()
                slot, name = (slots.start or 0) + row, key.partition("/")[2]
                raise self._bad_value(slot, f"{array[slot][*place]} as {name}{place}")

    def _bad_value(self, slot: int, what: str) -> BadValueError:
        return BadValueError(f"Environment {self._config.indices[slot]} gave {what}.")

    def ask(self, question: Callable[[Any], Any]) -> Any:
        return question(None if isinstance(self._group, BatchedEnvs) else self._group.envs[0])

    def picture(self) -> Array | None:
        """What the first environment last showed, before preprocessing."""
        return self._observer.preprocessor.picture(self._shown)

    def close(self) -> None:
        self._closing.close()

    def _seed(self, episodes: SeedStream, numbers: list[int]) -> list[int]:
        self._episodes, self._numbers, self._returns = episodes, numbers, [0.0] * len(numbers)
        each = zip(self._config.indices, numbers, strict=True)
        return [episodes.seed(self._config.seed, env, number) for env, number in each]

    def _begin_episode(self, slot: int, number: int) -> None:
        self._numbers[slot] = number
        seed = self._episodes.seed(self._config.seed, self._config.indices[slot], number)
        self._begin(slot, *self._group.reset(slot, seed))

    def _begin(self, slot: int, observation: Any, info: Info) -> None:
        self._returns[slot] = 0.0
        seen = self._see(slot, observation, info)
        self._observer.start(seen, info, self._buffers.observations, slot)
        self._require_finite(slice(slot, slot + 1))

    def _see(self, slot: int, observation: Any, info: Info) -> Any:
        observation = self._measurements.add(observation, info, self._returns[slot])
        if slot == 0:
            self._shown = observation
        return observation
