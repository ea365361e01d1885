"""The flags that say where parallel runs go, and the executor that they choose."""

from argparse import Namespace, _ActionsContainer
from contextlib import AbstractContextManager, closing

from coach.cli.parsing import whole_number
from coach.errors import InputError
from coach.jobs import Executor, LocalExecutor
from coach.workers.cluster import connect

MAX_CORES = 1024


def add_cores_flag(group: _ActionsContainer) -> None:
    help = "cores to fill with runs (default: all, as memory allows)"
    group.add_argument("--cores", type=whole_number, metavar="N", help=help)


def add_cluster_flag(group: _ActionsContainer, what: str) -> None:
    help = f"spread {what} over the Ray cluster with this head address"
    group.add_argument("--cluster", metavar="ADDRESS", help=help)


def open_executor(flags: Namespace) -> AbstractContextManager[Executor]:
    """A local or cluster executor. It starts no process until it is given a job."""
    if flags.cores is not None and not 1 <= flags.cores <= MAX_CORES:
        raise InputError(f"--cores is {flags.cores}, but must be from 1 to {MAX_CORES:,}.")
    if (address := vars(flags).get("cluster")) is None:
        return closing(LocalExecutor(flags.cores))
    connect(address)
    from coach.jobs.cluster import ClusterExecutor

    return closing(ClusterExecutor(flags.cores))
