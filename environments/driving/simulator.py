"""The simulator behind `env.type = 'Carla'`."""

from pathlib import Path

from coach.parameters import EnvironmentParameters
from coach.simulator import Env, Simulator

from ..carla import CarlaEnv, CarlaWorld, find_servers
from ..town import check_town, make_town
from .cameras import CameraKind
from .opendrive import is_opendrive, read_opendrive
from .routes_env import RoutesEnv
from .settings import Settings, require_carla
from .settings_file import Backend


class DrivingSimulator(Simulator):
    """Serves the driving task from CARLA where that is configured, or else from the town."""

    name = "embedded town"
    notice = "This is not CARLA: driving in Coach's embedded town, a small simulator of its own."
    autopilot_episode_steps: int | None = 300
    variables = ("CARLA_ROOT",)

    def __init__(self, parameters: EnvironmentParameters) -> None:
        super().__init__(parameters)
        self._carla = require_carla(parameters)
        servers = find_servers(self._carla)
        self._servers = servers
        settings = Settings.read(parameters, servers.backend if servers else Backend.TOWN)
        self._settings = settings
        cameras = settings.cameras
        self.label_images = frozenset(
            name for name in cameras if cameras[name].kind is CameraKind.TAGS
        )
        files = list(filter(is_opendrive, settings.levels))
        for file in files:
            read_opendrive(file)  # refuses a bad file before any worker starts
        if files:
            self.files = list(map(Path, files))
        if settings.routes:
            self.autopilot_episode_steps = None  # each route has a start of its own, and an end
        if not settings.allow_braking:
            self.play_notice = "Braking only coasts here. To brake: -cp env.allow_braking=True"
        if settings.routes and cameras:
            self.play_notice = (
                "The camera does not show the way. To see the route: "
                "-cp \"env.inputs=['birdview']\""
            )
        if servers:
            self.name = "CARLA"
            self.notice = f"Driving in CARLA, on {servers}."
            self.needs_process = True
            self.costly = True
            self.repeats = False
            self.resources = {"GPU": 1} if servers.backend is Backend.LAUNCHED else {}
        else:
            for level in settings.levels:
                check_town(level)

    def require(self, count: int) -> None:
        if self._servers:
            self._servers.require(count)

    def require_locally(self, count: int) -> None:
        if self._servers:
            self._servers.require_locally(count)

    def make(self, index: int) -> Env:
        if self._servers and self._settings.routes:
            world = CarlaWorld(self._settings, self._servers, index)
            return RoutesEnv(self._settings, world, "rgb_array")
        if self._servers:
            return CarlaEnv(self._carla, "rgb_array", index)
        return make_town(self._carla, "rgb_array")
