"""A learned model of a system: where a step leads, what it earns, and whether it terminates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coach.env_spec import Array
from coach.judging.regressor import Regressor, Scale

_MAX_UPDATES = 4000
_BATCH_SIZE = 128
_LEARNING_RATE = 0.005
_HUBER_DELTA = 0.03
"""In standard deviations of a step's change. A rare impact should not bend the smooth motion."""
_TERMINAL_SHARE = 0.1
"""Terminations are rare, so they are repeated until they are this share of the examples."""


class Examples(NamedTuple):
    """N logged steps, to which a model is fitted."""

    states: Array
    """[N, D]"""
    actions: Array
    """[N, A] with discrete parts one-hot."""
    next_states: Array
    """[N, D]"""
    rewards: Array
    """[N]"""
    terminated: Array
    """[N]"""

    def select(self, chosen: Array) -> "Examples":
        return Examples(*(array[chosen] for array in self))


class Dynamics:
    """Three small networks, fitted to some steps. Each predicts one typical outcome, not noise."""

    def __init__(self, steps: Examples, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._updates = min(len(steps.rewards), _MAX_UPDATES)
        self._state_scale, self._action_scale = Scale(steps.states), Scale(steps.actions)
        self._change_scale = Scale(steps.next_states - steps.states)
        self._fit_motion(steps)
        self._fit_rewards(steps)
        self._fit_termination(steps)

    def next_states(self, states: Array, actions: Array) -> Array:
        """[B, D] where these steps lead."""
        changes = self._change_scale.undo(self._motion(self._inputs(states, actions)))
        next_states: Array = states + changes
        return next_states

    def outcomes(self, states: Array, actions: Array, next_states: Array) -> tuple[Array, Array]:
        """The [B] expected rewards of these steps, and their [B] chances of termination."""
        from scipy.special import expit

        chances = np.zeros(len(states))
        if self._termination:
            logits = self._termination(self._inputs(next_states, actions))[:, 0]
            # The logarithm undoes the oversampling of terminations.
            chances = expit(logits.astype(np.float64) - np.log(self._repeats))
        scaled = self._rewards(self._step_inputs(states, actions, next_states))
        going_on, ending = self._reward_scale.undo(scaled).clip(*self._reward_range).T
        return (1 - chances) * going_on + chances * ending, chances

    def _fit_motion(self, steps: Examples) -> None:
        changes = self._change_scale.apply(steps.next_states - steps.states)

        def gradients(predicted: Array, batch: Array) -> Array:
            clipped: Array = (predicted - changes[batch]).clip(-_HUBER_DELTA, _HUBER_DELTA)
            return clipped

        inputs = self._inputs(steps.states, steps.actions)
        self._motion = self._fit(inputs, [128, 128, changes.shape[1]], gradients, self._updates)

    def _fit_rewards(self, steps: Examples) -> None:
        """One output is for steps that go on, and one for the last, which often has a bonus."""
        kinds = np.column_stack([~steps.terminated, steps.terminated])
        rewards = [steps.rewards[kind] if kind.any() else steps.rewards for kind in kinds.T]
        self._reward_range = [each.min() for each in rewards], [each.max() for each in rewards]
        self._reward_scale = Scale(np.column_stack([np.resize(r, len(kinds)) for r in rewards]))
        targets = self._reward_scale.apply(steps.rewards[:, None])

        def gradients(predicted: Array, batch: Array) -> Array:
            errors: Array = (predicted - targets[batch]) * kinds[batch]
            return errors

        inputs = self._step_inputs(steps.states, steps.actions, steps.next_states)
        self._rewards = self._fit(inputs, [64, 64, 2], gradients, self._updates // 2)

    def _fit_termination(self, steps: Examples) -> None:
        """It depends on where a step led, as in a fall, or on its action, as in a sale."""
        from scipy.special import expit

        self._termination: Regressor | None = None
        terminal_rows = np.flatnonzero(steps.terminated)
        if not len(terminal_rows):
            return
        self._repeats = max(int(_TERMINAL_SHARE * len(steps.rewards) / len(terminal_rows)), 1)
        rows = np.repeat(
            np.arange(len(steps.rewards)), np.where(steps.terminated, self._repeats, 1)
        )
        labels = steps.terminated[rows, None]

        def gradients(logits: Array, batch: Array) -> Array:
            errors: Array = expit(logits) - labels[batch]
            return errors

        inputs = self._inputs(steps.next_states[rows], steps.actions[rows])
        self._termination = self._fit(inputs, [64, 64, 1], gradients, self._updates // 2)

    def _fit(
        self,
        inputs: Array,
        sizes: list[int],
        gradients: Callable[[Array, Array], Array],
        updates: int,
    ) -> Regressor:
        """Train a network. `gradients` takes its outputs for a batch, and that batch's rows."""
        network = Regressor([inputs.shape[1], *sizes], self._random)
        for update in range(updates):
            batch = self._random.integers(len(inputs), size=_BATCH_SIZE)
            learning_rate = _LEARNING_RATE * (1 - update / updates)
            network.descend(gradients(network(inputs[batch]), batch), learning_rate)
        return network

    def _inputs(self, states: Array, actions: Array) -> Array:
        return np.hstack([self._state_scale.apply(states), self._action_scale.apply(actions)])

    def _step_inputs(self, states: Array, actions: Array, next_states: Array) -> Array:
        changes = self._change_scale.apply(next_states - states)
        return np.hstack([self._inputs(states, actions), changes])
