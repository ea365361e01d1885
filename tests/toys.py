"""Tiny environments, each of which needs one feature to be solved or survived."""

import os
import time
from contextlib import suppress
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

import coach
from coach import ActorCritic, BootstrappedDQN, GymVectorObservation, Preset


def exploration_for(agent):
    if agent is BootstrappedDQN:
        return coach.BootstrappedDQNExploration
    first = (*agent._explores_by, "EGreedy")[0]
    return getattr(coach, f"{first}Exploration")


def small_preset(level, agent=ActorCritic, **fields):
    """A quick preset. Keywords set fields: `agent__discount=0.9`, `seed=1`."""
    preset = Preset(agent, GymVectorObservation, exploration_for(agent))
    preset.env.level = level
    preset.agent.embedder_layers = [16]
    preset.agent.middleware_layers = []
    if agent is ActorCritic:
        preset.agent.num_steps_between_gradient_updates = 10
        preset.agent.apply_gradients_every_x_episodes = 1
    preset.learning_rate = 0.01
    preset.evaluation_episodes = 2
    preset.visualization.dump_gifs = False
    preset.seed = 0
    for name, value in fields.items():
        part, _, field = name.rpartition("__")
        setattr(getattr(preset, part) if part else preset, field, value)
    return preset


class Counter(gymnasium.Env):
    """Shows its step number in an array that it reuses, and pays 1 a step."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=5, terminates=False, fault=None, sleep=0.0):
        self.length, self.terminates, self.fault, self.sleep = length, terminates, fault, sleep
        self.time = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time[:] = 0
        return self.time, {"measurements": [0.0]}

    def step(self, action):
        self.time += 1
        time.sleep(self.sleep)
        reward, observation = 1.0, self.time
        if self.time[0] == 3:
            match self.fault:
                case "raise":
                    raise ValueError("the toy broke")
                case "exit":
                    os._exit(7)
                case "hang":
                    time.sleep(600)
                case "nan reward":
                    reward = np.nan
                case "nan observation":
                    observation = np.full(1, np.nan)
                case "shape":
                    observation = np.zeros(2)
        over = bool(self.time[0] == self.length)
        info = {"measurements": [10 * self.time[0]]}
        return observation, reward, over and self.terminates, over and not self.terminates, info


class FailsOnce(Counter):
    """In the third step of whichever environment first gets there, after so many episodes."""

    def __init__(self, how, after=1):
        super().__init__()
        self.how, self.left, self.claim = how, after, Path("claim").absolute()

    def reset(self, **options):
        self.left -= 1
        return super().reset(**options)

    def step(self, action):
        if self.time[0] == 2 and self.left < 0 and not self.claim.exists():
            with suppress(FileExistsError):
                self.claim.mkdir()
                self.fault = self.how
        return super().step(action)


class Forever(Counter):
    """Pays 1 a step, and never shows how far its time limit is."""

    def step(self, action):
        _, *rest = super().step(action)
        return np.zeros(1, np.float32), *rest


class Lottery(gymnasium.Env):
    """Shows its seed, and pays a random reward for episodes of random length."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = np.array([seed % 100_000], np.float32)
        return self.shown, {}

    def step(self, action):
        return self.shown, self.np_random.random(), self.np_random.random() < 0.2, False, {}


class Aim(gymnasium.Env):
    """One step: the best action lies at 25% or 75% of each range, as the cue says."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Box(np.float32([10, -0.01]), np.float32([30, 0.03]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.cue, {}

    def step(self, action):
        assert self.action_space.contains(action)
        low, high = self.action_space.low, self.action_space.high
        miss = np.abs((action - low) / (high - low) - (0.25 + 0.5 * self.cue)).mean()
        return self.cue, -100 * float(miss), True, False, {}


class Recall(gymnasium.Env):
    """Shows a cue, then nothing; the third action must name the cue. Chance earns 0.5."""

    observation_space = spaces.Discrete(4)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.time += 1
        over = self.time == 3
        return min(1 + self.time, 3), float(over and action == self.cue), over, False, {}


class Doors(gymnasium.Env):
    """Higher doors pay more, but only the mask says which are open. A shut one is an error."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(4, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.open = self.np_random.permutation([1, 1, 0, 0]).astype(np.int8)
        return 0, {"action_mask": self.open}

    def step(self, action):
        assert self.open[action - 1]
        best = np.flatnonzero(self.open)[-1] + 1
        return 0, float(action == best), True, False, {"action_mask": np.zeros(4, np.int8)}


class Spaces(gymnasium.Env):
    """Random observations from any space. It insists on actions from its own."""

    def __init__(self, observations, actions):
        self.observation_space, self.action_space = observations, actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.time += 1
        return self.observation_space.sample(), self.np_random.random(), False, self.time == 7, {}


class Costly(Counter):
    """Its `info` has a cost of half the step's number, and a flag on the last step."""

    def reset(self, **options):
        observation, _ = super().reset(**options)
        return observation, {"cost": -99.0, "crashed": False}

    def step(self, action):
        *rest, terminated, truncated, _ = super().step(action)
        info = {"cost": self.time[0] / 2, "crashed": terminated or truncated}
        return *rest, terminated, truncated, info
