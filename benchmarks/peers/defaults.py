"""Untuned `coach -lvl` beside Stable-Baselines3's default PPO with `VecNormalize`.

    python benchmarks/peers/defaults.py --peers build/peers/bin/python [--tasks ...] [--seeds N]

Both train for the same steps, and both then play the same 20 episodes with their likeliest
actions. Each finished run is saved at once and never repeated, so the comparison can be run in
pieces, or several at a time. Both interpreters need the packages of the tasks.

Coach's settings were checked only on the tasks that are not marked as held out.

The verdict compares the means over seeds. The margin is a tenth of the distance from random play
to the better mean, or the standard error of the difference if that is larger.

- level: the means are within the margin.
- ahead, behind: Coach's is higher or lower by more than the margin.
- collapsed: Coach is behind, and gains less than a quarter of what SB3 gains over random play.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import filelock
import gymnasium
import numpy as np

HERE = Path(__file__).resolve().parent
EPISODES = 20
FIRST_EVALUATION_SEED = 10_000
ROLLOUT = 2048
"""SB3 trains in whole rollouts of this many steps, so every budget is a multiple."""


@dataclass(frozen=True)
class Task:
    level: str
    rollouts: int
    is_held_out: bool = False


TASKS = {
    "pendulum": Task("Pendulum-v1", 40),
    "lander": Task("LunarLander-v3", 50),
    "hopper": Task("Hopper-v5", 40),
    "empty": Task("MiniGrid-Empty-Random-6x6-v0", 12),
    "breakout": Task("MinAtar/Breakout-v1", 40),
    "battery": Task(f"{HERE / 'battery.py'}:Battery", 15),
    "acrobot": Task("Acrobot-v1", 15, is_held_out=True),
    "walker": Task("BipedalWalker-v3", 50, is_held_out=True),
    "cheetah": Task("HalfCheetah-v5", 40, is_held_out=True),
    "highway": Task("highway-fast-v0", 3, is_held_out=True),
    "doorkey": Task("MiniGrid-DoorKey-5x5-v0", 20, is_held_out=True),
    "popgym": Task("popgym-PositionOnlyCartPoleEasy-v0", 15, is_held_out=True),
}


def make(level):
    """The task's environment, made without Coach, which SB3's interpreter lacks."""
    if level.endswith(":Battery"):
        from battery import Battery

        return Battery()
    if level.startswith("MinAtar/") and level not in gymnasium.registry:
        import minatar.gym

        minatar.gym.register_envs()
    modules = {"MiniGrid": "minigrid:", "popgym": "popgym:", "highway": "highway_env:"}
    return gymnasium.make(modules.get(level.partition("-")[0], "") + level)


def score(env, act, begin=lambda: None):
    """The mean return of the episodes that every policy plays."""
    total = 0.0
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=FIRST_EVALUATION_SEED + episode)
        begin()
        is_over = False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total += float(reward)
            is_over = terminated or truncated
    return total / EPISODES


def run_random(level, steps, seed):
    env = make(level)
    env.action_space.seed(seed)
    return score(env, lambda _: env.action_space.sample())


def run_coach(level, steps, seed):
    import coach
    from coach.cli.main import main as command

    with tempfile.TemporaryDirectory() as folder:
        flags = ["-lvl", level, "--steps", steps, "--seed", seed, "-ep", folder]
        if command([*map(str, flags), "-cp", "evaluation_episodes=0"]):
            sys.exit(f"Coach failed on {level}.")
        policy = coach.load_policy(folder)
    return score(make(level), policy.act, policy.reset)


def run_sb3(level, steps, seed):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def make_flat():
        """One vector of floats: SB3 takes no text, and its CNN no grid under 36 cells a side."""
        env = make(level)
        if level.startswith("MiniGrid"):
            env = gymnasium.wrappers.FilterObservation(env, ["direction", "image"])
        env = gymnasium.wrappers.FlattenObservation(env)
        space = gymnasium.spaces.Box(-np.inf, np.inf, env.observation_space.shape)
        return gymnasium.wrappers.TransformObservation(env, np.float32, space)

    torch.set_num_threads(1)
    envs = VecNormalize(DummyVecEnv([make_flat]))
    model = PPO("MlpPolicy", envs, seed=seed, device="cpu").learn(steps)

    def act(observation):
        return model.predict(envs.normalize_obs(observation), deterministic=True)[0][()]

    return score(make_flat(), act)


RUNNERS = {"random": run_random, "coach": run_coach, "sb3": run_sb3}


def read_results(file):
    return json.loads(file.read_text()) if file.exists() else {}


def key(library, name, seed):
    return f"{library} {name} {TASKS[name].rollouts * ROLLOUT} {seed}"


def run_and_save(file, library, name, seed):
    """Do one run in this process, and add it to the file."""
    task = TASKS[name]
    mean_return = RUNNERS[library](task.level, task.rollouts * ROLLOUT, seed)
    result = {"return": mean_return, "cpu_seconds": round(time.process_time(), 1)}
    with filelock.FileLock(f"{file}.lock"):
        results = read_results(file) | {key(library, name, seed): result}
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(results, indent=1))
        partial.replace(file)


def verdict(coach, sb3, random):
    """One word for Coach's returns beside SB3's, by the rule at the top of this file."""
    ours, theirs = statistics.fmean(coach), statistics.fmean(sb3)
    variances = [statistics.variance(each) / len(each) for each in (coach, sb3) if len(each) > 1]
    margin = max(abs(max(ours, theirs) - random) / 10, math.sqrt(sum(variances)))
    if abs(ours - theirs) <= margin:
        return "level"
    if ours > theirs:
        return "ahead"
    return "collapsed" if ours - random < (theirs - random) / 4 else "behind"


def print_table(results, names, seeds):
    print("| Task | Held out | Steps | Random | Coach | SB3 | Coach is |\n|-|-|-|-|-|-|-|")
    verdicts = []
    for name in names:
        task = TASKS[name]
        returns = {}
        for library in RUNNERS:
            keys = (key(library, name, seed) for seed in range(seeds))
            returns[library] = [results[each]["return"] for each in keys if each in results]
        word = "not finished"
        if returns["random"] and len(returns["coach"]) == len(returns["sb3"]) == seeds:
            word = verdict(returns["coach"], returns["sb3"], returns["random"][0])
        verdicts.append(word)
        cells = [task.level.rpartition(":")[2], "yes" if task.is_held_out else "no"]
        cells.append(f"{task.rollouts * ROLLOUT:,}")
        cells += [", ".join(f"{each:.5g}" for each in returns[library]) for library in RUNNERS]
        print(f"| {' | '.join(cells)} | {word} |")
    print("\n" + ", ".join(f"{word}: {verdicts.count(word)}" for word in dict.fromkeys(verdicts)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--peers", help="a Python with stable-baselines3; without it, only Coach is run")
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--seeds", type=int, default=3)
    add("--results", type=Path, default=Path("build/defaults.json"))
    add("--table", action="store_true", help="run nothing, and print what there is")
    add("--one", nargs=3, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    flags.results.parent.mkdir(parents=True, exist_ok=True)
    if flags.one:
        library, name, seed = flags.one
        run_and_save(flags.results, library, name, int(seed))
        return

    pythons = {"random": sys.executable, "coach": sys.executable, "sb3": flags.peers}
    runs = [
        (library, name, seed)
        for seed in range(flags.seeds)
        for name in flags.tasks
        for library in RUNNERS
        if pythons[library] and not flags.table and (library != "random" or seed == 0)
    ]
    for library, name, seed in runs:
        if key(library, name, seed) not in read_results(flags.results):
            print(f"Running {key(library, name, seed)}", file=sys.stderr)
            command = [pythons[library], __file__, "--results", str(flags.results)]
            command += ["--one", library, name, str(seed)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                print(f"It failed:\n{done.stderr[-2000:]}", file=sys.stderr)
    print_table(read_results(flags.results), flags.tasks, flags.seeds)


if __name__ == "__main__":
    main()
