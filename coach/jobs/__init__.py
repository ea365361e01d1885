"""Running jobs side by side, each in a process that may crash or hang without harming the rest."""

from coach.jobs.interface import Executor, Job, Outcome, Report, Work
from coach.jobs.local import LocalExecutor

__all__ = ["Executor", "Job", "LocalExecutor", "Outcome", "Report", "Work"]
