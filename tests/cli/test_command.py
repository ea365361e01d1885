import contextlib
import json
import os
import pty
import signal
from pathlib import Path

import psutil
import pytest
from PIL import Image

from coach.runs.checkpoints import Checkpoint
from coach.runs.files import locked

MINE = """\
from coach import *
from tests.toys import Counter

class Short(Counter):
    def step(self, action):
        print("chatter")
        return super().step(action)

class Mine(Preset):
    def __init__(self):
        Preset.__init__(self, ActorCritic, GymVectorObservation, CategoricalExploration)
        self.env.level = Short
        self.agent.middleware_layers = []
        self.learning_rate = 0.5
"""


def parameters(cli, *arguments):
    result = cli("--print_parameters", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_list(cli):
    assert "Carla_A3C" in cli("-l").stdout
    agents = {each["name"]: each["agent"] for each in json.loads(cli("-l", "--json").stdout)}
    assert (agents["Carla_A3C"], agents["Carla_BC"]) == ("ActorCriticAgent", "BCAgent")


def test_only_given_flags_override_and_cp_comes_last(cli):
    found = parameters(cli, "-p", "cartpole_a3c", "-n", 3, "--seed", 1, "-cp", "seed=2", "-tb")
    assert (found["num_threads"], found["seed"], found["learning_rate"]) == (3, 2, 0.001)
    assert found["visualization"]["tensorboard"] is True
    found = parameters(cli, "-p", "Carla_A3C", "--level", "town2", "--steps", "1e6", "-s", 5)
    assert (found["env"]["level"], found["num_env_steps"]) == ("town2", 1_000_000)
    assert (found["save_model_sec"], found["agent"]["embedder_complexity"]) == (5, "Deep")


def test_part_flags_make_a_preset_or_replace_a_part(cli):
    found = parameters(cli, "-at", "ActorCritic", "-et", "Doom", "-ept", "OUExploration")
    assert (found["env"]["type"], found["exploration"]["policy"]) == ("Doom", "OUProcess")
    found = parameters(cli, "-p", "Carla_A3C", "-at", "ActorCritic")
    assert (found["agent"]["beta_entropy"], found["learning_rate"]) == (0, 0.0001)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_preset_file_as_people_save_it(cli, encoding):
    Path("My file.PY").write_text(MINE, encoding=encoding, newline="\r\n")
    for name in ("My file.PY", "My file.PY:Mine"):
        assert parameters(cli, "-p", name)["learning_rate"] == 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-p Carla_A3X", "Did you mean 'Carla_A3C'?"),
        ("-p Carla_A3C -lvl town9", "town1"),
        ("-p Carla_A3C -n 2 -cp env.servers=['127.0.0.1:1']", "env.servers has 1 address"),
        ("-p CartPole_A3C -lvl CartPol-v1", "CartPole"),
        ("-p CartPole_A3C -n 0", "num_threads is 0"),
        ("-p CartPole_A3C --steps lots", "'lots' is not a number"),
        ("-p CartPole_A3C --step 5", "Did you mean '--steps'?"),
        ("-p CartPole_A3C -f neon", "TensorFlow"),
        ("-p CartPole_A3C -e ../up", "Use -ep"),
        ("-p CartPole_A3C -ep two.py", "is a file"),
        ("-p CartPole_A3C -crd nowhere", "not a run folder"),
        ("-p CartPole_A3C -cp env.type=Dom", "Did you mean 'Doom'?"),
        ("-at ActorCritic", "all of -at, -et and -ept"),
        ("-p CartPole_A3C -at Actor", "Available: "),
        ("-p CartPole_A3C -ept OUExploration", "Use CategoricalExploration"),
        ("-p CartPole_A3C --experiment_path=", "is empty"),
        ("-p CartPole_A3C --checkpoint_restore_dir=", "is empty"),
        ("--evaluate", "add -crd"),
        ("-p tow.py", "Did you mean 'two.py'?"),
        ("-p two.py", "several presets (Mine, Other)"),
        ("-p two.py:Mein", "Did you mean 'Mine'?"),
        ("-p two.py:Short", "is not a preset"),
        ("-p syntax.py", "line 2"),
        ("-p raises.py", "raises.py, line 14"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(cli, arguments, message):
    Path("two.py").write_text(MINE + "class Other(Mine): pass\n")
    Path("syntax.py").write_text("import coach\nclass (:\n")
    Path("raises.py").write_text(MINE.replace("0.5", "rate"))
    result = cli(*arguments.split())
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not Path("experiments").exists()


@pytest.mark.slow
def test_a_users_preset_trains_evaluates_and_resumes(cli):
    Path("mine.py").write_text(MINE)
    trained = json.loads(
        cli("-p", "mine.py", "-n", 2, "--steps", 100, "-ep", "run", "--json").stdout
    )
    assert (trained["updates"], trained["evaluation_return"]) in ((4, 5), (3, 5))
    assert "already holds a run" in cli("-p", "mine.py", "-ep", "run").stderr

    assert json.loads(cli("--evaluate", "-crd", "run", "--json").stdout)["returns"] == [5] * 5

    with Path("run/episodes.csv").open("a") as file:
        file.write("99,1000,5.0,5,1.0,0\n100,10")  # as if a later stretch had been killed
    resumed = json.loads(cli("--resume", "run", "--steps", 200, "-n", 1, "--json").stdout)
    assert resumed["env_steps"] == 200
    assert resumed["updates"] >= trained["updates"] + 3
    numbers = [line.split(",")[0] for line in Path("run/episodes.csv").read_text().split()[1:]]
    assert numbers == [str(n + 1) for n in range(resumed["episodes"])]


@pytest.mark.slow
def test_resuming_takes_a_new_budget_and_keeps_the_best_checkpoint(cli):
    Path("toy.py").write_text("from tests.toys import Counter\n")
    start = ["-p", "CartPole_A3C", "-lvl", "toy.py:Counter", "-ep", "run", "--seconds", 1e-9]
    assert cli(*start, "-cp", "evaluation_episodes=0").returncode == 0
    older = Path("run/checkpoints/latest.npz").read_bytes()
    longer = "evaluation_episodes=1; env.arguments={'length': 9}"
    assert "used up its seconds" in cli("--resume", "run", "-cp", longer).stdout
    Path("run/checkpoints/latest.npz").write_bytes(older)  # as if killed between two saves

    Path("elsewhere").mkdir()
    with contextlib.chdir("elsewhere"):
        resumed = cli("--resume", "../run", "--steps", 80, "-cp", "env.arguments={}", "--json")
    assert json.loads(resumed.stdout)["env_steps"] == 80
    assert Checkpoint.read(Path("run"), "best").counters["best_return"] == 9

    assert "use -crd" in cli("--resume", "run", "-cp", "agent.optimizer_type=RMSProp").stderr
    with locked(Path("run")):
        assert "still going" in cli("--resume", "run").stderr


@pytest.mark.slow
def test_each_run_of_an_experiment_gets_a_new_folder(cli):
    endings = [cli("-p", "CartPole_A3C", "--steps", 0, "-e", "trial", "-ns").stdout for _ in "ab"]
    named = {Path(text.splitlines()[-1].removeprefix("Run folder: ")) for text in endings}
    assert named == set(Path("experiments/trial").iterdir())
    assert len(named) == 2
    assert "updates" not in endings[0]


@pytest.mark.slow
def test_the_headline_command(python):
    shorter = "env.episode_max_time=3000; evaluation_episodes=1"
    arguments = ["-p", "Carla_A3C", "-n", 2, "--steps", 60, "-ep", "run", "-cp", shorter]
    output, errors = python("-m", "coach", *arguments).communicate()
    assert errors == ""
    assert "not CARLA" in output.splitlines()[0]
    assert output.splitlines()[-1] == "Run folder: run"
    assert "\x1b" not in output
    with Image.open("run/evaluation.gif") as gif:
        assert gif.size == (360, 256)
        assert gif.n_frames > 5


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_ctrl_c_saves(python, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    arguments = ["-p", "CartPole_A3C", "-n", 2, "--steps", "1e9", "-ep", "run"]
    process = python("-m", "coach", *arguments, stdout=theirs, start_new_session=True)
    os.close(theirs)
    shown = b""
    while shown.count(b" left") < 2:
        shown += os.read(ours, 4096)
    workers = psutil.Process(process.pid).children()
    os.killpg(process.pid, signal.SIGINT)
    while b"Run folder" not in shown:
        shown += os.read(ours, 4096)
    assert (process.communicate()[1], process.returncode) == ("", 130)
    os.close(ours)
    assert "━".encode() in shown
    assert b"coach --resume run" in shown
    assert json.loads(Path("run/summary.json").read_text())["stop_reason"] == "interrupted"
    assert Path("run/checkpoints/latest.npz").exists()
    assert len(workers) == 2
    assert not any(worker.is_running() for worker in workers)


@pytest.mark.slow
def test_a_profile_blames_a_slow_simulator_and_keeps_nothing(cli):
    slow = [
        "-lvl",
        "tests.toys:Counter",
        "-cp",
        "env.arguments={'sleep': 0.02}; env.envs_per_worker=1",
    ]
    result = cli("--profile", "-p", "CartPole_A3C", "--steps", 20, "--json", *slow)
    summary = json.loads(result.stdout)
    assert sum(summary["phase_seconds"].values()) == pytest.approx(summary["seconds"])
    assert summary["phase_seconds"]["simulating"] >= 20 * 0.02
    assert "simulating" in result.stderr
    assert not list(Path().iterdir())
