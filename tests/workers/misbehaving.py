"""A sound environment, and the ways in which users' environments depart from it."""

import os
import sys
from decimal import Decimal
from types import MappingProxyType
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

SPACES = {
    "floats": spaces.Box(0, 200, (2,)),
    "bytes": spaces.Box(0, 255, (2,), np.uint8),
    "picture": spaces.Box(0, 255, (2, 2, 3), np.uint8),
    "integers": spaces.Box(0, 255, (2, 3), np.int64),
    "choices": spaces.MultiDiscrete([9, 9]),
}
WHOLE = ("bytes", "picture", "integers", "choices")


class Habit(NamedTuple):
    part: str
    """The part of a result that it changes, or 'all'."""
    change: object
    status: int = 0
    """The run's exit status. With 0, the agent must get just what the sound environment gives."""
    cause: str = ""
    spaces: tuple = tuple(SPACES)
    in_reset: bool = False
    """Whether `reset` can have it too."""


def raising(error):
    def change(_):
        raise error

    return change


def moving(result):
    os.chdir("/")
    return result


def seen(change, *outcome):
    return Habit("observation", change, *outcome, in_reset=True)


HABITS = {
    "list": seen(np.ndarray.tolist),
    "float64": seen(np.float64),
    "int16": seen(np.int16),
    "objects": seen(lambda x: x.astype(object)),
    "decimals": seen(np.vectorize(lambda x: Decimal(int(x)), otypes=[object])),
    "digits": seen(lambda x: x.astype(str)),
    "decimal reward": Habit("reward", Decimal),
    "digits as reward": Habit("reward", str),
    "no flag": Habit("truncated", lambda x: None),
    "reason as flag": Habit("terminated", lambda x: "crash" if x else None),
    "hits as flag": Habit("terminated", lambda x: ["wall", "car"] if x else []),
    "count as flag": Habit("terminated", lambda x: 2.0 * x),
    "true flags": Habit("terminated", lambda x: [True, True] if x else []),
    "fortran": seen(np.asfortranarray),
    "numpy reward": Habit("reward", np.float32),
    "reward in an array": Habit("reward", lambda x: np.array([[x]])),
    "integer flag": Habit("terminated", int),
    "flag in an array": Habit("truncated", lambda x: np.array([x])),
    "frozen info": Habit("info", MappingProxyType, in_reset=True),
    "list of results": Habit("all", list, in_reset=True),
    "moves": Habit("all", moving, in_reset=True),
    "nan": seen(lambda x: x * np.nan, 1, "gave nan as observation[0]", ("floats",)),
    "infinite": seen(lambda x: x + np.inf, 1, "gave inf as observation[0]", ("floats",)),
    "whole nan": seen(lambda x: x * np.nan, 2, "has nan, which is no", WHOLE),
    "fraction": seen(lambda x: x * 0 + 0.9, 2, "has 0.9, which is no", WHOLE),
    "300": seen(lambda x: np.full(x.shape, 300), 2, "300", WHOLE),
    "-1": seen(lambda x: np.full(x.shape, -1), 2, "-1", WHOLE),
    "complex": seen(lambda x: x + 1j, 2, "is not an array of numbers"),
    "text": seen(lambda x: np.full(x.shape, "high"), 2, "is not an array of numbers"),
    "no observation": seen(lambda x: None, 2, "is not an array of numbers (None)"),
    "dict": seen(lambda x: {"x": x}, 2, "is not an array of numbers"),
    "shape": seen(lambda x: np.append(x, x), 2, "but its space is"),
    "no reward": Habit("reward", lambda x: None, 2, "gave None as reward"),
    "vector reward": Habit("reward", lambda x: np.ones(2), 2, "gave array([1., 1.]) as reward"),
    "text reward": Habit("reward", lambda x: "good", 2, "as reward, which must be one number"),
    "nan reward": Habit("reward", lambda x: np.nan, 1, "gave the reward nan"),
    "text flag": Habit("truncated", str, 2, "as truncated, which must be True or False"),
    "many flags": Habit("terminated", lambda x: [x, False], 2, "as terminated"),
    "flags by agent": Habit("terminated", lambda x: {"red": x, "blue": False}, 2, "as terminated"),
    "reward as flag": Habit("terminated", lambda x: 0.5, 2, "gave 0.5 as terminated"),
    "no info": Habit("info", lambda x: None, 2, "gave None as info", in_reset=True),
    "old step": Habit("all", lambda x: (*x[:3], x[4]), 2, "Shimmy"),
    "only an observation": Habit("all", lambda x: x[0], 2, "must return (obs", in_reset=True),
    "no return": Habit("all", lambda x: None, 2, "but gave None", in_reset=True),
    "raises": Habit("all", raising(KeyError("gear")), 1, "KeyError: 'gear'", in_reset=True),
    "base exception": Habit("all", raising(GeneratorExit()), 1, "GeneratorExit", in_reset=True),
    "sys.exit": Habit("all", lambda x: sys.exit(0), 1, "tried to end the program", in_reset=True),
    "os._exit": Habit("all", lambda x: os._exit(0), 1, "tried to end the program", in_reset=True),
}


class Misbehaving(gymnasium.Env):
    """Episodes of four steps. With a `habit`, its `method` shows that from call `first` on."""

    action_space = spaces.Discrete(2)

    def __init__(self, space="floats", habit=None, method="step", first=1):
        self.observation_space = SPACES[space]
        self.habit, self.method, self.calls_left = HABITS.get(habit), method, first

    def observe(self):
        space = self.observation_space
        return self.np_random.integers(1, 9, space.shape).astype(space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.spoil("reset", observation=self.observe(), info={})

    def step(self, action):
        self.time += 1
        ends = {"terminated": self.time == 4, "truncated": False}
        reward = float(action + self.time)
        return self.spoil("step", observation=self.observe(), reward=reward, **ends, info={})

    def spoil(self, method, **parts):
        self.calls_left -= method == self.method
        if not self.habit or method != self.method or self.calls_left > 0:
            return tuple(parts.values())
        if self.habit.part == "all":
            return self.habit.change(tuple(parts.values()))
        parts[self.habit.part] = self.habit.change(parts[self.habit.part])
        return tuple(parts.values())
