"""A worker's environments behind one interface, whether they step one by one or as a batch."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from coach.env_spec import MASK
from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.observer import Info
from coach.registry import SIMULATORS
from coach.simulator import Env, Simulator

_INFO_KEYS = ("action_mask", "measurements", "life_lost")


Outcome = tuple[Any, float, bool, bool, Info]
"""As from `gymnasium.Env.step`."""


def has_news(info: Info) -> bool:
    """Whether it says something that Coach must act on."""
    return MASK in info or bool(info.get("life_lost"))


class _ClassSimulator(Simulator):
    """Serves an `env.type` that is a plain gymnasium environment."""

    def __init__(self, parameters: EnvironmentParameters, make: Callable[..., Env]) -> None:
        super().__init__(parameters)
        self.name, self._make = make.__name__, make

    def make(self, index: int) -> Env:
        return self._make(**self.parameters.arguments)


def find_simulator(parameters: EnvironmentParameters) -> Simulator:
    cls = SIMULATORS.load(parameters.type)
    if issubclass(cls, Simulator):
        return cls(parameters)
    if issubclass(cls, gymnasium.Env):
        return _ClassSimulator(parameters, cls)
    raise InputError(f"env.type is {cls.__name__}, which is no Simulator or gymnasium.Env.")


class SingleEnvs:
    """Environments that step in turn, with frame skip and random starts."""

    seeds_each_episode = True

    def __init__(self, simulator: Simulator, indices: range, closing: ExitStack) -> None:
        frame_skip, self._random_steps = _left_to_coach(simulator)
        self._frames_left = range(frame_skip)[::-1]
        self.envs = []
        for index in indices:
            self.envs.append(simulator.make(index))
            closing.callback(self.envs[-1].close)
        self.observation_space = self.envs[0].observation_space
        self.action_space = self.envs[0].action_space

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        return map(self.reset, range(len(seeds)), seeds)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        env = self.envs[slot]
        observation, info = env.reset(seed=seed)
        if self._random_steps:
            codec = self._codec
            (no_op,) = codec.decode(np.zeros((1, len(codec.choices) + len(codec.bounded))))
            for _ in range(np.random.default_rng(seed).integers(self._random_steps + 1)):
                if self._is_masked(no_op, info):
                    break
                observation, _, terminated, truncated, info = env.step(no_op)
                if terminated or truncated:
                    return env.reset(seed=seed)
        return observation, info

    def step(self, slots: list[int], actions: Sequence[Any]) -> Iterator[Outcome]:
        """Lazily, since environments may share the array that they return."""
        for slot, action in zip(slots, actions, strict=True):
            total = 0.0
            for left in self._frames_left:
                observation, reward, terminated, truncated, info = self.envs[slot].step(action)
                total += reward.item() if isinstance(reward, np.ndarray) else float(reward)
                if not left or terminated or truncated or info.get("life_lost"):
                    break
                if self._is_masked(action, info):
                    break
            yield observation, total, terminated, truncated, info

    @functools.cached_property
    def _codec(self) -> ActionCodec:
        return ActionCodec(self.action_space)

    def _is_masked(self, action: Any, info: Info) -> bool:
        """An action is repeated only for as long as it is legal."""
        has_mask = MASK in info and bool(self._codec.choices)
        return has_mask and not self._codec.allows(info[MASK], action)


class BatchedEnvs:
    """A simulator's own batch. Unless it can `begin` an episode from a seed, it is seeded as a
    whole, and begins new episodes by itself."""

    def __init__(self, batch: gymnasium.vector.VectorEnv[Any, Any, Any]) -> None:
        self._batch: Any = batch
        self.observation_space = batch.single_observation_space
        self.action_space = batch.single_action_space
        self.seeds_each_episode = hasattr(batch, "begin")
        self._each: list[Any] | None = None

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        (self.observations, self._infos), self._each = self._batch.reset(seed=seeds[0]), None
        return map(self.reset, range(len(seeds)), seeds)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        return (self._batch.begin(slot, seed), {}) if self.seeds_each_episode else self._own(slot)

    def advance(self, slots: list[int], actions: Sequence[Any]) -> None:
        """A batch cannot pause: a slot without an action steps too."""
        each = list(actions)
        if len(slots) < self._batch.num_envs:
            given = dict(zip(slots, actions, strict=True))
            each = [given.get(slot, actions[0]) for slot in range(self._batch.num_envs)]
        results = self._batch.step(self._join(each))
        self.observations, self.rewards, self._terminated, self._truncated, self._infos = results
        self.ended, self._each = self._terminated | self._truncated, None
        self.has_news = MASK in self._infos or "life_lost" in self._infos

    def outcome(self, slot: int) -> Outcome:
        """Of the last step."""
        observation, info = self._own(slot)
        if self.ended[slot] and not self.seeds_each_episode:
            observation = self._infos["final_obs"][slot]
        flags = bool(self._terminated[slot]), bool(self._truncated[slot])
        return observation, float(self.rewards[slot]), *flags, info

    def _own(self, slot: int) -> tuple[Any, Info]:
        if isinstance(self.observations, np.ndarray):
            observation = self.observations[slot]
        else:
            self._each = self._each or list(
                iterate(self._batch.observation_space, self.observations)
            )
            observation = self._each[slot]
        return observation, {
            key: self._infos[key][slot] for key in _INFO_KEYS if key in self._infos
        }

    def _join(self, actions: list[Any]) -> Any:
        space = self.action_space
        if space.shape is not None:  # not nested
            return np.array(actions, space.dtype)
        empty: Any = create_empty_array(space, len(actions))
        return concatenate(space, actions, empty)


def make_group(
    simulator: Simulator,
    indices: range,
    batch_seed: int | None,
    closing: ExitStack,
    *,
    draws: bool = False,
) -> SingleEnvs | BatchedEnvs:
    """A batch where the simulator has one and `batch_seed` allows it. `closing` will close it.

    Where single environments give the same episodes, only they are worth having to `draw`.
    """
    if batch_seed is not None and _left_to_coach(simulator) == (1, 0):
        is_wanted = simulator.parameters.use_native_batch
        if is_wanted and (batch := simulator.make_batch(len(indices), batch_seed)) is not None:
            closing.callback(batch.close)
            if not (draws and hasattr(batch, "begin")):
                return BatchedEnvs(batch)
    return SingleEnvs(simulator, indices, closing)


def _left_to_coach(simulator: Simulator) -> tuple[int, int]:
    """The frame skip and the most random first steps, as far as the adapter does not do them."""
    env, applies = simulator.parameters, simulator.applies
    return (
        1 if "frame_skip" in applies else env.frame_skip,
        0 if "random_initialization_steps" in applies else env.random_initialization_steps,
    )
