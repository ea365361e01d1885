"""Pools that lose workers, and that play their episodes again. None of it needs an agent."""

import ctypes
import os
import signal
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from coach.catalog import find_preset
from coach.errors import InputError, WorkerError
from coach.workers.pool import EnvPool
from coach.workers.resuming import pool_state, resume_episodes
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig
from tests.carla.remote import eventually
from tests.toys import Counter, small_preset

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp")]
UNPLAYED = SeedStream(first_episode=1000)


@pytest.fixture
def open_pool():
    with ExitStack() as stack:

        def make(env, processes=0, restarts=3):
            config = WorkerConfig(env, "area", 0, range(2))
            pool = EnvPool(config, SeedStream(), processes, 30, restarts=restarts)
            return stack.enter_context(closing(pool))

        yield make


def play(pool, steps, seed=0):
    """Returns all that was seen, and what the episodes in progress have earned."""
    random, env_spec, seen, returns = np.random.default_rng(seed), pool.env_spec, [], np.zeros(2)
    for _ in range(steps):
        choices = random.integers(env_spec.discrete_sizes, size=(2, len(env_spec.discrete_sizes)))
        pool.send(
            np.arange(2), np.hstack([choices, random.uniform(-1, 1, (2, len(env_spec.is_bounded)))])
        )
        step = pool.receive()
        returns[step.envs] = (returns[step.envs] + step.rewards) * ~step.done
        seen.append([step.observations, step.rewards, step.done])
    return seen, returns


@pytest.mark.parametrize(
    ("name", "package", "steps", "fields"),
    [
        ("Pong_A3C", "ale_py", 300, {"level": "ALE/Breakout-v5"}),
        ("Doom_Basic_A3C", "vizdoom", 110, {}),
        ("Carla_A3C", "coach", 45, {"episode_max_time": 3000}),
        ("Mujoco_SAC", "mujoco", 80, {"level": "Hopper-v5"}),
        ("LunarLander_ClippedPPO", "Box2D", 200, {}),
        ("Miner_A3C", "envpool", 150, {"level": "bigfish", "use_native_batch": False}),
    ],
)
def test_the_real_simulators_come_back_to_where_they_were(name, package, steps, fields, open_pool):
    pytest.importorskip(package)
    vars(env := find_preset(name).env).update(fields)
    first, second = open_pool(env), open_pool(env)
    _, returns = play(first, steps)
    assert any(map(first.action_log.number, range(2)))  # so the new pool skips some episodes
    assert not resume_episodes(second, pool_state(first), returns, UNPLAYED).envs.size
    np.testing.assert_equal(play(second, 20, seed=1), play(first, 20, seed=1))


class Swayed(Counter):
    """Misbehaves once for each time that a file of that name is made."""

    def __init__(self):
        super().__init__(length=50)
        if claim("refuse"):
            raise InputError("No licence.")
        if claim("crash"):
            os._exit(3)

    def step(self, action):
        self.fault = next(filter(claim, ("exit", "raise", "nan reward")), self.fault)
        observation, reward, *rest = super().step(action)
        self.fault = None if self.time[0] == 3 else self.fault
        return observation, reward + claim("pay"), *rest


def claim(name):
    try:
        Path(name).unlink()
    except FileNotFoundError:
        return False
    return True


@pytest.mark.parametrize(
    ("fault", "processes", "count", "reason"),
    [
        ("exit", 2, 1, "a worker failed"),
        ("raise", 0, 2, "failed (ValueError: the toy broke)"),
        ("nan reward", 2, 2, "gave the reward nan"),
        ("pay", 0, 1, "another observation or reward"),
    ],
)
def test_a_replay_that_goes_wrong_costs_only_episodes(fault, processes, count, reason, open_pool):
    env = small_preset(Swayed).env
    first, second = open_pool(env), open_pool(env, processes)
    _, returns = play(first, 6)
    Path(fault).touch()
    cut = resume_episodes(second, pool_state(first), returns, UNPLAYED)
    assert len(cut.envs) == count and reason in cut.reason
    times = play(second, 1)[0][0][0]["observation/observation"][:, 0].tolist()
    assert times == [1 if env in cut.envs else 7 for env in range(2)]


def kill_first(pool):
    os.kill(pool.ask(lambda env: os.getpid()), signal.SIGKILL)


def test_a_worker_that_fails_as_it_restarts_gets_another_try(open_pool):
    pool = open_pool(small_preset(Swayed).env, 2)
    Path("refuse").touch(), Path("crash").touch()
    kill_first(pool)
    assert [len(rewards) for _, rewards, _ in play(pool, 2)[0]] == [1, 2]
    causes = " ".join(failure.cause for failure in pool.failures)
    assert (
        "Killed" in causes and "did not start again: No licence" in causes and "status 3" in causes
    )
    kill_first(pool)
    with pytest.raises(WorkerError, match="Worker 0 has failed 4 times"):
        play(pool, 1)


def test_a_question_restarts_a_dead_worker_and_leaves_other_steps_alone(open_pool):
    pool = open_pool(small_preset(Counter).env, 2)
    kill_first(pool)
    pool.send(np.array([1]), np.zeros((1, 1)))
    assert pool.ask(lambda env: env.length) == 5
    assert (len(pool.failures), pool.receive().envs.tolist()) == (1, [1])


def test_a_death_is_seen_though_the_simulators_processes_live_on(open_pool):
    def start_others(env):
        if not (forked := os.fork()):
            time.sleep(60)
            os._exit(0)
        return forked, os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "60")

    pool = open_pool(small_preset(Counter).env, 1)
    others = list(map(psutil.Process, pool.ask(start_others)))
    kill_first(pool)
    play(pool, 1)
    assert "died" in pool.failures[0].cause
    assert eventually(lambda: not any(map(is_alive, others)))


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def leave_a_child(env):
    subprocess.Popen(["sleep", "600"])


def hold_the_interpreter(env):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print(flush=True)
    ctypes.PyDLL(None).sleep(600)


LEARNER = """
import sys
from coach.catalog import find_preset
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig
from tests.workers import test_recovery

config = WorkerConfig(find_preset(sys.argv[1]).env, "area", 0, range(1))
pool = EnvPool(config, SeedStream(), 1, 600)
pool.ask(getattr(test_recovery, sys.argv[2]))
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(
    ("name", "question", "victims"),
    [
        ("Doom_Basic_A3C", "leave_a_child", "learner"),
        ("Doom_Basic_A3C", "leave_a_child", "learner and worker"),
        ("CartPole_A3C", "hold_the_interpreter", "learner"),
    ],
)
def test_nothing_outlives_a_killed_learner(name, question, victims, python):
    if "Doom" in name:
        pytest.importorskip("vizdoom")
    learner = python("-c", LEARNER, name, question, stdin=subprocess.PIPE)
    assert learner.stdout.readline() == "\n"
    (worker,) = psutil.Process(learner.pid).children()
    family = [worker, *worker.children(recursive=True)]
    shared = {Path(each.path) for each in worker.memory_maps() if "/dev/shm/" in each.path}
    assert bool(shared) == ("Doom" in name)
    learner.kill()
    if "worker" in victims:
        worker.kill()
    assert eventually(lambda: not any([*map(is_alive, family), *map(Path.exists, shared)]), 60)
