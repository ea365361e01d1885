from contextlib import closing

from coach.demonstrations.reader import Demonstrations
from coach.preprocessing.observer import Measurements
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import WorkerConfig


def pool_of(preset):
    wanted = Measurements.wanted_by(preset.agent)
    filter_ = preset.rescaling_interpolation_type
    job = WorkerConfig(preset.env, filter_, 0, range(1), wanted.added, wanted.with_return)
    return EnvPool(job, SeedStream(), processes=0, timeout=0)


def read(path, preset):
    """All the episodes, as a run of `preset` gets them."""
    with closing(pool_of(preset)) as pool:
        return list(Demonstrations(path, preset, pool.interface))
