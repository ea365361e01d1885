"""Random play in a preset's environment, and all that is measured of it. Nothing is judged here."""

import itertools
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from coach.doctor.observation_stats import ObservationStats
from coach.env_spec import MASK, EnvironmentSpec
from coach.errors import InputError
from coach.exploration.policies import random_actions
from coach.parameters import EnvironmentParameters
from coach.parameters.imports import describe_failure
from coach.preprocessing.interface import Interface
from coach.preprocessing.observer import Info, Measurements, Observer
from coach.preprocessing.spaces import leaves
from coach.workers.env_groups import SingleEnvs, find_simulator
from coach.workers.seeds import SeedStream, seed_global_generators

SECONDS_TO_WAIT_FOR_AN_END = 30
REPEATED_STEPS = 1000
SECONDS_TO_REPEAT = 5


@dataclass(frozen=True)
class PlayConfig:
    """It holds nothing of the agent, which might import TensorFlow."""

    env: EnvironmentParameters
    interpolation: str
    measurements: Measurements
    seed: int
    steps: int
    longest_episode: int
    """How many steps to wait for an episode's end."""


@dataclass
class PlayResult:
    env_spec: EnvironmentSpec | None = None
    readings: list[ObservationStats] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    """Of the episodes that ended."""
    seconds: float = 0.0
    """Spent in the environment's steps."""
    parts_at: int | None = None
    """The step at which the same seeds and actions first gave something else."""
    failure: str | None = None
    """Why it could not go on."""
    process_bytes: int = 0
    """Of a process with one environment."""
    env_bytes: int = 0
    """What another environment adds."""
    bytes_on_the_way: list[int] = field(default_factory=list)
    """After each quarter of the planned steps."""
    steps_between_weighings: float = 1.0

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def unfinished(self) -> int:
        """The steps of the episode that was still going."""
        return self.steps - sum(self.lengths)


def play_randomly(plan: PlayConfig, beat: Callable[[int], None] = lambda steps: None) -> PlayResult:
    """`beat` gets the steps so far, whenever the environment has answered.

    Raises:
        InputError: if the environment's parameters are refused.
    """
    trial, group, stage = PlayResult(steps_between_weighings=plan.steps / 4), None, ""
    seed_global_generators(plan.seed)
    try:
        with ExitStack() as stack:
            simulator = find_simulator(plan.env)
            group = SingleEnvs(simulator, range(1), stack)
            group.envs[0] = _Contract(group.envs[0])
            session = _RandomPlayer(plan, trial, group, simulator.label_images, beat)
            session.explore()
            session.repeat()
            trial.process_bytes = resident_bytes()
            if not simulator.costly:
                stage = "A run makes several environments, and the second one failed: "
                SingleEnvs(simulator, range(1, 2), stack).reset(0, plan.seed)
                stage = ""
                trial.env_bytes = max(resident_bytes() - trial.process_bytes, 0)
    except InputError as error:
        if group is None:
            raise
        trial.failure = f"{stage}{error}"
    except Exception as error:
        trial.failure = f"{stage}{describe_failure(error)}."
    return trial


def resident_bytes() -> int:
    """Of this process; 0 where the system does not say."""
    with suppress(OSError, IndexError):
        return 1024 * int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])
    return 0


class _Contract(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Says what is wrong with an answer that has not the form of gymnasium's."""

    def reset(self, **arguments: Any) -> Any:
        return self._checked("reset", self.env.reset(**arguments), "observation, info")

    def step(self, action: Any) -> Any:
        form = "observation, reward, terminated, truncated, info"
        answer = self._checked("step", self.env.step(action), form)
        for name, value in zip(form.split(", ")[1:4], answer[1:4], strict=True):
            if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
                kind = "one number" if name == "reward" else "True or False"
                raise InputError(f"step gave {value!r:.80} as {name}, which must be {kind}.")
        return answer

    @staticmethod
    def _checked(method: str, answer: Any, form: str) -> Any:
        is_whole = isinstance(answer, tuple | list) and len(answer) == form.count(",") + 1
        if not is_whole or not isinstance(answer[-1], Mapping):
            raise InputError(f"{method} must return ({form}), where info is a dict.")
        return answer


class _RandomPlayer:
    def __init__(
        self,
        plan: PlayConfig,
        trial: PlayResult,
        group: SingleEnvs,
        label_images: frozenset[str],
        beat: Callable[[int], None],
    ) -> None:
        self._plan, self._trial, self._group, self._beat = plan, trial, group, beat
        self._measurements = plan.measurements.unless_in(group.observation_space)
        _, info = group.reset(0, plan.seed)  # only a reset shows masks and measurements
        self._space = self._measurements.widen(group.observation_space, info)
        interface = Interface(self._space, group.action_space, MASK in info, label_images)
        self._observer = Observer(interface, plan.env, plan.interpolation)
        trial.env_spec = self._observer.env_spec
        self._inputs = trial.env_spec.blank_observations(1)
        self._digests: list[int] = []

    def explore(self) -> None:
        """The planned steps, and then on while the episode is the longest so far."""
        plan, trial = self._plan, self._trial
        deadline, longest = None, 0
        for digest in self._play(trial):
            if trial.steps <= REPEATED_STEPS:
                self._digests.append(digest)
            if len(trial.bytes_on_the_way) < min(4 * trial.steps // plan.steps, 4):
                trial.bytes_on_the_way.append(resident_bytes())
            if trial.steps >= plan.steps:
                deadline = deadline or time.monotonic() + SECONDS_TO_WAIT_FOR_AN_END
                longest = max(trial.lengths, default=0)
                is_open = longest < trial.unfinished < plan.longest_episode
                if not is_open or time.monotonic() > deadline:
                    return

    def repeat(self) -> None:
        """The same seeds and actions again, as an evaluation or a resumed run would play them."""
        again, deadline = PlayResult(), time.monotonic() + SECONDS_TO_REPEAT
        for expected, digest in zip(self._digests, self._play(again), strict=False):
            if digest != expected:
                self._trial.parts_at = again.steps
            if digest != expected or time.monotonic() > deadline:
                return

    def _play(self, trial: PlayResult) -> Iterator[int]:
        """Yields a digest of what each reset and each step gave."""
        trial.readings = [ObservationStats(*leaf) for leaf in leaves(self._space, "observation")]
        observer, random = self._observer, np.random.default_rng(self._plan.seed)
        for episode in itertools.count():
            raw, info = self._group.reset(0, SeedStream().seed(self._plan.seed, 0, episode))
            yield self._see(trial, raw, info, score=0.0, ended=None)
            score, ended, first = 0.0, False, trial.steps
            while not ended:
                row = random_actions(observer.env_spec, 1, self._inputs.get(MASK), random)
                actions, start = observer.codec.decode(row), time.perf_counter()
                raw, reward, terminated, truncated, info = self._group.step(0, actions[0])
                trial.seconds += time.perf_counter() - start
                trial.rewards.append(reward)
                score += reward if np.isfinite(reward) else 0.0
                if ended := bool(terminated or truncated):
                    trial.lengths.append(trial.steps - first)
                digest = self._see(trial, raw, info, score, ended)
                yield zlib.crc32(np.array([reward, ended]).tobytes(), digest)

    def _see(
        self, trial: PlayResult, raw: Any, info: Info, score: float, ended: bool | None
    ) -> int:
        """Read an observation, and preprocess it as a run would. A reset has no `ended`."""
        self._beat(self._trial.steps)
        observation, digest = self._measurements.add(raw, info, score), 0
        for reading in trial.readings:
            digest = zlib.crc32(reading.take(observation, trial.steps).tobytes(), digest)
        with np.errstate(all="ignore"):  # the readings have noted what overflows
            if ended is None:
                self._observer.start(observation, info, self._inputs, 0)
            else:
                self._observer.advance(observation, info, ended, self._inputs, 0)
        return digest
