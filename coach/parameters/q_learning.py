"""The parameter classes of the Q-learning algorithms that have fields of their own."""

from typing import Annotated

from coach.parameters.agents import AgentParameters
from coach.parameters.exploration import BY_VALUES
from coach.parameters.kinds import Fraction, NameOrClass, Range
from coach.parameters.limits import MAX_UNITS
from coach.parameters.off_policy import QuantileRegressionDQN


class IQN(QuantileRegressionDQN):
    """Implicit quantile network: learns all quantiles of the return, at `atoms` random levels in
    each update. Its head runs once for each level."""

    type = "IQNAgent"
    middleware_layers = []
    atoms = 32

    quantile_cosines: Annotated[int, Range(2, MAX_UNITS)] = 64
    """A level τ is embedded from cos(π i τ), for this many i from 0 on."""
    quantile_head_units: Annotated[int, Range(1, MAX_UNITS)] = 512
    """The size of the hidden layer after the features have been multiplied by that embedding. With
    `dueling`, the two streams take its place."""


class PQN(AgentParameters):
    """Parallelised Q-network: Q(λ) on rollouts of `num_consecutive_playing_steps` steps, without a
    replay buffer or a target network. It wants many environments."""

    type: NameOrClass = "PQNAgent"
    middleware_normalization = "layer"
    num_consecutive_playing_steps = 512
    optimization_epochs = 4
    batch_size = 128

    q_lambda: Fraction = 0.65
    """λ of the returns. 0 gives DQN's one-step target, and 1 the return to the rollout's end."""

    _has_replay = False
    _explores_by = BY_VALUES
