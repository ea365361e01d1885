"""Episodes among other cars. A test runs this in a new network namespace, with a settings file."""

import fcntl
import socket
import struct
import sys

import pytest

from coach.environments.carla import CarlaEnv
from coach.environments.driving.simulator import DrivingSimulator
from tests.carla.remote import parameters, stand_in

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def keep_lanes(server, config):
    with CarlaEnv(parameters(servers=[server.address], config=config)) as env:
        for seed in range(3):
            env.reset(seed=seed)
            speeds = [car["speed"] for car in server.actors("vehicle")]
            assert len(speeds) == 3, speeds
            assert min(speeds) > 0, speeds


def follow_routes(server):
    """The traffic comes and goes, and the manager must outlast a change of town."""
    fields = parameters(servers=[server.address], task="routes", inputs=["birdview"])
    with DrivingSimulator(fields).make(0) as env:
        for level, cars in (("town2", 0), ("town2", 2), ("town1", 3), ("town1", 0)):
            options = {"level": level, "traffic": (cars, 1), "route": [(-35, -2), (35, -2)]}
            env.reset(seed=0, options=options)
            for _ in range(10):
                env.step(env.autopilot())
            _, *others = server.actors("vehicle")
            places = [complex(x, -y) for (x, y, _), _ in (car["transform"] for car in others)]
            seen = env.scene.vehicles
            assert len(others) == cars and (seen.speeds > 0).all(), others
            assert seen.positions == pytest.approx(places, abs=0.01)
            assert seen.speeds == pytest.approx([car["speed"] for car in others], abs=0.01)


def main(config):
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    with stand_in() as server:
        keep_lanes(server, config)
        follow_routes(server)
        assert server.actors() == []


if __name__ == "__main__":
    main(sys.argv[1])
