"""What the server lists, serves and refuses."""

import http.client
import json
import os
import re
import signal
import socket
import time
from contextlib import closing
from pathlib import Path

import pytest
from werkzeug.test import Client

from coach.dashboard import run_index
from coach.dashboard.run_index import RunIndex
from coach.dashboard.server import Dashboard
from coach.dashboard.watched_run import key_of
from coach.runs.files import locked
from tests.dashboard.helpers import append, episode_lines, write_run

CHART = {"groups": [], "signals": [], "axis": "steps", "smoothing": 0, "span": None, "seconds": 0}


def fetch(port, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        if body is None:
            connection.request("GET", path, headers=headers)
        else:
            text = body if isinstance(body, str) else json.dumps(body)
            connection.request("POST", path, text, {"Content-Type": "application/json"} | headers)
        response = connection.getresponse()
        return response.status, response.read()


def runs(root):
    groups = RunIndex(root).overview()["groups"]
    return {run["name"]: run for group in groups for run in group["runs"]}


def age(folder, *names):
    for file in [folder / name for name in names] or folder.iterdir():
        os.utime(file, (time.time() - 600,) * 2)


def test_runs_that_differ_only_in_seed_and_display_make_a_group(root):
    write_run(root / "a/seed_10", seed=10, learning_rate=1.0)
    write_run(root / "a/seed_2", seed=2, learning_rate=1, visualization={"render": True})
    write_run(root / "b", learning_rate=0.5)
    write_run(root / "c", name="Other")
    write_run(root / ".hidden")
    (root / "model").mkdir()
    (root / "model/config.json").write_text('{"layers": 12}')
    assert [
        (group["name"], group["detail"], [run["name"] for run in group["runs"]])
        for group in RunIndex(root).overview()["groups"]
    ] == [
        ("Pole", "learning_rate=1", ["a/seed_2", "a/seed_10"]),
        ("Pole", "learning_rate=0.5", ["b"]),
        ("Other", "", ["c"]),
    ]
    assert list(runs(root / "b")) == ["b"]


def test_a_run_has_its_figures_and_its_status(root):
    write_run(root / "finished", [100] * 500 + [1, 3] * 10)
    write_run(root / "failed", reason="error")
    write_run(root / "interrupted", reason="interrupted")
    write_run(root / "live", reason=None)
    age(write_run(root / "unfinished", reason=None))
    age(write_run(root / "resumed"), "summary.json")
    found = runs(root)
    assert found.pop("resumed")["status"] == "live"
    assert [run["status"] for run in found.values()] == list(found)
    figures = [found["finished"][name] for name in ("steps", "seconds", "return", "evaluation")]
    assert figures == [5200, 1040, 2, 77]


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="only Linux lists its locks")
def test_a_silent_run_is_live_while_it_holds_its_folder(root):
    age(write_run(root / "slow", reason=None))
    with locked(root / "slow"):
        assert runs(root)["slow"]["status"] == "live"
    assert runs(root)["slow"]["status"] == "unfinished"


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"preset": {"a',
        b"[]",
        b"\xff\0\n" * 9,
        b"[" * 9999,
        b'{"env_steps": NaN, "seeds": 1}',
    ],
    ids=range(6),
)
def test_any_file_of_a_run_may_be_damaged(root, content):
    names = [file.name for file in write_run(root / "whole").iterdir()]
    for name in names:
        (write_run(root / name) / name).write_bytes(content)
    found = runs(root)
    assert len(found) == len(names) + 1
    assert [name for name, run in found.items() if run["problem"]] == ["config.json"]
    groups = [[run["key"]] for run in found.values()]
    for axis in ("steps", "time"):
        answer = RunIndex(root).charts(groups, ["return", "loss"], axis, 0.1, None, 1)
        assert sum(map(bool, answer["charts"]["return"]["curves"])) == len(names)
        json.dumps([answer, found], allow_nan=False)


def test_a_run_of_a_newer_coach_says_so_and_the_search_has_a_limit(root, monkeypatch):
    (write_run(root / "a") / "config.json").write_text('{"format_version": 99}')
    write_run(root / "b")
    monkeypatch.setattr(run_index, "MAX_RUNS", 1)
    assert "newer Coach" in runs(root)["a"]["problem"] and list(runs(root)) == ["a"]
    assert "limit of 1 runs" in RunIndex(root).overview()["note"]


def test_nothing_outside_the_folder_is_served(root, server):
    outside = write_run(root.parent / "outside", [4242], name="Secret")
    (outside / "secret.mp4").write_text("Secret")
    (root / "linked").symlink_to(outside)
    run = root / "run"
    run.mkdir()
    for name in ("config.json", "episodes.csv", "secret.mp4"):
        (run / name).symlink_to(outside / name)
    (run / "videos").symlink_to(outside)
    (run / "loop.mp4").symlink_to("loop.mp4")
    os.mkfifo(run / "signals.jsonl")
    (run / "notes.txt").write_text("Secret")
    (run / "own.MP4").write_text("0123456789")

    key, port = key_of("run"), server.port
    listed = fetch(port, "/api/runs")[1].decode()
    assert key in listed and not re.search('Secret|4242.0|"linked', listed)
    assert [file["name"] for file in json.loads(fetch(port, "/api/media", [key])[1])] == ["own.MP4"]
    own = f"/media/{key}/{key_of('own.MP4')}"
    assert fetch(port, own, Range="bytes=2-4") == (206, b"234")
    for name in ("secret.mp4", "videos/secret.mp4", "notes.txt", "../../outside/secret.mp4"):
        assert fetch(port, f"/media/{key}/{key_of(name)}")[0] == 404
        assert fetch(port, f"/media/run/{name}")[0] == 404
    for path in ("/static/../server.py", "/static/..%2Fserver.py", "/static/%00", "/run/notes.txt"):
        assert fetch(port, path)[0] == 404


@pytest.mark.parametrize(
    ("listening", "header", "status"),
    [
        ("127.0.0.1", "localhost:9999", 200),
        ("127.0.0.1", "[::1]:8600", 200),
        ("127.0.0.1", "127.0.0.1", 200),
        ("127.0.0.1", "site.example", 403),
        ("127.0.0.1", "127.0.0.1.site.example:8600", 403),
        ("127.0.0.1", "192.0.2.1", 403),
        ("127.0.0.1", "[", 403),
        ("0.0.0.0", "192.0.2.1:8600", 200),
        ("0.0.0.0", socket.gethostname(), 200),
        ("0.0.0.0", "site.example", 403),
        ("Lab.example", "lab.example:8600", 200),
    ],
)
def test_only_this_machines_own_names_are_answered(root, listening, header, status):
    client = Client(Dashboard(root, listening))  # which calls the application, without a socket
    assert client.get("/api/runs", environ_overrides={"HTTP_HOST": header}).status_code == status


@pytest.mark.parametrize(
    "change",
    [
        {"axis": "x"},
        {"span": [2, 1]},
        {"span": [0, float("inf")]},
        {"groups": [[1]]},
        {"seconds": 99},
    ],
    ids=str,
)
def test_a_bad_request_is_refused(server, change):
    assert fetch(server.port, "/api/charts", CHART)[0] == 200
    assert fetch(server.port, "/api/charts", CHART | change)[0] == 400
    assert fetch(server.port, "/api/media", "[" * 9999)[0] == 400


@pytest.mark.slow
def test_the_command_serves_on_loopback_without_tensorflow_until_ctrl_c(python, in_tmp):
    script = (
        "import signal, sys; from coach.cli.main import main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "print(main(['dashboard', '--port', '0']), 'tensorflow' in sys.modules)"
    )
    process = python("-c", script)
    port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
    assert json.loads(fetch(port, "/api/runs")[1])["groups"] == []
    append(write_run(in_tmp / "experiments/new") / "episodes.csv", episode_lines([4], first=4))
    assert json.loads(fetch(port, "/api/runs")[1])["groups"][0]["runs"][0]["steps"] == 40
    process.send_signal(signal.SIGINT)
    assert process.communicate() == ("0 False\n", "")


def test_the_command_refuses_a_wrong_folder_or_port(cli, server):
    for arguments, cause in [
        (["nowhere"], "nowhere is not a folder"),
        ([""], "is empty"),
        (["--port", 70_000], "ports go from 0 to 65535"),
        (["--port", server.port], f"Port {server.port} is in use"),
    ]:
        result = cli("dashboard", *arguments)
        assert result.returncode == 2 and cause in result.stderr
