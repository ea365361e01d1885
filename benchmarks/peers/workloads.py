"""The work that every library does, and what a runner reports. Only the standard library."""

import json
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    algorithm: str
    level: str
    envs: int
    batch: int
    warm: int
    """Steps before the clock starts, so that no library's compilation counts."""
    timed: int
    peers: tuple[str, ...] = ("SB3", "SBX")
    width: int = 64
    rollout: int = 1
    """Steps of all environments between rounds of learning."""
    epochs: int = 1
    heatup: int = 0

    @property
    def steps(self):
        return self.warm + self.timed

    @property
    def is_atari(self):
        return "NoFrameskip" in self.level


WORKLOADS = {
    "ppo-cartpole": Workload("PPO", "CartPole-v1", 8, 256, 53_248, 51_200, rollout=1024, epochs=10),
    "dqn-cartpole": Workload("DQN", "CartPole-v1", 1, 32, 2200, 4000, heatup=100),
    "sac-pendulum": Workload("SAC", "Pendulum-v1", 1, 256, 300, 600, width=256, heatup=256),
    "ppo-qbert": Workload(
        "PPO", "QbertNoFrameskip-v4", 8, 256, 1024, 4096, ("SB3",), rollout=1024, epochs=4
    ),
    "dqn-pong": Workload(
        "DQN", "PongNoFrameskip-v4", 1, 32, 400, 2000, ("SB3",), rollout=4, heatup=200
    ),
}
REPLAY = 10_000


class Clock:
    """Give it the step count before each round of playing."""

    def __init__(self, work):
        self._work, self._first, self._start = work, None, None

    def tick(self, steps):
        self._first = self._first or time.time()
        if self._start is None and steps >= self._work.warm:
            self._start = time.perf_counter()
        self._end = time.perf_counter()

    def report(self, **counts):
        rate = self._work.timed / (self._end - self._start)
        print(json.dumps({"rate": rate, "first_step": self._first, **counts}))
