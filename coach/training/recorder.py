"""Passing what happens in training on to the counters, the logs, the callbacks and the user."""

from statistics import fmean

from coach.console.console import Console
from coach.console.formats import number
from coach.parameters import Preset
from coach.parameters.usage import unread_field_warnings
from coach.training.callbacks import CallbackList
from coach.training.checkpointer import TrainingState
from coach.training.collector import FinishedEpisode


class TrainingRecorder:
    """Records each episode, update and evaluation of a run."""

    def __init__(
        self, state: TrainingState, preset: Preset, callbacks: CallbackList, console: Console
    ) -> None:
        self._state = state
        self._counters = state.counters
        self._preset = preset
        self._callbacks = callbacks
        self._console = console
        self._has_checked_fields = False

    def record_episodes(self, episodes: list[FinishedEpisode]) -> None:
        for env, episode_return, length, _ in episodes:
            self._counters.add_episode(episode_return)
            self._state.logger.log_episode(env, episode_return, length)
            if self._state.best_weights:
                self._state.best_weights.add_episode(episode_return)
        # Callbacks come last: if one raises, the checkpoint must still have all these episodes.
        for _, episode_return, length, _ in episodes:
            self._callbacks.notify("on_episode", episode_return, length)

    def record_update(self, metrics: dict[str, float]) -> None:
        state = self._state
        if state.best_weights:
            state.best_weights.note_update()
        self._counters.updates = state.agent.num_updates
        state.logger.log_metrics(metrics)
        state.latest_metrics.update(metrics)
        self._callbacks.notify("on_update", metrics)
        if not self._has_checked_fields:
            self._warn_of_unread_fields()

    def record_evaluation(self, returns: list[float]) -> None:
        counters = self._counters
        counters.evaluations += 1
        self._state.logger.log_evaluation(returns)
        self._console.say(
            f"{counters.steps:,} {counters.unit.plural}  evaluation {number(fmean(returns))}"
        )

    def record_end(self) -> None:
        """Say what the user should know about a run that never learned."""
        if not self._has_checked_fields:
            self._warn_of_unread_fields()
        if self._preset.train and self._counters.env_steps and not self._counters.updates:
            self._console.say(
                "The run ended before its first update. This agent waits for more steps, or for "
                "whole episodes."
            )

    def _warn_of_unread_fields(self) -> None:
        """Name the fields that the user set in vain. One update reads all that have an effect."""
        self._has_checked_fields = True
        for warning in unread_field_warnings(self._preset):
            self._console.warn(warning)
