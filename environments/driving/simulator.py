"""The simulator behind `env.type = 'Carla'`."""

from dataclasses import asdict

from coach.parameters import EnvironmentParameters
from coach.simulator import Env, Simulator

from ..town import TownEnv
from ..town.layouts import find_layout
from .settings import Settings


class DrivingSimulator(Simulator):
    """Serves the driving task from the embedded town."""

    name = "embedded town"
    notice = "This is not CARLA: driving in Coach's embedded town, a small simulator of its own."

    def __init__(self, parameters: EnvironmentParameters) -> None:
        super().__init__(parameters)
        self.settings = Settings.read(parameters)
        find_layout(self.settings.level)  # refuses an unknown level before any worker starts

    def make(self, index: int) -> Env:
        return TownEnv(render_mode="rgb_array", **asdict(self.settings))
