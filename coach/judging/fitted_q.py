"""Fitted Q evaluation (Le, Voloshin and Yue, 2019), with nearest neighbours as the regressor.

Iteration k fits Q_k(s, a) to r + γ V_{k-1}(s′), where V is Q averaged over the policy's actions and
V_0 = 0. So V_k is the return of the next k steps, and a time limit needs no clock in the state.

Each fitted value is a weighted mean of targets. Such a regressor cannot diverge, even without a
discount (Gordon, 1995), and the weights are the same in every iteration. On a finite problem whose
logs hold all that the policy does, it gives the exact values of the logged frequencies.

The value of a next state is interpolated from logged states whose weighted mean is that state. A
small error there would repeat in every step: weights by distance alone pull the policy back to
where the logs are dense, and hide a slow drift to failure.

The part of the reward that is a difference of potentials is paid for the move that the fit makes,
so that no cycle of states earns it.

Far from every logged step the neighbours say nothing, and such a step earns a low reward. Else a
policy that falls over where the logs never did would seem as good as they are. At the edge of the
logs no mean of states is the next state, and the fit would hold the policy there. So such a step
has a chance of leaving the logs for good, which grows with the distance by which the mean misses.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from coach.env_spec import Array
from coach.judging.coordinates import distinct_rows, pace_scales
from coach.judging.motion import Motion
from coach.judging.neighbours import SAME, Neighbours, SparseMatrix, sparse_matrix
from coach.judging.potential import fit_potential

_REWARD_NEIGHBOURS = 5
_SPACINGS_TO_UNSUPPORTED = 2.0
_LOW_REWARD_QUANTILE = 0.05
_LEAVING_CHANCE = 0.02
"""The chance of leaving the logs, where the interpolation misses by an unsupported distance."""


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
    """One step from each of B places."""

    rewards: Array
    """[B]"""
    successors: SparseMatrix
    """[B, states] the chance of each next state. Else the step terminates, or leaves the logs."""
    leaving_rewards: Array
    """[B] the chance of leaving the logs, times the reward of each step after that."""

    def values(self, next_values: Array, later_steps: float, discount: float) -> Array:
        """[B] values, given those of all states and the discounted count of the later steps."""
        later = self.successors @ next_values + self.leaving_rewards * later_steps
        values: Array = self.rewards + discount * later
        return values

    def select(self, chosen: slice) -> "Backup":
        return Backup(**{name: array[chosen] for name, array in vars(self).items()})

    def average(self, weights: SparseMatrix) -> "Backup":
        return Backup(**{name: weights @ array for name, array in vars(self).items()})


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
        changes = (states[steps.next_rows] - states[steps.rows])[~steps.terminated]
        self._scales = pace_scales(states, changes)
        self._states = states[firsts] * self._scales
        self._near_states = Neighbours(self._states, np.ones(len(firsts)))
        self._store(steps)

        # Each distinct pair of a state and an action of the policy is looked up once.
        rows, ranks = probabilities.nonzero()
        pairs = np.hstack([states[rows] * self._scales, actions[rows, ranks]])
        firsts, pair_of = distinct_rows(pairs)
        state_of = self._state_of_row[rows]
        shares = probabilities[rows, ranks] / np.bincount(self._state_of_row)[state_of]
        policy = sparse_matrix(shares, state_of, pair_of, (len(self._states), len(firsts)))
        earnings, unsupported = self._backups(state_of[firsts], pairs[firsts])
        self._earnings, self._unsupported = earnings.average(policy), unsupported.average(policy)

    def values(self, rows: Array, horizon: int) -> Array:
        """The [B] returns of the policy in `horizon` steps from these states."""
        return self._sums(self._earnings, rows, horizon)

    def along(self, steps: LoggedSteps, steps_to_go: Array) -> tuple[Array, Array, Array]:
        """Q(s, a), V(s) and V(s′) for [N] steps, each with 1 or more steps to go from s."""
        order = np.argsort(steps_to_go, kind="stable")
        ends = np.cumsum(np.bincount(steps_to_go))
        here, there = self._state_of_row[steps.rows], self._state_of_row[steps.next_rows]
        points = np.hstack([self._states[here], steps.actions])
        backup, _ = self._backups(here[order], points[order])
        q, values, next_values = np.zeros((3, len(order)))
        later, later_steps = np.zeros(len(self._states)), 0.0
        for k, (current, count) in enumerate(self._iterate(self._earnings, len(ends) - 1), start=1):
            if ends[k] > ends[k - 1]:
                block = slice(ends[k - 1], ends[k])
                due = order[block]
                q[due] = backup.select(block).values(later, later_steps, self._discount)
                values[due] = current[here[due]]
                next_values[due] = later[there[due]]
            later, later_steps = current, count
        return q, values, np.where(steps.terminated, 0.0, next_values)

    def unsupported_share(self, rows: Array, horizon: int) -> float:
        """The share of the policy's steps from these states that no logged step resembles."""
        far_steps = self._sums(self._unsupported, rows, horizon).sum()
        every_step = replace(self._unsupported, rewards=np.ones(len(self._states)))
        all_steps = self._sums(every_step, rows, horizon).sum()
        return min(float(far_steps / all_steps), 1.0)

    def _store(self, steps: LoggedSteps) -> None:
        """Keep each distinct step once, with its mean reward less the potential's part."""
        here, there = self._state_of_row[steps.rows], self._state_of_row[steps.next_rows]
        firsts, groups = distinct_rows(
            np.column_stack([here, steps.actions, there, steps.terminated])
        )
        counts = np.bincount(groups)
        rewards = np.bincount(groups, steps.rewards) / counts
        here, there, actions = here[firsts], there[firsts], steps.actions[firsts]
        goes_on = ~steps.terminated[firsts]
        self._potential = fit_potential(
            self._states, here[goes_on], actions[goes_on], rewards[goes_on], there[goes_on]
        )
        progress = goes_on * (self._potential[there] - self._potential[here])
        self._step_rewards = rewards - progress
        # It is never above 0, since the episode might have ended there.
        low_reward = np.quantile(steps.rewards - progress[groups], _LOW_REWARD_QUANTILE)
        self._low_reward = min(float(low_reward), 0.0)

        points = np.hstack([self._states[here], actions])
        self._near_steps = Neighbours(points, counts)
        self._reach = _SPACINGS_TO_UNSUPPORTED * self._near_steps.spacing(0.95) + SAME
        self._continues = goes_on
        self._motion = Motion(points[goes_on], self._states[there[goes_on]], counts[goes_on])

    def _backups(self, here: Array, points: Array) -> tuple[Backup, Backup]:
        """One step from [B] states: with its reward, and with a reward of 1 if it is unsupported.

        Args:
            points: [B, D + A] the coordinates of those states, and of the actions taken there.
        """
        weights, distances = self._near_steps.weights(points, _REWARD_NEIGHBOURS)
        rewards = weights @ self._step_rewards
        is_unsupported = distances > self._reach
        rewards[is_unsupported] = np.minimum(rewards[is_unsupported], self._low_reward)

        shares, arrivals = self._motion(points)
        shares = shares.multiply((weights @ self._continues)[:, None]).tocsr()
        to_states = self._near_states.interpolation(arrivals, emphasis=self._scales)
        misses = np.linalg.norm(to_states @ self._states - arrivals, axis=1)
        leaves = np.where(misses > SAME, np.minimum(_LEAVING_CHANCE * misses / self._reach, 1), 0)
        successors = shares.multiply(1 - leaves).tocsr() @ to_states
        leaving = shares @ leaves

        progress = shares @ (to_states @ self._potential) - shares.sum(1) * self._potential[here]
        earnings = Backup(rewards + progress, successors, leaving * self._after_leaving(rewards))
        return earnings, Backup(is_unsupported.astype(float), successors, leaving)

    def _after_leaving(self, rewards: Array) -> Array:
        """[B] the reward of each later step, if steps with these rewards leave the logs.

        The policy earns nothing more, and goes on paying the cost of its last step. If there is a
        potential, that cost is mostly of one action, so the mean logged cost replaces it.
        """
        if self._potential.any():
            rewards = np.full_like(rewards, self._step_rewards[self._continues].mean())
        costs: Array = np.minimum(rewards, 0)
        return costs

    def _iterate(self, backup: Backup, horizon: int) -> Iterator[tuple[Array, float]]:
        """For k from 1 to `horizon`, V_k of every state, and the discounted count of k steps."""
        values, count = np.zeros(len(self._states)), 0.0
        for _ in range(horizon):
            values = backup.values(values, count, self._discount)
            count = 1 + self._discount * count
            yield values, count

    def _sums(self, backup: Backup, rows: Array, horizon: int) -> Array:
        last = np.zeros(len(self._states))
        for values, _ in self._iterate(backup, horizon):
            last = values
        sums: Array = last[self._state_of_row[rows]]
        return sums
