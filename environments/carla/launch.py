"""A CARLA server that Coach starts and ends."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from ..driving.settings_file import SettingsFile
from .ports import claim_ports

GUARDIAN = Path(__file__).with_name("guardian.py")
LOG_TAIL = 2000
"""Bytes of the server's output that a failure shows."""


class ServerProcess:
    """One off-screen server, under a guardian that ends it should this process be killed."""

    def __init__(self, script: Path, gpu: int | None, config: SettingsFile) -> None:
        with ExitStack() as stack:
            claim = stack.enter_context(claim_ports(config.first_port))
            self.port: int = claim.getsockname()[1]
            command = [str(script), "-RenderOffScreen", "-nosound", f"-carla-rpc-port={self.port}"]
            if config.quality:
                command.append(f"-quality-level={config.quality}")
            if gpu is not None:
                command.append(f"-graphicsadapter={gpu}")
            self._log = stack.enter_context(tempfile.TemporaryFile("a+b"))
            # In a session of its own, the guardian outlives a kill of this process's group.
            self._guardian = subprocess.Popen(
                [sys.executable, "-I", "-S", str(GUARDIAN), *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                pass_fds=[claim.fileno()],
                start_new_session=True,
            )
            stack.enter_context(self._guardian)
            stack.callback(self._kill)
            self._closing = stack.pop_all()

    @property
    def has_ended(self) -> bool:
        """Asking does not reap the guardian, so its number stays its group's until `close`."""
        options = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self._guardian.pid, options) is not None

    def post_mortem(self) -> str:
        """How the server ended, if it has, and the last that it printed."""
        report = ""
        if self.has_ended and self._guardian.stdout:
            status = self._guardian.stdout.read().decode().strip()
            report = f" It ended with exit status {status}." if status else " It has ended."
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - LOG_TAIL, 0))
        output = self._log.read().decode(errors="replace").strip()
        return f"{report} Its last output:\n{output}" if output else report

    def close(self) -> None:
        self._closing.close()

    def _kill(self) -> None:
        """A server has nothing to save, and a hung one ignores gentler signals."""
        with suppress(ProcessLookupError):
            os.killpg(self._guardian.pid, signal.SIGKILL)


def find_gpus() -> list[int]:
    """The numbers in `CUDA_VISIBLE_DEVICES`, or else those of all NVIDIA cards."""
    visible = [part.strip() for part in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    if all(part.isdecimal() for part in visible):
        return list(map(int, visible))
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    try:
        return list(map(int, subprocess.check_output(query, timeout=30).split()))
    except (OSError, ValueError, subprocess.SubprocessError):
        return []
