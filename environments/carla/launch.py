"""A CARLA server that Coach starts and ends."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from coach.processes import GuardedCommand

from ..driving.settings_file import SettingsFile
from .ports import claim_ports

LOG_TAIL = 2000
"""Bytes of the server's output that a failure shows."""


class ServerProcess:
    """One off-screen server, which ends with this process even if that is killed.

    Args:
        script: the path of `CarlaUE4.sh`.
        gpu: its graphics adapter, or None to let it choose.
        arguments: further flags for the script.
    """

    def __init__(
        self, script: Path, gpu: int | None, config: SettingsFile, arguments: list[str]
    ) -> None:
        with ExitStack() as stack:
            claim = stack.enter_context(claim_ports(config.first_port))
            self.port: int = claim.getsockname()[1]
            command = [str(script), "-RenderOffScreen", "-nosound", f"-carla-rpc-port={self.port}"]
            if config.quality:
                command.append(f"-quality-level={config.quality}")
            if gpu is not None:
                command.append(f"-graphicsadapter={gpu}")
            command += arguments
            self._log = stack.enter_context(tempfile.TemporaryFile("a+b"))
            # The server inherits the claim, so its ports stay reserved for as long as it lives.
            self._process = stack.enter_context(
                GuardedCommand(command, output=self._log, pass_fds=[claim.fileno()])
            )
            self._closing = stack.pop_all()

    @property
    def has_ended(self) -> bool:
        return not self._process.is_alive()

    def describe_failure(self) -> str:
        """How the server ended, if it has, and the last that it printed."""
        ending = self._process.how_it_ended()
        report = f" It has ended ({ending})." if ending else ""
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(size - LOG_TAIL, 0))
        output = self._log.read().decode(errors="replace").strip()
        return f"{report} Its last output:\n{output}" if output else report

    def close(self) -> None:
        """Kill the server. It has nothing to save, and a hung one ignores gentler signals."""
        self._closing.close()
