"""Makes samples of today's formats, in a new folder: python -m tests.formats.make tests/formats/v2

Samples stand for what users have on their disks, so those of a released version are never remade.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

import coach
from coach.cli.main import main
from coach.runs import archives
from tests.toys import small_preset

STEPS = 90
OBSERVATIONS = np.sin(np.arange(80).reshape(20, 4) ** 2) * [1, 1, 0.1, 1]


def answers(run, checkpoint="latest"):
    policy = coach.load_policy(run, checkpoint)
    return [np.asarray(policy.act(observation)).tolist() for observation in OBSERVATIONS]


def tidy(run, **entries):
    config = json.loads((run / "config.json").read_text()) | {"working_folder": "."} | entries
    (run / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    (run / "learning_curve.png").unlink()


def make(name, agent, **fields):
    own = {"env__envs_per_worker": 2, "env__normalize_observation": True, "batch_size": 8}
    preset = small_preset("CartPole-v1", agent, checkpoints_to_keep=1, **own | fields)
    preset.agent.num_consecutive_playing_steps = 20
    run = coach.train(preset, STEPS, experiment_path=name).path
    tidy(run)
    (run / "answers.json").write_text(json.dumps(answers(run)) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    archives.LEAST_BYTES = 1024  # so that even this replay has a block
    with chdir(sys.argv[1]):
        make("ppo", coach.ClippedPPO, agent__step_until_collecting_full_episodes=False)
        make("dqn", coach.DQN, num_heatup_steps=40, agent__num_transitions_in_experience_replay=200)
        main(["record", "-p", "CartPole_BC", "--steps", "40", "--seed", "0", "-o", "dataset"])
