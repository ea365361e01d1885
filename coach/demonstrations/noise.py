"""The noise that a recording adds to an autopilot's continuous actions.

Each generator yields a [size] offset for each step, where 1 is half an action's range.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from coach.env_spec import Array

CALM_STEPS = (5, 25)
"""The range of steps between two bursts of noise."""
BURST_STEPS = (4, 16)
BURST_PEAK = (0.25, 0.9)
"""The range of a burst's peak in each continuous dimension."""

NOISY_EPISODE_SHARE = 0.5
TRIANGLE_CHANCE = 0.4
"""That a triangle begins, after each calm second."""
TRIANGLE_SLOPE = (0.06, 0.18)
"""The range of its growth in a second."""
TRIANGLE_RISE_SECONDS = (1.0, 2.5)


def bursts(random: np.random.Generator, size: int) -> Iterator[Array]:
    """Half sine waves, with zeros between them."""
    while True:
        yield from np.zeros((random.integers(*CALM_STEPS), size))
        peak = random.uniform(*BURST_PEAK, size) * random.choice([-1, 1], size)
        phases = np.linspace(0, np.pi, random.integers(*BURST_STEPS) + 2)[1:-1]
        yield from np.outer(np.sin(phases), peak)


def triangles(random: np.random.Generator, size: int, step_seconds: float) -> Iterator[Array]:
    """Slow drifts that grow and then shrink for as long, in some of the episodes.

    They are drawn in simulated time, so a seed gives the same ones at any length of a step.
    """
    if random.random() >= NOISY_EPISODE_SHARE:
        yield from itertools.repeat(np.zeros(size))
    start, rise, slope = 0.0, 0.0, np.zeros(size)
    for step in itertools.count():
        now = step * step_seconds
        while now >= start + 2 * rise:
            start += 2 * rise + random.geometric(TRIANGLE_CHANCE)
            rise = random.uniform(*TRIANGLE_RISE_SECONDS)
            slope = random.uniform(*TRIANGLE_SLOPE, size) * random.choice([-1, 1], size)
        yield slope * max(rise - abs(now - start - rise), 0)
