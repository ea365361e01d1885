"""Every episode's seed follows from the run's, so it does not matter where an episode runs."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np

TRAINING, AGENT, FINAL_EVALUATION, FIRST_EVALUATION = range(4)
"""Independent streams. The evaluations during a run count on from the last one."""


def derive_seed(seed: int, *keys: int) -> int:
    """31 bits, which every simulator accepts."""
    return int(np.random.SeedSequence(seed, spawn_key=keys).generate_state(1)[0] >> 1)


def seed_global_generators(seed: int) -> None:
    """For environments that draw from these, and not from their own `np_random`."""
    random.seed(seed)
    np.random.seed(seed)


def global_generators() -> list[Any]:
    return [random.getstate(), np.random.get_state(legacy=False)]


def restore_global_generators(saved: list[Any]) -> None:
    (version, words, gaussian), of_numpy = saved
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(of_numpy)


@dataclass(frozen=True)
class SeedStream:
    """Which episodes a reset begins."""

    stream: int = TRAINING
    first_env: int = 0
    """Added to each environment's index, so that a few can stand in for many."""
    first_episode: int = 0

    def seed(self, run_seed: int, env: int, episode: int) -> int:
        return derive_seed(
            run_seed, self.stream, self.first_env + env, self.first_episode + episode
        )
