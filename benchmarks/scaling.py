"""Time and memory at ten times the steps, environments, replay, episode length and dataset.

    python benchmarks/scaling.py

Each run has a process of its own. Its seconds include start-up, and its memory is the peak.
"""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time

import gymnasium
import numpy as np

from coach.console.console import Console
from coach.presets import Atari_DQN, CartPole_BC, CartPole_ClippedPPO, CartPole_PG
from coach.runs.folder import Destination
from coach.training.run import run_preset


def more_steps(factor):
    preset = more_environments(1)
    preset.num_env_steps = 51_200 * factor
    return preset


def more_environments(factor):
    """With as many steps in each. They step one by one, as most simulators do."""
    preset = CartPole_ClippedPPO()
    preset.env.envs_per_worker, preset.env.use_native_batch = 8 * factor, False
    preset.agent.num_consecutive_playing_steps, preset.batch_size = 1024 * factor, 256
    preset.agent.optimization_epochs, preset.num_env_steps = 10, 51_200 * factor
    return preset


def more_replay(factor):
    """Filled at random, and then 250 updates."""
    preset, size = Atari_DQN(), 5000 * factor
    preset.agent.num_transitions_in_experience_replay = preset.num_heatup_steps = size
    preset.num_env_steps, preset.checkpoint_replay = size + 1000, False
    return preset


class Drift(gymnasium.Env):
    """Episodes of a set length, with 100 numbers to observe."""

    observation_space = gymnasium.spaces.Box(-1, 1, (100,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length):
        self._length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._time = 0
        return self._observe(), {}

    def step(self, action):
        self._time += 1
        return self._observe(), float(action), self._time == self._length, False, {}

    def autopilot(self):
        return 1

    def _observe(self):
        return self.np_random.uniform(-1, 1, 100).astype(np.float32)


def longer_episodes(factor):
    """Eight of them, for an agent that holds each one whole until it ends."""
    preset = CartPole_PG()
    preset.env.level, preset.env.arguments = Drift, {"length": 2000 * factor}
    preset.env.envs_per_worker, preset.agent.apply_gradients_every_x_episodes = 1, 1
    preset.num_env_steps = 16_000 * factor
    return preset


def larger_dataset(factor):
    """500 updates of cloning, on a dataset that is recorded first."""
    folder = f"dataset-{factor}"
    level = f"{__file__}:Drift"
    flags = ["-p", "CartPole_BC", "-lvl", level, "-cp", "env.arguments.length=1000"]
    command = [sys.executable, "-m", "coach", "record", *flags, "--episodes", str(20 * factor)]
    subprocess.run([*command, "-o", folder], check=True, capture_output=True)
    preset = CartPole_BC()
    preset.env.level, preset.env.arguments = level, {"length": 1000}
    preset.agent.load_memory_from_file_path, preset.num_env_steps = folder, 500
    return preset


CASES = {
    "steps": more_steps,
    "environments": more_environments,
    "replay": more_replay,
    "episode length": longer_episodes,
    "dataset": larger_dataset,
}


def run(case, factor):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        preset = CASES[case](int(factor))
        preset.evaluation_episodes, preset.stop_at_return, preset.seed = 0, None, 0
        start = time.perf_counter()
        summary = run_preset(preset, Destination.at("run"), Console(quiet=True)).summary
        seconds = time.perf_counter() - start
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps([seconds, summary["seconds"], memory]))


def main():
    print("| Ten times the | Seconds | Of which training | Peak memory, GB |\n|-|-|-|-|")
    for case in CASES:
        commands = ([sys.executable, __file__, case, factor] for factor in ("1", "10"))
        small, large = (json.loads(subprocess.check_output(each)) for each in commands)
        cells = (f"{a:.2f} → {b:.2f} ({b / a:.1f}×)" for a, b in zip(small, large, strict=True))
        print("", case, *cells, "", sep=" | ", flush=True)


if __name__ == "__main__":
    run(*sys.argv[1:]) if sys.argv[1:] else main()
