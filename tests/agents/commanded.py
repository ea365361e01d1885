"""A toy with an autopilot, and with the inputs of a driver: an image, a speed and a command."""

import gymnasium
import numpy as np
from gymnasium import spaces

import coach
from tests.toys import small_preset

CONDITIONAL = {
    "agent__branch_policy_by": "command",
    "agent__balance_batches_by": "command",
    "agent__predicted_input": "speed",
    "agent__network_inputs": {"policy": ["image", "speed"]},
}


class Commanded(gymnasium.Env):
    """The best action is the speed, or its negative under the rare command 2, or 0 under 1."""

    metadata = {"render_fps": 10}
    action_space = spaces.Box(-1, 1, (1,))
    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (5, 5, 1), np.uint8),
        speed=spaces.Box(0, 1, (1,)),
        command=spaces.Discrete(3),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), {}

    def show(self):
        self.speed = np.float32([self.np_random.random()])
        self.command = int(self.np_random.choice(3, p=[0.6, 0.3, 0.1]))
        image = np.full((5, 5, 1), 255 * self.speed[0], np.uint8)
        return {"image": image, "speed": self.speed, "command": self.command}

    def autopilot(self):
        return self.speed * (1 - self.command)

    def step(self, action):
        reward = -abs(float(action[0] - self.autopilot()[0]))
        self.time += 1
        return self.show(), reward, False, self.time == 10, {}


def commanded_preset(agent=coach.DAgger, **fields):
    fields = {"agent__embedder_layers": [(2, 5, 1), 8], "num_heatup_steps": 0} | fields
    return small_preset(Commanded, agent, **fields)
