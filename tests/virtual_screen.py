"""An X server for tests that open a window, and a way to press its keys."""

import shlex
import shutil
import subprocess

import pytest


@pytest.fixture(scope="module")
def display():
    if missing := [name for name in ("Xvfb", "xdotool") if not shutil.which(name)]:
        pytest.skip(f"{' and '.join(missing)} must be installed: apt install xvfb xdotool")
    command = shlex.split("Xvfb -displayfd 1 -screen 0 800x600x24 -nolisten tcp -noreset")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def xdotool(*words):
    command = ["xdotool", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout
