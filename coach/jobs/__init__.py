"""Running jobs side by side, each in a process that may crash or hang without harming the rest.

`--test`, `coach compare` and `coach sweep` make a `RunJob` of each training run, and hand them to
an executor: `LocalExecutor` for this machine, or `cluster.ClusterExecutor` for Ray.
"""

from coach.jobs.interface import Executor, Job, JobOutcome, ReportProgress, Work
from coach.jobs.local import LocalExecutor

__all__ = ["Executor", "Job", "JobOutcome", "LocalExecutor", "ReportProgress", "Work"]
