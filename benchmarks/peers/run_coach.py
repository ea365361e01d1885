"""One workload in Coach: `run_coach.py Coach WORKLOAD THREADS WORKERS`."""

import sys
import tempfile

from workloads import REPLAY, WORKLOADS, Clock

import coach
from coach.training.console import Console
from coach.training.folder import Destination
from coach.training.runs import run_preset

PARTS = {
    "PPO": (coach.ClippedPPO, coach.CategoricalExploration),
    "DQN": (coach.DQN, coach.EGreedyExploration),
    "SAC": (coach.SAC, coach.EntropyExploration),
}


def make_preset(work, threads, workers):
    kind, exploration = PARTS[work.algorithm]
    simulator = coach.Atari if work.is_atari else coach.GymVectorObservation
    preset = coach.Preset(kind, simulator, exploration)
    agent = preset.agent
    preset.env.level, preset.env.envs_per_worker = work.level, work.envs // workers
    preset.num_threads, preset.learner_threads, preset.seed = workers, threads, 0
    preset.batch_size, preset.num_env_steps, preset.evaluation_episodes = work.batch, work.steps, 0
    agent.num_consecutive_playing_steps = work.rollout
    if not work.is_atari:
        agent.embedder_layers, agent.middleware_layers = [], [work.width] * 2
    if work.algorithm == "PPO":
        agent.step_until_collecting_full_episodes, agent.l2_regularization = False, 0
        agent.optimization_epochs, preset.clip_gradients = work.epochs, 0.5
        if work.is_atari:
            agent.use_separate_networks_per_head = False
            agent.hidden_layers_activation_function = "relu"
    else:
        preset.num_heatup_steps, agent.num_transitions_in_experience_replay = work.heatup, REPLAY
    if work.algorithm == "DQN":
        agent.replace_mse_with_huber_loss, preset.clip_gradients = True, 10
        preset.exploration.initial_epsilon = preset.exploration.final_epsilon = 0.05
    return preset


def main(library, name, threads, workers):
    work = WORKLOADS[name]
    clock = Clock(work)

    class Timing(Console):
        def progress(self, counters, signals):
            clock.tick(counters.env_steps)

    preset = make_preset(work, int(threads), int(workers))
    with tempfile.TemporaryDirectory() as folder:
        summary = run_preset(preset, Destination.at(folder), Timing(quiet=True)).summary
    shares = {key: each / summary["seconds"] for key, each in summary["phase_seconds"].items()}
    clock.report(parameters=summary["parameters"], updates=summary["updates"], shares=shares)


if __name__ == "__main__":
    main(*sys.argv[1:])
