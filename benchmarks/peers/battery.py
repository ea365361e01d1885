"""A task as a user would write it, in the units of its own field and with nothing scaled."""

import gymnasium
import numpy as np

CAPACITY = 8000  # Wh
POWER = 2000  # Wh in an hour
HOURS = 72


class Battery(gymnasium.Env):
    """Buy power while it is cheap, and sell it while it is dear. A step pays thousands."""

    observation_space = gymnasium.spaces.Box(0, 20_000, (3,))  # price, charge, minute of the day
    action_space = gymnasium.spaces.Discrete(3)  # sell, wait, buy

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour = self.first_hour = int(self.np_random.integers(24))
        self.charge = 0.0
        return self._observe(), {}

    def step(self, action):
        bought = np.clip((action - 1) * POWER, -self.charge, CAPACITY - self.charge)
        self.charge += bought
        reward = -bought * self.price / 1000 * (1.0 if bought > 0 else 0.9)
        self.hour += 1
        return self._observe(), float(reward), False, self.hour == self.first_hour + HOURS, {}

    def _observe(self):
        self.price = 4000 + 1500 * np.sin(self.hour * np.pi / 12) + self.np_random.normal(0, 300)
        return np.float32([self.price, self.charge, 60 * (self.hour % 24)])
