"""Wall time from the command to a solved task, for Coach, and for SB3 and SBX as RL Zoo sets them.

    python benchmarks/peers/solving.py --peers build/peers/bin/python [--tasks ...] [--seeds ...]

A task is solved when the last 20 training episodes average its goal. The libraries take turns, on
an idle machine, and each runs until it gets there or has used the Zoo's budget of steps. Pendulum
and LunarLander, where a run is short, allow twice that.
Each finished run is saved at once and never repeated, so the comparison can be run in pieces.
"""

import argparse
import collections
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from workloads import LIKE_FOR_LIKE

EPISODES = 20
LIBRARIES = ("Coach", "SB3", "SBX")


@dataclass(frozen=True)
class Task:
    level: str
    goal: float
    preset: str
    algorithm: str
    """This and the rest, but for `budget_factor`, are RL Zoo's."""
    steps: int
    settings: dict
    envs: int = 1
    decays: bool = False
    """Whether the learning rate and the clip range fall to 0 over `steps`."""
    is_wide: bool = False
    """Whether it has normalised inputs and rewards, and 256×256 ReLUs with little noise."""
    budget_factor: int = 1
    """A run is given up after `steps` times this."""

    @property
    def most_steps(self):
        return self.budget_factor * self.steps


# fmt: off
TASKS = {
    "cartpole": Task("CartPole-v1", 475, "CartPole_ClippedPPO", "PPO", 100_000, {
        "n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8,
        "learning_rate": 0.001, "clip_range": 0.2,
    }, envs=8, decays=True),
    "pendulum": Task("Pendulum-v1", -200, "Pendulum_SAC", "SAC", 20_000, {
        "learning_rate": 0.001,
    }, budget_factor=2),
    "lander": Task("LunarLander-v3", 200, "LunarLander_ClippedPPO", "PPO", 1_000_000, {
        "n_steps": 1024, "batch_size": 64, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98,
        "ent_coef": 0.01,
    }, envs=16, budget_factor=2),
    "hopper": Task("Hopper-v5", 2400, "Hopper_ClippedPPO", "PPO", 1_000_000, {
        "n_steps": 512, "batch_size": 32, "n_epochs": 5, "gamma": 0.999, "gae_lambda": 0.99,
        "learning_rate": 9.80828e-05, "ent_coef": 0.00229519, "max_grad_norm": 0.7,
        "vf_coef": 0.835671,
    }, is_wide=True),
}
# fmt: on


class Goal:
    """Ends the process at the goal: what a library does after that is not on the way there."""

    def __init__(self, task):
        self._goal = task.goal
        self._returns = collections.deque(maxlen=EPISODES)

    def note(self, episode_return, steps):
        self._returns.append(episode_return)
        if len(self._returns) == EPISODES and statistics.fmean(self._returns) >= self._goal:
            print(f"solved {steps}", flush=True)
            os._exit(0)


def train_coach(task, seed):
    import coach
    from coach.catalog import find_preset

    goal, preset = Goal(task), find_preset(task.preset)

    class Watch(coach.Callback):
        def on_episode(self, progress, episode_return, length):
            goal.note(episode_return, progress.env_steps)

    preset.precision, preset.stop_at_return, preset.evaluation_episodes = "float32", None, 0
    preset.schedule_steps = preset.schedule_steps or preset.num_env_steps
    coach.train(preset, task.most_steps, seed=seed, callbacks=Watch())


def train_peer(library, task, seed):
    import gymnasium
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    goal, settings = Goal(task), dict(task.settings)

    def watch(names, _):
        for info in names["infos"]:
            if "episode" in info:
                goal.note(info["episode"]["r"], names["self"].num_timesteps)
        return True

    def decaying(start):
        return lambda remaining: start * remaining

    # As in RL Zoo. Given a name, SB3 would ask for pictures, which slows LunarLander severalfold.
    envs = make_vec_env(lambda: gymnasium.make(task.level), task.envs, seed=seed)
    if task.decays:
        settings |= {name: decaying(settings[name]) for name in ("learning_rate", "clip_range")}
    if task.is_wide:
        envs = VecNormalize(envs, gamma=settings["gamma"])
        relu = torch.nn.ReLU if library == "SB3" else importlib.import_module("jax").nn.relu
        network = {"net_arch": [256, 256], "activation_fn": relu, "ortho_init": False}
        settings["policy_kwargs"] = network | {"log_std_init": -2}
    torch.set_num_threads(os.cpu_count() if task.algorithm == "SAC" else 1)  # its faster setting
    module = importlib.import_module({"SB3": "stable_baselines3", "SBX": "sbx"}[library])
    model = getattr(module, task.algorithm)("MlpPolicy", envs, seed=seed, device="cpu", **settings)
    model.learn(task.most_steps, watch)


def race(python, library, name, seed):
    """The seconds that it ran, and its steps to the goal or None."""
    command = [python.absolute(), Path(__file__).absolute(), "--run", library, name, str(seed)]
    with tempfile.TemporaryDirectory() as folder:
        start = time.time()
        options = {"cwd": folder, "env": os.environ | LIKE_FOR_LIKE, "text": True}
        word, _, steps = subprocess.check_output(command, **options).rpartition(" ")
        seconds = round(time.time() - start, 1)
    return {"seconds": seconds, "steps": int(steps) if word.endswith("solved") else None}


def print_table(results, names, seeds):
    """Each cell has the median seconds, and then each seed's. One that never solves counts as ∞."""
    print(f"| Task | {' | '.join(LIBRARIES)} |\n|-|-|-|-|")
    for name in names:
        cells = []
        for library in LIBRARIES:
            keys = (f"{library} {name} {seed}" for seed in seeds)
            runs = [results[key] for key in keys if key in results]
            times = [run["seconds"] if run["steps"] else math.inf for run in runs]
            each = ", ".join(f"{seconds:.0f}" for seconds in times)
            cells.append(f"{statistics.median(times):.1f} s ({each})" if times else "")
        print(f"| {TASKS[name].level}, {TASKS[name].goal} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", type=Path, help="the Python with SB3 and SBX; without it, Coach runs alone")
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    add("--results", type=Path, default=Path("build/solving.json"))
    add("--run", nargs=3, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.run:
        library, name, seed = flags.run
        if library == "Coach":
            train_coach(TASKS[name], int(seed))
        else:
            train_peer(library, TASKS[name], int(seed))
        return

    pythons = {"Coach": Path(sys.executable), "SB3": flags.peers, "SBX": flags.peers}
    flags.results.parent.mkdir(parents=True, exist_ok=True)
    results = json.loads(flags.results.read_text()) if flags.results.exists() else {}
    for name in flags.tasks:
        for seed in flags.seeds:
            for library, python in pythons.items():
                key = f"{library} {name} {seed}"
                if python and key not in results:
                    results[key] = race(python, library, name, seed)
                    flags.results.write_text(json.dumps(results, indent=1))
                    print(key, results[key], file=sys.stderr)
    print_table(results, flags.tasks, flags.seeds)


if __name__ == "__main__":
    main()
