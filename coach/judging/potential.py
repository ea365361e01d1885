"""The part of a reward that pays for progress: r = Φ(s′) − Φ(s) + the rest.

Many rewards are shaped so (Ng, Harada and Russell, 1999). That part adds up to 0 on any cycle of
states. A regression of the whole reward does not, and would pay a policy for going round.
"""

import itertools

import numpy as np

from coach.env_spec import Array

_EPOCHS = 18
_MAX_UPDATES = 3000
_BATCH_SIZE = 120
_LEARNING_RATE = 0.01
_HUBER_DELTA = 0.1
"""In standard deviations of the reward. A rare bonus should not bend the potential."""
_MOST_UNEXPLAINED = 0.2
"""A potential that leaves more than this share of the rewards' variance is not used."""


def fit_potential(
    states: Array, rows: Array, actions: Array, rewards: Array, next_rows: Array
) -> Array:
    """Φ of [M, D] states, or 0 if the rewards are not mostly differences of a potential.

    Two small networks are fitted together, so that r ≈ Φ(s′) − Φ(s) + f(a).

    Args:
        rows: [N] the state of each step.
        actions: [N, A] coordinates.
        rewards: [N]
        next_rows: [N] the state that each step led to.
    """
    updates = min(_EPOCHS * len(rewards) // _BATCH_SIZE, _MAX_UPDATES)
    if not updates or not np.ptp(rewards) or (rows == next_rows).all():
        return np.zeros(len(states))
    states, actions, targets = map(_standardize, (states, actions, rewards[:, None]))
    # With this factor, a network's slope of 1 gives a typical step a typical reward.
    gain = 1 / float(np.sqrt(np.square(states[next_rows] - states[rows]).mean()))

    random = np.random.default_rng(0)
    of_state = _Network([states.shape[1], 64, 64, 1], random)
    of_action = _Network([actions.shape[1], 16, 1], random)
    for update in range(updates):
        batch = random.integers(len(rewards), size=_BATCH_SIZE)
        both = gain * of_state(states[np.concatenate([next_rows[batch], rows[batch]])])
        predicted = both[:_BATCH_SIZE] - both[_BATCH_SIZE:] + of_action(actions[batch])
        gradients = (predicted - targets[batch]).clip(-_HUBER_DELTA, _HUBER_DELTA)
        learning_rate = _LEARNING_RATE * (1 - update / updates)
        of_state.descend(np.vstack([gradients, -gradients]), learning_rate)
        of_action.descend(gradients, learning_rate)

    potential: Array = gain * rewards.std() * of_state(states)[:, 0].astype(np.float64)
    rest = rewards - (potential[next_rows] - potential[rows])
    if rest.var() < _MOST_UNEXPLAINED * rewards.var():
        return potential
    return np.zeros(len(states))


def _standardize(columns: Array) -> Array:
    spreads = columns.std(axis=0)
    scaled: Array = (columns - columns.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    return scaled.astype(np.float32)


class _Network:
    """A ReLU network with these layer sizes, trained by Adam. Its first output is 0."""

    def __init__(self, sizes: list[int], random: np.random.Generator) -> None:
        self._weights = [
            (random.normal(size=(inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)
            for inputs, outputs in itertools.pairwise(sizes)
        ]
        self._weights[-1][...] = 0
        self._biases = [np.zeros(outputs, np.float32) for outputs in sizes[1:]]
        self._means = [np.zeros_like(each) for each in self._weights + self._biases]
        self._squares = [np.zeros_like(each) for each in self._means]
        self._updates = 0
        self._layer_inputs: list[Array] = []

    def __call__(self, inputs: Array) -> Array:
        self._layer_inputs = [inputs]
        for weights, biases in zip(self._weights[:-1], self._biases[:-1], strict=True):
            self._layer_inputs.append(np.maximum(self._layer_inputs[-1] @ weights + biases, 0))
        outputs: Array = self._layer_inputs[-1] @ self._weights[-1] + self._biases[-1]
        return outputs

    def descend(self, gradients: Array, learning_rate: float) -> None:
        """Make one update, given the loss's gradients by the outputs of the last call."""
        of_weights: list[Array] = []
        of_biases: list[Array] = []
        for inputs, weights in zip(self._layer_inputs[::-1], self._weights[::-1], strict=True):
            of_weights.insert(0, inputs.T @ gradients)
            of_biases.insert(0, gradients.sum(axis=0))
            gradients = (gradients @ weights.T) * (inputs > 0)

        self._updates += 1
        size = learning_rate * (1 - 0.99**self._updates) ** 0.5 / (1 - 0.9**self._updates)
        parameters = self._weights + self._biases
        for parameter, gradient, mean, square in zip(
            parameters, of_weights + of_biases, self._means, self._squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= size * mean / (np.sqrt(square) + 1e-8)
