"""Your own environment, with an action mask: `coach -p examples/custom_environment.py`."""

import gymnasium
import numpy as np

from coach import CategoricalExploration, ClippedPPO, GymVectorObservation, Preset

SIZE = 5
MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


class Courier(gymnasium.Env):
    """Walk to the goal on a grid. Each step costs 1, and the mask forbids leaving the grid."""

    action_space = gymnasium.spaces.Discrete(len(MOVES))
    observation_space = gymnasium.spaces.Box(-SIZE, SIZE, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.integers(SIZE, size=(2, 2))
        return self.look()

    def step(self, action):
        self.place = self.place + MOVES[action]
        observation, info = self.look()
        return observation, -1.0, not observation.any(), False, info

    def look(self):
        ahead = self.place + MOVES
        legal = ((ahead >= 0) & (ahead < SIZE)).all(axis=1)
        return np.float32(self.goal - self.place), {"action_mask": legal}


class Courier_PPO(Preset):
    def __init__(self):
        Preset.__init__(self, ClippedPPO, GymVectorObservation, CategoricalExploration)
        self.env.level = Courier
        self.env.arguments = {"max_episode_steps": 30}
        self.env.envs_per_worker = 16
        self.agent.embedder_layers = [32]
        self.agent.middleware_layers = []
        self.agent.num_consecutive_playing_steps = 512
        self.agent.optimization_epochs = 4
        self.learning_rate = 0.005
        self.evaluation_episodes = 20
        self.num_env_steps = 5000
