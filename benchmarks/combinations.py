"""Trains every agent with every kind of space, with an LSTM and with a mask, and writes the table.

    python -m benchmarks.combinations [--all | --parts]

By default every two choices meet in some run. `--all` trains all 808 combinations. `--parts` renews
only the second table, of hindsight replay and RND, which is otherwise left as it is.
"""

import argparse
import contextlib
import io
import random
import sys
import tempfile
from pathlib import Path

from coach import InputError
from tests import combinations as task
from tests import part_combinations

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
PARTS_HEADING = "\n## With hindsight replay and RND\n"
PARTS_INTRODUCTION = """
One run of each agent with each of [the two parts](sparse-rewards.md), by
`python -m benchmarks.combinations --parts`. For hindsight, the cue is the desired goal.

| Agent | Hindsight replay | RND |
|-|-|-|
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


def with_part(part, agent):
    """The cell for one run with this part, and whether it passed. Spaces vary with the agent."""
    fitting = [each for each in task.all_combinations() if each.agent == agent]
    fitting = [each for each in fitting if not (each.lstm and part == "hindsight")]
    each = random.Random(agent + part).choice(fitting)
    try:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            earned = part_combinations.reward_per_step(part, each, Path(folder))
    except InputError as error:
        if not any(field in str(error) for field in part_combinations.PARTS[part]):
            raise
        return "refused", True
    words = [f"{each.observation} observation", each.action]
    words += ["LSTM"] * each.lstm + ["mask"] * each.mask
    return f"{', '.join(words)}: {earned:.2f}", earned >= task.PASS


def write_parts_table():
    rows, passes = [], []
    for agent in task.AGENTS:
        cells, passed = zip(
            *(with_part(part, agent) for part in part_combinations.PARTS), strict=True
        )
        rows.append(f"| `{agent}` | {' | '.join(cells)} |\n")
        passes += passed
        print(rows[-1], end="", flush=True)
    first_table = PAGE.read_text().partition(PARTS_HEADING)[0]
    PAGE.write_text(first_table + PARTS_HEADING + PARTS_INTRODUCTION + "".join(rows))
    return int(not all(passes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--parts", action="store_true")
    if parser.parse_args().parts:
        return write_parts_table()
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
    rows = "".join(row(agent, rewards) for agent in task.AGENTS)
    _, heading, parts_table = PAGE.read_text().partition(PARTS_HEADING)
    PAGE.write_text(introduction + rows + heading + parts_table)
    return int(passed < len(rewards))


if __name__ == "__main__":
    sys.exit(main())
