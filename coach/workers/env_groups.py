"""Finding a preset's simulator, and stepping a worker's environments one by one."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import gymnasium
import numpy as np

from coach.env_spec import MASK
from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.observer import LIFE_LOST, Info
from coach.preprocessing.spaces import left_out_notices, usable_space
from coach.registry import SIMULATORS
from coach.simulator import Env, Simulator
from coach.workers.boundary import masks
from coach.workers.boundary.making import load_simulator, make_envs
from coach.workers.boundary.results import (
    StepResult,
    checked_reset,
    checked_step,
)
from coach.workers.boundary.statistics import StatisticsWatch
from coach.workers.info_entries import read_info_entries


class _ClassSimulator(Simulator):
    """The simulator of an `env.type` that is a plain gymnasium environment class."""

    def __init__(self, parameters: EnvironmentParameters, env_class: Callable[..., Env]) -> None:
        super().__init__(parameters)
        self.name = env_class.__name__
        self._env_class = env_class

    def make(self, index: int) -> Env:
        return self._env_class(**self.parameters.arguments)


def find_simulator(parameters: EnvironmentParameters) -> Simulator:
    """Build the simulator that `env.type` names. No environment is made yet."""
    cls = SIMULATORS.load(parameters.type)
    if issubclass(cls, Simulator):
        return load_simulator(cls, parameters)
    if issubclass(cls, gymnasium.Env):
        return _ClassSimulator(parameters, cls)
    raise InputError(f"env.type is {cls.__name__}, which is no Simulator or gymnasium.Env.")


class SingleEnvs:
    """Environments that step one by one, with frame skip and random no-op starts.

    A slot is an environment's position in the group. Environments may reuse or share the array
    that they return, so read each result before the next call.

    Args:
        indices: the run's numbers for these environments.
        closing: closes them.
        info_keys: the entries of `info` that are summed over skipped frames, as the reward is.
        finds_masks: put the masks of `action_masks()` or of the observation into `info`.
        refuses_statistics: a wrapper with running statistics is an error, and not a warning.
        made: the environments, if `make_envs` has made them already.
    """

    seeds_each_episode = True

    def __init__(
        self,
        simulator: Simulator,
        indices: range,
        closing: ExitStack,
        info_keys: Sequence[str] = (),
        finds_masks: bool = True,
        refuses_statistics: bool = True,
        made: list[Env] | None = None,
    ) -> None:
        self._frame_skip = own_frame_skip(simulator)
        self._most_no_ops = own_most_no_ops(simulator)
        self._info_keys = info_keys
        self.envs = made or make_envs(simulator, indices, closing)
        self.warnings: dict[str, str] = {}
        """What was noticed as they ran, by topic. The caller removes what it has passed on."""
        warn = functools.partial(self.warnings.setdefault, "statistics")
        self._statistics = StatisticsWatch(self.envs, warn, refuses_statistics)
        self._mask_readers: list[masks.MaskReader | None] = [None] * len(indices)
        self._slots_without_reset = set(range(len(indices)))
        self._finds_masks = finds_masks
        self.observation_space = usable_space(self.envs[0].observation_space)
        self.notices = left_out_notices(self.envs[0].observation_space)
        """What the user should know about these environments."""
        self.action_space = self.envs[0].action_space
        self.notices += masks.unfit_entry_notices(self.observation_space, self._codec)

    @property
    def has_mask_in_observation(self) -> bool:
        """Whether the masks come from the observation. It is known after the first reset."""
        return self._mask_readers[0] is masks.mask_in_observation

    @property
    def has_found_masks(self) -> bool:
        """Whether the masks come from a method or the observation, and not from `info`."""
        return self._mask_readers[0] is not None

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        """Reset each environment in turn, and yield its observation and info."""
        for slot, seed in enumerate(seeds):
            yield self.reset(slot, seed)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        """Reset one environment, and take a random number of no-op steps in it."""
        observation, info = self._reset_once(slot, seed)
        if not self._most_no_ops:
            return observation, info
        no_op = self._codec.decode(np.zeros((1, self._codec.size)))[0]
        for _ in range(np.random.default_rng(seed).integers(self._most_no_ops + 1)):
            if self._is_masked(no_op, info):
                break
            observation, _, terminated, truncated, info = self._step_once(slot, no_op)
            if terminated or truncated:
                return self._reset_once(slot, seed)
        return observation, info

    def step(self, slot: int, action: Any) -> StepResult:
        """Take an action in one environment, for `frame_skip` frames."""
        if self._frame_skip > 1:
            return self._repeat_action(slot, action)
        if self._mask_readers[slot]:
            return self._step_once(slot, action)
        return checked_step(self.envs[slot].step(action))

    def _reset_once(self, slot: int, seed: int) -> tuple[Any, Info]:
        env = self.envs[slot]
        if slot == 0:
            self._statistics.before_reset()
        observation, info = checked_reset(env.reset(seed=seed))
        if slot == 0:
            self._statistics.after_reset()
        if slot in self._slots_without_reset:
            self._slots_without_reset.remove(slot)
            self._look_for_masks(slot, info)
        if reader := self._mask_readers[slot]:
            info = masks.with_mask(reader, observation, info)
        return observation, info

    def _look_for_masks(self, slot: int, info: Info) -> None:
        env = self.envs[slot]
        notices = self.notices if slot == 0 else []
        if self._finds_masks:
            reader = masks.find_mask_reader(env, self._codec, info, notices.append)
            self._mask_readers[slot] = reader
        elif slot == 0:
            with suppress(Exception):  # the run does not need a method that fails
                if masks.find_mask_reader(env, self._codec, info, notices.append):
                    notices.append(masks.IGNORED)

    def _step_once(self, slot: int, action: Any) -> StepResult:
        observation, reward, terminated, truncated, info = checked_step(
            self.envs[slot].step(action)
        )
        if reader := self._mask_readers[slot]:
            info = masks.with_mask(reader, observation, info, done=terminated or truncated)
        return observation, reward, terminated, truncated, info

    def _repeat_action(self, slot: int, action: Any) -> StepResult:
        """Sum over the frames. Stop early at an episode's end, a lost life or a masked action."""
        total_reward = 0.0
        totals = dict.fromkeys(self._info_keys, 0.0)
        for frame in range(1, self._frame_skip + 1):
            observation, reward, terminated, truncated, info = self._step_once(slot, action)
            total_reward += reward
            if totals:
                entries = read_info_entries(info, self._info_keys)
                for key, entry in zip(self._info_keys, entries, strict=True):
                    totals[key] += entry
            if frame == self._frame_skip or terminated or truncated or info.get(LIFE_LOST):
                break
            if self._is_masked(action, info):
                break
        if totals:
            info = {**info, **totals}
        return observation, total_reward, terminated, truncated, info

    @functools.cached_property
    def _codec(self) -> ActionCodec:
        return ActionCodec(self.action_space)

    def _is_masked(self, action: Any, info: Info) -> bool:
        if MASK not in info or not self._codec.choices:
            return False
        return not self._codec.allows(info[MASK], action)


def own_frame_skip(simulator: Simulator) -> int:
    """The frame skip that is left to Coach: 1 if the adapter applies it."""
    return 1 if "frame_skip" in simulator.applies else simulator.parameters.frame_skip


def own_most_no_ops(simulator: Simulator) -> int:
    """The most no-op steps after a reset that are left to Coach: 0 if the adapter takes them."""
    if "random_initialization_steps" in simulator.applies:
        return 0
    return simulator.parameters.random_initialization_steps
