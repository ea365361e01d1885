"""Makes runs whose checkpoints have further state: python -m tests.formats.make_kinds FOLDER

The folder is named for the checkpoints' version, as in tests/formats/kinds_v2.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

import coach
from coach.demonstrations import make_dataset
from coach.runs.reader import SavedRun
from tests.formats.make import tidy
from tests.toys import small_preset

STEPS = 48
REPLAY = {"num_heatup_steps": 16, "agent__num_transitions_in_experience_replay": 64}


def offline():
    """IQL without an environment, on a dataset from a table. Its summary holds a judgement."""
    states = np.random.default_rng(0).normal(size=(24, 2))
    logs = {"state": states, "action": np.where(states[:, 0] > 0, "on", "off")}
    logs |= {"reward": states[:, 1]}
    logs |= {"done": np.arange(24) % 6 == 5, "chance": np.ones(24)}
    columns = {"action": "action", "reward": "reward", "terminated": "done"}
    make_dataset(logs, "table", observation="state", probability="chance", **columns)
    preset = coach.Preset(coach.IQL, coach.NoEnvironment, coach.EntropyExploration)
    preset.agent.load_memory_from_file_path = "table"
    preset.agent.held_out_share = 0.5
    preset.learning_rate, preset.seed = 0.05, 0
    return preset


def hindsight():
    """A replay with goals, and the two networks of RND."""
    parts = {"agent__hindsight_goals": 4, "agent__rnd_weight": 0.03, "agent__rnd_layers": [4]}
    return small_preset("coach/BitFlip-v0", coach.DQN, env__arguments={"bits": 3}, **parts | REPLAY)


def mappo():
    """A central critic."""
    preset = small_preset("coach/Chorus-v0", coach.ClippedPPO, agent__central_critic=True)
    preset.agent.num_consecutive_playing_steps = 40
    preset.agent.optimization_epochs = 1
    preset.agent.step_until_collecting_full_episodes = False
    return preset


def qmix():
    """A mixer, and a team's replay."""
    sizes = {"agent__mixing_units": 4, "agent__hypernetwork_units": 4}
    return small_preset("coach/Chorus-v0", coach.QMIX, **sizes | REPLAY)


KINDS = {each.__name__: each for each in (offline, hindsight, mappo, qmix)}


def answers(run):
    """The policy of the run's first agent, on some observations."""
    saved = SavedRun(run)
    agent = saved.stored_interface().agents[0] if saved.is_game else None
    space = saved.for_agent(agent).interface().observation_space
    space.seed(0)
    policy = coach.load_policy(run, agent=agent)
    observations = [space.sample() for _ in range(12)]
    return {"agent": agent, "observations": observations, "actions": policy.act_batch(observations)}


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]):
        for name, make in KINDS.items():
            preset = make()
            preset.agent.embedder_layers, preset.agent.middleware_layers = [], [4]
            preset.batch_size, preset.checkpoints_to_keep, preset.eager = 8, 1, True
            run = coach.train(preset, STEPS, experiment_path=name).path
            tidy(run, run_folder=None)
            text = json.dumps(answers(run), default=lambda array: array.tolist())
            (run / "answers.json").write_text(text + "\n")
