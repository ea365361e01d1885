"""The pool of a run that has no environment."""

from typing import Any

import numpy as np

from coach.env_spec import Array, Arrays, EnvironmentSpec
from coach.errors import InputError
from coach.preprocessing.interface import Interface
from coach.workers.action_log import ActionLog
from coach.workers.call_log import CallLog
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream


class EmptyPool(EnvPool):
    """A pool of no environments and no workers. It only states the spaces, those of a dataset."""

    def __init__(self, interface: Interface, env_spec: EnvironmentSpec) -> None:
        self.size = 0
        self.interface = interface
        self.env_spec = env_spec
        self.action_log = ActionLog(SeedStream(), 0)
        self.call_log = CallLog(lambda _: None)
        self.failures = []
        self.notices = []
        self._busy = []

    def observations(self, envs: Array) -> Arrays:
        return self.env_spec.blank_observations(0)

    def abandon(self) -> Array:
        return np.zeros(0, int)

    def call_envs(self, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        raise InputError(f"This run has no environment, so {method!r} cannot be called in one.")

    def close(self) -> None:
        """There is nothing to close."""
