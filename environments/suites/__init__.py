"""The suites of `coach drive`: CoRL 2017, NoCrash, and the route files of the Leaderboard."""

from coach.benchmark.suite import Suite, SuiteChoice
from coach.errors import InputError, did_you_mean
from coach.parameters import EnvironmentParameters

from ..carla import find_servers
from ..driving.settings import require_carla
from .fixed import BENCHMARKS, fixed_suite
from .leaderboard import file_suite

__all__ = ["find_suite"]


def find_suite(choice: SuiteChoice, parameters: EnvironmentParameters) -> Suite:
    """The chosen suite, for a server if `parameters` or `$CARLA_ROOT` give one."""
    has_server = find_servers(require_carla(parameters)) is not None
    if choice.name.lower() in BENCHMARKS:
        return fixed_suite(choice, has_server=has_server)
    if choice.name.lower().endswith(".xml"):
        return file_suite(choice, has_server=has_server)
    raise InputError(
        f"There is no suite {choice.name!r}.{did_you_mean(choice.name, BENCHMARKS)} Choose "
        f"{', '.join(BENCHMARKS)}, or a Leaderboard route file whose name ends in .xml."
    )
