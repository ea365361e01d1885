"""`Carla_A3C`: its speed against the network's alone, its memory, and filming it.

    python benchmarks/headline.py [--steps 2400] [--rounds 3]

Run it on an idle machine. The network alone, 8 workers and 1 worker are measured in turn, and the
medians are reported.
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


def whole_command(workers, steps, folder):
    """Its steps a second, and its peak memory."""
    flags = f"-p Carla_A3C -n {workers} --steps {steps} --json -cp evaluation_episodes=0"
    command = [sys.executable, "-m", "coach", *flags.split(), "-ep", folder]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        memory = peak_memory(process)
        return json.load(process.stdout)["steps_per_second"], memory


def seconds_to_film(run):
    """For 1,000 steps, from the command to its end."""
    flags = f"video {run} --steps 1000 --episodes 1000 -o {run}/film.mp4"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "coach", *flags.split()], check=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    agent = Builder(validate(Carla_A3C()), Console()).agent(ENV_SPEC, WORKERS)
    agent.compile_training()
    line = (
        "network alone {:.0f} steps/s; 8 workers {:.0f} ({:.0%} of that), peak {:.2f} GB; "
        "1 worker {:.0f} ({:.0%} of 8 workers)"
    )
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        for index in range(flags.rounds):
            alone = network_alone(agent, flags.steps)
            eight, memory = whole_command(WORKERS, flags.steps, f"{folder}/eight-{index}")
            one, _ = whole_command(1, flags.steps // 2, f"{folder}/one-{index}")
            rounds.append((alone, eight, eight / alone, memory, one, one / eight))
            print(line.format(*rounds[-1]), flush=True)
        print("median:", line.format(*map(statistics.median, zip(*rounds, strict=True))))
        print(f"Filming 1,000 steps took {seconds_to_film(f'{folder}/eight-0'):.0f} s.")


if __name__ == "__main__":
    main()
