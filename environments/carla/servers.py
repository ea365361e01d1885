"""Where each environment's server comes from: an address, or a launch from `$CARLA_ROOT`."""

import os
import re
import socket
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from coach.errors import InputError, RunError
from coach.parameters import Carla

from ..driving.opendrive import require_client
from ..driving.settings_file import Backend, SettingsFile
from .gpu_assignment import GpuAssignment
from .launch import ServerProcess

DEFAULT_PORT = 2000
SECONDS_TO_CONNECT = 10
ENGINE_FOLDER = "CarlaUE4/Binaries"
"""Where a CARLA package keeps the Unreal engine, beside `CarlaUE4.sh`."""
RESERVED_ARGUMENTS = {
    "-carla-rpc-port": "WorldPort in the settings file",
    "-carla-port": "WorldPort in the settings file",
    "-carla-world-port": "WorldPort in the settings file",
    "-graphicsadapter": "env.server_gpus",
    "-quality-level": "QualityLevel in the settings file",
}
"""The server's flags that Coach sets, and what a user sets in place of each."""


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def connection_error(self) -> OSError | None:
        """Try to connect, and return the error if any. CARLA's client would only time out."""
        try:
            socket.create_connection(self, SECONDS_TO_CONNECT).close()
        except OSError as error:
            return error
        return None


@dataclass(frozen=True)
class Server:
    """One CARLA server."""

    address: Address
    verbose: bool
    process: ServerProcess | None = None
    """If Coach started it."""

    def log(self, message: str) -> None:
        if self.verbose:
            print(f"CARLA at {self.address}: {message}", file=sys.stderr, flush=True)

    def failure(self, what: str) -> RunError:
        """The error to raise, with the server's exit status and last output if they are known."""
        details = self.process.describe_failure() if self.process else ""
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

    def require(self, count: int) -> None:
        """Raise `InputError` unless there is an address for each of `count` environments."""
        available = len(self._addresses)
        if count > available:
            noun = "address" if available == 1 else "addresses"
            raise InputError(
                f"env.servers has {available} {noun}, but the run has more environments (-n times "
                "env.envs_per_worker), and each needs a server of its own. "
                f"Add addresses, or run at most {available}."
            )

    def require_locally(self, count: int) -> None:
        """Running servers need nothing of this machine."""

    def open(self, index: int, config: SettingsFile, closing_stack: ExitStack) -> Server:
        """Return the server of environment `index`, once it is known to listen."""
        server = Server(self._addresses[index], self._verbose)
        if error := server.address.connection_error():
            raise server.failure(
                f"cannot be reached ({error.strerror or error}). Start it, or correct env.servers"
            )
        return server


class LaunchedServers:
    """Servers from the folder in `$CARLA_ROOT`."""

    backend = Backend.LAUNCHED

    def __init__(self, parameters: Carla, root: str) -> None:
        self._verbose = parameters.verbose
        self._gpus = parameters.server_gpus
        self._gigabytes_each = parameters.server_gpu_memory_gb
        self._start_timeout = parameters.server_start_timeout_sec
        self._arguments = parameters.server_arguments
        _check_arguments(self._arguments)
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

    def require(self, count: int) -> None:
        """Any number can be launched, given machines with room for them."""

    def require_locally(self, count: int) -> None:
        """Raise `InputError` unless this machine can run `count` servers."""
        self._refuse_root()
        GpuAssignment(self._gpus).require_memory(count, self._gigabytes_each)

    def open(self, index: int, config: SettingsFile, closing_stack: ExitStack) -> Server:
        """Launch the server of environment `index`, which runs until `closing_stack` closes."""
        self._refuse_root()
        gpu = GpuAssignment(self._gpus).adapter(index)
        process = ServerProcess(self._script, gpu, config, self._arguments)
        closing_stack.callback(process.close)
        server = Server(Address("127.0.0.1", process.port), self._verbose, process)
        server.log("starting" if gpu is None else f"starting on GPU {gpu}")
        deadline = time.monotonic() + self._start_timeout
        while server.address.connection_error():
            if process.has_ended:
                raise server.failure("did not start")
            if time.monotonic() > deadline:
                raise server.failure(
                    f"did not start in {self._start_timeout:g} seconds. If it is only slow, raise "
                    "env.server_start_timeout_sec"
                )
            time.sleep(0.1)
        return server

    def _refuse_root(self) -> None:
        """Unreal exits when run as root. A folder with only a script may start it another way."""
        if (self._script.parent / ENGINE_FOLDER).is_dir() and os.geteuid() == 0:
            raise InputError(
                "CARLA's server refuses to run as root. Run Coach as an ordinary user (in Docker, "
                "with --user), or start the servers as one and list them in env.servers. To drive "
                "in the embedded town, unset CARLA_ROOT."
            )


def find_servers(parameters: Carla) -> RunningServers | LaunchedServers | None:
    """The servers in `env.servers`, or else from `$CARLA_ROOT`, or None. Nothing is started."""
    root = os.environ.get("CARLA_ROOT")
    if not parameters.servers and not root:
        return None
    require_client("A CARLA server")
    if root and not parameters.servers:
        return LaunchedServers(parameters, root)
    return RunningServers(parameters)


def _check_arguments(arguments: list[str]) -> None:
    for argument in arguments:
        flag = argument.partition("=")[0].lower()
        if flag in RESERVED_ARGUMENTS:
            raise InputError(
                f"env.server_arguments has {argument!r}, but Coach sets that flag. "
                f"Use {RESERVED_ARGUMENTS[flag]}."
            )


def _parse_address(text: str) -> Address:
    match = re.fullmatch(r"([\w-]{1,63}(?:\.[\w-]{1,63})*)(?::(\d{1,5}))?", text.strip(), re.ASCII)
    port = int(match[2] or DEFAULT_PORT) if match else 0
    if not match or match[1].isdecimal() or not 0 < port < 2**16:
        raise InputError(
            f"env.servers has {text!r}, which is no address. Write a host name or an IPv4 address "
            "and a port, such as 'localhost:2000'."
        )
    return Address(match[1].lower(), port)
