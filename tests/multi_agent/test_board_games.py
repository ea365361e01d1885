"""The judges in benchmarks/board_games.py."""

import copy
import functools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pettingzoo

judges = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/board_games.py"))
LINES = "012", "345", "678", "036", "147", "258", "048", "246"


@functools.cache
def best_move(own, other):
    """The value and the move of perfect tic-tac-toe, for two sets of cells."""
    if any(set(map(int, line)) <= other for line in LINES):
        return -1, None
    free = set(range(9)) - own - other
    return max(((-best_move(other, own | {cell})[0], cell) for cell in free), default=(0, None))


def test_the_search_clears_perfect_play_and_finds_a_single_mistake():
    def perfect(observation):
        planes = observation["observation"].reshape(9, 2).T
        return best_move(*(frozenset(np.flatnonzero(plane).tolist()) for plane in planes))[1]

    def flawed(observation):  # answers the centre with an edge
        is_centre_alone = np.flatnonzero(observation["action_mask"] == 0).tolist() == [4]
        return 1 if is_centre_alone else perfect(observation)

    game = pettingzoo.make("aec", judges.TIC_TAC_TOE)
    assert judges.search_all_lines(game, "player_1", perfect).keys() == {"wins", "draws"}
    assert judges.search_all_lines(game, "player_2", perfect, [4])["losses"] == 0
    assert judges.search_all_lines(game, "player_2", flawed, [4])["losses"] > 0


def wins_at_once(game, agent, column):
    """By PettingZoo's own rules."""
    trial = copy.copy(game)  # which makes a new game
    trial.reset()
    trial.board = list(game.board)
    trial.agent_selection = agent
    trial.step(column)
    return trial.terminations[agent]


def test_the_scripted_player_wins_if_it_can_and_otherwise_blocks():
    game, random = pettingzoo.make("aec", judges.CONNECT_FOUR).unwrapped, np.random.default_rng(0)
    kinds = set()
    for _ in range(4):
        game.reset()
        while not game.terminations[game.agent_selection]:
            observation, mover = game.last()[0], game.agent_selection
            legal = np.flatnonzero(observation["action_mask"]).tolist()
            order = sorted(game.agents, key=lambda agent: agent != mover)
            wins, threats = ([x for x in legal if wins_at_once(game, each, x)] for each in order)
            move = judges.win_or_block(observation, observation["action_mask"], random)
            assert move in (wins or threats or legal)
            kinds.add((bool(wins), bool(threats)))
            game.step(int(random.choice(legal)))
    assert len(kinds) == 4


def test_games_are_counted_for_the_policys_seat():
    def move(observation):
        return judges.win_or_block(observation, observation["action_mask"], random)

    random = np.random.default_rng(0)
    policy = SimpleNamespace(reset=lambda: None, act_batch=lambda rows: list(map(move, rows)))
    results = judges.play(policy, "player_1", judges.random_move, count=12, seed=1)
    assert (results.total(), results["wins"] > 8) == (12, True)
