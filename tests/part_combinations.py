"""Hindsight replay and the bonus for novelty, with other agents and spaces."""

import numpy as np
from gymnasium import spaces

import coach
from coach.demonstrations import record
from tests import combinations
from tests.combinations import ACTIONS, OBSERVATIONS, Cue, extreme, numbers

PARTS = {"hindsight": {"hindsight_goals": 4}, "RND": {"rnd_weight": 0.05, "rnd_layers": [8]}}


class GoalCue(Cue):
    """The cue is the desired goal, and the action the achieved one. The observation is noise."""

    def __init__(self, observation, action, mask):
        super().__init__(observation, action, mask)
        self.noise, goals = OBSERVATIONS[observation], spaces.Box(0, 1, (1,))
        self.observation_space = spaces.Dict(
            observation=self.noise, achieved_goal=goals, desired_goal=goals
        )

    def reset(self, *, seed=None, options=None):
        self.cue, self.place = None, 0.5
        return super().reset(seed=seed)

    def show(self):
        if self.cue is None:
            self.cue = int(self.np_random.integers(2))
        return {
            "observation": extreme(self.noise, int(self.np_random.integers(2))),
            "achieved_goal": np.float32([self.place]),
            "desired_goal": np.float32([self.cue]),
        }

    def step(self, action):
        self.place = ((numbers(action) - self.ends[0]) / (self.ends[1] - self.ends[0])).mean()
        return super().step(action)

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 1 - np.abs(achieved_goal - desired_goal)[..., 0]


def make_preset(part, combination):
    preset = combinations.make_preset(combination)
    for field, value in PARTS[part].items():
        setattr(preset.agent, field, value)
    if part == "hindsight":
        preset.env.level = GoalCue
    return preset


def reward_per_step(part, combination, folder):
    """Train, and evaluate."""
    preset = make_preset(part, combination)
    steps = 20_000
    if combination.agent in ("BC", *combinations.OFFLINE):
        give_guesses(preset, combination, folder)
        steps = 400
    run = coach.train(preset, steps=steps, experiment_path=folder / "run")
    return run.summary["evaluation_return"] / 2


def give_guesses(preset, combination, folder):
    """A dataset of a player that ignores the cue."""
    actions, random = ACTIONS[combination.action], np.random.default_rng(0)

    def guess(_):
        return extreme(actions, int(random.integers(2)))

    preset.agent.load_memory_from_file_path = str(folder / "dataset")
    record(preset, folder / "dataset", guess, episodes=20, seed=0)
