"""The parameter classes of the Q-learning algorithms for a team."""

from collections.abc import Iterator
from typing import Annotated

from coach.parameters.kinds import Range
from coach.parameters.limits import MAX_UNITS
from coach.parameters.off_policy import DQN


class VDN(DQN):
    """Value-decomposition networks: Q-learning for the agents that share a policy in a parallel
    game. The team's value is the sum of theirs, and its reward the sum of their rewards."""

    type = "VDNAgent"
    neon_support = False
    double_targets = True

    _needs_state = True

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.num_output_head_copies > 1:
            yield "A team mixes one value of each agent: leave agent.num_output_head_copies at 1."
        if self.rnd_weight:
            yield "agent.rnd_weight rewards one agent's novelty, and a team has one reward. Set 0."


class QMIX(VDN):
    """`VDN` with a mixing network in place of the sum. The game's state gives its weights."""

    type = "QMIXAgent"

    mixing_units: Annotated[int, Range(1, MAX_UNITS)] = 32
    """The size of the mixing network's hidden layer."""
    hypernetwork_units: Annotated[int, Range(1, MAX_UNITS)] = 64
    """The size of the hidden layer in the networks that make its weights from the state."""
