"""`Carla_A3C` with 8 workers: its speed against the network's alone, and its memory.

    python benchmarks/headline.py [--steps 2400] [--rounds 3]

Run it on an idle machine. The two are measured in turn, and the medians are reported.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

from coach.console.console import Console
from coach.env_spec import EnvironmentSpec, Input, Steps
from coach.parameters.validation import validate
from coach.presets import Carla_A3C
from coach.training.builder import Builder

WORKERS = 8
ENV_SPEC = EnvironmentSpec({"observation": Input((128, 180, 4), "uint8", 4)}, (), (True, True))


def network_alone(agent, steps):
    """Steps a second when acting and learning on one batch of noise, with no environment."""
    random, envs, no = np.random.default_rng(0), np.arange(WORKERS), np.zeros(WORKERS, bool)
    frames = {"observation/observation": random.integers(256, size=(8, 128, 180, 4), dtype="uint8")}
    start = time.perf_counter()
    for _ in range(steps // WORKERS):
        agent.act(envs, frames)
        agent.observe(Steps(envs, frames, random.random(WORKERS), no, no))
        agent.learn()
    return steps / (time.perf_counter() - start)


def peak_memory(process):
    """The largest sum of resident sets, in GB. Shared libraries count once for each process."""
    peak = 0
    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.5)
    return peak / 1e9


def whole_command(steps):
    with tempfile.TemporaryDirectory() as folder:
        flags = f"-p Carla_A3C -n {WORKERS} --steps {steps} --json -cp max_evaluation_steps=100"
        command = [sys.executable, "-m", "coach", *flags.split(), "-ep", folder]
        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            memory = peak_memory(process)
            return json.load(process.stdout)["steps_per_second"], memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    agent = Builder(validate(Carla_A3C()), Console()).agent(ENV_SPEC, WORKERS)
    agent.compile()
    rounds = []
    for _ in range(flags.rounds):
        alone, (whole, memory) = network_alone(agent, flags.steps), whole_command(flags.steps)
        rounds.append((alone, whole, whole / alone, memory))
    line = "network alone {:.0f} steps/s, the command {:.0f} steps/s ({:.0%}), peak {:.2f} GB"
    for each in rounds:
        print(line.format(*each))
    print("median:", line.format(*map(statistics.median, zip(*rounds, strict=True))))


if __name__ == "__main__":
    main()
