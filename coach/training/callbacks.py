"""Watching and steering a run from Python."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from coach.errors import CoachError, InputError, RunError, did_you_mean
from coach.parameters import Preset
from coach.parameters.encoding import decode
from coach.parameters.imports import describe_failure, import_object

if TYPE_CHECKING:
    from coach.policy import Policy

EVENTS = ("on_start", "on_episode", "on_update", "on_evaluation", "on_end")


class LiveRun(Protocol):
    """What a callback can reach of the run that calls it."""

    @property
    def policy(self) -> "Policy": ...

    def call_envs(self, method: str, /, *args: Any, **kwargs: Any) -> list[Any]: ...


@dataclass(frozen=True)
class Progress:
    """How far a run has come when a callback is called, and the ways to steer it."""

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
    info: Mapping[str, float] = field(default_factory=dict, hash=False)
    """In `on_episode`, the numbers and flags in the `info` of the episode's last step. In
    `on_evaluation`, their means over its episodes. In other events it is empty."""
    _run: ClassVar[LiveRun | None] = None
    """Set by `_attach`. As a field, `dataclasses.asdict` would try to copy the whole run."""

    @property
    def policy(self) -> "Policy":
        """The agent's current policy, which acts as one from `coach.load_policy` does.

        It always has the newest weights. Using it does not change training.
        """
        return self._live_run().policy

    def call_envs(self, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of each training environment, wherever that runs.

        A restarted worker and a resumed run repeat the call. Evaluation's own environments do not
        get it.

        Args:
            method: its name. It is looked up through the environment's wrappers.
            *args: its arguments: plain data such as numbers, strings, lists and arrays.
            **kwargs: its keyword arguments.

        Returns:
            What each environment returned, in their order.
        """
        return self._live_run().call_envs(method, *args, **kwargs)

    def _attach(self, run: LiveRun) -> None:
        vars(self)["_run"] = run

    def _live_run(self) -> LiveRun:
        if self._run is None:
            raise RunError("This Progress does not belong to a run that is going.")
        return self._run

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has the figures, without the run."""
        figures = self.path, self.env_steps, self.episodes, self.updates, self.seconds
        return type(self), (*figures, dict(self.info))


class Callback:
    """Follows a run, and may steer it. Subclass it, and override the methods that you need.

    A method that returns `True` stops the run, which is then saved and evaluated as at the end of
    its budget.
    """

    checkpoint_fields: ClassVar[Sequence[str]] = ()
    """The attributes that change during a run, such as a curriculum's level. Checkpoints hold them,
    and a resumed run restores them before `on_start`."""

    _recipe: Callable[[], "Callback"]
    """Makes this instance again. A run folder stores that in its place."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        vars(self)["_recipe"] = functools.partial(cls, *args, **kwargs) if args or kwargs else cls
        return self

    def on_start(self, progress: Progress) -> bool | None:
        """Called before the first step, and again whenever the run is resumed.

        Args:
            progress: how far the run has come. The environments have already been reset.
        """

    def on_episode(self, progress: Progress, episode_return: float, length: int) -> bool | None:
        """Called when a training episode has ended.

        Args:
            progress: how far the run has come. Its `info` is that of the episode's last step.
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
            progress: how far the run has come. Its `info` has the means over the episodes.
            returns: the sum of raw rewards of each of its episodes.
        """

    def on_end(self, progress: Progress, summary: Mapping[str, Any]) -> None:
        """Called last, once the run is saved. It is also called after an interruption or an error.

        Args:
            progress: how far the run has come.
            summary: what `summary.json` holds, among it the `'stop_reason'`.
        """


def preset_callbacks(preset: Preset) -> list[Callback]:
    """Make the callbacks that a preset names."""
    return check_callbacks([_make_callback(entry) for entry in preset.callbacks])


def _make_callback(entry: Any) -> object:
    """An entry of `callbacks` as an instance. What cannot be one is left for `check_callbacks`."""
    try:
        entry = decode(entry)  # a saved run's preset imports its callbacks only to train
        if isinstance(entry, str) and ":" in entry:
            entry = import_object(entry)
    except InputError as error:
        raise InputError(
            f"One of the callbacks cannot be made: {error} To resume such a run, give its preset "
            'with -p, or go on without them by -cp "callbacks=[]".'
        ) from error
    made = entry.func if isinstance(entry, functools.partial) else entry
    if not (isinstance(made, type) and issubclass(made, Callback)):
        return entry
    try:
        return entry()
    except CoachError:
        raise
    except Exception as error:
        raise InputError(
            f"callbacks: {made.__name__}() failed: {describe_failure(error)}"
        ) from error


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
        _check_checkpoint_fields(callback)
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


def _check_checkpoint_fields(callback: Callback) -> None:
    owner = f"{type(callback).__name__}.checkpoint_fields"
    if isinstance(callback.checkpoint_fields, str):
        raise InputError(
            f"{owner} must be a list of names, as in [{callback.checkpoint_fields!r}]."
        )
    for name in callback.checkpoint_fields:
        if not hasattr(callback, name):
            raise InputError(
                f"{owner} names {name!r}, which is no attribute."
                f"{did_you_mean(name, vars(callback))} Set it in __init__."
            )
