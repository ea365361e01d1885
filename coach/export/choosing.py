"""An `Actor`'s choice as tensor operations: from a network's scores to rows of numbers.

Chance comes in as standard normal noise, in the order in which the exploration draws it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from coach.agents.actor import Actor
from coach.backend import Tensor, tf
from coach.env_spec import FORBIDDEN
from coach.errors import InputError
from coach.exploration.noise import AdditiveNoise
from coach.exploration.policies import Greedy, Sampling
from coach.exploration.values import Boltzmann, Dropout, EGreedy, Vote

_LOWEST = -3e38
_WIDE_STD = 100.0
"""Beyond this, the exact mean of a clipped Gaussian is a small difference of large numbers."""
_ERFC = (
    0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
    -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223,
)  # fmt: skip
"""The Chebyshev fit of erfc from Numerical Recipes, with a relative error of 1.2e-7."""


class ChoiceGraph:
    def __init__(self, actor: Actor) -> None:
        self._exploration = exploration = actor.exploration
        self._fields = exploration.parameters
        self.output = exploration.output or actor.output_name
        """The network's output that it chooses by."""
        options, values = exploration.logits.stop, exploration.bounded.size
        known: dict[object, tuple[Callable[[Tensor, Tensor], Tensor], int]] = {
            Greedy.choose: (self._greedy, 0),
            Vote.choose: (self._vote, 0),
            Sampling.choose: (self._sample, options + values),
            EGreedy.choose: (self._epsilon_greedy, 1 + options + values),
            Boltzmann.choose: (self._boltzmann, options),
            AdditiveNoise.choose: (self._add_noise, values),
        }
        cls = type(exploration)
        if cls.choose not in known or isinstance(exploration, Dropout):
            raise InputError(
                f"The evaluation policy {cls.__name__} chooses in Python, which no file can hold. "
                "Give --greedy to export the network's best action."
            )
        self._choose, self.noise_size = known[cls.choose]
        self._finish = _finish_of(actor)

    def __call__(self, scores: Tensor, noise: Tensor | None) -> Tensor:
        return self._finish(self._choose(scores, noise))

    def _best(self, scores: Tensor, values: Tensor | None) -> Tensor:
        parts = [
            tf.cast(tf.argmax(scores[:, columns], axis=1), tf.float32)[:, tf.newaxis]
            for columns in self._exploration.choices
        ]
        return tf.concat([*parts, values] if self._exploration.bounded.size else parts, axis=1)

    def _means(self, scores: Tensor) -> Tensor:
        """As the environment gets them on average."""
        exploration = self._exploration
        means, stds = scores[:, exploration.means], scores[:, exploration.stds]
        if stds.shape[1] and exploration.bounded.any():
            return tf.where(exploration.bounded, _clipped_mean(means, stds), means)
        return means

    def _greedy(self, scores: Tensor, noise: None) -> Tensor:
        return self._best(scores, self._means(scores))

    def _vote(self, scores: Tensor, noise: None) -> Tensor:
        favourites = tf.argmax(scores, axis=2)[..., tf.newaxis] == np.arange(scores.shape[2])
        votes = tf.reduce_sum(tf.cast(favourites, tf.float32), axis=1)
        leading = votes >= tf.reduce_max(votes, axis=1, keepdims=True)
        return self._best(tf.where(leading, tf.reduce_mean(scores, axis=1), _LOWEST), None)

    def _sample(self, scores: Tensor, noise: Tensor) -> Tensor:
        logits, means = self._exploration.logits, self._exploration.means
        values = scores[:, means] + scores[:, self._exploration.stds] * noise[:, means]
        return self._best(scores[:, logits] + _gumbel(noise[:, logits]), values)

    def _epsilon_greedy(self, scores: Tensor, noise: Tensor) -> Tensor:
        values, split = self._means(scores), 1 + self._exploration.bounded.size
        explores = _below(noise[:, :1]) < self._fields.evaluation_epsilon
        shaken = values + self._fields.final_noise_variance_percentage * noise[:, 1:split]
        legal = scores[:, self._exploration.logits] > FORBIDDEN / 2
        any_legal = tf.where(legal, noise[:, split:], _LOWEST)
        return tf.where(explores, self._best(any_legal, shaken), self._best(scores, values))

    def _boltzmann(self, scores: Tensor, noise: Tensor) -> Tensor:
        drawn = scores / self._fields.final_temperature + _gumbel(noise)
        return self._best(tf.where(scores > FORBIDDEN / 2, drawn, _LOWEST), None)

    def _add_noise(self, scores: Tensor, noise: Tensor) -> Tensor:
        std = 2 * self._fields.final_noise_variance_percentage
        return self._best(scores, scores[:, self._exploration.means] + std * noise)


def _finish_of(actor: Actor) -> Callable[[Tensor], Tensor]:
    """An agent's `finish` is NumPy code, so it is known by what it does."""
    env_spec = actor.exploration.env_spec
    if len(env_spec.discrete_sizes) == 1 and not env_spec.is_bounded:
        every = np.arange(env_spec.discrete_sizes[0], dtype=np.float32)[:, np.newaxis]
        table = np.asarray(actor.finish(every), np.float32)
        return lambda chosen: tf.gather(table, tf.cast(chosen[:, 0], tf.int32))
    random = np.random.default_rng(0)
    indices = random.integers(env_spec.discrete_sizes or 1, size=(64, len(env_spec.discrete_sizes)))
    rows = np.hstack([indices, 2 * random.normal(size=(64, len(env_spec.is_bounded)))], dtype="f")
    known: list[Callable[[Any], Any]] = [tf.identity, lambda x: tf.clip_by_value(x, -1, 1), tf.tanh]
    finished = actor.finish(rows.copy())
    for finish in known:
        if np.shape(finished) == rows.shape and np.allclose(finish(rows), finished, atol=1e-5):
            return finish
    raise InputError(
        f"{actor.finish.__qualname__} changes the actions in Python, which no file can hold. It "
        "may clip them to ±1 or take their tanh; do anything else in a head, with TensorFlow."
    )


def _tail(z: Tensor) -> Tensor:
    """The chance that a standard normal exceeds z ≥ 0. TFLite has no error function."""
    t = 1 / (1 + z / math.sqrt(8))
    return 0.5 * t * tf.exp(tf.math.polyval(list(_ERFC), t) - 0.5 * z * z)


def _below(z: Tensor) -> Tensor:
    """The chance that a standard normal is below z, which makes normal noise uniform."""
    tail = _tail(tf.abs(z))
    return tf.where(z < 0, tail, 1 - tail)


def _gumbel(noise: Tensor) -> Tensor:
    z = tf.clip_by_value(noise, -10, 10)
    tail = _tail(tf.abs(z))
    surprise = tf.where(z > 3, tail + 0.5 * tail * tail, -tf.math.log(_below(z)))  # 1 - tail rounds
    return -tf.math.log(surprise)


def _clipped_mean(means: Tensor, stds: Tensor) -> Tensor:
    """The mean of a Gaussian that is clipped to ±1."""

    def spill(bound: float) -> Tensor:
        """The mean distance by which a sample lands on the far side of a bound."""
        z = tf.minimum(tf.abs(means - bound) / stds, 10)
        return stds * (tf.exp(-0.5 * z * z) / math.sqrt(2 * math.pi) - z * _tail(z))

    exact = tf.clip_by_value(means, -1, 1) - spill(1) + spill(-1)
    return tf.where(stds < _WIDE_STD, exact, 2 * _below(means / stds) - 1)
