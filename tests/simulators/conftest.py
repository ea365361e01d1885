import numpy as np
import pytest

from coach.registry import SIMULATORS


@pytest.fixture
def simulator():
    """Builds the simulator of a parameter class, with some of its fields set."""

    def build(kind, level, **fields):
        parameters = kind()
        vars(parameters).update(level=level, **fields)
        return SIMULATORS.load(parameters.type)(parameters)

    return build


@pytest.fixture
def make(simulator):
    """The same for one environment, which is closed after the test."""
    made = []

    def build(kind, level, **fields):
        made.append(simulator(kind, level, **fields).make(0))
        return made[-1]

    yield build
    for env in made:
        env.close()


@pytest.fixture
def play():
    """Plays seeded random actions until the episode ends, and returns all that came back."""

    def episode(env, seed, steps):
        env.action_space.seed(seed)
        trace = [np.asarray(env.reset(seed=seed)[0]).tobytes()]
        for _ in range(steps):
            observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            trace.append((np.asarray(observation).tobytes(), reward, terminated, truncated))
            if terminated or truncated:
                break
        return trace

    return episode
