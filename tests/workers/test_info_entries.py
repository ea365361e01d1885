"""`agent.info_keys`: numbers from each step's `info` reach `Steps.info`."""

from contextlib import closing

import numpy as np
import pytest

from coach.console.console import Console
from coach.errors import BadValueError, InputError
from coach.training.builder import Builder
from coach.workers.cluster.rows import RowCodec
from coach.workers.info_entries import read_info_entries
from coach.workers.resuming import pool_state, resume_episodes
from coach.workers.seeds import FINAL_EVALUATION, SeedStream
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.worker import Worker, WorkerConfig
from tests.toys import Costly, Counter, small_preset
from tests.workers.helpers import pool_of, step

KEYS = {"info_keys": ("cost", "crashed")}


@pytest.mark.parametrize("processes", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_each_step_has_its_own_entries_and_so_has_an_episodes_last(processes):
    with pool_of(Costly, 3, processes, config=KEYS, arguments={"length": 2}) as pool:
        first = step(pool, envs=[2])
        second = step(pool)
        third = step(pool, envs=[0, 2])
    assert first.info["cost"].tolist() == [0.5]
    assert second.info["cost"].tolist() == [0.5, 0.5, 1]
    assert second.info["crashed"].tolist() == second.done.tolist() == [0, 0, 1]
    assert third.info["cost"].tolist() == [1, 0.5]
    assert [array.dtype for array in third.info.values()] == [np.float32] * 2


def test_frame_skip_sums_them_as_it_sums_rewards():
    with pool_of(Costly, config=KEYS, frame_skip=3) as pool:
        first, last = step(pool), step(pool)
    assert (first.info["cost"].item(), first.info["crashed"].item()) == (0.5 + 1 + 1.5, 0)
    assert (last.info["cost"].item(), last.info["crashed"].item()) == (2 + 2.5, 1)


def test_a_resumed_episode_goes_on_with_the_same_entries():
    with pool_of(Costly, config=KEYS) as first, pool_of(Costly, config=KEYS) as second:
        step(first)
        step(first)
        lost = resume_episodes(second, pool_state(first), np.array([2.0]), SeedStream(0, 0, 9))
        assert not lost.envs.size
        assert step(second).info["cost"].item() == 1.5


def test_only_training_needs_them():
    builder = Builder(small_preset(Counter, agent__info_keys=["cost"]), Console())
    with closing(builder.pool(1, SeedStream(FINAL_EVALUATION))) as pool:
        assert step(pool).info == {}
    with (
        closing(builder.pool(1, SeedStream())) as pool,
        pytest.raises(InputError, match=r"'cost'.*no such entry.*holds 'measurements'"),
    ):
        step(pool)


@pytest.mark.parametrize(
    "value", [1, 1.0, True, np.True_, np.uint8(1), np.float16(1), np.ones(()), np.ones(1)]
)
def test_python_and_numpy_numbers_and_flags_are_accepted(value):
    assert read_info_entries({"cost": value}, ["cost"]) == [1.0]


@pytest.mark.parametrize(
    ("value", "error"),
    [
        *((value, InputError) for value in ["1", np.str_("1"), None, [1, 2], np.ones(2), 1j, {}]),
        *((value, BadValueError) for value in [np.nan, -np.inf, np.float32("nan"), 1e39, 10**400]),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_other_values_are_named(value, error):
    with pytest.raises(error, match=r"info\['cost'\] is .*holds 'cost', 'speed'"):
        read_info_entries({"cost": value, "speed": 3}, ["cost"])


def test_a_misspelt_key_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'cost'"):
        read_info_entries({"cost": 0, 7: 0}, ["costs"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [(("cost", "cost"), "names 'cost' twice"), (("measurements",), "with the observation")],
)
def test_bad_keys_are_refused_before_an_environment_is_made(keys, message):
    with pytest.raises(InputError, match=message):
        pool_of("NoSuchLevel-v0", config={"info_keys": keys})


def test_they_travel_with_a_cluster_workers_step():
    config = WorkerConfig(small_preset(Costly).env, "area", 0, range(2), **KEYS)
    with closing(Worker()) as worker:
        env_spec = worker.start(config, SeedStream(), [0, 0]).env_spec
        remote, local = SharedBuffers(env_spec, 2), SharedBuffers(env_spec, 2)
        worker.attach(remote)
        remote.acting[1] = local.acting[1] = True
        worker.step()
    message = RowCodec(env_spec, remote, slice(0, 2)).pack_step()
    RowCodec(env_spec, local, slice(0, 2)).unpack_step(message)
    assert local.info.tolist() == [[0, 0], [0.5, 0]]
