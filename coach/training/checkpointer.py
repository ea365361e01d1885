"""What a checkpoint holds of a training run, and when one is written."""

from dataclasses import dataclass, field
from pathlib import Path

from coach.console.heartbeat import phase
from coach.errors import BadValueError, at_step
from coach.parameters import Preset
from coach.runs.checkpoints import Checkpoint
from coach.runs.counters import Counters, Period
from coach.runs.episode_info import InfoValues
from coach.runs.logger import RunLogger
from coach.state import State, Stateful, loaded
from coach.training.best_weights import BestWeights
from coach.training.callback_list import CallbackList
from coach.training.collector import Collector
from coach.training.trainee import Trainee
from coach.workers.seeds import global_generators, restore_global_generators

DEFAULT_SECONDS_BETWEEN_SAVES = 600


@dataclass
class TrainingState(Stateful):
    """All that changes in training. A run that restores it goes on exactly."""

    counters: Counters
    agent: Trainee
    collector: Collector
    logger: RunLogger
    best_weights: BestWeights | None
    callbacks: CallbackList
    is_evaluation_due: bool = False
    """It stays true until the evaluation has ended, so that an interrupted one is run again."""
    goal_returns: list[float] = field(default_factory=list)
    """The returns that confirmed `stop_at_return`, once some have."""
    goal_info: InfoValues = field(default_factory=dict)
    """The means of those episodes' `info`."""
    latest_metrics: dict[str, float] = field(default_factory=dict)

    checkpoint_fields = {
        "agent": "agent",  # first, since restoring the collector may cut the agent's episodes
        "playing": "collector",
        "history": "logger",
        "owes_evaluation": "is_evaluation_due",
        "reached": "goal_returns",
        "signals": "latest_metrics",
    }

    def state(self) -> State:
        return super().state() | {
            "envs": self.collector.pool.size,
            "goal_info": self.goal_info,
            "callbacks": self.callbacks.state(),
            "globals": global_generators(),
            "best_weights": self.best_weights.state() if self.best_weights else None,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self.goal_info = dict(state.get("goal_info", {}))  # older checkpoints have none
        restore_global_generators(loaded(state["globals"]))
        if self.best_weights and state["best_weights"]:
            self.best_weights.restore(state["best_weights"])


class Checkpointer:
    """Writes a run's latest and best checkpoints."""

    def __init__(self, state: TrainingState, folder: Path, preset: Preset) -> None:
        self._state = state
        self._counters = state.counters
        self._folder = folder
        self._checkpoints_to_keep = preset.checkpoints_to_keep
        seconds = preset.save_model_sec or DEFAULT_SECONDS_BETWEEN_SAVES
        self._period = Period(seconds, state.counters.seconds)
        self.saved_steps = state.counters.steps
        """The step from which the run would resume."""
        self.is_saving = False
        """True during a save, and for ever after one that failed or was interrupted."""

    def is_due(self) -> bool:
        """Whether another `save_model_sec` seconds of training have passed."""
        return self._period.is_due(self._counters.seconds)

    def save(self) -> None:
        """Write the latest checkpoint. No environment may have a step under way."""
        if self._counters.best_score is None:
            self.save_best()  # until there is an evaluation, the latest weights count as the best
        self._write("latest", with_state=True)
        self.saved_steps = self._counters.steps

    def save_best(self) -> None:
        """Write the current weights as the best ones."""
        self._write("best", with_state=False)

    def _write(self, name: str, *, with_state: bool) -> None:
        self.is_saving = True
        with phase("Saving a checkpoint"):
            self._state.logger.sync()
            checkpoint = Checkpoint(
                counters=self._counters.to_json(),
                state=self._state.state() if with_state else {},
                **self._state.agent.checkpoint_entries(),
            )
            try:
                checkpoint.write(self._folder, name, self._checkpoints_to_keep)
            except BadValueError as error:
                raise at_step(self._counters.steps, error) from error
        self.is_saving = False
