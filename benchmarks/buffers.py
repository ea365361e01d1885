"""The memory of full buffers, and the time to draw from a replay as it grows.

    python benchmarks/buffers.py

It needs 8 GB. The frames are noise, which takes the same room as real ones.
"""

import statistics
import time

import numpy as np
import psutil

from coach.env_spec import EnvironmentSpec, Input
from coach.memories.fragments import Rollout
from coach.memories.replay_storage import ReplayStorage
from coach.memories.ring import Ring
from coach.memories.rollout_archive import RolloutArchive
from coach.memories.sequences import SequenceReader

KEY = "observation/observation"
ATARI = EnvironmentSpec({"observation": Input((84, 84, 4), "uint8", 4)}, (6,), ())
MINER = EnvironmentSpec({"observation": Input((64, 64, 6), "uint8", 2)}, (15,), ())
ENVS, ATARI_EPISODE, MINER_EPISODE = 100, 1000, 32
random = np.random.default_rng(0)


def gigabytes():
    return psutil.Process().memory_info().rss / 1e9


def full_replay(capacity, prioritized):
    replay = ReplayStorage(ATARI, ENVS, Ring(capacity, grows=False, prioritized=prioritized))
    envs, ones = np.arange(ENVS), np.ones(ENVS, np.float32)
    frames = {KEY: random.integers(256, size=(ENVS, 84, 84, 4), dtype=np.uint8)}
    for step in range(1, capacity // ENVS + 10):
        replay.begin(envs, frames, {"action": ones[:, None]})
        ended = np.full(ENVS, step % ATARI_EPISODE == 0)
        replay.complete(envs, {"reward": ones, "discount": ones}, frames, ended)
    return replay


def microseconds(replay, prioritized):
    """To draw 32 rows and update their priorities; and to put their batch together."""
    times = []
    for _ in range(500):
        start = time.perf_counter()
        ids = replay.sample(32, random)
        if prioritized:
            replay.ring.prioritize(ids, random.uniform(0.1, 2, 32))
        drawn = time.perf_counter()
        SequenceReader(horizon=1).read(replay, ids)
        times.append((drawn - start, time.perf_counter() - drawn))
    return [1e6 * statistics.median(each) for each in zip(*times, strict=True)]


def full_archive():
    """`Miner_PPG`'s 16 rollouts, with episodes as short as a good miner's."""
    archive, steps = RolloutArchive(MINER), 112 * 256
    fields = {KEY: random.integers(256, size=(steps, 64, 64, 6), dtype=np.uint8)}
    fields |= {"return": np.ones(steps, np.float32), "first": np.ones(steps, bool)}
    for _ in range(16):
        archive.add(Rollout(fields, {}, np.full(steps // MINER_EPISODE, MINER_EPISODE)), fields)
    return archive


def main():
    for prioritized in (False, True):
        for capacity in (10_000, 1_000_000):
            before = gigabytes()
            replay = full_replay(capacity, prioritized)
            draw, batch = microseconds(replay, prioritized)
            print(
                f"Atari, {capacity:,} transitions, {'prioritised' if prioritized else 'uniform'}: "
                f"{gigabytes() - before:.2f} GB, {draw:.0f} µs to draw, {batch:.0f} µs to batch"
            )
            del replay
    before = gigabytes()
    archive = full_archive()
    print(f"Miner_PPG, {len(archive):,} steps: {gigabytes() - before:.2f} GB")


if __name__ == "__main__":
    main()
