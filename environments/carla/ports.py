"""Reserving free ports, so that no two workers take the same ones."""

import math
import socket
from contextlib import suppress

from coach.errors import RunError

BLOCK_SIZE = 4
"""A server listens on three ports in a row."""
MAX_TRIES = 500


def claim_ports(first: int) -> socket.socket:
    """A socket that reserves `BLOCK_SIZE` free TCP ports, from its own port on, until it is closed.

    A server takes many seconds to open its ports, and until then they look free to every worker.
    So each block has a lock: the UDP port with its first number, which CARLA does not use, only
    one process can bind, and the system frees however that process ends.
    """
    # Blocks start at multiples of their size, or those of two settings files could overlap.
    aligned = math.ceil(first / BLOCK_SIZE) * BLOCK_SIZE
    blocks = range(aligned, 2**16, BLOCK_SIZE)[:MAX_TRIES]
    for port in blocks:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError):
            claim.bind(("127.0.0.1", port))
            for offset in range(BLOCK_SIZE):
                with socket.socket() as probe:
                    probe.bind(("", port + offset))
            return claim
        claim.close()
    raise RunError(
        f"No {BLOCK_SIZE} ports in a row are free from {first} to {blocks[-1]}. "
        "Set another WorldPort in the settings file."
    )
