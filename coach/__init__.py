"""Coach: reinforcement learning from presets. Importing it does not load TensorFlow."""

import gymnasium

from coach import parameters
from coach.automatic import preset_for
from coach.benchmark.drive import drive
from coach.benchmark.report import DrivingReport, DrivingScores, RouteResult
from coach.errors import CoachError, InputError, RunError
from coach.inference.environment import make_env
from coach.inference.evaluate import Scores, evaluate
from coach.inference.judge import judge
from coach.inference.policy import Policy, load_policy
from coach.judging import Judgement, ReturnEstimate
from coach.parameters import *  # noqa: F403
from coach.runs.history import load_history
from coach.simulator import Simulator
from coach.training.callbacks import Callback, Progress
from coach.training.run import Run, train

__all__ = ["CoachError", "InputError", "Policy", "Run", "RunError", "Simulator"]
__all__ += ["Callback", "Progress", "Scores", "evaluate", "load_history", "load_policy", "train"]
__all__ += ["make_env", "preset_for"]
__all__ += ["DrivingReport", "DrivingScores", "RouteResult", "drive"]
__all__ += ["Judgement", "ReturnEstimate", "judge"]
__all__ += parameters.__all__

if "coach/Town-v0" not in gymnasium.registry:
    gymnasium.register("coach/Town-v0", entry_point="coach.environments.town:make_town")
    gymnasium.register("coach/BitFlip-v0", entry_point="coach.environments.goals:BitFlipEnv")
    gymnasium.register("coach/Reach-v0", entry_point="coach.environments.goals:ReachEnv")
    gymnasium.register("coach/Maze-v0", entry_point="coach.environments.maze:MazeEnv")
