"""Exporting and filming a game's policies, and playing against them in the terminal."""

import io
import json
from argparse import Namespace
from contextlib import chdir
from typing import ClassVar

import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import coach
from coach.cli import completing
from coach.human.board_text import observation_as_text
from coach.inference.terminal_play import verdict
from coach.visualization.panels import text_panel
from coach.visualization.trace import read_frame, read_trace
from tests.multi_agent.games import GeneratedTurns, Nim, Signal
from tests.toys import small_preset

slow = pytest.mark.slow
HERE = "tests.multi_agent.test_tools"


class ShownNim(Nim):
    metadata: ClassVar = {"render_modes": ["ansi"]}

    def render(self):
        assert self.render_mode == "ansi"
        return f"stones: {'o' * self.stones}"

    def get_action_meanings(self):
        return ["one", "two"]


def trained(tmp_path_factory, preset):
    with chdir(tmp_path_factory.mktemp("game")):
        return coach.train(preset, steps=30, experiment_path="run").path.resolve()


@pytest.fixture(scope="module")
def noughts(tmp_path_factory):
    preset = small_preset("classic/tictactoe-v3", env__arguments={"screen_height": 90})
    return trained(tmp_path_factory, preset)


@pytest.fixture(scope="module")
def nim(tmp_path_factory):
    """Only the second player has a network."""
    preset = small_preset(f"{HERE}:ShownNim", policies={"player_0": {"script": "random"}})
    preset.visualization.dump_gifs = preset.visualization.dump_best_gifs = True
    return trained(tmp_path_factory, preset)


@pytest.fixture
def typing(monkeypatch):
    return lambda *lines: monkeypatch.setattr("sys.stdin", io.StringIO("\n".join([*lines, ""])))


@slow
def test_an_exported_agent_plays_as_the_loaded_one_does(tmp_path_factory, cli):
    """With a one-hot, masks in `info`, a frame stack and an LSTM."""
    import onnxruntime

    preset = small_preset(GeneratedTurns, env__observation_stack_size=2, agent__lstm_units=4)
    preset.agent.middleware_type = coach.MiddlewareTypes.LSTM
    preset.env.arguments = {"death": 0.0, "length": 12}
    preset.policies = {"blue": {"script": "random"}}
    preset.visualization.dump_gifs = True
    run = trained(tmp_path_factory, preset)
    assert read_trace(run / "evaluation.trace")["ending"] == "time limit"
    refused = cli("export", run, "-o", "red.onnx")
    assert (refused.returncode, "--agent" in refused.stderr) == (2, True)
    assert cli("export", run, "-o", "red.onnx", "--agent", "red_1").returncode == 0

    session = onnxruntime.InferenceSession("red.onnx")
    shapes = {each.name: each.shape for each in session.get_inputs()}
    assert list(shapes) == ["observation", "action_mask", "state"]
    own, other = (coach.load_policy(run, agent=name) for name in ("red_1", "red_0"))
    state = np.zeros((1, shapes["state"][1]), np.float32)
    random = np.random.default_rng(0)
    for _ in range(8):
        seen, mask = random.random(2, np.float32), random.permutation([True, True, False])
        inputs = {"observation": seen[None], "action_mask": mask[None], "state": state}
        action, scores, state = session.run(["action", "scores", "next_state"], inputs)
        odds = np.exp(scores[0] - scores.max())
        assert odds / odds.sum() == pytest.approx(own.probabilities(seen, mask), abs=1e-6)
        assert odds / odds.sum() != pytest.approx(other.probabilities(seen, mask), abs=1e-6)
        assert action[0] == own.act(seen, mask)
        other.act(seen, mask)


@slow
def test_the_only_learner_needs_no_name_and_names_are_completed(nim, noughts):
    seen = {"observation": 1, "action_mask": np.int8([1, 0])}
    assert coach.load_policy(nim).act(seen) == 0
    assert completing._agents(Namespace(run=str(noughts))) == ["player_1", "player_2"]
    assert completing._agents(Namespace(checkpoint_restore_dir="nowhere")) == []


@slow
def test_a_video_is_the_games_own_rendering_up_to_the_last_move(noughts, cli):
    assert cli("video", noughts).returncode == 0
    trace = read_trace(noughts / "latest.trace")
    game = pettingzoo.make("aec", "classic/tictactoe-v3", render_mode="rgb_array", screen_height=90)
    game.reset()
    agents = {each["name"]: each for each in trace["agents"]}
    for step in range(len(trace["rewards"]) + 1):
        frame = Image.open(io.BytesIO(read_frame(noughts / "latest.trace", step)))
        assert np.array_equal(frame, game.render())
        if step < len(trace["rewards"]):
            game.step(int(agents[game.agent_selection]["actions"][step]))
    assert (all(game.terminations.values()), trace["ending"]) == (True, "terminal")
    assert {name: sum(each["rewards"]) for name, each in agents.items()} == game.rewards


@slow
def test_training_films_a_game_that_renders_only_text(nim):
    trace = read_trace(nim / "evaluation.trace")
    assert trace["frames"] == len(trace["rewards"]) + 1
    last = Image.open(io.BytesIO(read_frame(nim / "evaluation.trace", trace["frames"] - 1)))
    assert np.abs(np.asarray(last, float) - text_panel("stones: ")).mean() < 1
    assert len(list(nim.glob("gifs/*.gif"))) == 1


@slow
def test_a_person_chooses_a_seat_and_is_asked_again_after_a_typo(noughts, cli, typing):
    typing("plyer_1", "1", "x", "", "9", "4", "4", *map(str, range(9)))
    result = cli("--play", "-crd", noughts, "--episodes", 1, "--json")
    said = result.stderr
    assert "Did you mean 'player_1'?" in said
    assert "You play player_1" in said
    assert all(f"{typo!r} is not on offer" in said for typo in "x94")
    assert "| X |" in said
    score = json.loads(result.stdout)
    (returns,) = score.pop("returns")
    assert score == {"won": 0, "drawn": 0, "lost": 0} | {verdict(returns, "player_1"): 1}
    assert (result.returncode, sum(returns.values())) == (0, 0)


@slow
def test_a_games_own_text_and_names_of_moves_are_used(nim, cli, typing):
    typing(*["ONE"] * 8, "", *["one"] * 8)
    result = cli("--play", "-crd", nim, "--seed", 0)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("You play player_0")  # the only seat with a run to play against
    assert "stones: oooo" in result.stdout
    assert "Legal moves: 0 (one), 1 (two)." in result.stdout
    assert result.stdout.count("Returns: ") == 2


@slow
def test_quitting_and_ctrl_c_are_clean(nim, cli, typing, monkeypatch):
    typing("q")
    assert cli("--play", "-crd", nim).returncode == 0

    def interrupt(question):
        raise KeyboardInterrupt

    monkeypatch.setattr("builtins.input", interrupt)
    result = cli("--play", "-crd", nim)
    assert (result.returncode, result.stderr) == (130, "")


@slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seat player0", "Did you mean 'player_0'"),
        ("--seat player_1", "Only 'player_1' has a network"),
        ("--episodes 0", "must be 1 or more"),
        ("-cp learning_rate=1", "learning_rate, which has no effect"),
        ("-o set", "--output does not go with playing against a run"),
        ("-lvl CartPole-v1", "other agents or spaces"),
    ],
)
def test_what_cannot_be_played_is_refused(nim, cli, flags, message):
    result = cli("--play", "-crd", nim, *flags.split())
    assert (result.returncode, message in result.stderr) == (2, True)


@slow
def test_a_parallel_game_is_not_played_and_without_a_picture_is_filmed_as_numbers(cli):
    preset = small_preset(Signal, policies={"speaker": {"script": "random"}})
    run = coach.train(preset, steps=4, experiment_path="run")
    assert "agents act at once" in cli("--play", "-crd", run.path).stderr
    assert "return.listener" in cli("video", run.path, "-o", "film.gif").stdout
    assert Image.open("film.gif").size == (480, 400)


def test_connect_four_is_drawn_with_the_numbers_of_its_open_columns():
    game = pettingzoo.make("aec", "classic/connect_four-v3")
    game.reset()
    for column in (0, 0, 0, 0, 0, 0, 3, 4):
        game.step(column)
    assert observation_as_text(game.last()[0], range(7), [1, 2, 3, 4, 5, 6]).splitlines() == [
        "  | O . . . . . . |",
        "  | X . . . . . . |",
        "  | O . . . . . . |",
        "  | X . . . . . . |",
        "  | O . . . . . . |",
        "  | X . . X O . . |",
        "  +---------------+",
        "      1 2 3 4 5 6",
    ]


@given(st.lists(st.sampled_from("XO."), min_size=12, max_size=12), st.integers(0, 5))
def test_each_free_square_shows_its_move_and_each_other_its_mark(marks, start):
    squares = np.reshape(marks, (3, 4))
    planes = np.stack([squares == "X", squares == "O"], axis=-1).astype(np.int8)
    moves = range(start, start + 12)
    legal = [move for move, mark in zip(moves, marks, strict=True) if mark == "."]
    rows = observation_as_text(planes, moves, legal).splitlines()[::2]
    drawn = [cell.strip() for row in rows for cell in row.split("|")]
    assert drawn == [str(move) if move in legal else marks[move - start] for move in moves]


def test_any_other_observation_is_listed_without_its_mask():
    seen = {"hand": np.float32([0.5, 2]), "pot": 3, "action_mask": np.ones(2)}
    assert observation_as_text(seen, range(2), [0]) == "hand: [0.5 2. ]\npot: 3"


@pytest.mark.parametrize(
    ("returns", "expected"),
    [((1, -1), "won"), ((-1, 1), "lost"), ((0, 0), "drawn"), ((2, 2), None), ((1, 1, 0), "drawn")],
)
def test_the_verdict_follows_the_returns(returns, expected):
    assert verdict(dict(zip("abc", returns, strict=False)), "a") == expected
