"""Coach on two Ray nodes. The tests run in order, since the last one loses a node."""

import csv
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.cluster.machines import HEAD, ROOT, send_signal

pytestmark = [pytest.mark.slow, pytest.mark.system]

HERE = Path(__file__).parent
ON_FAR = "cluster_resources={'node:10.77.0.2': 0.01}"


class Driver:
    def __init__(self, machines):
        self.folder = machines.user
        self.process = machines.head.start(
            *(sys.executable, "-P", HERE / "driver.py"),
            folder=self.folder,
            stdin=subprocess.PIPE,
            stderr=None,
        )

    def post(self, code):
        print(json.dumps(code), file=self.process.stdin, flush=True)

    def collect(self):
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def __call__(self, code):
        self.post(code)
        return self.collect()

    def post_command(self, *arguments):
        self.post(f"result = coach(*{arguments!r})")

    def coach(self, *arguments):
        self.post_command(*arguments)
        return subprocess.CompletedProcess(arguments, *self.collect())

    def read(self, run, name="summary.json"):
        return json.loads((self.folder / run / name).read_text())

    def episodes(self, run):
        file = self.folder / run / "episodes.csv"
        return list(csv.DictReader(file.read_text().splitlines())) if file.exists() else []


@pytest.fixture(scope="module")
def driver(machines):
    shutil.copytree(HERE / "project", machines.user, dirs_exist_ok=True)
    assert machines.far.do("ls", machines.user) == ""
    driver = Driver(machines)
    with driver.process:
        yield driver
        send_signal(driver.process, signal.SIGKILL)


def until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def leftovers(machine):
    """Coach's actors, and their copies of the user's files."""
    titles = machine.do("sh", "-c", "cat /proc/[0-9]*/cmdline 2>/dev/null; ls ~")
    return re.findall(r"ray::Coach\w+|coach\.jobs\.serve|coach-\w{8}\b", titles)


CURRICULUM = """\
import coach

class MoveGoal(coach.Callback):
    def on_episode(self, progress, episode_return, length):
        progress.call_envs("set_wrapper_attr", "goal", 1 + progress.episodes % 3)

    def on_end(self, progress, summary):
        goals = progress.call_envs("get_wrapper_attr", "goal")
        (progress.path / "goals.json").write_text(str(goals))
"""


def test_a_curriculum_resumed_on_ray_has_the_weights_of_one_process(driver):
    (driver.folder / "curriculum.py").write_text(CURRICULUM)
    walk = ("-p", "corridor.py", "--seed", 3, "-cp", "callbacks=['curriculum.py:MoveGoal']")
    for arguments in [
        (*walk, "--steps", 80, "-ep", "here", "-cp", "env.envs_per_worker=2"),
        (*walk, "--steps", 42, "-ep", "there", "-n", 2, "--cluster", HEAD, "-cp", ON_FAR),
        ("--resume", "there", "--steps", 80),
    ]:
        result = driver.coach(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
    here, there = driver.read("here"), driver.read("there")
    assert here["updates"] > 5
    assert here["weights_sha256"] == there["weights_sha256"]
    assert here["evaluation_return"] == there["evaluation_return"]
    assert here["evaluation_info"] == there["evaluation_info"] != {}
    near, far = ([row["info/place"] for row in driver.episodes(run)] for run in ("here", "there"))
    assert near == far and len(set(near)) > 1
    assert driver.read("there", "goals.json") == [1 + here["episodes"] % 3] * 2


def test_a_run_keeps_its_cluster_and_is_evaluated_without_it(driver, machines):
    assert driver.read("there", "config.json")["preset"]["cluster"] == HEAD
    result = driver.coach("--evaluate", "-crd", "there", "-cp", "cluster='10.77.0.1:9'")
    assert result.returncode == 0, result.stderr
    until(lambda: not leftovers(machines.far))


def test_a_game_has_the_same_weights_on_ray(driver):
    shutil.copy(ROOT / "tests/multi_agent/games.py", driver.folder)
    play = ("-lvl", "games.py:GeneratedTurns", "-at", "A2C", "--seed", 3, "--steps", 200)
    fields = "env.observation_stack_size=2; policies.blue.script='random'; evaluation_episodes=2"
    play += ("-cp", f"{fields}; env.envs_per_worker=2; agent.num_steps_between_gradient_updates=5")
    for arguments in [
        (*play, "-ep", "game"),
        (*play, "-ep", "far_game", "--cluster", HEAD, "-cp", ON_FAR),
    ]:
        result = driver.coach(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
    here, there = driver.read("game"), driver.read("far_game")
    assert here["updates"] > 5
    assert here["policies"] == there["policies"]
    assert here["evaluation_info"] == there["evaluation_info"] != {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("-n", 4), "4 workers with 1 CPU each, and the cluster has room for 3: it has 3 CPU"),
        (("-n", 3, "-cp", "cluster_resources={'GPU': 0.4, 'CPU': 0}"), "has room for 2"),
        (("--test", "-cp", "cluster_resources={'GPU': 2}"), "no node of the cluster has that"),
    ],
)
def test_a_cluster_that_is_too_small(driver, arguments, message):
    result = driver.coach("-p", "corridor.py", "--cluster", HEAD, *arguments)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("address", "variables", "message"),
    [
        ("10.77.0.1:9", {}, "cannot be reached (Connection refused)"),
        (f"ray://{HEAD}", {}, "must be the head's host:port"),
        (HEAD, {"RAY_AUTH_TOKEN": "0" * 64}, "refuses this machine's token"),
        (HEAD, {"RAY_AUTH_TOKEN_PATH": "missing"}, "refuses this machine's token"),
    ],
)
def test_a_wrong_address_or_token(machines, address, variables, message):
    command = ("coach", "-p", "CartPole_A3C", "--cluster", address, "-ep", "refused")
    result = machines.head.run(*command, folder=machines.user, variables=variables)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert message in result.stderr
    assert not (machines.user / "refused").exists()


def test_a_machine_outside_the_cluster_is_told_to_join(machines):
    result = machines.plug_in().run("coach", "-p", "CartPole_A3C", "--cluster", HEAD)
    assert result.returncode == 2
    assert f"ray start --address={HEAD}" in result.stderr


OPEN_POOL = f"""
import os
from coach.catalog import find_preset
from coach.parameters.validation import validate
from coach.training.builder import Builder
from coach.console.console import Console
from coach.workers.seeds import FINAL_EVALUATION, SeedStream

def builder_of(name, **env):
    preset = find_preset(name)
    preset.cluster, preset.cluster_resources = {HEAD!r}, env.pop("resources", {{}})
    vars(preset.env).update(env)
    return Builder(validate(preset), Console())
"""


def test_a_carla_server_gets_a_gpu_and_the_users_settings(driver):
    pytest.importorskip("carla")
    (driver.folder / "environments").mkdir()
    settings = "[CARLA/Sensor]\nSensors=Front,Rear\n[CARLA/Sensor/Rear]\nRotationYaw=180\n"
    (driver.folder / "environments" / "CarlaSettings.ini").write_text(settings)
    inputs, (gpus, commands) = driver(f"""{OPEN_POOL}
def look(env):
    import os, glob
    lines = [open(file).read() for file in glob.glob("/proc/[0-9]*/cmdline")]
    return os.environ["CUDA_VISIBLE_DEVICES"], "".join(lines)

os.environ["CARLA_ROOT"] = {str(ROOT / "tests" / "carla")!r}
pool = builder_of("Carla_A3C").pool(1, SeedStream())
del os.environ["CARLA_ROOT"]
result = list(pool.env_spec.inputs), pool.ask(look)
pool.close()
""")
    assert "Rear" in inputs
    assert gpus == "0"
    assert "-RenderOffScreen" in commands  # without nvidia-smi, a server gets no adapter


def test_evaluation_shares_what_training_has_reserved(driver):
    places = driver(f"""{OPEN_POOL}
builder = builder_of("corridor.py", resources={{"GPU": 1, "CPU": 2}})
pools = [builder.pool(1, SeedStream(stream)) for stream in [0, *[FINAL_EVALUATION] * 3]]
result = [pool.ask(lambda env: env.whereabouts()) for pool in pools]
for pool in pools:
    pool.close()
""")
    assert places == [["10.77.0.2", "0"]] * 4


def test_calls_reach_the_environments_and_a_restarted_worker_gets_them_again(driver):
    goals, restarts = driver(f"""{OPEN_POOL}
import ray
pool = builder_of("corridor.py").pool(2, SeedStream())
pool.call_envs("set_wrapper_attr", "goal", 9)
ray.kill(pool._group.workers[0]._actor)
result = pool.call_envs("get_wrapper_attr", "goal"), len(pool.failures)
pool.close()
""")
    assert (goals, restarts) == ([9, 9], 1)


def test_a_worker_whose_cpus_are_taken_meanwhile_comes_back_without_them(driver):
    causes, steps = driver(f"""{OPEN_POOL}
import numpy as np, pytest, ray, time
from coach.workers.cluster import transport

pool = builder_of("corridor.py", resources={{"CPU": 2}}).pool(1, SeedStream())
rival = ray.remote(num_cpus=2)(type("Rival", (), {{}})).remote()
time.sleep(0.5)  # for its request to be first in the queue
ray.kill(pool._group.workers[0]._actor)
ray.get(rival.__ray_ready__.remote())
with pytest.MonkeyPatch.context() as patch:
    patch.setattr(transport, "SECONDS_TO_FIND_A_CPU", 0.1)
    steps = [pool.send(np.array([0]), np.zeros((1, 1))) or len(pool.receive().envs) for _ in "ab"]
result = [failure.cause for failure in pool.failures], steps
pool.close()
ray.kill(rival)
""")
    assert [cause[:26] for cause in causes] == ["Worker 0 on 10.77.0.2 died"]
    assert steps == [0, 1]


def test_a_file_that_did_not_travel_is_named(driver):
    overrides = "env.level='lacking.py:make'; env.arguments={}"
    (driver.folder / "lacking.py").write_text("def make():\n    open('maps/goal.txt')\n")
    result = driver.coach("-p", "corridor.py", "--cluster", HEAD, "-cp", overrides)
    assert result.returncode == 1
    assert f'File "{driver.folder}/lacking.py", line 2' in result.stderr
    assert re.search(r"goal.txt'\nThis was worker 0 on 10.77.0.\d. .* cluster_files", result.stderr)


def test_compare_runs_elsewhere_and_brings_the_folders_back(driver, machines):
    result = driver.coach(
        *("compare", "corridor.py", "corridor.py", "-cpb", "learning_rate=0.02"),
        *("--seeds", 2, "--seed", 3, "--steps", 300, "-ep", "compared", "--cluster", HEAD),
        *("--cores", 1, "-cp", f"env.envs_per_worker=2; {ON_FAR}"),
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "Warning" not in result.stdout
    run = "compared/a/seed_3"
    config = driver.read(run, "config.json")
    assert config["working_folder"] == str(driver.folder)
    assert config["preset"]["env"]["level"] == {"$import": f"{driver.folder}/corridor.py:Corridor"}
    here = ("--seed", 3, "--steps", 300, "-ep", "local", "-cp", "env.envs_per_worker=2")
    assert driver.coach("-p", "corridor.py", *here).returncode == 0
    assert driver.read(run)["weights_sha256"] == driver.read("local")["weights_sha256"]
    assert driver.coach("--evaluate", "-crd", run).returncode == 0
    until(lambda: not leftovers(machines.far))


def test_a_run_that_asks_for_a_gpu_gets_one_however_many_workers_it_has(driver):
    seen = driver(f"""
import os
from contextlib import closing
from coach.catalog import find_preset
from coach.jobs.cluster import ClusterExecutor
from coach.jobs.training_job import RunJob
from coach.runs.folder import Destination
from coach.workers.cluster import connect

class Look(RunJob):
    def begin(self):
        super().begin()
        return lambda report: os.environ["CUDA_VISIBLE_DEVICES"]

    def end(self, outcome):
        self.seen = outcome.failure or outcome.result

jobs = []
for device in ("gpu", "cpu"):
    preset = find_preset("corridor.py")
    preset.device, preset.num_threads = device, 8
    jobs.append(Look(device, preset, Destination.at(device)))
connect({HEAD!r})
with closing(ClusterExecutor()) as executor:
    executor.run(jobs)
result = [job.seen for job in jobs]
""")
    assert seen == ["0", "-1"]


def test_actors_end_when_the_learner_is_killed(driver, machines):
    script = f"""{OPEN_POOL}
pool = builder_of("corridor.py", resources={{"GPU": 1}}).pool(1, SeedStream())
print("started")
pool.ask(lambda env: __import__("time").sleep(600))
"""
    with machines.head.start(sys.executable, "-c", script, folder=driver.folder) as learner:
        started, there = learner.stdout.readline(), leftovers(machines.far)
        send_signal(learner, signal.SIGKILL)
    assert started == "started\n"
    assert {name[:6] for name in there} == {"ray::C", "coach-"}
    until(lambda: not leftovers(machines.far))


def test_a_lost_node_costs_only_its_episodes(driver, machines):
    driver.post_command("-p", "corridor.py", "-n", 3, "--cluster", "auto", "-ep", "lost")
    until(lambda: len(driver.episodes("lost")) > 10)
    machines.far.unplug()
    until(lambda: leftovers(machines.head).count("ray::CoachWorker") == 3)
    before = len(driver.episodes("lost"))
    until(lambda: len({row["env"] for row in driver.episodes("lost")[before + 10 :]}) == 3)
    send_signal(driver.process, signal.SIGTERM)
    status, _, errors = driver.collect()
    assert status == 130
    assert len(re.findall(r"Restarting a worker .* on 10.77.0.2 was lost with its", errors)) == 2
    assert errors.count("The cluster is full") == 1
    assert driver.read("lost")["worker_restarts"] == 2
    until(lambda: not leftovers(machines.head))
