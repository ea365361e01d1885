"""The worker: it steps some environments, and writes the results to the shared buffers."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import EnvSpec

from coach.env_spec import MASK, Array, EnvironmentSpec
from coach.errors import BadValueError
from coach.parameters import EnvironmentParameters
from coach.parameters.base import fields_read
from coach.preprocessing.game_observer import GameObserver
from coach.preprocessing.interface import Interface
from coach.preprocessing.observer import LIFE_LOST, Info, Measurements, Observer, ends_learning
from coach.workers.autopilot_labels import AutopilotLabels
from coach.workers.batched_envs import OBSERVED_KEYS, BatchedEnvs, make_native_batch
from coach.workers.boundary.bounds import check_sample
from coach.workers.boundary.making import make_envs
from coach.workers.boundary.masks import check_first_masks
from coach.workers.boundary.process import keeping_process_state
from coach.workers.boundary.results import StepResult
from coach.workers.env_calls import call_env, pickle_results
from coach.workers.env_groups import SingleEnvs, find_simulator
from coach.workers.games.game_envs import GameEnvs, game_inside
from coach.workers.ids import register_specs
from coach.workers.info_entries import (
    LARGEST_FLOAT32,
    EpisodeInfos,
    check_info_keys,
    episode_info,
    read_info_entries,
)
from coach.workers.seeds import SeedStream
from coach.workers.shared_buffers import SharedBuffers

_MOST_STEPS_BETWEEN_SAMPLES = 4096


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker needs to start. It holds nothing of the agent, which imports TensorFlow."""

    env: EnvironmentParameters
    interpolation: str
    """How images are resized."""
    seed: int
    """The run's seed."""
    indices: range
    """Which of the pool's environments are this worker's."""
    measurements: bool = False
    """Whether `info['measurements']` joins the observation."""
    return_as_measurement: bool = False
    """Whether the episode's return so far joins the measurements."""
    may_batch: bool = True
    """Whether the simulator's native batch may be used."""
    draws: bool = False
    """Whether the first environment may be asked to render, which a batch cannot do."""
    specs: tuple[EnvSpec, ...] = ()
    """What the learner's gymnasium has registered under the level's id."""
    info_keys: tuple[str, ...] = ()
    """The entries of each step's `info` to pass on to the agent."""
    finds_masks: bool = True
    """Whether `action_masks()` and the observation's `action_mask` count, beside `info`'s."""
    refuses_statistics: bool = True
    """Whether a wrapper with running statistics is an error, and not a warning."""
    asks_autopilot: bool = False
    """Whether the autopilot's action joins each observation. A batch has no autopilot."""
    with_game_state: bool = False
    """Whether a game's `state()` joins each observation."""

    def __post_init__(self) -> None:
        check_info_keys(self.info_keys)


@dataclass(frozen=True)
class WorkerInfo:
    """What a worker reports once it has made its environments."""

    interface: Interface
    env_spec: EnvironmentSpec
    fields_read: set[str]
    """The `env` parameters that the simulator has read."""
    repeats: bool
    """Whether an episode's seed and actions should lead to the same observations again."""
    notices: list[str]
    """What the user should know about the environments."""


class StepReport(NamedTuple):
    """What a step has to tell beyond the buffers."""

    episode_infos: EpisodeInfos
    warnings: dict[str, str]
    """By topic. A run shows only the first of each."""


class Worker:
    """Steps and preprocesses a range of the pool's environments.

    Call `start`, then `attach`; then `step`, `reset` and `begin` in any order; and always `close`.
    A slot is an environment's position in this worker.
    """

    def __init__(self) -> None:
        self._closing = ExitStack()

    def start(
        self,
        config: WorkerConfig,
        episodes: SeedStream,
        numbers: list[int],
        calls: Sequence[tuple[str, int]] = (),
    ) -> WorkerInfo:
        """Make the environments and reset them, since only a reset shows masks and measurements.

        Args:
            episodes: gives each episode's seed.
            numbers: for each slot, the number of its first episode.
            calls: what the environments that these replace were called with: see `repeat_calls`.
        """
        self._config = config
        register_specs(config.specs)
        self._simulator = simulator = find_simulator(config.env)
        seeds = self._start_counting(episodes, numbers)
        with keeping_process_state():
            self._envs = self._make_envs(batch_seed=seeds[0])
            self._first_resets = self._copied_resets(seeds)
        if calls:  # as at first, they come after a reset
            self.repeat_calls(dict.fromkeys(config.indices, calls))
            self._first_resets = self._copied_resets(seeds)

        self._steps = 0
        self._next_sample = 1 if config.indices.start == 0 else -1
        self._labels: AutopilotLabels | None = None
        self._observer: Observer | GameObserver
        self._env_spec: EnvironmentSpec
        self._check_sample: Callable[[Any], str | None]
        if isinstance(self._envs, GameEnvs):
            interface = self._prepare_for_game(self._envs)
        else:
            interface = self._prepare_for_one_agent(self._envs)
        repeats = simulator.repeats and self._envs.seeds_each_episode
        return WorkerInfo(
            interface, self._env_spec, fields_read(config.env), repeats, self._envs.notices
        )

    def _prepare_for_one_agent(self, envs: SingleEnvs | BatchedEnvs) -> Interface:
        """Set the preprocessing up by what the first resets have shown."""
        config = self._config
        _, info = self._first_resets[0]
        wanted = Measurements(config.measurements, config.return_as_measurement)
        self._measurements = wanted.unless_in(envs.observation_space)
        space = self._measurements.widen(envs.observation_space, info)
        is_one_array = envs.has_mask_in_observation and space[MASK].shape is not None  # type: ignore[index]
        interface = Interface(
            space,
            envs.action_space,
            MASK in info,
            self._simulator.label_images,
            is_one_array,
            mask_in_info=not envs.has_found_masks,
        )
        self._check_sample = functools.partial(check_sample, space)
        self._observer = observer = Observer(interface, config.env, config.interpolation)
        self._env_spec = replace(observer.env_spec, info_keys=config.info_keys)
        if config.asks_autopilot:
            assert isinstance(envs, SingleEnvs)
            self._labels = AutopilotLabels(envs.envs, observer.codec)
            self._env_spec = replace(self._env_spec, has_autopilot_labels=True)
        if self._env_spec.masked:
            envs.notices += check_first_masks([each.get(MASK) for _, each in self._first_resets])
        return interface

    def _prepare_for_game(self, games: GameEnvs) -> Interface:
        """The same for a game. The learner refuses measurements, `info_keys` and autopilots."""
        config = self._config
        interface = games.interface()
        (_, state), _ = self._first_resets[0]
        state_size = 0 if state is None else state.size
        self._measurements = Measurements(added=False, with_return=False)
        self._check_sample = games.check_sample
        self._observer = GameObserver(interface, config.env, config.interpolation, state_size)
        self._env_spec = self._observer.env_spec
        return interface

    def _copied_resets(self, seeds: list[int]) -> list[tuple[Any, Info]]:
        """Reset all environments, and keep what `attach` needs. They may reuse their arrays."""
        return [
            (
                _copied(observation),
                {key: _copied(info[key]) for key in OBSERVED_KEYS if key in info},
            )
            for observation, info in self._envs.reset_all(seeds)
        ]

    def _make_envs(self, batch_seed: int) -> SingleEnvs | BatchedEnvs | GameEnvs:
        config = self._config
        options = config.info_keys, config.finds_masks, config.refuses_statistics
        if config.may_batch and not config.asks_autopilot:
            count = len(config.indices)
            batch = make_native_batch(self._simulator, count, batch_seed, self._closing)
            if batch is not None:
                batched = BatchedEnvs(batch, *options)
                # Only single environments can render. Use them if they play the same episodes.
                if not (config.draws and batched.seeds_each_episode):
                    return batched
        envs = make_envs(self._simulator, config.indices, self._closing, takes_games=True)
        if game_inside(envs[0]):
            with_state, is_first = config.with_game_state, config.indices.start == 0
            return GameEnvs(self._simulator, envs, with_state=with_state, warns=is_first)
        return SingleEnvs(self._simulator, config.indices, self._closing, *options, made=envs)

    def attach(self, buffers: SharedBuffers | tuple[int, int]) -> None:
        """Connect to the pool's buffers, and write the first observations to them.

        Args:
            buffers: the buffers themselves, or their number of rows and their file descriptor.
        """
        if not isinstance(buffers, SharedBuffers):
            buffers = SharedBuffers(self._env_spec, *buffers)
        self._buffers = buffers.part(self._config.indices)
        observations = self._buffers.observations
        self._float_observations = {
            key: array for key, array in observations.items() if array.dtype == np.float32
        }
        self._raw_observations: Array | None = None
        """The one observation array, if observations need no preprocessing and are only copied."""
        if self._observer.is_identity and not self._measurements.added and not self._labels:
            assert isinstance(self._observer, Observer)
            (self._raw_observations,) = observations.values()
            self._raw_shape = self._raw_observations.shape[1:]
            self._raw_dtypes = self._observer.preprocessor.safe_dtypes
        for slot, (observation, info) in enumerate(self._first_resets):
            self._write_reset(slot, observation, info)
        del self._first_resets
        self._check_observations()

    def reset(self, episodes: SeedStream) -> None:
        """Reset every environment to its first episode of this stream."""
        seeds = self._start_counting(episodes, [0] * len(self._config.indices))
        self._buffers.rewards.fill(0)  # a step that failed may have left NaN
        for slot, (observation, info) in enumerate(self._envs.reset_all(seeds)):
            self._write_reset(slot, observation, info)
        self._check_observations()

    def begin(self, numbers: dict[int, int]) -> None:
        """Reset some environments: each key is one's index in the pool, its value the episode."""
        for env, number in numbers.items():
            self._begin_episode(self._config.indices.index(env), number)
        self._check_observations()

    def step(self) -> StepReport | None:
        """Step each environment that has an action, and reset those whose episodes end.

        Returns:
            A report, or None if there is nothing to tell, as in nearly all steps.
        """
        self._episode_infos: EpisodeInfos = {}
        buffers = self._buffers
        slots = buffers.acting.nonzero()[0].tolist()
        rows = buffers.actions if len(slots) == len(buffers.acting) else buffers.actions[slots]
        actions = self._observer.codec.decode(rows)
        buffers.terminated.fill(False)
        buffers.done.fill(False)

        envs = self._envs
        if isinstance(envs, BatchedEnvs) and envs.has_drifted(slots):
            envs = self._leave_batch(envs)
        if isinstance(envs, BatchedEnvs):
            envs.step_all(slots, actions)
            self._write_batch(envs, slots)
        else:
            for position, slot in enumerate(slots):
                self._write_step(slot, envs.step(slot, actions[position]))

        self._check_rewards()
        self._check_observations()
        self._steps += 1
        if self._steps == self._next_sample:
            self._sample_bounds()
        if not (self._episode_infos or envs.warnings):
            return None
        report = StepReport(self._episode_infos, envs.warnings.copy())
        envs.warnings.clear()
        return report

    def call_envs(self, call: str) -> bytes:
        """Make a call from `encode_call` on each environment. Returns the pickled results."""
        envs = self._callable_envs()
        if isinstance(envs, BatchedEnvs):
            return pickle_results(call, envs.call(call))
        return pickle_results(call, [call_env(env, call) for env in envs.envs])

    def repeat_calls(self, calls: dict[int, Sequence[tuple[str, int]]]) -> None:
        """Make logged calls again: by environment's index in the pool, each call with its count.

        A batch that cannot repeat its episodes has the same calls for all of its environments.
        """
        envs = self._callable_envs()
        for env, own_calls in calls.items():
            slot = self._config.indices.index(env)
            for call, count in own_calls:
                for _ in range(count):
                    if not isinstance(envs, BatchedEnvs):
                        call_env(envs.envs[slot], call)
                    elif slot == 0:
                        envs.call(call)

    def ask(self, question: Callable[[Any], Any]) -> Any:
        """Return `question(env)` for the first environment, or `question(None)` for a batch."""
        return question(None if isinstance(self._envs, BatchedEnvs) else self._envs.envs[0])

    def picture(self) -> Array | None:
        """Return the image in the first environment's observation, before preprocessing."""
        return self._observer.picture(self._first_slot_observation)

    def close(self) -> None:
        self._closing.close()

    def _callable_envs(self) -> SingleEnvs | BatchedEnvs | GameEnvs:
        """The environments, as single ones if those play the same episodes: they have methods."""
        if isinstance(self._envs, BatchedEnvs) and self._envs.seeds_each_episode:
            return self._leave_batch(self._envs)
        return self._envs

    def _leave_batch(self, batch: BatchedEnvs) -> SingleEnvs:
        singles = batch.to_single_envs(self._simulator, self._config.indices, self._closing)
        self._envs = singles
        return singles

    def _write_batch(self, batch: BatchedEnvs, slots: list[int]) -> None:
        """Write a batch's step: in one copy if possible, and otherwise slot by slot."""
        raw = self._raw_observations
        if (
            raw is not None
            and len(slots) == len(raw)
            and type(batch.observations) is np.ndarray
            and batch.observations.shape == raw.shape
            and batch.observations.dtype in self._raw_dtypes
            and not batch.needs_infos()
        ):
            raw[:] = batch.observations
            self._buffers.rewards[:] = batch.rewards
            self._first_slot_observation = batch.observations[0]
            slots = batch.done.nonzero()[0].tolist()  # only these are left to do
        for slot in slots:
            self._write_step(slot, batch.result(slot))

    def _write_step(self, slot: int, result: StepResult) -> None:
        """Write one environment's step, and begin its next episode if this one is over."""
        observation, reward, terminated, truncated, info = result
        buffers = self._buffers
        buffers.rewards[slot] = reward
        if self._config.info_keys:
            buffers.info[slot] = read_info_entries(info, self._config.info_keys)

        # Most steps of a simple environment need only a copy.
        raw = self._raw_observations
        if (
            raw is not None
            and not (terminated or truncated or MASK in info or info.get(LIFE_LOST))
            and type(observation) is np.ndarray
            and observation.shape == self._raw_shape
            and observation.dtype in self._raw_dtypes
        ):
            raw[slot] = observation
            if slot == 0:
                self._first_slot_observation = observation
            return

        done = bool(terminated or truncated)
        self._returns[slot] += reward
        observation = self._add_measurements(slot, observation, info)
        self._observer.advance(observation, info, done, buffers.observations, slot)
        buffers.terminated[slot] = ends_learning(terminated, info)
        buffers.done[slot] = done
        if done:
            self._check_observations(slot)
            for key, array in buffers.observations.items():
                buffers.last_observations[key][slot] = array[slot]
            if info and (entries := episode_info(info)):
                self._episode_infos[self._config.indices[slot]] = entries
            self._begin_episode(slot, self._episode_numbers[slot] + 1)
        elif self._labels:
            self._labels.write(buffers.observations, slot)

    def _start_counting(self, episodes: SeedStream, numbers: list[int]) -> list[int]:
        """Count each slot's episodes on from `numbers`, and return those episodes' seeds."""
        self._episodes = episodes
        self._episode_numbers = numbers
        self._returns = [0.0] * len(numbers)
        """Each episode's return so far. It is complete only where measurements need it."""
        return [self._episode_seed(slot) for slot in range(len(numbers))]

    def _episode_seed(self, slot: int) -> int:
        env = self._config.indices[slot]
        return self._episodes.seed(self._config.seed, env, self._episode_numbers[slot])

    def _begin_episode(self, slot: int, number: int) -> None:
        self._episode_numbers[slot] = number
        observation, info = self._envs.reset(slot, self._episode_seed(slot))
        self._write_reset(slot, observation, info)

    def _write_reset(self, slot: int, observation: Any, info: Info) -> None:
        self._returns[slot] = 0.0
        observation = self._add_measurements(slot, observation, info)
        self._observer.start(observation, info, self._buffers.observations, slot)
        if self._labels:
            self._labels.write(self._buffers.observations, slot)

    def _add_measurements(self, slot: int, observation: Any, info: Info) -> Any:
        """Return the observation with its measurements, and keep the first slot's for `picture`."""
        observation = self._measurements.add(observation, info, self._returns[slot])
        if slot == 0:
            self._first_slot_observation = observation
        return observation

    def _sample_bounds(self) -> None:
        """Warn once if the first environment leaves its space. Look ever more rarely."""
        if warning := self._check_sample(self._first_slot_observation):
            self._envs.warnings["bounds"] = warning
        else:
            self._next_sample += min(self._steps, _MOST_STEPS_BETWEEN_SAMPLES)

    def _check_rewards(self) -> None:
        """Raise `BadValueError` for a reward that is NaN, or infinite as a float32."""
        rewards = self._buffers.rewards.tolist()
        if math.hypot(*rewards) < LARGEST_FLOAT32:  # one call for all of them
            return
        for slot, reward in enumerate(rewards):
            if not -LARGEST_FLOAT32 < reward < LARGEST_FLOAT32:
                raise self._bad_value(slot, f"the reward {reward}")

    def _check_observations(self, only_slot: int | None = None) -> None:
        """Raise `BadValueError` for NaN or infinity in every slot's observation, or in one's."""
        for key, array in self._float_observations.items():
            finite = np.isfinite(array if only_slot is None else array[only_slot])
            if 0 not in finite.tobytes():  # on small arrays, faster than `all` or `count_nonzero`
                continue
            place = np.argwhere(~finite)[0].tolist()
            slot = place.pop(0) if only_slot is None else only_slot
            value = array[slot][*place]
            raise self._bad_value(slot, f"{value} as {self._observer.name_place(key, place)}")

    def _bad_value(self, slot: int, what: str) -> BadValueError:
        return BadValueError(f"Environment {self._config.indices[slot]} gave {what}.")


def _copied(value: Any) -> Any:
    """Copy a value's arrays, lists and dicts. Other objects may refuse to be copied."""
    if isinstance(value, Mapping):
        return {key: _copied(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_copied(each) for each in value]
        return items if isinstance(value, list) else tuple(items)
    return value.copy() if isinstance(value, np.ndarray) else value
