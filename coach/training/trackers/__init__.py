"""Sending a run's parameters, metrics and videos to MLflow and to Weights & Biases."""

import importlib.util

from coach.console.console import Console
from coach.errors import InputError
from coach.parameters import Preset
from coach.training.callbacks import Callback
from coach.training.trackers.mlflow_tracker import MlflowTracker
from coach.training.trackers.tracker import Tracker
from coach.training.trackers.tracking import Tracking
from coach.training.trackers.wandb_tracker import WandbTracker

__all__ = ["chosen_trackers", "tracking_callbacks"]


def chosen_trackers(preset: Preset) -> list[type[Tracker]]:
    """The trackers that a preset turns on. Raises InputError if one is not installed."""
    chosen: list[type[Tracker]] = []
    if preset.visualization.mlflow:
        chosen.append(MlflowTracker)
    if preset.visualization.wandb:
        chosen.append(WandbTracker)
    for tracker in chosen:
        if importlib.util.find_spec(tracker.package) is None:
            raise InputError(
                f"visualization.{tracker.package} needs {tracker.title}, which is not installed. "
                f'Run `pip install ".[{tracker.package}]"` in a checkout of Coach.'
            )
    return chosen


def tracking_callbacks(preset: Preset, console: Console) -> list[Callback]:
    """A callback for each tracker that a preset turns on."""
    return [Tracking(tracker, console) for tracker in chosen_trackers(preset)]
