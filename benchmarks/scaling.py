"""Time and memory at ten times the steps, the replay and the environments.

    python benchmarks/scaling.py

Each run has a process of its own. Its seconds are those of training, and its memory is the peak.
"""

import json
import resource
import subprocess
import sys
import tempfile

from coach.console.console import Console
from coach.presets import Atari_DQN, CartPole_ClippedPPO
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


CASES = {"steps": more_steps, "environments": more_environments, "replay": more_replay}


def run(case, factor):
    preset = CASES[case](int(factor))
    preset.evaluation_episodes, preset.stop_at_return, preset.seed = 0, None, 0
    with tempfile.TemporaryDirectory() as folder:
        summary = run_preset(preset, Destination.at(folder), Console(quiet=True)).summary
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps([summary["seconds"], summary["phase_seconds"]["learning"], memory]))


def main():
    print("| Ten times the | Seconds | Of which learning | Peak memory, GB |\n|-|-|-|-|")
    for case in CASES:
        commands = ([sys.executable, __file__, case, factor] for factor in ("1", "10"))
        small, large = (json.loads(subprocess.check_output(each)) for each in commands)
        cells = (f"{a:.2f} → {b:.2f} ({b / a:.1f}×)" for a, b in zip(small, large, strict=True))
        print("", case, *cells, "", sep=" | ", flush=True)


if __name__ == "__main__":
    run(*sys.argv[1:]) if sys.argv[1:] else main()
