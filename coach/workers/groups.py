"""A worker's environments behind one interface, whether they step one by one or as a batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.registry import SIMULATORS
from coach.simulator import Env, Simulator
from coach.workers.actions import ActionCodec

Info = dict[str, Any]
_INFO_KEYS = ("action_mask", "measurements", "life_lost")


class Outcome(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Info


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
        self._envs = []
        for index in indices:
            self._envs.append(simulator.make(index))
            closing.callback(self._envs[-1].close)
        self.observation_space = self._envs[0].observation_space
        self.action_space = self._envs[0].action_space

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        return map(self.reset, range(len(seeds)), seeds)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        env = self._envs[slot]
        observation, info = env.reset(seed=seed)
        if self._random_steps:
            codec = ActionCodec(self.action_space)
            no_op = codec.decode(np.zeros(len(codec.choices) + len(codec.bounded)))
            for _ in range(np.random.default_rng(seed).integers(self._random_steps + 1)):
                observation, _, terminated, truncated, info = env.step(no_op)
                if terminated or truncated:
                    return env.reset(seed=seed)
        return observation, info

    def step(self, actions: dict[int, Any]) -> Iterator[Outcome]:
        """Lazily, since environments may share the array that they return."""
        for slot, action in actions.items():
            total = 0.0
            for _ in range(self._frame_skip):
                observation, reward, terminated, truncated, info = self._envs[slot].step(action)
                total += reward.item() if isinstance(reward, np.ndarray) else float(reward)
                if terminated or truncated or info.get("life_lost"):
                    break
            yield Outcome(observation, total, terminated, truncated, info)


class BatchedEnvs:
    """A simulator's own batch. It was seeded once, and begins new episodes by itself."""

    def __init__(self, batch: gymnasium.vector.VectorEnv[Any, Any, Any]) -> None:
        self._batch = batch
        self.observation_space = batch.single_observation_space
        self.action_space = batch.single_action_space
        self._latest: list[tuple[Any, Info]] = []

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        self._latest = self._split(*self._batch.reset())
        return iter(self._latest)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        return self._latest[slot]

    def step(self, actions: dict[int, Any]) -> Iterator[Outcome]:
        """A batch cannot pause: a slot without an action steps too, and is not reported."""
        count, filler = self._batch.num_envs, next(iter(actions.values()))
        each = [actions.get(slot, filler) for slot in range(count)]
        empty: Any = create_empty_array(self.action_space, count)
        joined = concatenate(self.action_space, each, empty)
        observations, rewards, terminated, truncated, infos = self._batch.step(joined)
        self._latest = self._split(observations, infos)
        for slot in actions:
            observation, info = self._latest[slot]
            if terminated[slot] or truncated[slot]:
                observation = infos["final_obs"][slot]
            yield Outcome(observation, rewards[slot], terminated[slot], truncated[slot], info)

    def _split(self, observations: Any, infos: Info) -> list[tuple[Any, Info]]:
        keys = [key for key in _INFO_KEYS if key in infos]
        return [
            (observation, {key: infos[key][slot] for key in keys})
            for slot, observation in enumerate(iterate(self._batch.observation_space, observations))
        ]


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
