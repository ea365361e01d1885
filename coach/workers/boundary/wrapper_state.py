"""Reading what an environment's wrappers remember, without disturbing them."""

import copy
import inspect
import pickle
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import gymnasium
import numpy as np

from coach.workers.seeds import separate_global_generators

_WRAPPER = gymnasium.Wrapper | gymnasium.vector.VectorWrapper
_NUMBERS = int | float | np.number | np.ndarray
_PLAIN_VALUES = _NUMBERS | str | None
_DEEPEST_ATTRIBUTE = 3
_LARGEST_COPIED_ARRAY = 1_000_000
_TRIAL_REWARDS = (1.0, -0.5, 20.0)


def find_wrappers(env: Any) -> list[Any]:
    """Return an environment's wrappers, and those of an environment that it holds inside."""
    wrappers: list[Any] = []
    pending = [env]
    while pending:
        layer = pending.pop()
        if any(layer is wrapper for wrapper in wrappers):
            continue
        if isinstance(layer, _WRAPPER):
            wrappers.append(layer)
            pending.append(layer.env)
        else:
            attributes = getattr(layer, "__dict__", {}).values()
            pending += [value for value in attributes if isinstance(value, _WRAPPER)]
    return wrappers


def words_of(name: str) -> set[str]:
    """Split an attribute's name: `stats.runningMean` gives stats, running and mean."""
    return {word.lower() for word in re.split(r"[._]|(?<=[a-z])(?=[A-Z])", name)}


def read_attributes(holder: Any, words: set[str], prefix: str = "") -> Iterator[tuple[str, bytes]]:
    """Yield the dotted name and content of each number whose name has one of these words.

    Each list is yielded too, as its length: statistics may be computed from a history. The search
    goes on in the objects, dicts and closures that the holder refers to.
    """
    for key, value in _attributes(holder).items():
        name = f"{prefix}{key}"
        if isinstance(value, list | deque):
            yield name, str(len(value)).encode()
        elif isinstance(value, _NUMBERS):
            if words_of(name) & words and not _is_noise(name):
                yield name, np.asarray(value).tobytes()
        elif name.count(".") + 1 < _DEEPEST_ATTRIBUTE and not isinstance(
            value, gymnasium.Env | type
        ):
            yield from read_attributes(value, words, f"{name}.")


def _attributes(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, dict):
        return holder
    if inspect.isfunction(holder):
        with suppress(ValueError):  # a variable of the closure has no value yet
            return dict(inspect.getclosurevars(holder).nonlocals)
    return getattr(holder, "__dict__", {})


def _is_noise(name: str) -> bool:
    """Whether it describes added noise, whose std may well fade as training goes on."""
    return "noise" in name.lower()


def has_own_method(wrapper: Any, method: str) -> bool:
    """Whether the wrapper's class overrides gymnasium's method of this name."""
    return not getattr(type(wrapper), method).__module__.startswith("gymnasium.")


class WrapperSnapshot:
    """A copy of a simple observation or reward wrapper's numbers, with which it can be tried out.

    Trials call `observation()` or `reward()` on a copy, which has no access to the environment.
    """

    def __init__(self, wrapper: Any, attributes: dict[str, Any]) -> None:
        self._wrapper = wrapper
        self._attributes = attributes

    @classmethod
    def take(cls, wrapper: Any) -> Self | None:
        """Return None unless it holds only plain values, and leaves `reset` and `step` alone."""
        if not isinstance(wrapper, gymnasium.ObservationWrapper | gymnasium.RewardWrapper):
            return None
        if has_own_method(wrapper, "reset") or has_own_method(wrapper, "step"):
            return None
        attributes = {name: value for name, value in vars(wrapper).items() if name != "env"}
        if not all(map(_is_plain, attributes.values())):
            return None
        return cls(wrapper, copy.deepcopy(attributes))

    def floats_changed_since(self, earlier: Self) -> list[str]:
        """Return the names of the floats and float arrays that are new or have another value."""
        return [
            name
            for name, value in self._attributes.items()
            if np.asarray(value if isinstance(value, _NUMBERS) else 0).dtype.kind == "f"
            and not _is_noise(name)
            and not np.array_equal(value, earlier._attributes.get(name, np.nan))
        ]

    def acts_unlike(self, earlier: Self) -> bool | None:
        """Whether the two give other results for the same inputs. None if a trial has failed."""
        try:
            return self._trial_results() != earlier._trial_results()
        except Exception:  # it needs the real environment, or real observations
            return None

    def _trial_results(self) -> list[bytes]:
        stand_in: Any = gymnasium.Env()
        stand_in.observation_space = copy.deepcopy(self._wrapper.env.observation_space)
        stand_in.observation_space.seed(0)
        stand_in.reset(seed=0)
        twin = object.__new__(type(self._wrapper))
        vars(twin).update(copy.deepcopy(self._attributes), env=stand_in)
        with separate_global_generators(0), np.errstate(all="ignore"):
            if isinstance(twin, gymnasium.RewardWrapper):
                return [pickle.dumps(twin.reward(reward)) for reward in _TRIAL_REWARDS]
            samples = [stand_in.observation_space.sample() for _ in _TRIAL_REWARDS]
            return [pickle.dumps(twin.observation(sample)) for sample in samples]


def _is_plain(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size <= _LARGEST_COPIED_ARRAY and value.dtype != object
    return isinstance(value, _PLAIN_VALUES | gymnasium.Space)
