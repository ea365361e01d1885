"""Who drives a benchmark: a saved run, the autopilot, or the user's own code."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from coach.catalog import PresetLike, find_preset
from coach.demonstrations import Moment, Move, Player
from coach.demonstrations.players import FunctionPlayer
from coach.errors import InputError
from coach.inference.player import TrainedPlayer
from coach.parameters import Carla, ExplorationParameters, Human, Preset
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun
from coach.simulator import Env, Simulator

AUTOPILOT = "autopilot"

DriverLike: TypeAlias = PathLike | Player | Callable[[Any], Any]


@dataclass(frozen=True)
class ChosenDriver:
    """A driver, and a copy of the preset in whose environment it drives."""

    player: Player
    preset: Preset
    observes: bool = True
    """Whether it looks at the observation."""
    is_run: bool = False


class CalmAutopilot(Player):
    """Plays with the environment's own `autopilot()`, and adds no noise."""

    name = AUTOPILOT

    def open(self, simulator: Simulator, env: Env) -> None:
        self._autopilot = env.get_wrapper_attr("autopilot")

    def act(self, moment: Moment) -> Move:
        action = self._autopilot()
        return Move(action, action)


def default_preset() -> Preset:
    """The preset of a driver that is no run. Only its `env` matters."""
    preset = Preset(Human, Carla, ExplorationParameters)
    vars(preset.env)["task"] = "routes"
    return preset


def choose_driver(driver: DriverLike, checkpoint: str, preset: PresetLike | None) -> ChosenDriver:
    """Make the player for `driver`, or raise `InputError`."""
    if isinstance(driver, str | os.PathLike) and driver != AUTOPILOT:
        return _saved_run(SavedRun(driver), checkpoint, preset)
    if checkpoint != "latest":
        raise InputError(f"Only a run has a {checkpoint!r} checkpoint.")
    chosen = validate(default_preset() if preset is None else find_preset(preset))
    if isinstance(driver, Player):
        return ChosenDriver(driver, chosen)
    if callable(driver):
        return ChosenDriver(FunctionPlayer(driver), chosen)
    if driver == AUTOPILOT:
        return ChosenDriver(CalmAutopilot(), chosen, observes=False)
    raise InputError(
        "A driver is a run's folder, 'autopilot', a function or a Player, not "
        f"{type(driver).__name__}."
    )


def _saved_run(run: SavedRun, checkpoint: str, preset: PresetLike | None) -> ChosenDriver:
    chosen = validate(run.preset() if preset is None else find_preset(preset))
    if vars(chosen.env).get("task") != "routes":
        raise InputError(
            f"The run {run.path} did not learn to follow routes, so it cannot drive a benchmark. "
            "Train a preset whose env.task is 'routes', such as Carla_CIL."
        )
    Checkpoint.read(run.path, checkpoint)  # refuses a bad one before any worker starts
    # A policy that sampled would make an episode depend on those that its worker drove before.
    player = TrainedPlayer(run, checkpoint, chosen, deterministic=True)
    return ChosenDriver(player, chosen, is_run=True)
