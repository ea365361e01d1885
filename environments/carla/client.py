"""Importing CARLA's client, giving it a download cache, and checking its version."""

import functools
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from coach.errors import InputError
from coach.processes import Janitor, has_process_groups

from .servers import Address

VERSION = "0.9.16"
CACHE_VARIABLE = "CARLA_CACHE_DIR"


def import_client() -> None:
    """Import `carla`, which crashes the process if neither `$HOME` nor its cache folder is set."""
    if CACHE_VARIABLE in os.environ:
        import carla

        return
    os.environ[CACHE_VARIABLE] = _download_cache().path
    try:
        import carla  # noqa: F401
    finally:
        del os.environ[CACHE_VARIABLE]


def connect(address: Address, timeout: float) -> Any:
    """Make a `carla.Client` whose downloads go to this process's own cache.

    The client rewrites cached files in place, so workers that shared a cache could read half a
    file.
    """
    import carla

    client = carla.Client(address.host, address.port, worker_threads=2)
    client.set_timeout(timeout)
    client.set_files_base_folder(_download_cache().path)
    return client


def check_versions(client_version: str, server_version: str, address: Address) -> None:
    """Refuse another release, whose messages would make the client abort.

    A build from source reports a commit hash in place of a number. That only gets a warning.
    """
    if _release_number(client_version) not in (VERSION, None):
        raise InputError(
            f"The carla package is {client_version}. Run `pip install carla=={VERSION}`."
        )
    if _release_number(server_version) not in (VERSION, None):
        raise InputError(
            f"The CARLA server at {address} is version {server_version}, and the client "
            f"is {VERSION}. They must be the same: run a {VERSION} server."
        )
    versions = {
        "The carla package": client_version,
        f"The CARLA server at {address}": server_version,
    }
    for name, version in versions.items():
        if _release_number(version) is None:
            print(
                f"Warning: {name} gives {version!r} as its version, as a build from source does. "
                f"Unless it was built from {VERSION}, the client may crash.",
                file=sys.stderr,
                flush=True,
            )


def _release_number(version: str) -> str | None:
    """`'0.9.16'` for `'0.9.16-dirty'`, and None for a commit hash."""
    match = re.match(r"\d+(\.\d+)+", version)
    return match[0] if match else None


class _DownloadCache:
    """A temporary folder that is removed when this process ends, even if it is killed."""

    def __init__(self) -> None:
        parent = os.environ.get(CACHE_VARIABLE) or None
        if parent:
            Path(parent).mkdir(parents=True, exist_ok=True)
        self._folder = tempfile.TemporaryDirectory(prefix="coach-carla-", dir=parent)
        self.path = self._folder.name
        if has_process_groups():
            self._janitor = Janitor([self.path], detach=True)


@functools.cache
def _download_cache() -> _DownloadCache:
    return _DownloadCache()
