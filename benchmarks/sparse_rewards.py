"""Trains the same agent with and without hindsight replay or RND, on the same seeds.

    python benchmarks/sparse_rewards.py bits maze car    # each takes a few minutes on one core
    python benchmarks/sparse_rewards.py parking --seeds 1 --only with    # needs highway-env

Each figure is of the last weights, on 100 episodes.
"""

import argparse
import contextlib
import io
import tempfile

import coach
from coach.presets import BitFlip_DQN_HER, Maze_RND, MountainCar_RND, Reach_SAC_HER

FIRST_SEED = 1001


def parking():
    """RL Zoo's recipe for TQC, with a smaller network and batch, and half of its updates."""
    preset = coach.Preset(coach.TQC, coach.GymVectorObservation, coach.EntropyExploration)
    preset.env.level = "parking-v0"
    preset.env.envs_per_worker = 4
    preset.env.normalize_observation = True
    preset.agent.hindsight_goals = 4
    preset.agent.discount = 0.95
    preset.agent.initial_entropy_temperature = 0.1
    preset.agent.rate_for_copying_weights_to_target = 0.025
    preset.agent.num_consecutive_playing_steps = 16
    preset.agent.num_consecutive_training_steps = 8
    preset.learning_rate = 0.001
    preset.num_env_steps = 100_000
    return preset


TASKS = {
    "bits": (BitFlip_DQN_HER, "hindsight_goals"),
    "reach": (Reach_SAC_HER, "hindsight_goals"),
    "parking": (parking, "hindsight_goals"),
    "car": (MountainCar_RND, "rnd_weight"),
    "maze": (Maze_RND, "rnd_weight"),
}
"""For each task, its preset and the field that turns the part off."""


def outcome(preset, seed):
    """A run's final return, any share of successes, and its best training episode's return."""
    preset.evaluation_episodes, preset.evaluate_every_x_steps = 100, 0
    preset.visualization.dump_gifs = False
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        run = coach.train(preset, seed=seed, experiment_path=f"{folder}/run")
        best = run.history()["return"].max()
    return run.summary["evaluation_return"], run.summary["evaluation_info"].get("is_success"), best


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", choices=["with", "without"])
    flags = parser.parse_args()

    print("| Task | Steps | Part | Return | Success | Best training episode |\n|-|-|-|-|-|-|")
    for task in flags.tasks:
        make, field = TASKS[task]
        for side in [flags.only] if flags.only else ["with", "without"]:
            outcomes = []
            for seed in range(FIRST_SEED, FIRST_SEED + flags.seeds):
                preset = make()
                if side == "without":
                    setattr(preset.agent, field, 0)
                    preset.agent.final_rnd_weight = None
                outcomes.append(outcome(preset, seed))
            returns, successes, bests = zip(*outcomes, strict=True)
            cells = [
                ", ".join(f"{each:.1f}" for each in returns),
                ", ".join(f"{each:.0%}" for each in successes if each is not None),
                f"{max(bests):.1f}",
            ]
            steps = f"{preset.num_env_steps:,}"
            print(f"| {task} | {steps} | {side} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
