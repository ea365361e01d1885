"""Trains every agent with every kind of space, with an LSTM and with a mask, and writes the table.

    python -m benchmarks.combinations [--all]

By default every two choices meet in some run. `--all` trains all 808 combinations.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path

from coach import InputError
from tests import combinations as task

PAGE = Path(__file__).parents[1] / "docs" / "combinations.md"
INTRODUCTION = """\
# Agents and spaces

<!-- Made by `python -m benchmarks.combinations`. -->

Each agent is trained on a small task in which the action must match a cue in the observation.
Ignoring the cue earns at most 0.5 a step. A run stops once it reaches {threshold},
and {passed} of {count} did.

Each entry is one run of `python -m benchmarks.combinations`. It shows the action space, any LSTM or
action mask, and the mean reward per step in evaluation. The runs cover every pair of choices.

| Space | |
|-|-|
{spaces}

| Agent | {observations} | Refused actions |
|-|{rule}-|
"""


def reward(combination):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        return task.reward_per_step(combination, Path(folder))


def is_refused(agent, action):
    with contextlib.suppress(InputError):
        reward(task.Combination(agent, "vector", action, lstm=False, mask=False))
        return False
    return True


def row(agent, rewards):
    cells = {observation: [] for observation in task.OBSERVATIONS}
    own = {each: earned for each, earned in rewards.items() if each.agent == agent}
    for each, earned in own.items():
        label = ", ".join([each.action, *["LSTM"] * each.lstm, *["mask"] * each.mask])
        cells[each.observation].append(f"{label}: {earned:.2f}")
    untried = [action for action in task.ACTIONS if all(each.action != action for each in own)]
    refused = ", ".join(action for action in untried if is_refused(agent, action))
    return f"| `{agent}` | {' | '.join(map('<br>'.join, cells.values()))} | {refused} |\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    wanted = task.pairwise([[agent] for agent in task.AGENTS])
    rewards = {}
    for each in task.all_combinations() if parser.parse_args().all else wanted:
        rewards[each] = reward(each)
        print(f"{each}: {rewards[each]:.2f}", flush=True)

    passed = sum(earned >= task.PASS for earned in rewards.values())
    roles = {"observation": task.OBSERVATIONS, "action": task.ACTIONS}
    introduction = INTRODUCTION.format(
        threshold=task.PASS,
        count=len(rewards),
        passed=passed,
        spaces="\n".join(
            f"| {name} {role} | `{' '.join(str(space).split())}` |"
            for role, spaces in roles.items()
            for name, space in spaces.items()
        ),
        observations=" | ".join(f"{name} observation" for name in task.OBSERVATIONS),
        rule="-|" * len(task.OBSERVATIONS),
    )
    PAGE.write_text(introduction + "".join(row(agent, rewards) for agent in task.AGENTS))
    return int(passed < len(rewards))


if __name__ == "__main__":
    sys.exit(main())
