"""Recording episodes as Minari datasets, and reading them as an agent sees them. No TensorFlow."""

from coach.demonstrations.autopilot import Autopilot
from coach.demonstrations.ensure import ensure_dataset
from coach.demonstrations.keyboard import is_played, play
from coach.demonstrations.players import Moment, Move, Player
from coach.demonstrations.reader import Demonstrations
from coach.demonstrations.recorder import Recording, record

__all__ = [
    "Autopilot",
    "Demonstrations",
    "Moment",
    "Move",
    "Player",
    "Recording",
    "ensure_dataset",
    "is_played",
    "play",
    "record",
]
