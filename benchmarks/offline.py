"""Learn Hopper from the replay of an unfinished run, and then fine-tune.

python benchmarks/offline.py FOLDER [--seeds 3] [--steps 300000] [--updates 100000]

1. SAC learns from scratch for `--steps`. Its last evaluations give the final return.
2. The same run is made again, and stopped at a third of that. Its replay is the dataset.

Then, for each seed:

3. BC, IQL and TD3+BC each make `--updates` on it. The last two should earn 1.5 times what BC does.
4. Both go on online, for `--tuning_steps`. They should pass their offline score sooner than SAC,
   and never fall below half of it.

Every run is kept in FOLDER. The same command goes on where it was interrupted.
"""

import argparse
import json
import sys
from pathlib import Path

import coach
from coach.console.console import Console
from coach.demonstrations import save_replay
from coach.presets import Mujoco_SAC
from coach.runs.reader import SavedRun
from coach.training.run import run_preset

OFFLINE_AGENTS = {
    "BC": (coach.BC, coach.ExplorationParameters),
    "IQL": (coach.IQL, coach.EntropyExploration),
    "TD3BC": (coach.TD3BC, coach.AdditiveNoiseExploration),
}
FIRST_SEED = 1001
WINDOW = 3
"""A return is the mean of so many evaluations in a row, since one alone may be luck."""
MARGIN = 1.1
"""To pass the offline score is to earn this many times it. Fine-tuning starts out level with it."""


def finish(preset: coach.Preset, folder: Path) -> dict:
    """Train, resume or just read the run in this folder, and return its summary."""
    summary = folder / "summary.json"
    if summary.is_file():
        written = json.loads(summary.read_text())
        if written["stop_reason"] not in ("interrupted", "error"):
            return written
    if (folder / "config.json").is_file():
        return run_preset(preset, SavedRun(folder), Console()).summary
    return coach.train(preset, experiment_path=folder).summary


def on_hopper(preset: coach.Preset, seed: int, steps: int, flags: argparse.Namespace):
    """Every agent has the same layers and batches. A width of 256 would take four times as long."""
    preset.env.level = "Hopper-v5"
    preset.agent.embedder_layers = []
    preset.agent.middleware_layers = [128, 128]
    preset.batch_size = 256
    preset.learner_threads = 1
    preset.seed = seed
    preset.num_env_steps = steps
    preset.evaluation_episodes = 10
    preset.evaluate_every_x_steps = flags.period
    preset.save_model_sec = 60
    preset.visualization.dump_gifs = False
    return preset


def from_scratch(flags: argparse.Namespace) -> coach.Preset:
    preset = on_hopper(Mujoco_SAC(), FIRST_SEED, flags.steps, flags)
    preset.agent.num_consecutive_playing_steps = 10
    preset.agent.num_consecutive_training_steps = 10
    preset.learning_rate = 0.001
    preset.num_heatup_steps = min(preset.num_heatup_steps, flags.steps // 10)
    preset.checkpoint_replay = True
    return preset


def from_logs(name: str, dataset: Path, seed: int, flags: argparse.Namespace) -> coach.Preset:
    """All three have the papers' learning rate, and learn from every episode."""
    agent, exploration = OFFLINE_AGENTS[name]
    preset = coach.Preset(agent, coach.GymVectorObservation, exploration)
    on_hopper(preset, seed, flags.updates, flags)
    preset.env.normalize_observation = True
    preset.agent.load_memory_from_file_path = str(dataset)
    preset.agent.held_out_share = 0
    preset.agent.num_transitions_in_experience_replay = 1_000_000
    preset.learning_rate = 0.0003
    preset.evaluate_every_x_training_iterations = 0
    return preset


def smoothed_returns(folder: Path):
    """By environment steps: the mean of each evaluation and those just before it."""
    evaluations = coach.load_history(folder, "evaluations")
    # The final evaluation may be of the same weights as the one before.
    evaluations = evaluations.drop_duplicates(["env_steps", "updates"]).set_index("env_steps")
    return evaluations["return"].rolling(min(WINDOW, len(evaluations))).mean().dropna()


def steps_to_pass(folder: Path, score: float) -> int | None:
    returns = smoothed_returns(folder)
    passed = returns[returns > MARGIN * score]
    return int(passed.index[0]) if len(passed) else None


def make_dataset(flags: argparse.Namespace) -> dict:
    """Train SAC to its end, and again to a third of its final return. Save that run's replay."""
    home = flags.folder.resolve()
    finish(from_scratch(flags), home / "scratch")
    final = smoothed_returns(home / "scratch").iloc[-1]
    stopped = from_scratch(flags)
    stopped.stop_at_return = float(final / 3)
    logged = finish(stopped, home / "stopped")
    if not (home / "dataset").exists():
        save_replay(home / "stopped", home / "dataset")
    return {"final_return": final, "dataset_steps": logged["env_steps"]}


def measure(seed: int, flags: argparse.Namespace) -> dict:
    folder = flags.folder.resolve()
    dataset, home = folder / "dataset", folder / f"seed_{seed}"
    result = {"seed": seed}
    for name in OFFLINE_AGENTS:
        finish(from_logs(name, dataset, seed, flags), home / name)
        result[name] = {"return": smoothed_returns(home / name).iloc[-1]}
    for name in ("IQL", "TD3BC"):
        tuning = from_logs(name, dataset, seed, flags)
        tuning.exploration = coach.AdditiveNoiseExploration()
        tuning.agent.collect_new_data = True
        tuning.agent.num_consecutive_playing_steps = 10
        tuning.agent.num_consecutive_training_steps = 10
        tuning.checkpoint_restore_dir = str(home / name)
        tuning.num_env_steps = flags.tuning_steps
        tuned = home / f"{name}_tuned"
        finish(tuning, tuned)
        score = result[name]["return"]
        result[name] |= {
            "times_cloning": score / result["BC"]["return"],
            "lowest_in_fine_tuning": smoothed_returns(tuned).min(),
            "after_fine_tuning": smoothed_returns(tuned).iloc[-1],
            "steps_to_pass_it": steps_to_pass(tuned, score),
            "steps_from_scratch": steps_to_pass(folder / "scratch", score),
        }
    return result


def is_met(figures: dict) -> bool:
    tuned, scratch = figures["steps_to_pass_it"], figures["steps_from_scratch"]
    is_sooner = tuned is not None and (scratch is None or tuned < scratch)
    has_collapsed = figures["lowest_in_fine_tuning"] < figures["return"] / 2
    return figures["times_cloning"] >= 1.5 and is_sooner and not has_collapsed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=300_000)
    parser.add_argument("--updates", type=int, default=100_000)
    parser.add_argument("--tuning_steps", type=int, default=50_000)
    parser.add_argument("--period", type=int, default=5000, help="between evaluations")
    flags = parser.parse_args()
    logs = make_dataset(flags)
    results = [measure(FIRST_SEED + index, flags) for index in range(flags.seeds)]
    text = json.dumps(logs | {"seeds": results}, indent=2)
    (flags.folder / "results.json").write_text(text)
    print(text)
    return 0 if all(is_met(each[name]) for each in results for name in ("IQL", "TD3BC")) else 1


if __name__ == "__main__":
    sys.exit(main())
