"""A worker's environments, stepped as the simulator's own batch."""

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from coach.env_spec import MASK, MEASUREMENTS
from coach.errors import InputError
from coach.mask_method import batch_masks
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.interface import has_mask_entry
from coach.preprocessing.observer import LIFE_LOST, Info
from coach.preprocessing.spaces import left_out_notices, usable_space
from coach.simulator import Simulator
from coach.workers.boundary import masks
from coach.workers.boundary.making import envs_inside, make_batch
from coach.workers.boundary.results import (
    StepResult,
    checked_batch_step,
    checked_reset,
)
from coach.workers.boundary.statistics import StatisticsWatch
from coach.workers.env_calls import call_batch
from coach.workers.env_groups import SingleEnvs, own_frame_skip, own_most_no_ops

OBSERVED_KEYS = (MASK, MEASUREMENTS)
"""The entries of an `info` that describe the observation beside it."""


class BatchedEnvs:
    """Environments that a simulator steps as one `VectorEnv`: see `Simulator.make_batch`.

    A batch cannot pause one of its environments, so a slot without an action moves too. That does
    no harm if the slot is reset before it acts again. Otherwise `has_drifted` is true of it, and
    the caller must go on with `to_single_envs`.

    Args:
        info_keys: the entries of `info` that every step must give.
        finds_masks: as in `SingleEnvs`.
        refuses_statistics: as in `SingleEnvs`.
    """

    def __init__(
        self,
        batch: gymnasium.vector.VectorEnv[Any, Any, Any],
        info_keys: Sequence[str] = (),
        finds_masks: bool = True,
        refuses_statistics: bool = True,
    ) -> None:
        self._batch: Any = batch
        self._finds_masks = finds_masks
        self._refuses_statistics = refuses_statistics
        self._info_keys = info_keys
        self.observation_space = usable_space(batch.single_observation_space)
        self.notices = left_out_notices(batch.single_observation_space)
        self.action_space = batch.single_action_space
        self._codec = ActionCodec(self.action_space)
        self.notices += masks.unfit_entry_notices(self.observation_space, self._codec)
        self.warnings: dict[str, str] = {}
        self.has_mask_in_observation = False
        self._has_mask_method = False
        self._method_masks: Sequence[Any] = ()
        watched = [*envs_inside(batch), batch]
        warn = functools.partial(self.warnings.setdefault, "statistics")
        self._statistics = StatisticsWatch(watched, warn, refuses_statistics)
        self.seeds_each_episode = hasattr(batch, "begin")
        """If not, the batch is seeded as a whole, and starts new episodes by itself."""
        self._drifted: set[int] = set()
        # With `seeds_each_episode`: all that it takes to play each current episode again.
        self._seeds = [0] * batch.num_envs
        self._actions: list[list[Any]] = [[] for _ in range(batch.num_envs)]

    @property
    def has_found_masks(self) -> bool:
        """As in `SingleEnvs`."""
        return self._has_mask_method or self.has_mask_in_observation

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        """Reset the batch, and yield each environment's observation and info."""
        self.observations, self._infos = checked_reset(self._batch.reset(seed=seeds[0]))
        if self._codec.choices and MASK not in self._infos:
            self._look_for_masks()
        if self._has_mask_method:
            self._method_masks = batch_masks(self._batch)
        self._split_observations: list[Any] | None = None
        for slot, seed in enumerate(seeds):
            yield self.reset(slot, seed)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        """Return the start of a slot's next episode, which the batch may have begun by itself."""
        self._drifted.discard(slot)
        if not self.seeds_each_episode:
            if slot == 0:
                self._statistics.after_reset()
            observation = self._observation(slot)
            return observation, self._with_mask(slot, observation, self._info(self._infos, slot))
        self._seeds[slot] = seed
        self._actions[slot] = []
        observation = self._batch.begin(slot, seed)
        if self._has_mask_method:
            self._method_masks = batch_masks(self._batch)
        return observation, self._with_mask(slot, observation, {})

    def step_all(self, slots: list[int], actions: Sequence[Any]) -> None:
        """Step the batch with these slots' actions. `result` then gives what happened to each."""
        if self.seeds_each_episode:
            for slot, action in zip(slots, actions, strict=True):
                self._actions[slot].append(action)
        else:
            self._infos_before = _copy_observed_entries(self._infos)
        everyone = range(self._batch.num_envs)
        if len(slots) < len(everyone):
            given = dict(zip(slots, actions, strict=True))
            self._drifted.update(slot for slot in everyone if slot not in given)
            actions = [given.get(slot, actions[0]) for slot in everyone]
        results = checked_batch_step(self._batch.step(self._batched(actions)), len(everyone))
        if self._has_mask_method:
            self._method_masks = batch_masks(self._batch)
        self.observations, self.rewards, self._terminated, self._truncated, self._infos = results
        self.done = self._terminated | self._truncated
        self._split_observations = None

    def needs_infos(self) -> bool:
        """Whether the last step's infos hold something that the worker must act on."""
        return bool(self._info_keys) or MASK in self._infos or LIFE_LOST in self._infos

    def result(self, slot: int) -> StepResult:
        """Return one slot's last step. At an episode's end, all of it is that episode's own."""
        if self.done[slot] and not self.seeds_each_episode:
            if "final_obs" not in self._infos:
                raise InputError(
                    "The batch ended an episode without info['final_obs'], so its last observation "
                    "is lost. Make it with autoreset_mode=AutoresetMode.SAME_STEP."
                )
            observation = self._infos["final_obs"][slot]
            info = self._final_info(slot)
            if self.has_mask_in_observation:  # a method would give the next episode's
                info = self._with_mask(slot, observation, info)
        else:
            observation = self._observation(slot)
            info = self._with_mask(slot, observation, self._info(self._infos, slot))
        terminated = bool(self._terminated[slot])
        truncated = bool(self._truncated[slot])
        return observation, float(self.rewards[slot]), terminated, truncated, info

    def call(self, call: str) -> list[Any]:
        """Make a call from `encode_call` on all of the batch's environments."""
        return call_batch(self._batch, call)

    def has_drifted(self, slots: list[int]) -> bool:
        """Whether any of these slots has moved without an action since its episode began."""
        return bool(self._drifted) and not self._drifted.isdisjoint(slots)

    def to_single_envs(
        self, simulator: Simulator, indices: range, closing: ExitStack
    ) -> SingleEnvs:
        """Return single environments that have taken only the actions that the slots were given."""
        if not self.seeds_each_episode:
            raise InputError(
                f"The agent made some environments wait for others, but {simulator.name} steps "
                "them as one batch, which cannot pause any. Set env.use_native_batch = False."
            )
        singles = SingleEnvs(
            simulator,
            indices,
            closing,
            self._info_keys,
            self._finds_masks,
            self._refuses_statistics,
        )
        for slot, seed in enumerate(self._seeds):
            singles.reset(slot, seed)
            for action in self._actions[slot]:
                singles.step(slot, action)
        return singles

    def _look_for_masks(self) -> None:
        notice = self.notices.append
        has_entry = has_mask_entry(self.observation_space, self._codec)
        if self._finds_masks:
            self._has_mask_method = masks.batch_has_usable_method(self._batch, self._codec, notice)
            self.has_mask_in_observation = has_entry and not self._has_mask_method
            return
        with suppress(Exception):  # the run does not need a method that fails
            if has_entry or masks.batch_has_usable_method(self._batch, self._codec, notice):
                notice(masks.IGNORED)

    def _with_mask(self, slot: int, observation: Any, info: Info) -> Info:
        if self._has_mask_method:
            return {**info, MASK: self._method_masks[slot]}
        if self.has_mask_in_observation:
            return {**info, MASK: masks.mask_in_observation(observation)}
        return info

    def _final_info(self, slot: int) -> Info:
        """The info of an episode's last step. The batch's own is already the next episode's."""
        final = self._infos.get("final_info")
        if isinstance(final, Mapping):
            return self._info(final, slot)
        if final is not None:  # one dict for each environment, laid out as `final_obs` is
            return dict(final[slot])
        if self._info_keys:
            raise InputError(
                f"agent.info_keys names {self._info_keys[0]!r}, but the batch ended an episode "
                "without info['final_info'], so its last step's info is lost. Return that from the "
                "batch's step, or set env.use_native_batch = False."
            )
        # The nearest mask and measurements of this episode are those from before the step.
        info = self._info(self._infos, slot)
        for key in OBSERVED_KEYS:
            info.pop(key, None)
        return info | self._info(self._infos_before, slot)

    def _observation(self, slot: int) -> Any:
        if isinstance(self.observations, np.ndarray):
            return self.observations[slot]
        if self._split_observations is None:
            space = self._batch.observation_space
            self._split_observations = list(iterate(space, self.observations))
        return self._split_observations[slot]

    def _info(self, infos: Mapping[str, Any], slot: int) -> Info:
        """Pick one environment's info out of a batch's.

        In gymnasium's layout each key has an array of values, and `_key` says which are given.
        """
        info = {}
        for key, values in infos.items():
            is_flag_array = isinstance(key, str) and key.startswith("_") and key[1:] in infos
            if is_flag_array or key in ("final_obs", "final_info"):
                continue
            is_given = infos.get(f"_{key}")
            if is_given is not None and not is_given[slot]:
                continue
            if isinstance(values, Mapping):
                info[key] = self._info(values, slot)
            elif _length(values) == self._batch.num_envs:
                info[key] = values[slot]
        return info

    def _batched(self, actions: Sequence[Any]) -> Any:
        space = self.action_space
        if space.shape is not None:  # not nested
            return np.array(actions, space.dtype)
        empty: Any = create_empty_array(space, len(actions))
        return concatenate(space, actions, empty)


def make_native_batch(
    simulator: Simulator, count: int, seed: int, closing: ExitStack
) -> gymnasium.vector.VectorEnv[Any, Any, Any] | None:
    """Return the simulator's own batch, or None if it has none or the parameters rule it out."""
    frame_skip = own_frame_skip(simulator)
    most_no_ops = own_most_no_ops(simulator)
    if frame_skip > 1 or most_no_ops or not simulator.parameters.use_native_batch:
        return None
    if simulator.parameters.wrappers:  # they wrap single environments
        return None
    return make_batch(simulator, count, seed, closing)


def _length(values: Any) -> int | None:
    """The length of a list or an array's first axis, or None for a single value."""
    if isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0:
        return len(values)
    return None


def _copy_observed_entries(infos: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a batch's masks and measurements, whose arrays its next step may overwrite."""
    names = [name for key in OBSERVED_KEYS if key in infos for name in (key, f"_{key}")]
    return {name: copy.deepcopy(infos[name]) for name in names if name in infos}
