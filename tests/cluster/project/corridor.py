"""A user's preset and environment, with a module and two files that no other machine has."""

import os
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

import coach


class Corridor(gymnasium.Env):
    observation_space = spaces.Box(0, 255, (6, 6, 1), np.uint8)
    action_space = spaces.Discrete(2)

    def __init__(self, goal):
        import rules

        self.goal, self.reward = int(Path(goal).read_text()), rules.reward
        assert "Corridor" in Path(__file__).read_text()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.left = 0, self.np_random.integers(4, 12)
        return self.picture(), {}

    def step(self, action):
        self.place, self.left = min(max(self.place + 2 * int(action) - 1, 0), 5), self.left - 1
        reward = self.reward(self.place, self.goal)
        return self.picture(), reward, bool(reward), not self.left, {"place": np.int8(self.place)}

    def picture(self):
        picture = self.np_random.integers(0, 50, (6, 6, 1), np.uint8)
        picture[:, self.place] = 255
        return picture

    def whereabouts(self):
        """Only here for the tests to ask."""
        import ray

        return ray.util.get_node_ip_address(), os.environ["CUDA_VISIBLE_DEVICES"]


class Walk(coach.Preset):
    def __init__(self):
        super().__init__(
            coach.ActorCritic, coach.GymVectorObservation, coach.CategoricalExploration
        )
        self.env.level = Corridor
        self.env.arguments = {"goal": str(Path(__file__).parent / "maps" / "goal.txt")}
        self.env.observation_stack_size = 3
        self.agent.embedder_layers, self.agent.middleware_layers = [8], []
        self.agent.num_steps_between_gradient_updates = 5
        self.agent.apply_gradients_every_x_episodes = 1
        self.learning_rate, self.learner_threads = 0.01, 1
        self.evaluation_episodes, self.visualization.dump_gifs = 1, False
        self.test, self.test_max_env_steps, self.test_min_return_threshold = True, 200, 0
