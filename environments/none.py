"""The adapter of `NoEnvironment`. It refuses whatever would have to play an episode."""

from coach.errors import InputError
from coach.parameters.environments import NO_SIMULATOR
from coach.simulator import Env, Simulator

_REFUSAL = (
    "This preset has no environment to play in: it learns from a dataset alone. To play its "
    "policy, give a preset that has one, with -p or `preset=`."
)


class NoSimulator(Simulator):
    """Stands in for a simulator in a run that takes its spaces from its dataset."""

    name = NO_SIMULATOR

    def require(self, count: int) -> None:
        if count:
            raise InputError(_REFUSAL)

    def make(self, index: int) -> Env:
        raise InputError(_REFUSAL)
