"""Which action the held keys mean."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pygame import K_1, K_DOWN, K_LEFT, K_RIGHT, K_SPACE, K_UP, K_a, K_d, K_e, K_q, K_w, K_x

from coach import Atari, Doom, InputError, Procgen
from coach.human.key_map import KeyMap
from coach.workers.env_groups import find_simulator
from tests.toys import Doors, Spaces


def meanings(parameters, level, *chords):
    parameters.level = level
    with closing(find_simulator(parameters).make(0)) as env:
        keys, names = KeyMap(env), env.get_action_meanings()
        assert sorted(env.get_keys_to_action().values()) == list(range(env.action_space.n))
        return [names[keys.action(chord)] for chord in chords]


@pytest.mark.slow
def test_the_town_has_nine_actions_and_brakes_in_a_turn():
    env = gymnasium.make("coach/Town-v0", allow_braking=True, server_width=8, server_height=8)
    keys = KeyMap(env)
    pedals, wheel = [[], [K_UP], [K_DOWN]], [[], [K_a], [K_RIGHT]]
    actions = [keys.action(turn + pedal).tolist() for pedal in pedals for turn in wheel]
    assert actions == [[pedal, turn] for pedal in (0, 1, -0.5) for turn in (0, -0.5, 0.5)]

    def speed_after(held):
        env.reset(seed=0)
        return env.step(keys.action(held))[-1]["measurements"][0]

    assert speed_after([K_DOWN, K_LEFT]) < speed_after([K_LEFT]) - 1


def test_atari():
    chords = [], [K_x], [K_UP, K_SPACE, K_a], [K_LEFT, K_RIGHT], [K_RIGHT, K_LEFT]
    assert meanings(Atari(), "seaquest", *chords) == ["NOOP", "NOOP", "UPLEFTFIRE", "RIGHT", "LEFT"]


def test_doom_steps_sideways_with_the_arrows_unless_they_turn():
    chords = [], [K_LEFT], [K_d], [K_LEFT, K_SPACE]
    assert meanings(Doom(), "basic", *chords) == ["NOOP", "MOVE_LEFT", "MOVE_RIGHT", "ATTACK"]
    chords = [K_LEFT], [K_q], [K_e], [K_w]
    expected = ["TURN_LEFT", "MOVE_LEFT", "MOVE_RIGHT", "MOVE_FORWARD"]
    assert meanings(Doom(), "deathmatch", *chords) == expected


@pytest.mark.slow
def test_procgen():
    pytest.importorskip("envpool")
    chords = [], [K_UP, K_RIGHT], [K_UP, K_RIGHT, K_SPACE]
    assert meanings(Procgen(), "bigfish", *chords) == ["NOOP", "UPRIGHT", "button D"]


def test_gymnasiums_own_keys_with_their_old_codes():
    keys = KeyMap(gymnasium.make("MountainCar-v0"))
    chords = [], [K_LEFT], [K_d], [K_LEFT, K_RIGHT]
    assert [keys.action(chord) for chord in chords] == [1, 0, 2, 1]


def test_other_discrete_spaces_wait_for_a_legal_key():
    keys = KeyMap(Doors())
    assert [keys.action(chord) for chord in ([], [K_1], [K_LEFT], [K_UP])] == [None, 2, 1, 4]
    assert keys.action([K_UP], [1, 1, 0, 0]) is None
    assert keys.action([K_1, K_UP], [1, 1, 0, 0]) == 2


def test_a_box_has_a_pair_of_keys_for_each_number():
    space = spaces.Box(np.float32([-2, 1, -np.inf]), np.float32([2, 3, np.inf]))
    keys = KeyMap(Spaces(space, space))
    assert keys.action([]).tolist() == [0, 1, 0]
    assert keys.action([K_LEFT, K_UP, K_1]).tolist() == [-2, 3, 1]
    assert space.contains(keys.action([K_RIGHT, K_DOWN, K_q]))
    names = {K_UP: "up", K_w: "w"}
    assert ["up,", "w", "action[1]", "=", "3"] in map(
        str.split, keys.lines(lambda key: names.get(key, "?"))
    )


@pytest.mark.parametrize("space", [spaces.Discrete(37), spaces.MultiDiscrete([2, 2])], ids=str)
def test_a_space_without_keys_says_how_to_give_it_some(space):
    with pytest.raises(InputError, match="get_keys_to_action"):
        KeyMap(Spaces(space, space))
