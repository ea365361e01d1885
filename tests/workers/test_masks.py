from contextlib import closing

import gymnasium
import numpy as np
from gymnasium import spaces

from coach.console.console import Console
from coach.env_spec import MASK
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream
from tests.toys import small_preset


class Turns(gymnasium.Env):
    """Allows its two actions in turn, for three frames."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {MASK: [1, 0]}

    def step(self, action):
        assert action == self.time % 2
        self.time += 1
        return 0, 1.0, False, self.time == 3, {MASK: np.eye(2)[self.time % 2]}


def test_a_masked_action_is_not_repeated_and_a_time_limit_keeps_its_mask():
    preset = small_preset(Turns, env__frame_skip=4)
    with closing(Builder(preset, Console()).pool(1, SeedStream())) as pool:
        for action in (0, 1, 0):
            pool.send(np.arange(1), np.float32([[action]]))
            steps = pool.receive()
            assert steps.rewards.tolist() == [1]
    assert steps.done.all()
    assert steps.observations[MASK].tolist() == [[False, True]]
