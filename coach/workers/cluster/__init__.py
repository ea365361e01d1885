"""Workers as actors on a Ray cluster. Call `connect` before importing a module that imports Ray.

The driver is the process that the user started, and holds the learner.
"""

from coach.workers.cluster.bundle import CodeBundle
from coach.workers.cluster.connection import connect
from coach.workers.cluster.needs import Needs, worker_needs

__all__ = ["CodeBundle", "Needs", "connect", "worker_needs"]
