"""Where each environment's server comes from."""

import os
import re
import socket
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from coach.errors import InputError, RunError
from coach.parameters import Carla

from ..driving.opendrive import require_client
from ..driving.settings_file import Backend, SettingsFile
from .launch import ServerProcess, find_gpus

DEFAULT_PORT = 2000
SECONDS_TO_CONNECT = 10


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def knock(self) -> OSError | None:
        """Why nothing listens there. CARLA's client would say only that it timed out."""
        try:
            socket.create_connection(self, SECONDS_TO_CONNECT).close()
        except OSError as error:
            return error
        return None


@dataclass(frozen=True)
class Server:
    address: Address
    verbose: bool
    process: ServerProcess | None = None
    """If Coach started it."""

    def say(self, news: str) -> None:
        if self.verbose:
            print(f"CARLA at {self.address}: {news}", file=sys.stderr, flush=True)

    def failure(self, what: str) -> RunError:
        details = self.process.post_mortem() if self.process else ""
        return RunError(f"The CARLA server at {self.address} {what.rstrip('.')}.{details}")


class RunningServers:
    """The servers in `env.servers`."""

    backend = Backend.RUNNING

    def __init__(self, parameters: Carla) -> None:
        self._verbose = parameters.verbose
        self._addresses = [_parse_address(text) for text in parameters.servers]
        if len(set(self._addresses)) < len(self._addresses):
            raise InputError("env.servers repeats an address. Only one car can step a server.")

    def __str__(self) -> str:
        return ", ".join(map(str, self._addresses))

    def require(self, index: int) -> None:
        if index >= (count := len(self._addresses)):
            raise InputError(
                f"env.servers has {count} address{'es' * (count > 1)}, but the run has more "
                "environments (-n times env.envs_per_worker), and each needs a server of its own. "
                f"Add addresses, or run at most {count}."
            )

    def open(self, index: int, config: SettingsFile, closing_stack: ExitStack) -> Server:
        server = Server(self._addresses[index], self._verbose)
        if error := server.address.knock():
            raise server.failure(
                f"cannot be reached ({error.strerror or error}). Start it, or correct env.servers"
            )
        return server


class LaunchedServers:
    """Servers from the folder in `$CARLA_ROOT`."""

    backend = Backend.LAUNCHED

    def __init__(self, parameters: Carla, root: str) -> None:
        self._verbose, self._gpus = parameters.verbose, parameters.server_gpus
        self._patience = parameters.server_start_timeout_sec
        self._script = Path(root).expanduser().absolute() / "CarlaUE4.sh"
        if not self._script.is_file():
            raise InputError(
                f"CARLA_ROOT is {root}, which holds no CarlaUE4.sh. Set it to the folder of "
                "CARLA 0.9.16, or unset it to drive in the embedded town."
            )
        if not os.access(self._script, os.X_OK):
            raise InputError(f"{self._script} is not executable. Run `chmod +x` on it.")

    def __str__(self) -> str:
        return f"a server for each environment, started from {self._script.parent}"

    def require(self, index: int) -> None:
        """There are as many as it takes."""

    def open(self, index: int, config: SettingsFile, closing_stack: ExitStack) -> Server:
        gpus = self._gpus or find_gpus()
        gpu = gpus[index % len(gpus)] if gpus else None
        process = closing_stack.enter_context(closing(ServerProcess(self._script, gpu, config)))
        server = Server(Address("127.0.0.1", process.port), self._verbose, process)
        server.say("starting" if gpu is None else f"starting on GPU {gpu}")
        deadline = time.monotonic() + self._patience
        while server.address.knock():
            if process.has_ended:
                raise server.failure("did not start")
            if time.monotonic() > deadline:
                raise server.failure(
                    f"did not start in {self._patience:g} seconds. If it is only slow, raise "
                    "env.server_start_timeout_sec"
                )
            time.sleep(0.1)
        return server


def find_servers(parameters: Carla) -> RunningServers | LaunchedServers | None:
    """Addresses come first, then `$CARLA_ROOT`. This starts nothing and connects to nothing."""
    root = os.environ.get("CARLA_ROOT")
    if not parameters.servers and not root:
        return None
    require_client("A CARLA server")
    if root and not parameters.servers:
        return LaunchedServers(parameters, root)
    return RunningServers(parameters)


def _parse_address(text: str) -> Address:
    match = re.fullmatch(r"([\w-]{1,63}(?:\.[\w-]{1,63})*)(?::(\d{1,5}))?", text.strip(), re.ASCII)
    port = int(match[2] or DEFAULT_PORT) if match else 0
    if not match or match[1].isdecimal() or not 0 < port < 2**16:
        raise InputError(
            f"env.servers has {text!r}, which is no address. Write a host name or an IPv4 address "
            "and a port, such as 'localhost:2000'."
        )
    return Address(match[1].lower(), port)
