"""One small task in every kind of space: the action must name a cue in the observation."""

import itertools
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

import coach
from coach import A2C, PPG, PPO, ActorCritic, ClippedPPO, MiddlewareTypes, PolicyGradient
from tests.toys import small_preset

AGENTS = {each.__name__: each for each in (PolicyGradient, ActorCritic, A2C, PPO, ClippedPPO, PPG)}
OBSERVATIONS = {
    "vector": spaces.Box(-1, 1, (3,), np.float64),
    "image": spaces.Box(0, 255, (2, 5, 5), np.uint8),
    "discrete": spaces.Discrete(2, start=3),
    "nested": spaces.Dict(
        bits=spaces.MultiBinary(2),
        rest=spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(0, 1, (4, 4))]),
    ),
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=-1),
    "multi": spaces.Tuple([spaces.MultiDiscrete([3, 3]), spaces.MultiBinary(1)]),
    "box": spaces.Box(np.float32([2, -9]), np.float32([3, 9])),
    "mixed": spaces.Dict(gear=spaces.Discrete(3), wheel=spaces.Box(0, 5, ())),
}
PASS = 0.8
"""An agent that ignores the cue earns 0.5 a step at best."""


class Combination(NamedTuple):
    agent: str
    observation: str
    action: str
    lstm: bool
    mask: bool

    def __str__(self):
        return "-".join([*self[:3], *["lstm"] * self.lstm, *["mask"] * self.mask])


def extreme(space, high):
    """The lowest or the highest member of a space."""
    match space:
        case spaces.Dict():
            return {key: extreme(part, high) for key, part in space.items()}
        case spaces.Tuple():
            return tuple(extreme(part, high) for part in space)
        case spaces.Box():
            return space.high if high else space.low
        case spaces.MultiBinary():
            return np.full(space.shape, high, space.dtype)
    return space.start + high * (getattr(space, "nvec", getattr(space, "n", None)) - 1)


def numbers(value):
    if isinstance(value, dict | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return np.concatenate([numbers(part) for part in parts])
    return np.ravel(value).astype(float)


class Cue(gymnasium.Env):
    """Two steps. Each shows an extreme observation, and pays for the same extreme as an action."""

    def __init__(self, observation, action, mask):
        self.observation_space, self.action_space = OBSERVATIONS[observation], ACTIONS[action]
        self.ends = [numbers(extreme(self.action_space, high)) for high in (0, 1)]
        self.flags = {"discrete": [1, 0, 1], "multi": [1, 0, 1] * 2 + [1, 1], "mixed": [1, 0, 1]}
        self.info = {"action_mask": np.int8(self.flags[action])} if mask else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), self.info

    def show(self):
        self.cue = int(self.np_random.integers(2))
        return extreme(self.observation_space, self.cue)

    def step(self, action):
        assert self.action_space.contains(action)
        places = (numbers(action) - self.ends[0]) / (self.ends[1] - self.ends[0])
        assert not (self.info and (places == 0.5).any()), "a masked option was chosen"
        reward = 1 - np.abs(places - self.cue).mean()
        self.time += 1
        return self.show(), reward, self.time == 2, False, self.info


def all_combinations():
    every = itertools.product(AGENTS, OBSERVATIONS, ACTIONS, (False, True), (False, True))
    return [
        each for each in map(Combination._make, every) if not (each.mask and each.action == "box")
    ]


def pairwise():
    """Few combinations, among which every two choices meet."""

    def pairs(combination):
        return set(itertools.combinations(enumerate(combination), 2))

    candidates, chosen = all_combinations(), []
    missing = set().union(*map(pairs, candidates))
    while missing:
        chosen.append(max(candidates, key=lambda each: len(pairs(each) & missing)))
        missing -= pairs(chosen[-1])
    return chosen


def reward_per_step(combination, folder):
    """Train, and evaluate."""
    agent, observation, action, lstm, mask = combination
    preset = small_preset(Cue, AGENTS[agent], env__envs_per_worker=32, evaluation_episodes=16)
    preset.env.arguments = {"observation": observation, "action": action, "mask": mask}
    preset.agent.embedder_layers = [(4, 3, 2), 16] if observation == "image" else [16]
    preset.agent.middleware_type = MiddlewareTypes.LSTM if lstm else MiddlewareTypes.FC
    preset.agent.discount = 0.5
    preset.learning_rate = 0.005 if lstm else 0.03
    if agent in ("PolicyGradient", "ActorCritic"):
        preset.agent.apply_gradients_every_x_episodes = 32
    elif agent == "A2C":
        preset.agent.num_steps_between_gradient_updates = 2
    else:
        preset.agent.num_consecutive_playing_steps = preset.batch_size = 128
        preset.agent.optimization_epochs = 3
    preset.stop_at_return, preset.evaluate_every_x_steps = 2 * PASS, 512
    return (
        coach.train(preset, steps=20_000, experiment_path=folder).summary["evaluation_return"] / 2
    )
