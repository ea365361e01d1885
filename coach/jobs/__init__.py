"""Running jobs side by side, each in a process that may crash or hang without harming the rest."""

from coach.jobs.interface import Executor, Job, JobOutcome, ReportProgress, Work
from coach.jobs.local import LocalExecutor

__all__ = ["Executor", "Job", "JobOutcome", "LocalExecutor", "ReportProgress", "Work"]
