"""An environment's link to its server: made when it is first needed, and dropped on a failure."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from coach.errors import CoachError

from ..driving import Settings
from .client import import_client
from .servers import LaunchedServers, RunningServers, Server

if TYPE_CHECKING:
    from .session import ServerSession


class ServerLink:
    """The link to server number `index` of `servers`."""

    server: Server
    """The one that it was last connected to."""

    def __init__(
        self, servers: RunningServers | LaunchedServers, index: int, settings: Settings
    ) -> None:
        servers.require(index + 1)
        self._servers = servers
        self._index = index
        self._settings = settings
        self._session: ServerSession | None = None
        self._closing = ExitStack()

    @property
    def is_open(self) -> bool:
        return self._session is not None

    @contextmanager
    def session(self) -> Iterator["ServerSession"]:
        """Give the session, and first connect or start a server if there is none.

        If the block fails, the link is closed, and the client's errors become `RunError`.
        """
        try:
            yield self._session or self._connect()
        except CoachError:
            self.close()
            raise
        except RuntimeError as error:  # the client's only kind of error
            failure = self.server.failure(f"failed: {error}")
            self.close()
            raise failure from error

    def close(self) -> None:
        """Leave a running server as it was found, or end one that Coach has started."""
        self._session = None
        self._closing.close()

    def _connect(self) -> "ServerSession":
        import_client()
        from .session import ServerSession

        self.server = self._servers.open(self._index, self._settings.config, self._closing)
        session = self._closing.enter_context(closing(ServerSession(self.server, self._settings)))
        session.check_versions()
        self._session = session
        return session
