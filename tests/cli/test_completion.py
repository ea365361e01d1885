"""Tab completion, with real keys in real shells."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.system]

CASES = {
    "coach -p CartPole_A3": "coach -p CartPole_A3C",
    "coach dashb": "coach dashboard",
    "coach --print_pa": "coach --print_parameters",
    "coach --test --tier qu": "coach --test --tier quick",
    "coach -at Rain": "coach -at Rainbow",
    "coach export --gre": "coach export --greedy",
    "coach video runs/li": "coach video runs/lift/",
    "coach doctor -p min": "coach doctor -p mine.py",
    "coach compare mine.py Qb": "coach compare mine.py Qbert_PPO",
}
SHELLS = {
    "bash": (["--norc", "--noprofile"], ""),
    "zsh": (["-f"], "autoload -U compinit; compinit -u -D; "),
}


@pytest.fixture
def environment(in_tmp):
    Path("runs/lift").mkdir(parents=True)
    Path("mine.py").write_text("open('ran', 'w')")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    yield {"PATH": path, "HOME": str(in_tmp), "TERM": "dumb"}
    assert not Path("ran").exists()


def require(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize(("shell", "every"), [("bash", 1), ("zsh", 3)])
def test_tab_completes(environment, shell, every):
    require(shell)
    arguments, setup = SHELLS[shell]
    with pexpect.spawn(shell, arguments, env=environment, encoding="utf-8", timeout=60) as terminal:
        terminal.sendline(f'{setup}eval "$(coach completion {shell})"; bindkey -e; echo $((6*7))')
        terminal.expect("42")
        for typed, completed in list(CASES.items())[::every]:
            terminal.sendline(f"{typed}\t END\x01echo $((6*7)) ")  # Ctrl-A goes to the line's start
            terminal.expect(r"42 (.*?) END")
            assert terminal.match[1].rstrip("/") == completed.rstrip("/")


def test_fish_completes(environment):
    require("fish")
    cases = dict(list(CASES.items())[::3])
    script = 'eval "$(coach completion fish)"' + "".join(f"; complete -C '{c}'" for c in cases)
    shown = subprocess.run(["fish", "-c", script], env=environment, capture_output=True, text=True)
    found = [line.partition("\t")[0] for line in shown.stdout.splitlines()]
    assert found == [completed.split()[-1] for completed in cases.values()]
