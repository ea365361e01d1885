from contextlib import closing

import numpy as np
import pytest

from coach.parameters import GymVectorObservation
from coach.workers.batched_envs import BatchedEnvs
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig

KEY = "observation/observation"


def pool_of(level, envs, **fields):
    env = GymVectorObservation()
    vars(env).update(fields, level=level)
    return closing(EnvPool(WorkerConfig(env, "bilinear", 0, range(envs)), SeedStream(), 0, 60))


@pytest.mark.parametrize("level", ["CartPole-v0", "CartPole-v1"])
def test_the_native_batch_plays_the_very_same_episodes(level):
    def played(use_native_batch):
        record = []
        with pool_of(level, envs=6, use_native_batch=use_native_batch) as pool:
            assert isinstance(pool._group.workers[0]._worker._envs, BatchedEnvs) == use_native_batch
            for _ in range(520):
                seen = pool.observations(pool.idle())[KEY]
                balance = (seen @ [0.1, 0.5, 5, 1] > 0) | (np.arange(6) < 3)  # half of them fall
                pool.send(pool.idle(), balance[:, np.newaxis])
                steps = pool.receive()
                parts = seen, steps.observations[KEY], steps.rewards, steps.terminated, steps.done
                record.append(np.column_stack(parts))
        return np.array(record)

    single = played(False)
    assert {(1, 1), (0, 1)} < set(map(tuple, single[..., -2:].reshape(-1, 2)))  # both endings
    np.testing.assert_array_equal(played(True), single)
