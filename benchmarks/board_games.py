"""Measures a saved run of tic-tac-toe or Connect Four, from both seats.

    python benchmarks/board_games.py RUN

Tic-tac-toe: every line of play against the policy is searched, and none may beat it.
Connect Four: the policy must win 97% of its games against random play, and over 70% against a
player that takes a win, blocks a loss, and otherwise plays at random. A draw is no win.

The games are PettingZoo's own, and the policy is that of `coach.load_policy`. The exit status is 1
if it falls short.
"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pettingzoo

import coach
from coach.runs.reader import SavedRun

TIC_TAC_TOE, CONNECT_FOUR = "classic/tictactoe-v3", "classic/connect_four-v3"
WINS_AGAINST_RANDOM, WINS_AGAINST_BLOCKER = 0.97, 0.7
ROWS, COLUMNS = 6, 7
RESULTS = {1: "wins", 0: "draws", -1: "losses"}

Player = Callable[[dict[str, Any]], int]
"""From an observation, as the game gives it, to a move."""
Script = Callable[[dict[str, Any], Any, np.random.Generator], int]


def search_all_lines(
    game: Any, agent: str, player: Player, moves: Sequence[int] = ()
) -> Counter[str]:
    """Count the results of all games that go on from `moves`, where `player` plays `agent`."""
    game.reset(seed=0)
    for move in moves:
        game.step(move)
    observation, _, is_over, _, _ = game.last()
    if is_over:
        return Counter([RESULTS[game.rewards[agent]]])
    if game.agent_selection == agent:
        choices = [player(observation)]
    else:
        choices = np.flatnonzero(observation["action_mask"]).tolist()
    results: Counter[str] = Counter()
    for move in choices:
        results += search_all_lines(game, agent, player, [*moves, move])
    return results


def random_move(observation: dict[str, Any], action_mask: Any, random: np.random.Generator) -> int:
    return int(random.choice(np.flatnonzero(action_mask)))


def win_or_block(observation: dict[str, Any], action_mask: Any, random: np.random.Generator) -> int:
    """Connect Four: win if one move does; or else block such a move; or else play at random."""
    board = observation["observation"]  # [rows, columns, own or other], with row 0 at the top
    landing_rows = (ROWS - 1 - board.sum(axis=(0, 2))).astype(int).tolist()
    legal = np.flatnonzero(action_mask).tolist()
    for plane in (0, 1):
        tokens = set(map(tuple, np.argwhere(board[:, :, plane]).tolist()))
        winning = [column for column in legal if makes_four(tokens, landing_rows[column], column)]
        if winning:
            return int(random.choice(winning))
    return int(random.choice(legal))


def makes_four(tokens: set[tuple[int, ...]], row: int, column: int) -> bool:
    """Whether a further token in this cell is one of four in a line."""
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        length = 1
        for sign in (1, -1):
            distance = 1
            while (row + sign * distance * down, column + sign * distance * right) in tokens:
                distance += 1
            length += distance - 1
        if length >= 4:
            return True
    return False


def play(policy: Any, agent: str, script: Script, count: int, seed: int) -> Counter[str]:
    """Count the results of games of Connect Four, all side by side, with `policy` as `agent`."""
    random = np.random.default_rng(seed)
    games = [pettingzoo.make("aec", CONNECT_FOUR) for _ in range(count)]
    for game in games:
        game.reset(seed=0)
    results: Counter[str] = Counter()
    while games:
        observations = [game.last()[0] for game in games]
        if games[0].agent_selection == agent:
            policy.reset()
            moves = policy.act_batch(observations)
        else:
            moves = [script(each, each["action_mask"], random) for each in observations]
        for game, move in zip(games, moves, strict=True):
            game.step(move)
        results.update(RESULTS[game.rewards[agent]] for game in games if game.terminations[agent])
        games = [game for game in games if not game.terminations[agent]]
    return results


def describe(results: Counter[str]) -> str:
    return ", ".join(f"{results[name]:,} {name}" for name in RESULTS.values())


def measure_tic_tac_toe(policies: dict[str, Any]) -> bool:
    game, losses = pettingzoo.make("aec", TIC_TAC_TOE), 0
    for agent, policy in policies.items():
        results = search_all_lines(game, agent, policy.act)
        print(f"As {agent}, in all {results.total():,} lines of play: {describe(results)}")
        losses += results["losses"]
    return losses == 0


def measure_connect_four(policies: dict[str, Any], games: int, seed: int) -> bool:
    rates = []
    for script in (random_move, win_or_block):
        total: Counter[str] = Counter()
        for agent, policy in policies.items():
            results = play(policy, agent, script, games, seed)
            print(f"As {agent} against {script.__name__}: {describe(results)}")
            total += results
        rate = total["wins"] / total.total()
        error = math.sqrt(rate * (1 - rate) / total.total())
        print(f"Wins against {script.__name__}: {rate:.1%} ± {error:.1%} (standard error)")
        rates.append(rate)
    return rates[0] >= WINS_AGAINST_RANDOM and rates[1] > WINS_AGAINST_BLOCKER


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", help="the run's folder")
    parser.add_argument("--checkpoint", choices=["latest", "best"], default="latest")
    parser.add_argument("--games", type=int, default=1000, help="for each opponent and seat")
    parser.add_argument("--seed", type=int, default=0, help="of the opponents' moves")
    flags = parser.parse_args(arguments)
    if flags.games < 1:
        parser.error("--games must be 1 or more.")

    try:
        saved = SavedRun(flags.run)
        preset = saved.preset(with_environment=False)
        level = str(saved.config["preset"]["env"]["level"]).replace("_v3", "-v3")
        if level not in (TIC_TAC_TOE, CONNECT_FOUR):
            parser.error(f"The run is of {level}, not of {TIC_TAC_TOE} or {CONNECT_FOUR}.")
        if preset.agent.middleware_type == coach.MiddlewareTypes.LSTM:
            parser.error("The policy has an LSTM, and this measures one without memory.")
        policies = {
            agent: coach.load_policy(flags.run, flags.checkpoint, agent=agent)
            for agent in pettingzoo.make("aec", level).possible_agents
        }
    except coach.InputError as error:
        parser.error(str(error))
    if level == TIC_TAC_TOE:
        is_enough = measure_tic_tac_toe(policies)
    else:
        is_enough = measure_connect_four(policies, flags.games, flags.seed)
    print("Passed." if is_enough else "Failed.")
    return 0 if is_enough else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
