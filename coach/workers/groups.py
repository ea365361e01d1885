"""A worker's environments behind one interface, whether they step one by one or as a batch."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.problem import MASK
from coach.registry import SIMULATORS
from coach.simulator import Env, Simulator
from coach.workers.actions import ActionCodec

Info = dict[str, Any]
_INFO_KEYS = ("action_mask", "measurements", "life_lost")


Outcome = tuple[Any, float, bool, bool, Info]
"""As from `gymnasium.Env.step`."""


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

    def __init__(self, simulator: Simulator, indices: range, closing: ExitStack) -> None:
        self._frame_skip, self._random_steps = _left_to_coach(simulator)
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
            for left in reversed(range(self._frame_skip)):
                observation, reward, terminated, truncated, info = self.envs[slot].step(action)
                total += reward.item() if isinstance(reward, np.ndarray) else float(reward)
                over = terminated or truncated or info.get("life_lost")
                if over or (left and self._is_masked(action, info)):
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
    """A simulator's own batch. It is seeded as a whole, and begins new episodes by itself."""

    def __init__(self, batch: gymnasium.vector.VectorEnv[Any, Any, Any]) -> None:
        self._batch = batch
        self.observation_space = batch.single_observation_space
        self.action_space = batch.single_action_space
        self._latest: list[tuple[Any, Info]] = []

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        self._latest = self._split(*self._batch.reset(seed=seeds[0]))
        return iter(self._latest)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        return self._latest[slot]

    def step(self, slots: list[int], actions: Sequence[Any]) -> Iterator[Outcome]:
        """A batch cannot pause: a slot without an action steps too, and is not reported."""
        each = [actions[0]] * self._batch.num_envs
        for slot, action in zip(slots, actions, strict=True):
            each[slot] = action
        observations, *results, infos = self._batch.step(self._join(each))
        self._latest = self._split(observations, infos)
        rewards, terminated, truncated = (result.tolist() for result in results)
        for slot in slots:
            observation, info = self._latest[slot]
            if terminated[slot] or truncated[slot]:
                observation = infos["final_obs"][slot]
            yield observation, rewards[slot], terminated[slot], truncated[slot], info

    def _join(self, actions: list[Any]) -> Any:
        space = self.action_space
        if space.shape is not None:  # not nested
            return np.array(actions, space.dtype)
        empty: Any = create_empty_array(space, len(actions))
        return concatenate(space, actions, empty)

    def _split(self, observations: Any, infos: Info) -> list[tuple[Any, Info]]:
        each = list(iterate(self._batch.observation_space, observations))
        split: list[Info] = [{} for _ in each]
        for key in infos.keys() & _INFO_KEYS:
            for info, value in zip(split, infos[key], strict=True):
                info[key] = value
        return list(zip(each, split, strict=True))


def make_group(
    simulator: Simulator, indices: range, batch_seed: int | None, closing: ExitStack
) -> SingleEnvs | BatchedEnvs:
    """A batch where the simulator has one and `batch_seed` allows it. `closing` will close it."""
    if batch_seed is not None and _left_to_coach(simulator) == (1, 0):
        batch = simulator.make_batch(len(indices), batch_seed)
        if batch is not None:
            closing.callback(batch.close)
            return BatchedEnvs(batch)
    return SingleEnvs(simulator, indices, closing)


def _left_to_coach(simulator: Simulator) -> tuple[int, int]:
    """The frame skip and the most random first steps, as far as the adapter does not do them."""
    env, applies = simulator.parameters, simulator.applies
    return (
        1 if "frame_skip" in applies else env.frame_skip,
        0 if "random_initialization_steps" in applies else env.random_initialization_steps,
    )
