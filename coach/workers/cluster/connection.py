"""Joining a cluster as its driver. Coach never starts one."""

import importlib.util
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from typing import Any

from coach.errors import InputError
from coach.processes import require_posix
from coach.processes.child import python_path

SECONDS_TO_ANSWER = 30
"""The time-out of the whole probe. Its single attempts have shorter ones."""


def connect(address: str) -> None:
    """Join the cluster whose head is at `address`, for as long as this process lives.

    An existing connection to the same cluster is kept.

    Raises:
        InputError: if Ray is not installed, or the cluster cannot be joined.
    """
    require_posix("Training on a cluster")
    if importlib.util.find_spec("ray") is None:
        raise InputError(
            "A cluster needs the 'ray' extra, which is not installed. Run "
            '`pip install ".[ray]"` in a checkout of Coach, or leave out --cluster.'
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the working folder and have each node install packages.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    found = _probe(address)
    import ray

    if ray.is_initialized():
        if found["node"] not in {node["NodeID"] for node in ray.nodes()}:
            raise InputError(
                f"This process is connected to another Ray cluster than {address}. "
                "Call ray.shutdown() first."
            )
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)  # Ray replaces the handler
    try:
        ray.init(found["address"], logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError) as error:  # such as another version of Python
        raise InputError(f"Cannot join the cluster at {address}: {error}") from error
    finally:
        if on_sigterm is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


def _probe(address: str) -> Any:
    """Try the address, and return the head's real `address` and the id of this machine's `node`.

    This runs in another process: given a wrong address, Ray retries for minutes and cannot be
    stopped.
    """
    command = [sys.executable, "-P", "-m", "coach.workers.cluster.probe", address]
    environment = os.environ | {"PYTHONPATH": python_path()}
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=SECONDS_TO_ANSWER
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{address} gave no answer in {SECONDS_TO_ANSWER} seconds.") from None
    if result.returncode:
        output = (result.stderr + result.stdout).partition("*** StackTrace")[0].strip()[-1000:]
        raise InputError(f"Ray cannot use the cluster at {address}:\n{output}")
    found = json.loads(result.stdout.splitlines()[-1])
    if "error" in found:
        raise InputError(found["error"])
    return found
