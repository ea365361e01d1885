"""Ranks about ten policies by two estimates from logs, and compares that with their true returns.

    python benchmarks/judging.py pendulum cartpole acrobot lander    # two minutes each
    python benchmarks/judging.py hopper --seed 2    # needs MuJoCo

The logs are 20,000 steps of three policies of one seed, trained for a fifth, a half and all of the
budget, which act at random in a fifth of their steps. The judged policies are ten stages of a run
with another seed, which never sees the logs. A true return is the mean of 50 episodes. The rank
correlation between its two halves shows how far the policies differ by more than chance.

It prints the rows of docs/judge.md, and fails if a rank correlation is below 0.8.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import coach
from coach.catalog import find_preset
from coach.demonstrations import Move, Player, record
from coach.demonstrations.reader import Demonstrations
from coach.judging import Judge

TASKS = {
    "pendulum": ("Pendulum_SAC", None, 5_000),
    "cartpole": ("CartPole_DQN", None, 20_000),
    "acrobot": ("Acrobot_ClippedPPO_Zoo", None, 60_000),
    "lander": ("LunarLander_ClippedPPO", None, 200_000),
    "hopper": ("Mujoco_ClippedPPO", "Hopper-v5", 300_000),
}
"""For each task, its preset, any other level, and the training steps."""
LOGGED_STEPS = 20_000
RANDOM_SHARE = 0.2
STAGES = 10
TARGET = 0.8


class NoisyPolicies(Player):
    """Plays each episode with the next of some policies, and sometimes acts at random."""

    name = "three noisy policies"

    def __init__(self, policies):
        self.policies = policies

    def open(self, simulator, env):
        self.space = env.action_space

    def begin(self, seed):
        self.policies.append(self.policies.pop(0))
        self.random = np.random.default_rng(seed)
        self.space.seed(seed)

    def act(self, moment):
        action = self.policies[0].act(moment.observation)
        if self.random.random() < RANDOM_SHARE:
            action = self.space.sample()
        return Move(action, action)


class JudgeEachEvaluation(coach.Callback):
    """Keeps the real returns and the estimated ones of the policy at each evaluation."""

    def __init__(self, dataset, horizon):
        self.dataset, self.horizon = dataset, horizon
        self.returns = {}

    def on_start(self, progress):
        self.agent = progress.policy._agent
        episodes = Demonstrations(self.dataset, self.agent.preset, progress.policy._interface)
        self.judge = Judge(episodes, self.agent.env_spec, horizon=self.horizon)

    def on_evaluation(self, progress, returns):
        fitted_q, models = self.judge.estimate(self.agent), self.judge.models
        model_based = np.nan
        if not models.obstacle:
            model_based = models.estimate(self.agent, self.horizon, discount=1.0).value
        self.returns[progress.updates] = list(returns), fitted_q, model_based


def preset_of(task, evaluation_episodes=0):
    name, level, steps = TASKS[task]
    preset = find_preset(name)
    preset.env.level = level or preset.env.level
    preset.evaluation_episodes = evaluation_episodes
    preset.evaluation_envs = max(evaluation_episodes, 1)
    preset.evaluate_every_x_steps = steps // STAGES if evaluation_episodes else 0
    preset.stop_at_return = None
    preset.visualization.dump_gifs = False
    return preset


def measure(task, seed, folder):
    steps = TASKS[task][2]
    runs = [
        coach.train(preset_of(task), steps // part, seed=seed, experiment_path=folder / str(part))
        for part in (5, 2, 1)
    ]
    player = NoisyPolicies([coach.load_policy(run) for run in runs])
    record(preset_of(task), folder / "logs", player, steps=LOGGED_STEPS, seed=seed)
    with contextlib.closing(coach.make_env(preset_of(task))) as env:
        time_limit = env.spec.max_episode_steps
    callback = JudgeEachEvaluation(str(folder / "logs"), time_limit)
    judged = preset_of(task, evaluation_episodes=50)
    coach.train(judged, steps, seed=seed + 1000, experiment_path=folder / "run", callbacks=callback)
    return callback


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    print("| Task | True returns | Between halves | Fitted Q evaluation | Model-based |")
    correlations = []
    for task in flags.tasks:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            result = measure(task, flags.seed, Path(folder))
        played, *estimates = map(np.array, zip(*result.returns.values(), strict=True))
        true = played.mean(axis=1)
        between_halves = spearmanr(played[:, ::2].mean(axis=1), played[:, 1::2].mean(axis=1))
        cells = [task, f"{true.min():,.0f} to {true.max():,.0f}", f"{between_halves.statistic:.2f}"]
        for estimated in estimates:
            if np.isnan(estimated).any():
                cells.append("none")
                continue
            correlations.append(spearmanr(true, estimated).statistic)
            cells.append(f"{correlations[-1]:.2f} ({np.abs(true - estimated).mean():,.0f})")
        print(f"| {' | '.join(cells)} |", flush=True)
        print(np.round([true, *estimates]), file=sys.stderr)
    return 0 if all(each >= TARGET for each in correlations) else 1


if __name__ == "__main__":
    sys.exit(main())
