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
    """Steps before the clock starts, so that no library's compilation counts. With 0, it starts
    before the networks are built."""
    timed: int
    peers: tuple[str, ...] = ("SB3", "SBX")
    width: int = 64
    rollout: int = 1
    """Steps of all environments between rounds of learning."""
    epochs: int = 1
    heatup: int = 0
    lead: int = 0
    """More steps before Coach's clock starts, since it compiles at its 2,000th update."""

    @property
    def steps(self):
        return self.warm + self.timed

    @property
    def is_atari(self):
        return "NoFrameskip" in self.level

    @property
    def has_pixels(self):
        return self.is_atari or self.level == DOOM


DOOM = "basic"
WORKLOADS = {
    "ppo-cartpole": Workload("PPO", "CartPole-v1", 8, 256, 53_248, 51_200, rollout=1024, epochs=10),
    "dqn-cartpole": Workload("DQN", "CartPole-v1", 1, 32, 2200, 4000, heatup=100),
    "sac-pendulum": Workload(
        "SAC", "Pendulum-v1", 1, 256, 300, 600, width=256, heatup=256, lead=2000
    ),
    "sac-small": Workload("SAC", "Pendulum-v1", 1, 100, 0, 10_000, ("RLtools",), heatup=100),
    "ppo-qbert": Workload(
        "PPO", "QbertNoFrameskip-v4", 8, 256, 1024, 3072, ("SB3",), rollout=1024, epochs=4
    ),
    "dqn-pong": Workload(
        "DQN", "PongNoFrameskip-v4", 1, 32, 400, 1200, ("SB3",), rollout=4, heatup=200
    ),
    "ppo-doom": Workload(
        "PPO", DOOM, 8, 256, 1024, 3072, ("SB3", "Sample Factory"), rollout=1024, epochs=4
    ),
}
REPLAY = 10_000
LIKE_FOR_LIKE = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
"""Holds TensorFlow, PyTorch, JAX, MKL and OpenBLAS to AVX2, and so Coach to float32. RLtools' own
code is built for the processor at hand, and NumPy's elementwise loops choose for themselves."""


class Clock:
    """Give it the step count after each round of learning, or before each round of playing."""

    def __init__(self, warm):
        self._warm, self._first, self._start = warm, None, None

    def start(self):
        """Without warming up, start the clock now, rather than at the first step."""
        if not self._warm:
            self._start = (0, time.perf_counter())

    def tick(self, steps):
        self._first, self._end = self._first or time.time(), (steps, time.perf_counter())
        if self._start is None and steps >= self._warm:
            self._start = self._end

    def report(self, **counts):
        steps, seconds = (end - start for start, end in zip(self._start, self._end, strict=True))
        print(json.dumps({"rate": steps / seconds, "first_step": self._first, **counts}))
