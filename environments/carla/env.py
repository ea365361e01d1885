"""The task of lane keeping on a CARLA server."""

from typing import Any

import gymnasium

from coach.errors import InputError
from coach.parameters import Carla

from ..driving import Controls, DrivingEnv, Settings, Telemetry
from ..driving.settings import require_carla
from ..driving.task import Image
from ..driving.world import Conditions
from .link import ServerLink
from .servers import find_servers


class CarlaEnv(DrivingEnv):
    """Drives on server number `index` of those that `parameters` and `$CARLA_ROOT` give.

    It connects at the first `reset`. When the server fails, it closes and raises `RunError`; a
    `reset` after that connects, or starts a server, anew. Keywords override the task's fields.
    """

    def __init__(
        self,
        parameters: Carla | None = None,
        render_mode: str | None = None,
        index: int = 0,
        **overrides: Any,
    ) -> None:
        servers = find_servers(require_carla(parameters))
        if servers is None:
            raise InputError("No CARLA server is configured. Set env.servers or CARLA_ROOT.")
        super().__init__(Settings.read(parameters, servers.backend, **overrides), render_mode)
        self._link = ServerLink(servers, index, self.settings)

    def close(self) -> None:
        self._link.close()

    def _place_car(self) -> None:
        config = self.settings.config
        conditions = Conditions(config.weather, config.vehicles, config.pedestrians)
        with self._link.session() as session:
            level = session.load(self.settings.level)
            vehicle_random = self._traffic_random(config.vehicle_seed)
            pedestrian_random = self._traffic_random(config.pedestrian_seed)
            starts = level.run_up_starts
            shuffled = [starts[index] for index in self.np_random.permutation(len(starts))]
            session.begin_episode(shuffled, conditions, vehicle_random, pedestrian_random)

    def _drive(self, controls: Controls) -> Telemetry:
        with self._link.session() as session:
            session.ego.drive(controls)
            return session.ego.telemetry()

    def _look(self) -> dict[str, Image]:
        with self._link.session() as session:
            return session.ego.images()

    def _require_reset(self) -> None:
        if not self._link.is_open:
            raise gymnasium.error.ResetNeeded("Call reset() first: there is no server yet.")
        super()._require_reset()
