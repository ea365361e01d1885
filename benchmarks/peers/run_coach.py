"""One workload in Coach: `run_coach.py VARIANT WORKLOAD THREADS WORKERS`."""

import sys
import tempfile

from workloads import DOOM, REPLAY, WORKLOADS, Clock

import coach
from coach.console.console import Console
from coach.runs.folder import Destination
from coach.training import run as runs
from coach.training.builder import load_tensorflow

PARTS = {
    "PPO": (coach.ClippedPPO, coach.CategoricalExploration),
    "DQN": (coach.DQN, coach.EGreedyExploration),
    "SAC": (coach.SAC, coach.EntropyExploration),
}


def make_preset(work, threads, workers):
    kind, exploration = PARTS[work.algorithm]
    simulator = coach.Atari if work.is_atari else coach.GymVectorObservation
    preset = coach.Preset(kind, coach.Doom if work.level == DOOM else simulator, exploration)
    agent, env = preset.agent, preset.env
    if work.level == DOOM:
        env.desired_observation_width = env.desired_observation_height = 84
        env.grayscale, env.observation_stack_size = False, 1
    preset.env.level, preset.env.envs_per_worker = work.level, work.envs // workers
    preset.num_threads, preset.learner_threads, preset.seed = workers, threads, 0
    preset.batch_size, preset.num_env_steps, preset.evaluation_episodes = work.batch, work.steps, 0
    preset.num_env_steps += work.lead
    agent.num_consecutive_playing_steps = work.rollout
    if not work.has_pixels:
        agent.embedder_layers, agent.middleware_layers = [], [work.width] * 2
    if work.algorithm == "PPO":
        agent.step_until_collecting_full_episodes, agent.l2_regularization = False, 0
        agent.optimization_epochs, preset.clip_gradients = work.epochs, 0.5
        if work.has_pixels:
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
    clock, trainers, before = Clock(work.warm + work.lead), [], {}

    class Watched(runs.Trainer):
        def run(self):
            trainers.append(self)
            return super().run()

    class Timing(Console):
        def progress(self, counters, signals):
            clock.tick(counters.env_steps)
            if not before and counters.env_steps >= work.warm + work.lead:
                before.update(trainers[0].stopwatch.seconds)

    runs.Trainer, preset = Watched, make_preset(work, int(threads), int(workers))
    preset.collect_while_learning = "collect_while_learning" in library
    if not work.warm:
        load_tensorflow()
    clock.start()
    with tempfile.TemporaryDirectory() as folder:
        summary = runs.run_preset(preset, Destination.at(folder), Timing(quiet=True)).summary
    phases = {key: each - before.get(key, 0) for key, each in summary["phase_seconds"].items()}
    counts = {"parameters": summary["parameters"], "updates": summary["updates"] - work.lead}
    if replay := getattr(trainers[0].state.agent.memory, "storage", None):
        counts["replay_bytes"] = replay.ring.row_bytes
    clock.report(
        **counts, shares={key: each / sum(phases.values()) for key, each in phases.items()}
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
