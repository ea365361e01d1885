import os
import signal
import sys
import time

import gymnasium
import psutil
import pytest

from coach import InputError, RunError
from tests.toys import Counter, Lottery
from tests.workers.helpers import KEY, pool_of, step


@pytest.mark.parametrize("processes", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("terminates", [False, True])
def test_an_ending_gives_the_true_last_observation(processes, terminates):
    arguments = {"length": 2, "terminates": terminates}
    with pool_of(Counter, 1, processes, arguments=arguments, observation_stack_size=2) as pool:
        first, last = step(pool), step(pool)
        assert (first.observations[KEY].tolist(), first.done.item()) == ([[0, 1]], False)
        assert (last.observations[KEY].tolist(), last.done.item()) == ([[1, 2]], True)
        assert last.terminated.item() == terminates
        assert pool.observations(pool.idle())[KEY].tolist() == [[0, 0]]


def test_frame_skip_adds_rewards_and_stops_at_the_end():
    with pool_of(Counter, frame_skip=3) as pool:
        assert [step(pool).rewards.item() for _ in range(3)] == [3, 2, 3]


def test_random_first_steps_run_from_none_to_the_most():
    with pool_of(Counter, envs=40, random_initialization_steps=3) as pool:
        assert set(pool.observations(pool.idle())[KEY].flat) == {0, 1, 2, 3}


def test_measurements_are_an_input_that_is_not_stacked():
    config = {"measurements": True, "return_as_measurement": True}
    with pool_of(Counter, config=config, observation_stack_size=2) as pool:
        step(pool)
        assert step(pool).observations["observation/measurements"].tolist() == [[20, 2]]
    with pytest.raises(InputError, match="gives no info"):
        pool_of(Lottery, config={"measurements": True})


def test_an_environment_without_an_action_waits():
    with pool_of(Counter, envs=3) as pool:
        assert step(pool, envs=[0, 2]).envs.tolist() == [0, 2]
        assert pool.observations(pool.idle())[KEY].tolist() == [[1], [0], [1]]


@pytest.mark.slow
def test_episodes_have_seeds_of_their_own_wherever_they_run():
    def seeds_seen(processes):
        with pool_of(Lottery, envs=3, processes=processes) as pool:
            steps = [step(pool) for _ in range(40)]
        return [seed for each in steps for seed in each.observations[KEY][each.done].flat]

    here = seeds_seen(0)
    assert len(set(here)) == len(here) > 10
    assert seeds_seen(2) == here


@pytest.mark.slow
def test_a_slow_worker_holds_nobody_up(tmp_path):
    def first_is_stuck():
        try:
            (tmp_path / "claim").mkdir()
        except FileExistsError:
            return Counter()
        return Counter(sleep=600)

    with pool_of(first_is_stuck, envs=2, processes=2) as pool:
        answered = [step(pool, patience=0.001).envs.tolist() for _ in range(20)]
    assert answered in ([[0]] * 20, [[1]] * 20)


@pytest.mark.slow
def test_a_worker_has_no_tensorflow():
    class Spy(gymnasium.RewardWrapper):
        def reward(self, reward):
            return float("tensorflow" in sys.modules)

    with pool_of(lambda: Spy(Counter()), processes=1) as pool:
        assert step(pool).rewards.item() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"(?s)failed in worker 0.*toys\.py.*the toy broke"),
        ("exit", r"Worker 0 died \(exit status 7\)"),
        ("hang", "Worker 0 hung.*worker_timeout_sec"),
        ("nan reward", "gave the reward nan"),
    ],
)
def test_a_fault_is_named_and_leaves_no_process(fault, message):
    before = set(psutil.Process().children())
    timeout = 2 if fault == "hang" else 60
    with (
        pytest.raises(RunError, match=message),
        pool_of(Counter, 1, 1, timeout, arguments={"fault": fault}) as pool,
    ):
        for _ in range(3):
            step(pool)
    assert set(psutil.Process().children()) <= before


@pytest.mark.slow
def test_a_stuck_worker_ends_when_the_learner_is_killed(python):
    script = (
        "from tests.toys import Counter\n"
        "from tests.workers.helpers import pool_of\n"
        "with pool_of(Counter, 1, 1, arguments={'sleep': 600}) as pool:\n"
        "    pool.send(pool.idle(), 0); print(flush=True); pool.receive()"
    )
    learner = python("-c", script)
    learner.stdout.readline()
    (worker,) = psutil.Process(learner.pid).children()
    os.kill(learner.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    with pytest.raises((psutil.NoSuchProcess, ProcessLookupError)):
        while time.monotonic() < deadline:
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise ProcessLookupError
            time.sleep(0.1)
