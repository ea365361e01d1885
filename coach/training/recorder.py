"""Passing what happens in training on to the counters, the logs, the callbacks and the user."""

from coach.console.console import Console
from coach.console.formats import number
from coach.parameters import Preset
from coach.parameters.environments import has_environment
from coach.runs.counters import RECENT_EPISODES
from coach.runs.episode_info import InfoValues, why_not_logged
from coach.runs.metric import EvaluationMetric
from coach.training.callback_list import CallbackList
from coach.training.checkpointer import TrainingState
from coach.training.collector import FinishedEpisode
from coach.training.evaluator import Evaluation
from coach.training.messages import info_figures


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
        self._metric = EvaluationMetric.parse(preset.evaluation_metric)
        self._has_checked_fields = False
        self._has_checked_metric = False
        general = vars(preset)
        self._evaluations_have_own_info = (
            general["self_play_copies"] or general["evaluation_opponents"]
        )
        self._reasons_given: set[str] = set()

    def record_episodes(self, episodes: list[FinishedEpisode]) -> None:
        for episode in episodes:
            info = self._to_log(episode.info)
            self._counters.add_episode(episode.episode_return, info)
            self._state.logger.log_episode(
                episode.env, episode.episode_return, episode.length, info
            )
            if self._state.best_weights:
                self._state.best_weights.add_episode(episode.episode_return)
        if self._counters.episodes >= RECENT_EPISODES and not self._evaluations_have_own_info:
            self._warn_of_missing_metric()
        # Callbacks come last: if one raises, the checkpoint must still have all these episodes.
        for episode in episodes:
            self._callbacks.notify(
                "on_episode", episode.episode_return, episode.length, info=episode.info
            )

    def record_update(self, metrics: dict[str, float]) -> None:
        state = self._state
        if state.best_weights:
            state.best_weights.note_update()
        self._counters.updates = state.agent.num_updates
        state.logger.log_metrics(metrics)
        state.latest_metrics.update(metrics)
        self._callbacks.notify("on_update", metrics)
        if not self._has_checked_fields:
            self._warn_of_unread_fields(has_ended=False)

    def record_evaluation(self, evaluation: Evaluation) -> None:
        counters = self._counters
        counters.evaluations += 1
        self._state.logger.log_evaluation(evaluation.returns, self._to_log(evaluation.info))
        kind = "evaluation" if has_environment(self._preset.env) else "estimated return"
        figures = [
            f"{counters.steps:,} {counters.unit.plural}",
            f"{kind} {number(evaluation.mean)}",
            *info_figures(evaluation.info, self._metric),
        ]
        self._console.say("  ".join(figures))
        self._warn_of_missing_metric()

    def record_end(self) -> None:
        """Say what the user should know about a run that never learned."""
        if not self._has_checked_fields:
            self._warn_of_unread_fields(has_ended=True)
        if self._preset.train and self._counters.env_steps and not self._counters.updates:
            self._console.say(
                "The run ended before its first update. This agent waits for more steps, or for "
                "whole episodes."
            )

    def _to_log(self, info: InfoValues) -> InfoValues:
        """The entries of `info` that are within the logs' limits. The user is told of the rest."""
        names = self._counters.info_names
        logged = {}
        for name, value in info.items():
            if name not in names:
                reason = why_not_logged(name, names)
                if reason and not self._metric.is_entry(name):
                    if reason not in self._reasons_given:
                        self._reasons_given.add(reason)
                        self._console.warn(f"info[{name[:100]!r}] is not logged: {reason}.")
                    continue
                names.append(name)
            logged[name] = value
        return logged

    def _warn_of_missing_metric(self) -> None:
        """Warn once and early of a misspelt metric. It may also be one that only appears later."""
        if not self._has_checked_metric:
            self._has_checked_metric = True
            if problem := self._metric.why_unknown(self._counters.info_names):
                self._console.warn(f"{problem} Training goes on, in case it appears later.")

    def _warn_of_unread_fields(self, *, has_ended: bool) -> None:
        """Name the fields that the user set in vain. One update reads all that have an effect."""
        warnings = self._state.agent.unread_field_warnings(has_ended=has_ended)
        self._has_checked_fields = warnings is not None
        for warning in warnings or ():
            self._console.warn(warning)
