"""`coach --test`, on presets that pass or fail within a few steps."""

import json
import os
import pty
import shlex
import signal
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import coach
from coach.jobs import training_job
from coach.regression import reports
from coach.regression.selection import select
from coach.regression.suite import Verdict, as_test
from coach.runs.folder import Destination
from tests.toys import Aim, Lottery, small_preset
from tests.warm import warm_executor_fixture

executor = warm_executor_fixture("coach.cli.executors")

MINE = """\
import ctypes
import gymnasium
from coach import *
from tests.toys import Counter

gymnasium.register("Registered-v0", Counter)

class Segfault(Counter):
    def reset(self, **options):
        ctypes.string_at(0)

class _Base(Preset):
    test = True
    test_min_return_threshold = 5
    test_max_env_steps = 20

    def __init__(self):
        Preset.__init__(self, ActorCritic, GymVectorObservation, CategoricalExploration)
        self.env.level = "Registered-v0"
        self.agent.embedder_layers = self.agent.middleware_layers = []
        self.agent.apply_gradients_every_x_episodes = 1000
        self.evaluate_every_x_steps = 10

class Passes(_Base): pass

class FallsShort(_Base):
    test_min_return_threshold = 6

class Untested(_Base):
    test, test_max_env_steps = False, None

class Long(_Base):
    test_tier = "long"
"""


def names_in(folder="."):
    return [path.name for path in Path(folder).iterdir()]


@pytest.fixture(autouse=True)
def _mine(in_tmp):
    Path("mine.py").write_text(MINE)
    yield
    coach.gymnasium.registry.pop("Registered-v0", None)


@pytest.mark.parametrize(
    ("choices", "tier", "expected"),
    [
        (["mine.py"], None, ["Passes", "FallsShort", "Long"]),
        (["mine.py"], "long", ["Long"]),
        (["mine.py:*s", "mine.py:Passes"], None, ["Passes"]),
        (["carla_*small"], None, ["Carla_A3C_Small", "Carla_DDPG_Small"]),
        (["carla_ddpg*"], None, ["Carla_DDPG_Small"]),  # Carla_DDPG has no test
        (["Carla_BC, cartpole_a?c"], None, ["Carla_BC", "CartPole_A2C", "CartPole_A3C"]),
        (["*_BC"], "quick", ["CartPole_BC"]),
    ],
)
def test_names_patterns_and_files_choose_presets(choices, tier, expected):
    assert [type(each).__name__ for each in select(choices, tier).values()] == expected


def test_the_tiers_share_out_the_tests():
    quick, long, both = (select([], tier).keys() for tier in (None, "long", "all"))
    assert (quick | long, quick & long) == (both, set())
    assert {"Carla_A3C", "Carla_BC", "Carla_DDPG_Small"} <= long


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-p CartPole_A3C --tier long", "only with --test"),
        ("-p CartPole_A3C --seeds 2", "only with --test"),
        ("--test -p mine.py:Untested --steps 5", "has no regression test"),
        ("--test -p mine.py:Unt*", "has a test"),
        ("--test -p Nothing*", "No preset matches"),
        ("--test -p mien.py", "Did you mean 'mine.py'?"),
        ("--test -p CartPole_A3C --tier long", "no test in the long tier"),
        ("--test -p CartPole_A3C -lvl Nope-v0", "Nope"),
        ("--test -lvl Nope-v0", "coach -lvl Nope-v0 --print_preset"),
        ("--test -p CartPole_A3C -cp num_env_steps=5", "Set test_max_env_steps"),
        ("--test -p CartPole_A3C --seeds 0", "from 1 to 1,000"),
        ("--test -p CartPole_A3C --cores 0", "from 1 to 1,024"),
        ("--test -p CartPole_A3C --seeds 2 -ep run", "one run folder"),
        ("--test -p CartPole_A3C --junit mine.py", "is no report"),
        ("--test -p CartPole_A3C --junit mine.py/report.xml", "Cannot write"),
        ("--test -p CartPole_A3C --junit .", "is a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(cli, arguments, message):
    result = cli(*arguments.split())
    assert result.returncode == 2
    assert message in result.stderr
    assert names_in() == ["mine.py"]
    assert Path("mine.py").read_text() == MINE


@pytest.mark.slow
def test_a_failure_gives_its_cause_its_folder_and_a_command_that_repeats_it(cli):
    flags = "--tier quick --seed 7 --junit out/report.xml --json -cp agent.gae_lambda=0.5"
    result = cli("--test", "-p", "mine.py", *flags.split())
    passed, failed = json.loads(result.stdout)["tests"]
    assert result.returncode == 1
    assert (passed["passed"], passed["used"], passed["run_folder"]) == (True, 10, None)
    assert (failed["passed"], failed["used"], failed["budget"]) == (False, 20, 20)
    assert failed["cause"] == "It used up its steps. Its best evaluation was 5."
    assert names_in("experiments/tests") == ["FallsShort"]
    assert "evaluation 5" in Path(failed["run_folder"], "output.log").read_text()
    assert "Passes: agent.gae_lambda is set but has no effect" in result.stderr
    assert f"To repeat it: {failed['command']}" in result.stderr

    suite = ElementTree.parse("out/report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert failed["command"] in suite.find("testcase[@name='FallsShort[seed 7]']/failure").text

    assert cli(*shlex.split(failed["command"])[1:], "-ep", "again").returncode == 1
    first, again = (
        json.loads(Path(each, "config.json").read_text())
        for each in (failed["run_folder"], "again")
    )
    assert first.pop("run_folder") != again.pop("run_folder")
    assert first == again


@pytest.mark.slow
def test_seeds_give_a_pass_rate_and_passes_leave_nothing(cli):
    in_episodes = "test_max_env_steps=None; test_max_step_threshold=3; seed=4"
    result = cli("--test", "-p", "mine.py:Passes", "--seeds", 2, "-cp", in_episodes)
    rows = [line.split()[:9] for line in result.stdout.splitlines() if line.startswith("PASS")]
    assert rows == [f"PASS Passes {seed} 5 5 1 / 3 episodes".split() for seed in (4, 5)]
    assert "Passes  2 of 2 (100%)" in result.stdout
    assert (result.returncode, names_in()) == (0, ["mine.py"])


@pytest.mark.slow
def test_a_seeded_run_does_not_depend_on_what_its_process_ran_before(executor):
    def job(name, preset):
        preset.num_env_steps = 60
        return training_job.RunJob(name, preset, Destination.at(name))

    soon = {"num_heatup_steps": 20, "batch_size": 4}
    noisy = small_preset(Lottery, coach.Rainbow, env__normalize_observation=True, **soon)
    jobs = job("first", noisy), job("other", small_preset(Aim, seed=3)), job("again", noisy)
    executor.close()  # so that the first run has a new process
    executor.run(jobs)
    first, _, again = (each.summary for each in jobs)
    assert first["updates"] > 0
    assert first["weights_sha256"] == again["weights_sha256"]
    assert first["evaluation_return"] == again["evaluation_return"]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("env.arguments={'fault': 'hang'}; worker_timeout_sec=2", "It hung: no progress in 2 s"),
        ("env.level='mine.py:Segfault'", "It crashed (Segmentation fault)"),
        ("env.level='mine.py:Passes'", "Coach needs one gymnasium.Env"),
    ],
)
@pytest.mark.slow
def test_a_hang_a_crash_and_an_error_fail(cli, monkeypatch, overrides, cause):
    monkeypatch.setattr(training_job, "SECONDS_OF_GRACE", 0)
    result = cli("--test", "-p", "mine.py:Passes", "-cp", overrides, "--json")
    (verdict,) = json.loads(result.stdout)["tests"]
    assert (result.returncode, verdict["passed"]) == (1, False)
    assert cause in verdict["cause"]
    assert cause in Path(verdict["run_folder"], "output.log").read_text()


def test_a_test_restarts_no_worker():
    assert (
        as_test(select(["mine.py:Passes"], None).popitem()[1], workers=2).max_worker_restarts == 0
    )


def test_another_toolkits_file_is_not_run(cli):
    Path("theirs.py").write_text("open('ran', 'w')\nmain_config = create_config = {}\n")
    assert cli("--test", "-p", "theirs.py").returncode == 2
    assert not Path("ran").exists()


def test_junit_holds_any_text():
    cause = "\x1b[1m ]]> &\nmore"
    verdict = Verdict("<A>", 0, False, "return", 1, None, None, 0, 1, "steps", 0, cause, None, None)
    case = ElementTree.fromstring(reports.as_junit([verdict])).find("testsuite/testcase")
    assert (case.get("name"), case.find("failure").get("message")) == ("<A>[seed 0]", "?[1m ]]> &")


@pytest.mark.slow
def test_a_terminal_shows_progress_and_ctrl_c_ends_every_process(python, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    ours, theirs = pty.openpty()
    arguments = ["--test", "-p", "mine.py:FallsShort", "-n", 2, "--steps", "1e9", "-ep", "run"]
    process = python("-m", "coach", *arguments, "-lvl", "tests.toys:Counter", stdout=theirs)
    os.close(theirs)
    shown = b""
    while b"6        5" not in shown:  # the threshold, and the first evaluation
        shown += os.read(ours, 4096)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("", 130)
    os.close(ours)
    assert "··········".encode() in shown
    assert len(family) >= 3
    assert psutil.wait_procs(family, timeout=60)[1] == []


def test_the_list_says_how_each_preset_is_proven(cli):
    proofs = {each["name"]: each["proof"] for each in json.loads(cli("-l", "--json").stdout)}
    assert proofs["CartPole_A3C"] == ["tested"]
    assert proofs["Doom_Basic_DQN"] == ["tested", "benchmarked"]
    assert proofs["Miner_PPG"] == ["published recipe"]
    assert "tested, benchmarked" in cli("-l").stdout
