"""Servers that Coach starts, through a stand-in for CarlaUE4.sh."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from coach.environments.carla import CarlaEnv
from coach.environments.carla.ports import claim_ports
from coach.environments.driving.simulator import DrivingSimulator
from coach.errors import InputError, RunError
from tests.carla.remote import ROOT, Remote, eventually, have_ended, parameters
from tests.driving.files import ini

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("carla_root")]

LEARNER = """
import sys
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig
from tests.carla.remote import parameters

pool = EnvPool(WorkerConfig(parameters(), "area", 0, range(1)), SeedStream(), 1, timeout=60)
try:
    print("carla" in sys.modules, flush=True)
    sys.stdin.read()
finally:
    pool.close()
"""


def offspring(but=()):
    return [child for child in psutil.Process().children(recursive=True) if child not in but]


def install(script, folder, monkeypatch):
    (folder / "CarlaUE4.sh").write_text(script)
    (folder / "CarlaUE4.sh").chmod(0o755)
    monkeypatch.setenv("CARLA_ROOT", str(folder))


def test_each_environment_gets_a_server_a_port_and_a_gpu_in_turn(tmp_path):
    others, config = offspring(), ini(tmp_path, QualitySettings="QualityLevel=low")
    simulator = DrivingSimulator(parameters(config=config, server_arguments=["-ResX=8"]))
    assert (simulator.name, simulator.needs_process, simulator.costly) == ("CARLA", True, True)
    with ExitStack() as stack:
        envs = [stack.enter_context(simulator.make(index)) for index in range(3)]
        assert offspring(others) == []
        with ThreadPoolExecutor() as threads:
            list(threads.map(CarlaEnv.reset, envs))
        started, ports = offspring(others), [env._link.server.address.port for env in envs]
        assert len(set(ports)) == 3
        for port, gpu in zip(ports, (4, 6, 4), strict=True):
            assert Remote(port).report()["arguments"] == [
                *("-RenderOffScreen", "-nosound", f"-carla-rpc-port={port}"),
                *("-quality-level=Low", f"-graphicsadapter={gpu}", "-ResX=8"),
            ]
    assert len(started) == 9  # a watchdog, a script and an engine each
    assert have_ended(started)


@pytest.mark.parametrize(("level", "loads"), [("Town10HD", 0), ("Town03", 1)])
def test_a_new_server_loads_a_map_only_if_it_has_another(level, loads):
    with CarlaEnv(parameters(level=level)) as env:
        assert env.reset(seed=0)[1]["offroad"] == 0  # so the lanes are that map's
        report = Remote(env._link.server.address.port).report()
    assert (report["map"], report["calls"].get("load_new_episode", 0)) == (level, loads)


def test_a_claim_skips_claimed_and_busy_ports():
    with claim_ports(21000) as first, socket.socket() as busy:
        with claim_ports(21000) as second:
            busy.bind(("127.0.0.1", (port := second.getsockname()[1]) + 2))
        with claim_ports(21000) as third:
            assert third.getsockname()[1] not in (first.getsockname()[1], port)


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        ("learner", signal.SIGINT),
        ("learner", signal.SIGKILL),
        ("worker", signal.SIGTERM),
        ("worker", signal.SIGKILL),
    ],
)
def test_no_server_outlives_a_signal(victim, number, tmp_path, monkeypatch):
    monkeypatch.setenv("CARLA_CACHE_DIR", str(cache := tmp_path / "cache"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){LEARNER}"
    with psutil.Popen([sys.executable, "-c", code], cwd=ROOT, **pipes) as learner:
        assert learner.stdout.readline() == b"False\n"  # it has not imported the client
        (worker,) = learner.children()
        assert len(server := worker.children(recursive=True)) == 4  # with its watchdog
        assert any(cache.iterdir())
        if victim == "worker":
            os.killpg(worker.pid, number)
        else:
            learner.send_signal(number)
        assert have_ended(server)
        assert eventually(lambda: not any(cache.iterdir()))


def test_a_server_that_crashes_is_reported_at_once_and_a_reset_starts_another():
    with CarlaEnv(parameters(server_gpus=[1])) as env:
        env.reset()
        report = Remote(env._link.server.address.port).report()
        assert report["arguments"][-1] == "-graphicsadapter=1"
        os.kill(report["pid"], signal.SIGKILL)
        assert eventually(lambda: env._link.server.process.has_ended)
        with pytest.raises(RunError, match="exit status 137"):
            env.step([0, 0])
        env.reset()


@pytest.mark.parametrize(
    ("script", "patience", "message"),
    [
        ("#!/bin/sh\necho Out of video memory; exit 3", 60, r"(?s)status 3.*Out of video memory"),
        ("#!/no/such/shell", 60, "exit status 12[67]"),
        ("#!/bin/sh\ntrap '' TERM; sleep 60", 0.3, "raise env.server_start_timeout_sec"),
    ],
)
def test_a_server_that_does_not_start_is_explained(
    script, patience, message, tmp_path, monkeypatch
):
    install(script, tmp_path, monkeypatch)
    others = offspring()
    with pytest.raises(RunError, match=message):
        CarlaEnv(parameters(server_start_timeout_sec=patience)).reset()
    assert offspring(others) == []


def test_a_wrong_carla_root_is_refused_unless_there_are_addresses(tmp_path, monkeypatch):
    monkeypatch.setenv("CARLA_ROOT", str(tmp_path))
    with pytest.raises(InputError, match=r"holds no CarlaUE4\.sh"):
        DrivingSimulator(parameters())
    assert "127.0.0.1:1" in DrivingSimulator(parameters(servers=["127.0.0.1:1"])).notice
