"""The driving task on a CARLA server."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

from coach.errors import CoachError, InputError
from coach.parameters import Carla

from ..driving import Controls, DrivingEnv, Settings, Telemetry
from ..driving.settings import require_carla
from ..driving.task import Image
from .client import import_client
from .servers import Server, find_servers

if TYPE_CHECKING:
    from .session import ServerSession


class CarlaEnv(DrivingEnv):
    """Drives on server number `index` of those that `parameters` and `$CARLA_ROOT` give.

    It connects at the first `reset`. When the server fails, it closes and raises `RunError`; a
    `reset` after that connects, or starts a server, anew. Keywords override the task's fields.
    """

    _server: Server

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
        servers.require(index + 1)
        super().__init__(Settings.read(parameters, servers.backend, **overrides), render_mode)
        self._servers = servers
        self._index = index
        self._session: ServerSession | None = None
        self._closing = ExitStack()

    def close(self) -> None:
        self._session = None
        self._pictures = {}
        self._closing.close()

    def _place_car(self) -> None:
        config = self.settings.config
        with self._closing_on_failure():
            session = self._session or self._connect()
            session.begin_episode(
                self.np_random,
                self._traffic_random(config.vehicle_seed),
                self._traffic_random(config.pedestrian_seed),
            )

    def _connect(self) -> "ServerSession":
        import_client()
        from .session import ServerSession

        self._server = self._servers.open(self._index, self.settings.config, self._closing)
        session = self._closing.enter_context(closing(ServerSession(self._server, self.settings)))
        session.open()
        self._session = session
        return session

    def _drive(self, controls: Controls) -> Telemetry:
        assert self._session
        with self._closing_on_failure():
            return self._session.ego.drive(controls)

    def _look(self) -> dict[str, Image]:
        assert self._session
        return self._session.ego.images()

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except CoachError:
            self.close()
            raise
        except RuntimeError as error:  # the client's only kind of error
            failure = self._server.failure(f"failed: {error}")
            self.close()
            raise failure from error
