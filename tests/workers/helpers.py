import warnings
from contextlib import closing

import numpy as np

from coach import GymVectorObservation
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig

KEY = "observation/observation"


def _warn(topic, warning):
    warnings.warn(warning, stacklevel=2)


def pool_of(level, envs=1, processes=0, timeout=60, config=None, **fields):
    """A pool to use in `with`. `config` has fields of `WorkerConfig`, `fields` those of `env`."""
    env = GymVectorObservation()
    vars(env).update(fields, level=level)
    config = WorkerConfig(env, "bilinear", 0, range(envs), **config or {})
    return closing(EnvPool(config, SeedStream(), processes, timeout, warn=_warn))


def step(pool, patience=None, envs=None):
    """Take the first action in these environments, or in all that are idle."""
    envs = pool.idle() if envs is None else np.array(envs)
    pool.send(envs, np.zeros((len(envs), 1)))
    return pool.receive(patience)
