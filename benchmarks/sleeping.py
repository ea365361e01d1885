"""A3C on a simulator that sleeps: how workers add up, and what a slow one costs the others.

    python benchmarks/sleeping.py

Run it on an idle machine. The cases take turns, and the medians of three are reported.
"""

import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import gymnasium

import coach
from coach.console.console import Console
from coach.presets import CartPole_A3C
from coach.runs.folder import Destination
from coach.training.run import run_preset

SLEEP, SECONDS, ROUNDS = 0.02, 5, 3
CASES = {"-n 1": (1, 1), "-n 16": (16, 1), "-n 16, one worker ten times slower": (16, 10)}


class Sleeping(gymnasium.Wrapper):
    """CartPole. The first one to be made sleeps `slowest` times as long."""

    def __init__(self, claim, slowest):
        super().__init__(gymnasium.make("CartPole-v1"))
        self._seconds = SLEEP
        with suppress(FileExistsError):
            Path(claim).mkdir()
            self._seconds *= slowest

    def step(self, action):
        time.sleep(self._seconds)
        return super().step(action)


def rate(workers, slowest):
    preset: coach.Preset = CartPole_A3C()
    with tempfile.TemporaryDirectory() as folder:
        preset.env.level, preset.env.envs_per_worker = Sleeping, 1
        preset.env.arguments = {"claim": f"{folder}/claim", "slowest": slowest}
        preset.num_threads, preset.max_seconds, preset.evaluation_episodes = workers, SECONDS, 0
        run = run_preset(preset, Destination.at(f"{folder}/run"), Console(quiet=True))
    return run.summary["steps_per_second"]


if __name__ == "__main__":
    rounds = [[rate(*case) for case in CASES.values()] for _ in range(ROUNDS)]
    one, many, hindered = rates = list(map(statistics.median, zip(*rounds, strict=True)))
    for name, each in zip(CASES, rates, strict=True):
        print(f"{name}: {each:.1f} steps/s")
    print(f"16 workers give {many / one:.1f}× one. With a slow one, {hindered / many:.0%} of that.")
