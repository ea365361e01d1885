"""The part of a reward that pays for progress: r = Φ(s′) − Φ(s) + the rest.

Many rewards are shaped so (Ng, Harada and Russell, 1999). That part adds up to 0 on any cycle of
states. A regression of the whole reward does not, and would pay a policy for going round.
"""

import numpy as np

from coach.env_spec import Array
from coach.judging.regressor import Regressor, Scale, one_thread

_EPOCHS = 18
_MAX_UPDATES = 3000
_BATCH_SIZE = 120
_LEARNING_RATE = 0.01
_HUBER_DELTA = 0.1
"""In standard deviations of the reward. A rare bonus should not bend the potential."""
_MOST_UNEXPLAINED = 0.2
"""A potential that leaves more than this share of the rewards' variance is not used."""


@one_thread()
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
    states, actions, targets = (
        Scale(columns).apply(columns) for columns in (states, actions, rewards[:, None])
    )
    # With this factor, a network's slope of 1 gives a typical step a typical reward.
    gain = 1 / float(np.sqrt(np.square(states[next_rows] - states[rows]).mean()))

    random = np.random.default_rng(0)
    of_state = Regressor([states.shape[1], 64, 64, 1], random)
    of_action = Regressor([actions.shape[1], 16, 1], random)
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
