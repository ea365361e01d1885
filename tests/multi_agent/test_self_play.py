"""Self-play: the pool, the seating, ratings, fixed opponents and resuming."""

import json
from collections import Counter
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import coach
from coach import MiddlewareTypes
from coach.multi_agent.self_play.contest import find_sides
from coach.multi_agent.self_play.cooperation import CooperationCheck
from coach.multi_agent.self_play.pool import CopyPool
from coach.multi_agent.self_play.seating import EvaluationSeating, PoolSeating
from coach.multi_agent.self_play.tables import Outcome, rating_score, side_returns
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from tests.multi_agent.games import GeneratedParallel, GeneratedTurns, Nim, Signal, best_nim_move
from tests.toys import small_preset

GAMES = "tests.multi_agent.games"


def player(*seats):
    return SimpleNamespace(seats=SimpleNamespace(seats=np.array(seats)))


@given(size=st.integers(1, 5), added=st.integers(0, 20))
def test_the_pool_has_the_newest_copies_and_never_overwrites_one_of_them(size, added):
    pool = CopyPool(size)
    for step in range(1, added + 1):
        drawn_until_now = pool.slots()
        assert pool.add(step) not in drawn_until_now
    steps = [copy["env_steps"] for copy in pool.summary()["copies"]]
    assert steps == list(range(added + 1))[-size:]


def test_elo_by_hand():
    pool = CopyPool(2)
    pool.rate(0, score=1)
    assert pool.elo == 2  # 4 * (1 - 1/2)
    pool.elo = 400.0  # odds of 10 to 1 against the first copy
    slot = pool.add(step=1)
    pool.rate(slot, score=0.5)
    assert pool.elo == 400
    pool.rate(0, score=0)
    assert pool.elo == pytest.approx(400 - 4 * 10 / 11)
    assert [copy["elo"] for copy in pool.summary()["copies"]] == [0, 400]


def test_sides_follow_the_agents_names():
    assert find_sides(["player_1", "player_2", "referee"], [0, 1]) == {
        "player_1": (0,),
        "player_2": (1,),
    }
    assert find_sides(["red_0", "blue_0", "red_1"], [0, 1, 2]) == {"red": (0, 2), "blue": (1,)}


def test_a_side_wins_by_the_highest_mean_return():
    is_of_side = np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], bool)
    returns = side_returns(is_of_side, np.array([3, 1, 3, -1.0]))
    assert [Outcome.of(side, returns) for side in range(3)] == [(2, 0), (3, 1), (-1, 0)]
    assert Outcome.of(0, np.array([2, 2, -1.0])) == (2, 0.5)


@given(st.lists(st.integers(-2, 2), min_size=2, max_size=5))
def test_equal_players_keep_their_rating_with_any_number_of_sides(returns):
    """Such a learner is as likely to have been on each side of an episode."""
    scores = [rating_score(side, np.array(returns)) for side in range(len(returns))]
    assert np.mean(scores) == pytest.approx(0.5)
    assert np.argmax(scores) == np.argmax(returns)


@pytest.mark.parametrize(
    ("returns_of", "is_cooperative"),
    [
        pytest.param(lambda x, y: [x, x], True, id="common"),
        pytest.param(lambda x, y: [x > 1.5, 2 * (x > 1.5)], True, id="rare, in unequal shares"),
        pytest.param(lambda x, y: [x - 30, x + y / 5, x], True, id="with a cost of its own"),
        pytest.param(lambda x, y: [x, -x], False, id="zero-sum"),
        pytest.param(lambda x, y: [x + 100, y + 100], False, id="unrelated"),
        pytest.param(lambda x, y: [x, x, -x], False, id="two against one"),
        pytest.param(lambda x, y: [x, 0.1], False, id="one side is constant"),
        pytest.param(lambda x, y: [-1, -1], False, id="only draws"),
    ],
)
def test_sides_cooperate_if_their_returns_move_together(returns_of, is_cooperative):
    check = CooperationCheck()
    for x, y in np.random.default_rng(0).normal(size=(600, 2)):
        check.add_episode(np.array(returns_of(x, y), float))
    assert check.is_cooperative == is_cooperative


@pytest.mark.slow
def test_a_cooperative_game_is_warned_of_once(capfd, in_tmp):
    fields = {"train": False, "eager": True, "evaluation_episodes": 0, "env__envs_per_worker": 32}
    coach.train(small_preset(Signal, self_play_copies=1, **fields), steps=448)
    assert capfd.readouterr().err.count("their returns rise and fall together") == 1


def test_sides_and_copies_are_drawn_anew_and_a_scripts_seat_stays():
    pool, games = CopyPool(2), np.arange(4000)
    players, copies = [player(0, 1), player(2)], [player(0, 1)]
    seating = PoolSeating(players, copies, [[0], [1]], 3, pool, np.zeros(4000, int), 0.6, seed=0)
    pool.add(step=1), pool.add(step=2)
    before = seating.players.copy()
    seating.begin_episodes(games[1000:])
    assert (seating.players[:1000] == before[:1000]).all()
    assert not seating.slot_of_game[:1000].any()
    shares = Counter(map(tuple, seating.players[1000:].tolist()))
    expected = {(0, 0, 1): 1200, (0, 2, 1): 900, (2, 0, 1): 900}
    assert shares == pytest.approx(expected, abs=90)
    assert Counter(seating.slot_of_game[1000:]) == pytest.approx({1: 1500, 2: 1500}, abs=90)


@given(games=st.integers(1, 9), opponents=st.integers(1, 3), sides=st.integers(2, 4))
def test_an_evaluation_meets_each_opponent_from_each_side_equally(games, opponents, sides):
    everyone = player(*range(sides))
    seating = EvaluationSeating(
        [everyone], [[everyone]] * opponents, [[seat] for seat in range(sides)], games, sides
    )
    episodes, seatings = 2 * opponents * sides, []
    for first in range(0, episodes, games):
        seating.begin_round(first)
        seatings += seating.players[: episodes - first].tolist()
    assert all(each.count(0) == 1 and len(set(each)) == 2 for each in seatings)
    assert set(Counter(map(tuple, seatings)).values()) == {2}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"evaluation_opponents": {"a": {}}}, "must have a 'script' or a 'run'"),
        ({"evaluation_opponents": {"a": {"script": 3}}}, r"evaluation_opponents.a.script is 3"),
        ({"evaluation_opponents": {"copies": {"script": "random"}}}, "Choose another"),
        ({"evaluation_opponents": "random"}, "evaluation_opponents is 'random'"),
        ({"self_play_copies": 10**6}, "self_play_copies is"),
        ({"agent__grid_layers": [8, (8, 3, 1)]}, "grid_layers has a convolution after"),
    ],
)
def test_a_mistake_in_the_fields_is_named(fields, message):
    with pytest.raises(coach.InputError, match=message):
        validate(small_preset(Nim, **fields))


@pytest.mark.parametrize(
    ("level", "fields", "message"),
    [
        (Nim, {"policies": {"player_1": {"script": "random"}}}, "only 'player_0'"),
        (Nim, {"evaluation_opponents": {"old": {"run": "nowhere"}}}, "opponents.old: .*nowhere"),
        (
            GeneratedParallel,
            {"policies": {"red": {"agent_type": "VDN"}, "blue": {"script": "random"}}},
            "one team",
        ),
        (GeneratedParallel, {"env__arguments": {"blues": None}}, "possible_agents"),
    ],
)
@pytest.mark.slow
def test_a_game_without_a_contest_is_refused_before_it_starts(level, fields, message, in_tmp):
    with pytest.raises(coach.InputError, match=message):
        coach.train(small_preset(level, self_play_copies=1, **fields), 10, experiment_path="run")
    assert not Path("run").exists()


@pytest.fixture(scope="module")
def nim_run(tmp_path_factory):
    """Only against copies, and stopped once it wins every game that can be won."""
    preset = small_preset(Nim, coach.A2C, env__envs_per_worker=16, learning_rate=0.03)
    preset.self_play_copies, preset.steps_between_copies, preset.share_against_copies = 2, 500, 1
    preset.evaluation_opponents = {
        "random": {"script": "random"},
        "perfect": {"script": best_nim_move},
    }
    preset.evaluation_metric, preset.stop_at_return = "win_rate.perfect.as_player_0", 1
    preset.evaluation_episodes, preset.evaluation_envs, preset.evaluate_every_x_steps = 40, 7, 2000
    with chdir(tmp_path_factory.mktemp("nim")):
        return coach.train(preset, steps=20_000, experiment_path="run")


@pytest.mark.slow
def test_nim_is_learned_from_copies_and_judged_from_both_sides(nim_run):
    summary, info = nim_run.summary, nim_run.summary["evaluation_info"]
    assert summary["stop_reason"] == "return"
    assert (info["win_rate.perfect"], info["loss_rate.perfect.as_player_1"]) == (0.5, 1)
    assert (info["return_against.perfect"], info["win_rate.random"] > 0.7) == (0, True)
    assert summary["evaluation_return"] == pytest.approx(info["return_against.random"] / 2)
    assert info["return.player"] == pytest.approx(summary["evaluation_return"])

    older, newer = summary["self_play"]["copies"]
    assert newer["env_steps"] - older["env_steps"] == pytest.approx(500, abs=16)
    episodes = nim_run.history()
    assert episodes["info/elo"].iloc[-1] == pytest.approx(summary["self_play"]["elo"])
    assert info["elo"] == pytest.approx(summary["self_play"]["elo"]) and info["elo"] > 20
    assert episodes["info/return_against.copies"].equals(episodes["info/return.player"])

    learner = coach.load_policy(nim_run, "best", agent="player_0")
    moves = [learner.act({"observation": n, "action_mask": np.int8([1, 1])}) for n in (4, 5, 7, 8)]
    assert moves == [0, 1, 0, 1]


@pytest.mark.slow
def test_a_saved_run_is_an_opponent_or_has_its_seat_taken(nim_run, cli):
    fields = f"evaluation_opponents={{'twin': {{'run': {str(nim_run.path)!r}}}}}"
    result = cli("--evaluate", "-crd", nim_run.path, "-cp", fields, "--json")
    info = json.loads(result.stdout)["evaluation_info"]
    assert (info["win_rate.twin.as_player_0"], info["loss_rate.twin.as_player_1"]) == (1, 1)

    fields = "policies.player_1.script='random'"
    result = cli("--evaluate", "-crd", nim_run.path, "-cp", fields, "--json")
    info = json.loads(result.stdout)["evaluation_info"]
    assert info == {"return.player": 1, "return.player_1": -1}


@pytest.mark.slow
def test_a_run_with_a_policy_for_each_side_is_the_opponent_of_a_shared_one(nim_run, cli):
    """Its first player is the expert, and its second has not learned."""
    policies = {"player_0": {"run": nim_run}, "player_1": {}}
    preset = small_preset(Nim, policies=policies, eager=True, evaluation_episodes=0)
    coach.train(preset, steps=1, experiment_path="pair")
    fields = "evaluation_opponents={'pair': {'run': 'pair'}}"
    fields += "; evaluation_metric='win_rate.pair.as_player_0'"
    result = cli("--evaluate", "-crd", nim_run.path, "-cp", fields, "--json")
    info = json.loads(result.stdout)["evaluation_info"]
    assert (info["win_rate.pair.as_player_0"], info["loss_rate.pair.as_player_1"]) == (1, 1)
    assert [name for name in info if name.startswith("return.")] == ["return.player"]

    (line,) = (line for line in result.stderr.splitlines() if line.startswith("Info in evaluation"))
    shown = [entry.split()[0] for entry in line.partition(": ")[2].split(", ")]
    assert shown == [
        "return.player",
        "win_rate.pair",
        "loss_rate.pair",
        "win_rate.pair.as_player_0",
    ]


@pytest.mark.slow
def test_an_opponent_that_had_a_script_in_one_seat_needs_plays_as(nim_run, cli):
    policies = {"player_1": {"script": "random"}}
    preset = small_preset(Nim, policies=policies, eager=True, evaluation_episodes=0)
    coach.train(preset, steps=1, experiment_path="solo")
    evaluate = "--evaluate", "-crd", nim_run.path, "-cp"
    for field in "evaluation_opponents.solo", "policies.player_1":
        result = cli(*evaluate, f"{field}={{'run': 'solo'}}")
        assert (result.returncode, "name that one as 'plays_as'" in result.stderr) == (2, True)
    result = cli(*evaluate, "evaluation_opponents.solo={'run': 'solo', 'plays_as': 'player_0'}")
    assert (result.returncode, "win_rate.solo" in result.stdout) == (0, True)


@pytest.mark.slow
def test_teams_with_memory_resume_exactly_with_their_frozen_copies(cli):
    preset = small_preset(GeneratedTurns, env__envs_per_worker=2, use_xla=False)
    preset.env.arguments = {"reds": 2, "blues": 1, "death": 0.02, "length": 16}
    preset.policies = {"red": {"agent": {"middleware_type": MiddlewareTypes.LSTM, "lstm_units": 4}}}
    preset.self_play_copies, preset.steps_between_copies, preset.share_against_copies = 1, 70, 0.9
    whole = coach.train(preset, steps=300, experiment_path="whole")

    coach.train(preset, steps=200, experiment_path="parts")
    saved = Checkpoint.read(Path("parts"), "latest", with_state=True)
    players, teams = saved.state["agent"]["table"]["players"], ("red", "blue")
    versions = [[saved.of_policy(team).weights[0] for team in teams]]
    for slot in "01":
        versions.append([players[f"{team}/copies"]["copies"][slot]["weights"][0] for team in teams])
    assert len({b"".join(np.asarray(x).tobytes() for x in each) for each in versions}) == 3

    workers = "-n", 2, "-cp", "env.envs_per_worker=1"
    result = cli("--resume", "parts", "--steps", 300, "--json", *workers)
    assert ("Warning" in result.stderr, "new episodes" in result.stderr) == (False, False)
    resumed = json.loads(result.stdout)
    for key in ("policies", "self_play", "evaluation_info"):
        assert resumed[key] == whole.summary[key]
    columns = ["env_steps", "return", "info/elo", "info/return_against.copies"]
    assert coach.load_history("parts")[columns].equals(whole.history()[columns])
    assert {"win_rate.random.as_red", "win_rate.random.as_blue"} < resumed["evaluation_info"].keys()

    result = cli("--resume", "parts", "--steps", 400, "-cp", "self_play_copies=3")
    assert (result.returncode, "cannot go on with 3" in result.stderr) == (2, True)


@pytest.mark.slow
def test_a_preset_with_convolutions_follows_a_game_without_a_board(cli):
    fields = "env.envs_per_worker=4; self_play_copies=1; evaluation_episodes=4; batch_size=16"
    fields += "; agent.num_consecutive_playing_steps=64; num_heatup_steps=0"
    flags = "--steps", 200, "-cp", fields, "--json"
    result = cli("-p", "ConnectFour_SelfPlay", "-lvl", f"{GAMES}:Nim", *flags)
    assert (result.returncode, "Warning" in result.stderr) == (0, False)
    summary = json.loads(result.stdout)
    assert summary["updates"] and "win_rate.random" in summary["evaluation_info"]
