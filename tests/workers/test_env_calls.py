"""`call_envs`, and what a restarted worker and a resumed run make of its calls."""

import enum
import os
import signal
import threading
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach import InputError, RunError
from coach.training.collector import Collector
from coach.workers import call_log
from coach.workers.call_log import CallLog, decode_call, encode_call
from coach.workers.pool import EnvPool
from coach.workers.resuming import pool_state, restart_episodes, resume_episodes
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig
from tests.toys import Lottery, small_preset
from tests.training.resuming import outcome, resume
from tests.workers.helpers import KEY, pool_of, step
from tests.workers.test_native_batches import clocks

UNPLAYED = SeedStream(first_episode=1000)


class Course(Lottery):
    """Shows a sum to which its level has added at the reset and at every step."""

    level = 0

    def reset(self, **options):
        super().reset(**options)
        self.total = 100 * self.level
        return np.float32([self.total]), {}

    def step(self, action):
        self.total += self.level
        return np.float32([self.total]), *super().step(action)[1:]

    def promote(self, by=1):
        self.level += by
        return self.level

    def fail(self):
        raise ValueError("no such level")

    def lock(self):
        return threading.Lock()


def wrapped_course():
    return gymnasium.wrappers.TimeLimit(Course(), 50)


def test_arguments_keep_their_types():
    args = [None, (1, [2.5]), {(0, 1): Path("a")}, np.float32(2), np.eye(2, dtype=np.int8), np.inf]
    assert repr(decode_call(encode_call("f", args, {"k": True}))) == repr(("f", args, {"k": True}))


@pytest.mark.parametrize("value", [print, {1}, np.array(["a"]), enum.IntEnum("Level", "A").A])
def test_an_argument_that_a_checkpoint_cannot_store_is_refused(value):
    with pytest.raises(InputError, match=r"call_envs\('f'\).*cannot store"):
        encode_call("f", [[value]], {})


@pytest.mark.parametrize("processes", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_a_call_reaches_each_environment_and_a_bad_one_does_no_harm(processes):
    with pool_of(wrapped_course, 3, processes) as pool:
        for method, error, message in [
            ("promot", InputError, "neither Course nor a wrapper.*Did you mean 'promote'"),
            ("level", InputError, "attribute and no method"),
            ("lock", InputError, "cannot be copied"),
            ("fail", RunError, r"(?s)call_envs\('fail'\).*no such level"),
        ]:
            with pytest.raises(error, match=message):
                pool.call_envs(method)
        assert not pool.call_log
        pool.send(np.array([2]), np.zeros((1, 1)))  # this step comes before the call
        assert pool.call_envs("promote", by=2) == [2, 2, 2]
        assert 2 not in pool.idle()
        assert pool.receive().observations[KEY].tolist() == [[0]]
        assert pool.call_envs("get_wrapper_attr", "total") == [0, 0, 0]
        seeds = [SeedStream().seed(0, env, pool.action_log.number(env)) for env in range(3)]
        assert pool.call_envs("get_wrapper_attr", "np_random_seed") == seeds


def test_native_batches_take_calls():
    with clocks("gymnasium") as pool:
        assert [info["measurements"] for info in pool.call_envs("info")] == [0, 0]
    with pool_of("CartPole-v1", 6) as pool, pool_of("CartPole-v1", 6) as untouched:
        step(pool), step(untouched)
        assert pool.call_envs("get_wrapper_attr", "gravity") == [9.8] * 6
        np.testing.assert_equal(vars(step(pool)), vars(step(untouched)))


@pytest.mark.slow
def test_a_restarted_worker_has_had_each_call_once():
    config = WorkerConfig(small_preset(Course).env, "area", 0, range(2))
    with closing(EnvPool(config, SeedStream(), 2, 60, restarts=1)) as pool:
        pool.call_envs("promote")
        pool.call_envs("promote")
        os.kill(pool.ask(lambda env: os.getpid()), signal.SIGKILL)
        assert pool.call_envs("promote", 10) == [12, 12]
        assert len(pool.failures) == 1
        assert pool.observations(pool.idle())[KEY].tolist() == [[200], [0]]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(["step", "step", "call", "step and call"]), max_size=25))
def test_a_resumed_pool_gets_each_call_at_its_step(events):
    with pool_of(Course, 3) as first, pool_of(Course, 3) as second, pool_of(Course, 2) as fewer:
        returns = np.zeros(3)
        for event in events:
            if "step" in event:
                first.send(first.idle(), np.zeros((3, 1)))
            if "call" in event:
                first.call_envs("promote")
            if "step" in event:
                steps = first.receive()
                returns = (returns + steps.rewards) * ~steps.done
        second.call_log.restore(first.call_log.state(), 3)
        assert not resume_episodes(second, pool_state(first), returns, UNPLAYED).envs.size
        np.testing.assert_equal(second.call_log.state(), first.call_log.state())
        np.testing.assert_equal(vars(step(second)), vars(step(first)))

        fewer.call_log.restore(first.call_log.state(), 2)
        restart_episodes(fewer, UNPLAYED)
        level = sum("call" in event for event in events)
        assert fewer.observations(fewer.idle())[KEY].tolist() == [[100 * level]] * 2


def test_the_log_stays_small(monkeypatch):
    monkeypatch.setattr(call_log, "MOST_CALLS", 10)
    log = CallLog((warnings := []).append)
    for episode in range(100):
        log.record(encode_call("promote", [], {}), [(episode, 0)])
    assert (log.state()["counts"], warnings) == ([99, 1], [])
    for episode in range(100, 200):
        log.record(encode_call("set_level", [episode], {}), [(episode, 0)])
    calls = [decode_call(call)[:2] for call in log.state()["calls"]]
    assert len(calls) <= 10 and len(warnings) == 1
    assert (calls[0], calls[-1]) == (("promote", []), ("set_level", [199]))


@pytest.mark.slow
def test_a_checkpoint_holds_the_calls(in_tmp, monkeypatch):
    observe = Collector.observe

    def promote_after_episodes(self, steps):
        finished = observe(self, steps)
        if finished:
            levels.append(self.pool.call_envs("promote"))
        return finished

    monkeypatch.setattr(Collector, "observe", promote_after_episodes)
    preset = small_preset(Course, env__envs_per_worker=2, evaluation_episodes=0, eager=True)
    levels = []
    whole = outcome(coach.train(preset, 60))
    whole_levels, levels = levels, []
    coach.train(preset, 30, experiment_path="run")
    assert outcome(resume("run", num_env_steps=60)) == whole
    assert levels == whole_levels and len(levels) > 5
