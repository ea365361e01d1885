"""Watching a run from Python, and stopping it."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coach.errors import InputError, did_you_mean
from coach.runs.counters import Counters

EVENTS = ("on_episode", "on_update", "on_evaluation")


@dataclass(frozen=True)
class Progress:
    """How far a run has come when a callback is called."""

    path: Path
    """The run folder."""
    env_steps: int
    """Steps in all training environments."""
    episodes: int
    """Finished training episodes."""
    updates: int
    """Calls of the agent's `train_step`."""
    seconds: float
    """Time spent training, without start-up and evaluation."""


class Callback:
    """Follows a run. Subclass it, and override the methods that you need.

    A method that returns `True` stops the run, which is then saved and evaluated as at the end of
    its budget.
    """

    def on_episode(self, progress: Progress, episode_return: float, length: int) -> bool | None:
        """Called when a training episode has ended.

        Args:
            progress: how far the run has come.
            episode_return: the sum of the episode's raw rewards.
            length: its number of steps.
        """

    def on_update(self, progress: Progress, signals: Mapping[str, float]) -> bool | None:
        """Called when the agent has learned, from a batch or from a whole rollout.

        Args:
            progress: how far the run has come.
            signals: the update's metrics by name, among them `'loss'`.
        """

    def on_evaluation(self, progress: Progress, returns: Sequence[float]) -> bool | None:
        """Called when an evaluation has ended.

        Args:
            progress: how far the run has come.
            returns: the sum of raw rewards of each of its episodes.
        """


class CallbackList:
    """Calls all of a run's callbacks, and remembers whether one has asked to stop."""

    def __init__(self, callbacks: Sequence[Callback], folder: Path, counters: Counters) -> None:
        self._callbacks = callbacks
        self._folder = folder
        self._counters = counters
        self.has_asked_to_stop = False

    def notify(self, event: str, *details: object) -> None:
        """Call the method named `event` on each callback."""
        now = self._counters
        for callback in self._callbacks:
            progress = Progress(self._folder, now.env_steps, now.episodes, now.updates, now.seconds)
            if getattr(callback, event)(progress, *details):
                self.has_asked_to_stop = True


def check_callbacks(given: object) -> list[Callback]:
    """One callback or several, as a list. Refuses any that could not work, before the run."""
    if isinstance(given, Iterable) and not isinstance(given, Callback | str):
        callbacks = list(given)
    else:
        callbacks = [given]
    for callback in callbacks:
        if isinstance(callback, type) and issubclass(callback, Callback):
            raise InputError(f"callbacks holds a class. Give an instance: {callback.__name__}().")
        if not isinstance(callback, Callback):
            raise InputError(
                f"callbacks holds {callback!r}. Give instances of a subclass of coach.Callback."
            )
        _check_methods(callback)
    return callbacks


def _check_methods(callback: Callback) -> None:
    """Refuse a misspelt event, and a method that does not take its event's arguments."""
    cls = type(callback)
    for name in dir(cls):
        if name.startswith("on_") and name not in EVENTS and callable(getattr(cls, name)):
            raise InputError(
                f"{cls.__name__}.{name} would never be called.{did_you_mean(name, EVENTS)} "
                f"The events are {', '.join(EVENTS)}."
            )
    for event in EVENTS:
        wanted = list(inspect.signature(getattr(Callback, event)).parameters)
        try:
            inspect.signature(getattr(callback, event)).bind(*wanted[1:])
        except TypeError:
            raise InputError(f"{cls.__name__}.{event} must take ({', '.join(wanted)}).") from None
        except ValueError:  # a built-in that does not say what it takes
            continue
