"""Fitted Q evaluation (Le, Voloshin and Yue, 2019), with nearest neighbours as the regressor.

Iteration k fits Q_k(s, a) to r + γ V_{k-1}(s′), where V is Q averaged over the policy's actions and
V_0 = 0. So V_k is the return of the next k steps, and a time limit needs no clock in the state.

Each fitted value is a weighted mean of targets. Such a regressor cannot diverge, even without a
discount (Gordon, 1995), and the weights are the same in every iteration. On a finite problem whose
logs hold all that the policy does, it gives the exact values of the logged frequencies.

The value of a next state is interpolated from logged states whose weighted mean is that state. A
small error there would repeat in every step: weights by distance alone pull the policy back to
where the logs are dense, and hide a slow drift to failure.

Far from every logged step the neighbours say nothing, and such a step earns a low reward. Else a
policy that falls over where the logs never did would seem as good as they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coach.env_spec import Array
from coach.judging.coordinates import distinct_rows
from coach.judging.neighbours import SAME, Neighbours, SparseMatrix, sparse_matrix
from coach.judging.trend import Trend

_REWARD_NEIGHBOURS = 5
_STATE_NEIGHBOURS = 12
_SPACINGS_TO_UNSUPPORTED = 2.0
_LOW_REWARD_QUANTILE = 0.05


@dataclass(frozen=True)
class LoggedSteps:
    """N logged steps. Their states are rows of a table of M states."""

    rows: Array
    """[N] the state of each step."""
    actions: Array
    """[N, A] coordinates."""
    rewards: Array
    """[N]"""
    next_rows: Array
    """[N] the state that each step led to."""
    terminated: Array
    """[N] whether nothing follows. A time limit is not a termination."""

    def select(self, chosen: Array) -> "LoggedSteps":
        return LoggedSteps(**{name: array[chosen] for name, array in vars(self).items()})


@dataclass(frozen=True)
class Backup:
    """One step from each of B places: their values are `rewards + discount * successors @ V`."""

    rewards: Array
    """[B]"""
    successors: SparseMatrix
    """[B, states] the chance of each next state. What a row lacks to 1 is that of a termination."""
    is_unsupported: Array
    """[B] whether it is over twice as far from any logged step as 95% of those are from another."""


class FittedQ:
    """The values of one policy, fitted to some logged steps.

    Args:
        states: [M, D] coordinates.
        steps: the steps to fit.
        actions: [M, K, A] coordinates of K actions of the policy in each state.
        probabilities: [M, K] of those actions.
        discount: γ.
    """

    def __init__(
        self,
        states: Array,
        steps: LoggedSteps,
        actions: Array,
        probabilities: Array,
        discount: float,
    ) -> None:
        self._discount = discount
        firsts, self._state_of_row = distinct_rows(states)
        self._states = states[firsts]
        self._near_states = Neighbours(self._states, np.ones(len(firsts)))
        self._store(steps)

        # Each distinct pair of a state and an action of the policy is looked up once.
        rows, ranks = probabilities.nonzero()
        pairs = np.hstack([states[rows], actions[rows, ranks]])
        firsts, pair_of = distinct_rows(pairs)
        state_of = self._state_of_row[rows]
        shares = probabilities[rows, ranks] / np.bincount(self._state_of_row)[state_of]
        self._policy = sparse_matrix(shares, state_of, pair_of, (len(self._states), len(firsts)))
        backup = self._backup(pairs[firsts])
        self._unsupported = self._policy @ backup.is_unsupported.astype(float)
        self._rewards = self._policy @ backup.rewards
        self._successors = self._policy @ backup.successors

    def values(self, rows: Array, horizon: int) -> Array:
        """The [B] returns of the policy in `horizon` steps from these states."""
        return self._sums(self._rewards, rows, horizon)

    def along(self, steps: LoggedSteps, steps_to_go: Array) -> tuple[Array, Array, Array]:
        """Q(s, a), V(s) and V(s′) for [N] steps, each with 1 or more steps to go from s."""
        order = np.argsort(steps_to_go, kind="stable")
        ends = np.cumsum(np.bincount(steps_to_go))
        here, there = self._state_of_row[steps.rows], self._state_of_row[steps.next_rows]
        backup = self._backup(np.hstack([self._states[here], steps.actions])[order])
        q, values, next_values = np.zeros((3, len(order)))
        later = np.zeros(len(self._states))
        for k, current in enumerate(self._iterate(self._rewards, len(ends) - 1), start=1):
            if ends[k] > ends[k - 1]:
                block = slice(ends[k - 1], ends[k])
                due = order[block]
                q[due] = backup.rewards[block] + self._discount * backup.successors[block] @ later
                values[due] = current[here[due]]
                next_values[due] = later[there[due]]
            later = current
        return q, values, np.where(steps.terminated, 0.0, next_values)

    def unsupported_share(self, rows: Array, horizon: int) -> float:
        """The share of the policy's steps from these states that no logged step resembles."""
        far_steps = self._sums(self._unsupported, rows, horizon).sum()
        all_steps = self._sums(np.ones_like(self._unsupported), rows, horizon).sum()
        return min(float(far_steps / all_steps), 1.0)

    def _store(self, steps: LoggedSteps) -> None:
        """Keep each distinct step once, with its mean reward."""
        here, there = self._state_of_row[steps.rows], self._state_of_row[steps.next_rows]
        firsts, groups = distinct_rows(
            np.column_stack([here, steps.actions, there, steps.terminated])
        )
        counts = np.bincount(groups)
        self._step_rewards = np.bincount(groups, steps.rewards) / counts
        self._continues = ~steps.terminated[firsts]
        self._points = np.hstack([self._states[here], steps.actions])[firsts]
        self._next_states = self._states[there[firsts]]
        self._near_steps = Neighbours(self._points, counts)
        self._reach = _SPACINGS_TO_UNSUPPORTED * self._near_steps.spacing(0.95) + SAME
        # It is never above 0, since the episode might have ended there.
        self._low_reward = min(float(np.quantile(steps.rewards, _LOW_REWARD_QUANTILE)), 0.0)

    @cached_property
    def _trend(self) -> Trend:
        """How the next state moves with the state and the action."""
        return Trend(self._points[self._continues], self._next_states[self._continues])

    def _backup(self, points: Array) -> Backup:
        # The nearest step alone says what follows, since a mean of several would blur the motion.
        # If it was logged many times, each of its outcomes has a share.
        nearest, distances = self._near_steps.weights(points, 1)
        entries = nearest.tocoo()
        goes_on = self._continues[entries.col]
        rows, steps = entries.row[goes_on], entries.col[goes_on]
        # A neighbour began elsewhere and acted otherwise, so its next state is shifted to match.
        # Without that, the policy would seem to do whatever its neighbours did.
        arrivals = self._next_states[steps]
        differs = distances[rows] > SAME
        if differs.any():
            wanted, logged = points[rows[differs]], self._points[steps[differs]]
            arrivals[differs] += self._trend(wanted) - self._trend(logged)
        shape = len(points), len(steps)
        to_arrivals = sparse_matrix(entries.data[goes_on], rows, np.arange(len(steps)), shape)
        to_states = self._near_states.interpolation(arrivals, _STATE_NEIGHBOURS)
        weights, distances = self._near_steps.weights(points, _REWARD_NEIGHBOURS)
        rewards = weights @ self._step_rewards
        is_unsupported = distances > self._reach
        rewards[is_unsupported] = np.minimum(rewards[is_unsupported], self._low_reward)
        return Backup(rewards, to_arrivals @ to_states, is_unsupported)

    def _iterate(self, rewards: Array, horizon: int) -> Iterator[Array]:
        """V_1 to V_horizon of every distinct state, for these rewards of the policy in them."""
        values = np.zeros(len(rewards))
        for _ in range(horizon):
            values = rewards + self._discount * (self._successors @ values)
            yield values

    def _sums(self, rewards: Array, rows: Array, horizon: int) -> Array:
        last = np.zeros(len(rewards))
        for values in self._iterate(rewards, horizon):
            last = values
        sums: Array = last[self._state_of_row[rows]]
        return sums
