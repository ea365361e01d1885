"""Every episode's seed follows from the run's, so it does not matter where an episode runs."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

# Independent streams of seeds. The evaluations during a run count up from `FIRST_EVALUATION`.
TRAINING = 0
AGENT = 1
FINAL_EVALUATION = 2
FIRST_EVALUATION = 3


def derive_seed(seed: int, *keys: int) -> int:
    """Return an independent seed for these keys. It has 31 bits, which every simulator accepts."""
    return int(np.random.SeedSequence(seed, spawn_key=keys).generate_state(1)[0]) >> 1


@dataclass(frozen=True)
class SeedStream:
    """A sequence of episodes for each environment, such as training's or one evaluation's."""

    stream: int = TRAINING
    first_env: int = 0
    """Added to each environment's index, so that a few can play the episodes of many in turn."""
    first_episode: int = 0
    """Added to each episode's number."""

    def seed(self, run_seed: int, env: int, episode: int) -> int:
        """Return the seed of this environment's episode of this number."""
        return derive_seed(
            run_seed, self.stream, self.first_env + env, self.first_episode + episode
        )


def seed_global_generators(seed: int) -> None:
    """Seed `random` and `np.random`, which some environments use in place of their own."""
    random.seed(seed)
    np.random.seed(seed)


def global_generators() -> list[Any]:
    """Return the states of `random` and `np.random`."""
    return [random.getstate(), np.random.get_state(legacy=False)]


def restore_global_generators(saved: list[Any]) -> None:
    """Restore what `global_generators` returned, also from a checkpoint, which has no tuples."""
    python_state, numpy_state = saved
    version, words, gaussian = python_state
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(numpy_state)


@contextmanager
def separate_global_generators(seed: int) -> Iterator[None]:
    """Seed `random` and `np.random` for a block, and afterwards put them back as they were.

    An evaluation runs in one, since its environments may share a process with training's.
    """
    saved = global_generators()
    seed_global_generators(seed)
    try:
        yield
    finally:
        restore_global_generators(saved)
