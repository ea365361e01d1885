"""An `Actor`'s choice as tensor operations: from a network's scores to rows of numbers.

Randomness comes in as standard normal noise, in the order in which the exploration draws it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from coach.agents.parts.action_transforms import (
    ActionTransform,
    ClipTransform,
    IdentityTransform,
    LookupTransform,
    TanhTransform,
)
from coach.agents.parts.actor import Actor
from coach.backend import Tensor, tf
from coach.compat import FinishHook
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
    """The evaluation policy and the action transform of an actor, on tensors."""

    def __init__(self, actor: Actor) -> None:
        exploration = actor.exploration
        self._exploration = exploration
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
        self._transform = _exportable_transform(actor)

    def __call__(self, scores: Tensor, noise: Tensor | None) -> Tensor:
        return self._transform.graph(self._choose(scores, noise))

    def _best(self, scores: Tensor, values: Tensor | None) -> Tensor:
        parts = [
            tf.cast(tf.argmax(scores[:, columns], axis=1), tf.float32)[:, tf.newaxis]
            for columns in self._exploration.choices
        ]
        return tf.concat([*parts, values] if self._exploration.bounded.size else parts, axis=1)

    def _means(self, scores: Tensor) -> Tensor:
        """The continuous values that `Greedy` chooses: the means of the clipped samples."""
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


def _exportable_transform(actor: Actor) -> ActionTransform:
    """The agent's action transform, which has a form in TensorFlow."""
    transform: Any = actor.transform
    if isinstance(transform, FinishHook):
        known = [IdentityTransform(), ClipTransform(), TanhTransform()]
        name = transform.finish.__qualname__
        transform = transform.equivalent(actor.exploration.env_spec, LookupTransform, known)
    else:
        name = getattr(transform, "__qualname__", type(transform).__name__)
    if not isinstance(transform, ActionTransform):
        raise InputError(
            f"{name} changes the actions in Python, which no file can hold. Set the agent's "
            "action_transform to a coach.agents.ActionTransform, which has a TensorFlow form."
        )
    return transform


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
