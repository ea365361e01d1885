"""Episodes among other cars. A test runs this in a new network namespace, with a settings file."""

import fcntl
import socket
import struct
import sys

from coach.environments.carla import CarlaEnv
from tests.carla.remote import parameters, stand_in

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def main(config):
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    with stand_in() as server:
        with CarlaEnv(parameters(servers=[server.address], config=config)) as env:
            for seed in range(3):
                env.reset(seed=seed)
                speeds = [car["speed"] for car in server.actors("vehicle")]
                assert len(speeds) == 3, speeds
                assert min(speeds) > 0, speeds
        assert server.actors() == []


if __name__ == "__main__":
    main(sys.argv[1])
