"""Environments with one fault each."""

import os
import signal
import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Patient(gymnasium.Env):
    """Healthy, unless it is given a fault: three random values, in episodes of 50 steps."""

    observation_space = spaces.Box(-1, 1, (3,))
    action_space = spaces.Discrete(2)
    alive = 0

    def __init__(self, fault=None):
        self.fault, self.total, self.hoard = fault, 0, []
        self.own_random = np.random.default_rng(0)
        if fault in ("large", "infinite"):
            self.observation_space = spaces.Box(-np.inf, np.inf, (3,))
        if fault == "continuous":
            self.action_space = spaces.Box(-1, 1, (1,))
        if fault == "only one" and Patient.alive:
            raise OSError("the port is taken")
        Patient.alive += 1

    def close(self):
        Patient.alive -= 1

    def _observe(self):
        generators = {"global generator": np.random, "own generator": self.own_random}
        values = generators.get(self.fault, self.np_random).uniform(-1, 1, 3)
        is_due = self.total == 900
        match self.fault:
            case "outside" if self.time == 7:
                values[2] = 1.5
            case "rounding" if self.time == 7:
                values[2] = 1 + 1e-7
            case "nan" | "infinite" if self.time == 7:
                values[1] = np.nan if self.fault == "nan" else 1e300
            case "large":
                values[0] *= 5000
            case "narrow":
                values[1] *= 1e-5
            case "stuck":
                values[1] = 0.25
            case "flag":
                values[1] = -1
            case "frozen":
                values[:] = -1
            case "shape" if is_due:
                values = values[:2]
        return values

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.fault == "ignores seed" else seed)
        self.time = 0
        return self._observe() if self.fault == "old reset" else (self._observe(), {})

    def step(self, action):
        self.time, self.total = self.time + 1, self.total + 1
        reward = self.np_random.uniform(0.5, 1)
        reward *= {"rich": 5000, "poor": 1e-6, "unpaid": 0}.get(self.fault, 1)
        is_due = self.total == 900
        match self.fault:
            case "nan reward" if self.time == 7:
                reward = np.nan
            case "no reward":
                reward = None
            case "late dice" if self.time == 40:
                reward = np.random.random()
            case "raise" if is_due:
                raise ValueError("the patient \x1b[2Jfainted")
            case "crash" if is_due:
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang" if is_due:
                time.sleep(600)
            case "leak":
                self.hoard.append(np.ones(100_000, np.uint8))
            case "old step":
                return self._observe(), reward, False, {}
        length = {"endless": None, "long": 2500}.get(self.fault, 50)
        if self.fault == "endless later" and self.total > 100:
            length = None
        return self._observe(), reward, False, self.time == length, {}


class Camera(Patient):
    """Shows an image beside the values."""

    def __init__(self, fault=None):
        super().__init__(fault)
        dtype = np.float32 if fault == "floats" else np.uint8
        image = spaces.Box(0, 255, (40, 40, 3), dtype)
        self.observation_space = spaces.Dict(image=image, values=Patient.observation_space)

    def _observe(self):
        image = self.np_random.integers(256, size=(40, 40, 3), dtype=np.uint8)
        spoiled = {"black": image * 0, "dark": image % 2, "floats": image * 1.0}
        image = image / 255 if self.fault == "fractions" else spoiled.get(self.fault, image)
        return {"image": image, "values": super()._observe()}


class Dice(Patient):
    """Shows a die, whose six is outside its space."""

    observation_space = spaces.Discrete(6)

    def _observe(self):
        return int(self.np_random.integers(1, 7))


class Push(Patient):
    """Pays most for a gentle push."""

    action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, -abs(float(action[0])), *rest


class FullThrottle(Push):
    """Pays most at a bound."""

    def step(self, action):
        return super().step(action - 1)


class Trader(Push):
    """Shows prices near 4,000, and charges for any action that is not at a bound."""

    observation_space = spaces.Box(0, np.inf, (2,))

    def _observe(self):
        return self.np_random.uniform(3900, 4100, 2).astype(np.float32)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, abs(float(action[0])) - 1, *rest
