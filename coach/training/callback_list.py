"""Calling a run's callbacks, and keeping their state in its checkpoints."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from coach.errors import InputError, RunError
from coach.policy import Policy
from coach.preprocessing.game_interface import GameInterface
from coach.runs.counters import Counters
from coach.state import pack, restore_attribute
from coach.training.callbacks import Callback, Progress
from coach.training.trainee import Trainee
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.agents import Agent


class CallbackList:
    """Calls all of a run's callbacks, and remembers whether one has asked to stop.

    It is also the `LiveRun` through which they reach the policy and the training environments.
    """

    def __init__(
        self,
        callbacks: Sequence[Callback],
        folder: Path,
        counters: Counters,
        agent: Trainee,
        pool: EnvPool,
    ) -> None:
        self._callbacks = callbacks
        self._folder = folder
        self._counters = counters
        self._agent = agent
        self._interface = pool.interface
        self._pool: EnvPool | None = pool
        self.has_asked_to_stop = False

    def notify(self, event: str, *details: object, info: Mapping[str, float] | None = None) -> None:
        """Call the method named `event` on each callback."""
        now = self._counters
        for callback in self._callbacks:
            figures = now.env_steps, now.episodes, now.updates, now.seconds
            progress = Progress(self._folder, *figures, dict(info or {}))
            progress._attach(self)
            if getattr(callback, event)(progress, *details):
                self.has_asked_to_stop = True

    @functools.cached_property
    def policy(self) -> Policy:
        if isinstance(self._interface, GameInterface):
            raise InputError(
                "A game has a policy for each agent, so there is no progress.policy. Load the last "
                "checkpoint's with coach.load_policy(progress.path, agent=NAME)."
            )
        return Policy(cast("Agent", self._agent), self._interface)

    def call_envs(self, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        if self._pool is None:
            raise RunError("The run has ended, and its environments are closed.")
        return self._pool.call_envs(method, *args, **kwargs)

    def close(self) -> None:
        """Let go of the environments. A callback may keep its `Progress` beyond the run."""
        self._pool = None

    def state(self) -> list[tuple[str, dict[str, Any]]]:
        """The class name and the `checkpoint_fields` of each callback that has any."""
        return [
            (
                type(each).__name__,
                {name: pack(getattr(each, name)) for name in each.checkpoint_fields},
            )
            for each in self._callbacks
            if each.checkpoint_fields
        ]

    def restore(self, state: Sequence[Sequence[Any]]) -> list[str]:
        """Give each callback the fields that the next one of its class had saved.

        Returns:
            The class names of the saved callbacks that this run lacks.
        """
        waiting = [each for each in self._callbacks if each.checkpoint_fields]
        lacking = []
        for class_name, fields in state:
            names = [type(each).__name__ for each in waiting]
            if class_name not in names:
                lacking.append(class_name)
                continue
            callback = waiting.pop(names.index(class_name))
            for name in callback.checkpoint_fields:
                if name in fields:
                    restore_attribute(callback, name, fields[name])
        return lacking
