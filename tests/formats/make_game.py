"""Makes a sample of a game's run: python -m tests.formats.make_game tests/formats/game_v1

In a folder named self_play_…, the run has a pool of copies.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path

import coach
from tests.formats.make import tidy
from tests.toys import small_preset

STEPS = 90
AGENTS = ("player_1", "player_2")


def answers(run):
    """The moves of one game between the run's agents, each with its value."""
    policies = {agent: coach.load_policy(run, agent=agent) for agent in AGENTS}
    game = coach.make_env(run)
    game.reset(seed=0)
    moves = []
    for agent in game.agent_iter():
        observation, _, is_over, _, _ = game.last()
        if is_over:
            break
        moves.append([policies[agent].act(observation), policies[agent].value(observation)])
        game.step(moves[-1][0])
    game.close()
    return moves


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    preset = small_preset("classic/tictactoe-v3", coach.ClippedPPO, checkpoints_to_keep=1)
    preset.env.envs_per_worker = 2
    preset.batch_size = 8
    preset.agent.embedder_layers = [4]
    preset.agent.num_consecutive_playing_steps = 16
    preset.agent.step_until_collecting_full_episodes = False
    if folder.name.startswith("self_play"):
        preset.self_play_copies, preset.steps_between_copies = 2, 25
    with chdir(folder.parent):
        run = coach.train(preset, STEPS, experiment_path=folder.name).path
    tidy(run, run_folder=None)
    (run / "answers.json").write_text(json.dumps(answers(run)) + "\n")
