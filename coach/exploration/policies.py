"""Ways to pick actions from the parameters of a distribution."""

import itertools
from abc import ABC, abstractmethod

import numpy as np

from coach.parameters import ExplorationParameters
from coach.problem import Array, Problem


class Exploration(ABC):
    """Picks a row of actions for each row of [B, P] parameters: logits, means, then stds."""

    def __init__(self, problem: Problem, parameters: ExplorationParameters) -> None:
        ends = np.cumsum((0, *problem.choices)).tolist()
        dimensions = len(problem.bounded)
        self.choices = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.logits = slice(0, ends[-1])
        self.means = slice(ends[-1], ends[-1] + dimensions)
        self.stds = slice(ends[-1] + dimensions, None)

    @abstractmethod
    def choose(self, outputs: Array, random: np.random.Generator) -> Array:
        """[B, action_size] actions. All chance must come from `random`."""

    def best(self, scores: Array, values: Array) -> Array:
        """Actions with the top score in each choice, and these continuous values."""
        indices = [scores[:, columns].argmax(axis=1) for columns in self.choices]
        return np.column_stack([*indices, values]).astype(np.float32)


class Greedy(Exploration):
    """The likeliest option of each choice, and the mean of each value."""

    def choose(self, outputs: Array, random: np.random.Generator) -> Array:
        return self.best(outputs, outputs[:, self.means])


class Sampling(Exploration):
    """A sample of the distribution itself."""

    def choose(self, outputs: Array, random: np.random.Generator) -> Array:
        logits, means = outputs[:, self.logits], outputs[:, self.means]
        # The largest of the logits plus Gumbel noise is a sample of their softmax.
        scores = logits + random.gumbel(size=logits.shape)
        return self.best(scores, means + outputs[:, self.stds] * random.normal(size=means.shape))


POLICIES: dict[str, type[Exploration]] = {
    "Greedy": Greedy,
    "Categorical": Sampling,
    "ContinuousEntropy": Sampling,
}
