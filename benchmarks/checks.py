"""What the checks on environments cost, as a share of a training step.

    python benchmarks/checks.py [--seconds 6]

For each case, the same pool steps in short alternating turns with its checks and with them taken
out. The difference is divided by the time of a step in a real training run. CartPole is the worst
case, since its own step is so short.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import numpy as np

import coach
from coach.catalog import find_preset
from coach.console.console import Console
from coach.runs.folder import Destination
from coach.training.builder import Builder
from coach.training.run import run_preset
from coach.workers import batched_envs, env_groups
from coach.workers.boundary.process import SharedProcessGuard
from coach.workers.pool import EnvPool
from coach.workers.seeds import SeedStream
from coach.workers.worker import Worker

ENVS = 8
STEPS_IN_A_TURN = 100
CASES = {
    "CartPole, as a batch": ("CartPole_A2C", True),
    "CartPole, one by one": ("CartPole_A2C", False),
    "Pendulum": ("Pendulum_ClippedPPO", False),
}
WITHOUT_CHECKS = [
    (env_groups, "checked_reset", tuple),
    (env_groups, "checked_step", tuple),
    (batched_envs, "checked_batch_step", lambda answer, count: answer),
    (SharedProcessGuard, "call", lambda self, function, args, is_step: function(*args)),
    (Worker, "_check_rewards", lambda self: None),
    (Worker, "_check_observations", lambda self, only_slot=None: None),
]


def preset_of(name: str, use_native_batch: bool) -> coach.Preset:
    preset = find_preset(name)
    preset.num_threads = 1
    preset.env.envs_per_worker = ENVS
    preset.env.use_native_batch = use_native_batch
    preset.evaluation_episodes = 0
    preset.stop_at_return = preset.num_env_steps = None
    return preset


def seconds_per_step(pool: EnvPool) -> float:
    """The median time of a step, in the same episodes each turn."""
    pool.reset(SeedStream())
    actions = [np.full((ENVS, pool.env_spec.action_size), value, np.float32) for value in (0, 1)]
    times = []
    for step in range(STEPS_IN_A_TURN):
        start = time.perf_counter()
        pool.send(pool.idle(), actions[step % 2])
        pool.receive()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds_of_checks(preset: coach.Preset, seconds: float) -> float:
    """The median of what the checks add to a step of all environments."""
    differences = []
    deadline = time.monotonic() + seconds
    with closing(Builder(preset, Console()).pool(ENVS, SeedStream())) as pool:
        while time.monotonic() < deadline:
            checked = seconds_per_step(pool)
            with ExitStack() as stack:
                for replacement in WITHOUT_CHECKS:
                    stack.enter_context(patch.object(*replacement))
                differences.append(checked - seconds_per_step(pool))
    return statistics.median(differences)


def seconds_of_training_step(preset: coach.Preset, seconds: float) -> float:
    preset.max_seconds = seconds
    with tempfile.TemporaryDirectory() as folder:
        run = run_preset(preset, Destination.at(Path(folder)), Console(quiet=True))
    return ENVS / float(run.summary["steps_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=6, help="for each half of each case")
    seconds = parser.parse_args().seconds
    print(f"| {ENVS} environments | Training step, µs | Checks, µs | Share |\n|---|---|---|---|")
    for label, case in CASES.items():
        checks = seconds_of_checks(preset_of(*case), seconds)
        step = seconds_of_training_step(preset_of(*case), seconds)
        print(f"| {label} | {1e6 * step:.0f} | {1e6 * checks:.1f} | {checks / step:.1%} |")


if __name__ == "__main__":
    main()
