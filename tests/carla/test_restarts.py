"""A server that Coach started is restarted with its worker."""

import os
import signal
from contextlib import closing

import numpy as np
import psutil
import pytest

from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig
from tests.carla.remote import Remote, have_ended, parameters
from tests.driving.files import ini

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("carla_root")]


def server_of(pool):
    port = pool.ask(lambda env: env._link.server.address.port)
    return psutil.Process(Remote(port).report()["pid"])


def step(pool):
    pool.send(np.arange(2), np.zeros((2, 2)))
    return pool.receive().envs.tolist()


@pytest.mark.parametrize(
    ("victim", "number", "client_waits", "said"),
    [
        ("server", signal.SIGKILL, 3000, "The CARLA server at"),
        ("server", signal.SIGSTOP, 600_000, "Worker 0 hung"),
        ("worker", signal.SIGKILL, 60_000, "Worker 0 died"),
    ],
)
def test_a_new_worker_gets_a_new_server(victim, number, client_waits, said, tmp_path):
    env = parameters(config=ini(tmp_path, Server=f"ServerTimeOut={client_waits}"))
    timeout = 4 if number == signal.SIGSTOP else 60
    with closing(
        EnvPool(WorkerConfig(env, "area", 0, range(2)), SeedStream(), 2, timeout, restarts=1)
    ) as pool:
        old = server_of(pool)
        os.kill(old.pid if victim == "server" else pool.ask(lambda env: os.getpid()), number)
        assert step(pool) == [1]
        (failure,) = pool.failures
        assert said in failure.cause and "worker 0" in failure.cause.lower()
        assert step(pool) == [0, 1]
        assert have_ended([old]) and (new := server_of(pool)) != old
    assert have_ended([new])
