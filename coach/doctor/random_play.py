"""Stepping a preset's environment with random actions, and measuring it for the checks."""

import itertools
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import psutil

from coach.doctor.game_play import GamePlayer, GameRecord
from coach.doctor.observation_stats import ObservationStats
from coach.env_spec import MASK, EnvironmentSpec
from coach.errors import InputError
from coach.exploration.policies import random_actions
from coach.parameters import EnvironmentParameters
from coach.parameters.imports import describe_failure
from coach.preprocessing.interface import Interface
from coach.preprocessing.observer import Info, Measurements, Observer
from coach.preprocessing.spaces import leaves
from coach.simulator import Simulator
from coach.workers.boundary.failures import explain_failure
from coach.workers.boundary.making import make_envs
from coach.workers.env_groups import SingleEnvs, find_simulator
from coach.workers.games.game_envs import GameEnvs, game_inside
from coach.workers.seeds import SeedStream, seed_global_generators

SECONDS_TO_WAIT_FOR_AN_END = 30
REPEATED_STEPS = 1000
SECONDS_TO_REPEAT = 5


@dataclass(frozen=True)
class PlayConfig:
    """What random play needs of a preset. It omits the agent, which may import TensorFlow."""

    env: EnvironmentParameters
    interpolation: str
    measurements: Measurements
    seed: int
    steps: int
    longest_episode: int
    """How many steps to wait for an episode's end."""
    with_game_state: bool = False
    """Whether a policy learns from a game's `state()`."""


@dataclass
class PlayResult:
    """The measurements of one random play."""

    env_spec: EnvironmentSpec | None = None
    observation_stats: list[ObservationStats] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    """The lengths of the episodes that ended."""
    seconds: float = 0.0
    """The time spent in the environment's `step`."""
    diverged_at: int | None = None
    """The step at which the same seeds and actions first gave something else."""
    failure: str | None = None
    """Why the play stopped early, if it did."""
    process_bytes: int = 0
    """The memory of a process with one environment."""
    env_bytes: int = 0
    """The memory that a second environment adds."""
    memory_samples: list[int] = field(default_factory=list)
    """The process's memory after each quarter of the planned steps."""
    steps_between_samples: float = 1.0
    game: GameRecord | None = None
    """For a game of several agents, what each of them saw and earned."""

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def unfinished(self) -> int:
        """The steps of the episode that was still going."""
        return self.steps - sum(self.lengths)


def play_randomly(
    config: PlayConfig, heartbeat: Callable[[int], None] = lambda steps: None
) -> PlayResult:
    """Play at random, repeat the play to check the seeding, and measure the memory.

    Args:
        config: the environment, and how long to play.
        heartbeat: is called with the number of steps so far, after each reset and step.

    Raises:
        InputError: if the environment's parameters are refused.
    """
    played = PlayResult(steps_between_samples=config.steps / 4)
    group = None
    stage = ""  # what to put before the message of a failure
    seed_global_generators(config.seed)
    try:
        with ExitStack() as stack:
            simulator = find_simulator(config.env)
            group = _make_group(config, simulator, 0, stack)
            player: _RandomPlayer | GamePlayer
            if isinstance(group, GameEnvs):
                player = GamePlayer(config, played, group, heartbeat)
            else:
                player = _RandomPlayer(config, played, group, simulator.label_images, heartbeat)
            digests = _explore(config, played, player.play(played))
            again = PlayResult()
            played.diverged_at = _first_difference(digests, again, player.play(again))
            played.process_bytes = resident_bytes()
            if not simulator.costly:
                stage = "A run makes several environments, and the second one failed: "
                _make_group(config, simulator, 1, stack).reset(0, config.seed)
                stage = ""
                played.env_bytes = max(resident_bytes() - played.process_bytes, 0)
    except InputError as error:
        if group is None:
            raise
        played.failure = f"{stage}{error}"
    except Exception as error:
        explained = explain_failure("random play", error)
        cause = explained if isinstance(explained, InputError) else f"{describe_failure(error)}."
        played.failure = f"{stage}{cause}"
    return played


def resident_bytes() -> int:
    """The physical memory that this process uses."""
    return int(psutil.Process().memory_info().rss)


def _make_group(
    config: PlayConfig, simulator: Simulator, index: int, closing: ExitStack
) -> SingleEnvs | GameEnvs:
    """One environment, as a worker would step it."""
    indices = range(index, index + 1)
    envs = make_envs(simulator, indices, closing, takes_games=True)
    if game_inside(envs[0]):
        return GameEnvs(simulator, envs, with_state=config.with_game_state)
    return SingleEnvs(simulator, indices, closing, made=envs)


def _explore(config: PlayConfig, played: PlayResult, play: Iterator[int]) -> list[int]:
    """Play the planned steps, and then on while the episode is the longest so far.

    Returns the checksums of the first steps.
    """
    digests = []
    deadline = None
    for digest in play:
        if played.steps <= REPEATED_STEPS:
            digests.append(digest)
        quarters_done = min(4 * played.steps // config.steps, 4)
        if len(played.memory_samples) < quarters_done:
            played.memory_samples.append(resident_bytes())
        if played.steps >= config.steps:
            if deadline is None:
                deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_AN_END
            longest = max(played.lengths, default=0)
            may_be_endless = longest < played.unfinished < config.longest_episode
            if not may_be_endless or time.monotonic() > deadline:
                break
    return digests


def _first_difference(digests: list[int], again: PlayResult, play: Iterator[int]) -> int | None:
    """Play the same seeds and actions `again`, and return the step whose result first differs."""
    deadline = time.monotonic() + SECONDS_TO_REPEAT
    for expected, digest in zip(digests, play, strict=False):
        if digest != expected:
            return again.steps
        if time.monotonic() > deadline:
            break
    return None


class _RandomPlayer:
    """Takes random legal actions in one environment, with a run's preprocessing."""

    def __init__(
        self,
        config: PlayConfig,
        played: PlayResult,
        group: SingleEnvs,
        label_images: frozenset[str],
        heartbeat: Callable[[int], None],
    ) -> None:
        self._config = config
        self._played = played
        self._group = group
        self._heartbeat = heartbeat
        self._measurements = config.measurements.unless_in(group.observation_space)
        _, info = group.reset(0, config.seed)  # only a reset shows masks and measurements
        self._space = self._measurements.widen(group.observation_space, info)
        interface = Interface(self._space, group.action_space, MASK in info, label_images)
        self._observer = Observer(interface, config.env, config.interpolation)
        played.env_spec = self._observer.env_spec
        self._inputs = played.env_spec.blank_observations(1)

    def play(self, played: PlayResult) -> Iterator[int]:
        """Play endlessly into `played`, and yield a checksum of each reset and step."""
        played.observation_stats = [
            ObservationStats(*leaf) for leaf in leaves(self._space, "observation")
        ]
        observer = self._observer
        random = np.random.default_rng(self._config.seed)
        for episode in itertools.count():
            raw, info = self._group.reset(0, SeedStream().seed(self._config.seed, 0, episode))
            yield self._observe(played, raw, info, score=0.0, done=None)
            score = 0.0
            done = False
            first = played.steps
            while not done:
                row = random_actions(observer.env_spec, 1, self._inputs.get(MASK), random)
                actions = observer.codec.decode(row)
                start = time.perf_counter()
                raw, reward, terminated, truncated, info = self._group.step(0, actions[0])
                played.seconds += time.perf_counter() - start
                played.rewards.append(reward)
                score += reward if np.isfinite(reward) else 0.0
                done = bool(terminated or truncated)
                if done:
                    played.lengths.append(played.steps - first)
                digest = self._observe(played, raw, info, score, done)
                yield zlib.crc32(np.array([reward, done]).tobytes(), digest)

    def _observe(
        self, played: PlayResult, raw: Any, info: Info, score: float, done: bool | None
    ) -> int:
        """Record and preprocess an observation, and return its checksum.

        After a reset, `done` is None.
        """
        self._heartbeat(self._played.steps)
        observation = self._measurements.add(raw, info, score)
        digest = 0
        for stats in played.observation_stats:
            digest = zlib.crc32(stats.update(observation, played.steps).tobytes(), digest)
        with np.errstate(all="ignore"):  # the statistics have already recorded any overflow
            if done is None:
                self._observer.start(observation, info, self._inputs, 0)
            else:
                self._observer.advance(observation, info, done, self._inputs, 0)
        return digest
