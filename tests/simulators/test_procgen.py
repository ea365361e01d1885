import re

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from coach.environments.procgen import GAMES, ProcgenSimulator
from coach.errors import InputError
from coach.parameters import Procgen

pytest.importorskip("envpool", reason="needs the procgen extra")

pytestmark = pytest.mark.slow  # each game builds its levels


@pytest.fixture(autouse=True, scope="module")
def qt():
    try:
        ProcgenSimulator(Procgen()).make(0)
    except InputError as error:
        pytest.skip(str(error))


def test_it_passes_the_environment_checker(make):
    check_env(make(Procgen, "miner"), skip_render_check=True)


@pytest.mark.parametrize("game", GAMES)
def test_a_game_plays_in_colour_in_each_of_its_modes(make, play, game):
    for mode in ("easy", "hard", *GAMES[game]):
        env = make(Procgen, game.title(), distribution_mode=mode)
        assert play(env, seed=0, steps=10) == play(env, seed=0, steps=10)
    frame, _ = env.reset()
    assert frame in env.observation_space and (frame[..., 0] != frame[..., 2]).any()


def test_the_games_and_modes_are_those_of_envpool():
    import envpool.procgen.registration as theirs

    assert {game: {"easy", "hard", *more} for game, more in GAMES.items()} == {
        game: {theirs.distribution[mode].lower() for mode in modes}
        for game, _, modes in theirs.procgen_game_config
    }


@pytest.mark.parametrize(
    "option",
    [
        {"distribution_mode": "hard"},
        {"center_agent": False},
        {"paint_vel_info": True},
        {"use_generated_assets": True},
        {"use_backgrounds": False},
        {"use_monochrome_assets": True},
        {"restrict_themes": True},
    ],
    ids=str,
)
def test_an_option_changes_the_picture(make, play, option):
    assert play(make(Procgen, "climber", **option), 0, 1) != play(make(Procgen, "climber"), 0, 1)


def test_levels_come_from_the_given_range(simulator):
    batch = simulator(Procgen, "maze", num_levels=3, start_level=100).make_batch(32, seed=0)
    assert set(batch.reset()[1]["level_seed"]) == {100, 101, 102}


def test_sequential_levels_go_on_after_the_goal(simulator):
    built = simulator(Procgen, "maze", use_sequential_levels=True)
    assert built.make_batch(4, seed=0) is None
    env = built.make(0)
    env.action_space.seed(0)
    level, reward = env.reset(seed=0)[1]["level_seed"], 0
    while not reward:
        frame, reward, terminated, truncated, info = env.step(env.action_space.sample())
        if truncated:
            level = env.reset()[1]["level_seed"]
    assert (terminated, truncated, info["level_seed"]) == (False, False, level + 997)
    only_that_level = simulator(Procgen, "maze", num_levels=1, start_level=level + 997)
    np.testing.assert_array_equal(frame, only_that_level.make(0).reset()[0])


def test_a_batch_restarts_in_the_ending_step_and_keeps_the_last_frame(simulator):
    built = simulator(Procgen, "maze")
    batch, single = built.make_batch(3, seed=4), built.make(0)
    assert batch.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    # A batch's first game is the single game of the same seed.
    np.testing.assert_array_equal(batch.reset()[0][0], single.reset(seed=4)[0])
    batch.action_space.seed(0)
    endings = set()
    while len(endings) < 2:
        actions = batch.action_space.sample()
        frames, rewards, terminated, truncated, info = batch.step(actions)
        frame, *outcome, _ = single.step(actions[0])
        assert [rewards[0], terminated[0], truncated[0]] == outcome
        if terminated[0] or truncated[0]:
            endings.add((terminated[0], truncated[0]))
            np.testing.assert_array_equal(info["_final_obs"], terminated | truncated)
            np.testing.assert_array_equal(info["final_obs"][0], frame)
            frame, _ = single.reset()
        np.testing.assert_array_equal(frames[0], frame)
    assert endings == {(True, False), (False, True)}


def test_batches_with_close_seeds_share_no_level(simulator):
    def levels(seed):
        return set(simulator(Procgen, "miner").make_batch(8, seed).reset()[1]["level_seed"])

    assert levels(0) == levels(0)
    assert len(levels(0) | levels(1) | levels(2**63 - 1)) == 24


@pytest.mark.parametrize(
    ("level", "fields", "message"),
    [
        ("minor", {}, "Did you mean 'miner'"),
        ("miner", {"distribution_mode": "extreme"}, "one of easy, hard, memory"),
        ("miner", {"arguments": {"num_levels": 5}}, "set env.num_levels"),
        ("miner", {"arguments": {"colour": True}}, "does not take"),
    ],
)
def test_a_mistake_is_explained(simulator, level, fields, message):
    with pytest.raises(InputError, match=re.escape(message)):
        simulator(Procgen, level, **fields)
