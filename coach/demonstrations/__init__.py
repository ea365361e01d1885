"""Minari datasets: recording or converting them, and reading them for an agent. No TensorFlow."""

from coach.demonstrations.autopilot import Autopilot
from coach.demonstrations.keyboard import play
from coach.demonstrations.players import Moment, Move, Player
from coach.demonstrations.recorder import Recording, record
from coach.demonstrations.replay import save_replay
from coach.demonstrations.summary import DatasetSummary
from coach.demonstrations.tables.convert import make_dataset

__all__ = [
    "Autopilot",
    "DatasetSummary",
    "Moment",
    "Move",
    "Player",
    "Recording",
    "make_dataset",
    "play",
    "record",
    "save_replay",
]
