"""Exploration policies: from a network's outputs to actions, in NumPy."""

from coach.exploration.noise import AdditiveNoise, OUProcess
from coach.exploration.policies import Exploration, Greedy, Sampling
from coach.exploration.values import Boltzmann, Bootstrapped, Dropout, EGreedy

__all__ = ["POLICIES", "Exploration"]

POLICIES: dict[str, type[Exploration]] = {
    "Greedy": Greedy,
    "Categorical": Sampling,
    "ContinuousEntropy": Sampling,
    "EGreedy": EGreedy,
    "Boltzmann": Boltzmann,
    "Bootstrapped": Bootstrapped,
    "ApproximatedThompsonSamplingUsingDropout": Dropout,
    "AdditiveNoise": AdditiveNoise,
    "OUProcess": OUProcess,
}
