import contextlib
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import vizdoom
from gymnasium.utils.env_checker import check_env
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coach.environments.doom import DoomSimulator
from coach.environments.doom_scenario import SHIPPED, Scenario, shipped_names
from coach.errors import InputError, RunError
from coach.parameters import Doom

NOOP, ATTACK = 0, 3
OWN = """doom_scenario_path = basic.wad
# Café rules: a short episode.
living_reward = -2
episode_timeout = 40
available_buttons =
{
    MOVE_LEFT
    ATTACK
}
available_game_variables = { AMMO2 HEALTH }
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks into /dev/shm")

pytestmark = pytest.mark.slow  # each game starts an engine


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def engine_of(process):
    (engine,) = (child for child in process.children() if child.name() == "vizdoom")
    return engine


def files_of(engine):
    command = engine.cmdline()
    instance = command[command.index("+viz_instance_id") + 1]
    return [Path(engine.cwd()), *Path("/dev/shm").glob(f"ViZDoom*{instance}")]


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_it_passes_the_environment_checker(make):
    check_env(make(Doom, "basic"), skip_render_check=True)


@pytest.mark.parametrize("name", sorted(set(shipped_names()) - {"doom", "doom2"}))
def test_a_shipped_scenario_plays_and_repeats_from_a_seed(make, play, name):
    env = make(Doom, name.upper())
    first = play(env, seed=0, steps=20)
    play(env, seed=1, steps=13)
    assert play(env, seed=0, steps=20) == first
    assert env.reset()[0].shape == (120, 160, 3)


def test_coachs_alias_and_actions(make):
    env = make(Doom, "defend")
    assert env.game.get_doom_scenario_path().endswith("defend_the_center.wad")
    assert env.get_action_meanings() == ["NOOP", "TURN_LEFT", "TURN_RIGHT", "ATTACK"]


def test_game_variables_are_measurements(make):
    env = make(Doom, "basic")
    assert env.reset(seed=0)[1]["measurements"] == [50]
    assert env.step(NOOP)[4]["measurements"] == [50]
    assert [env.step(ATTACK)[4]["measurements"] for _ in range(2)][-1] == [49]


@pytest.mark.parametrize(("frame_skip", "steps"), [(4, 75), (7, 43)])
def test_a_time_out_truncates_at_the_scenarios_tic_with_the_true_frame(make, frame_skip, steps):
    limited = make(Doom, "basic", frame_skip=frame_skip)
    endless = make(Doom, "basic", frame_skip=1, arguments={"episode_timeout": 0})
    actions = [1 + step // 5 % 2 for step in range(steps)]  # from side to side, so frames differ
    limited.reset(seed=0)
    endless.reset(seed=0)
    results = [limited.step(action) for action in actions]
    frames = [endless.step(action)[0] for action in np.repeat(actions, frame_skip)[:300]]

    assert [result[2:4] for result in results] == [(False, False)] * (steps - 1) + [(False, True)]
    assert sum(result[1] for result in results) == -300
    np.testing.assert_array_equal(results[-1][0], frames[-1])
    assert (results[-1][0] != results[-2][0]).any()


def test_death_terminates_with_a_real_picture(make):
    env = make(Doom, "health_gathering")
    env.reset(seed=0)
    terminated = truncated = False
    while not (terminated or truncated):
        frame, _, terminated, truncated, info = env.step(NOOP)
    assert (terminated, truncated) == (True, False)
    assert frame.any() and info["measurements"][0] <= 0


def test_arguments_change_the_scenario(make):
    arguments = {
        "screen_resolution": vizdoom.ScreenResolution.RES_320X240,
        "available_buttons": ["ATTACK"],
        "livingReward": 0.5,
        "render_hud": True,
    }
    env = make(Doom, "basic", arguments=arguments)
    assert (env.reset()[0].shape, env.action_space.n) == ((240, 320, 3), 2)
    assert env.step(NOOP)[1] == 2


def test_a_users_file_finds_its_wad_beside_it(make, play, tmp_path):
    folder = tmp_path / "my maps"
    (folder / "wads").mkdir(parents=True)
    shutil.copy(SHIPPED / "basic.wad", folder / "wads" / "room.wad")
    (folder / "Mine.CFG").write_text(OWN.replace("basic.wad", r'"wads\ROOM.WAD"'), "utf-8")
    trace = play(make(Doom, "my maps/Mine.CFG"), seed=0, steps=99)
    assert trace[1][1] == -8 and len(trace) <= 1 + 10


@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", " \t\n", "\n\n", "  # why\n"]),
    case=st.sampled_from([str, str.upper, str.lower, str.title]),
    equals=st.sampled_from([" = ", "=", "\t=\t"]),
)
def test_a_users_file_reads_the_same_however_it_is_saved(encoding, newline, case, equals):
    text = case(OWN).replace(" = ", equals).replace("\n", newline)
    Path("mine.cfg").write_bytes(text.encode(encoding))
    game = Scenario("mine.cfg", {}).configure()
    assert Path(game.get_doom_scenario_path()) == SHIPPED / "basic.wad"
    assert (game.get_living_reward(), game.get_episode_timeout()) == (-2, 40)
    assert [button.name for button in game.get_available_buttons()] == ["MOVE_LEFT", "ATTACK"]
    assert game.get_available_game_variables_size() == 2


def test_a_setting_that_coach_overrides_is_announced(simulator):
    Path("mine.cfg").write_text(OWN + "render_hud = true\nmode = player", "utf-8")
    assert "its own render_hud, not" in simulator(Doom, "mine.cfg").notice
    assert not simulator(Doom, "mine.cfg", arguments={"render_hud": True}).notice
    assert not simulator(Doom, "basic").notice


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("living_reward", "living_rewrd", "Did you mean 'living_reward'"),
        ("-2", "-2,5", "line 3: ViZDoom does not accept `living_reward = -2,5`"),
        ("= -2", "=", "line 3: living_reward has no value"),
        ("timeout =", "timeout", "line 4: expected `key = value`"),
        ("ATTACK\n}", "ATTACK", "line 5: expected"),
        ("ATTACK", "ATACK", "Did you mean 'ATTACK'"),
        ("MOVE_LEFT\n    ATTACK", "", "no button"),
        ("basic.wad", "basik.wad", "Did you mean 'basic.wad'"),
        ("basic.wad", "mine.cfg", "is not a WAD file"),
        ("basic.wad", "cut.wad", "damaged or cut short"),
        ("living_reward = -2", "doom_map = map77", "no map 'map77'. Set doom_map to one of map01"),
    ],
)
def test_a_mistake_in_a_users_file_is_explained(simulator, old, new, message):
    Path("cut.wad").write_bytes((SHIPPED / "basic.wad").read_bytes()[:200])
    Path("mine.cfg").write_text(OWN.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=re.escape(message)):
        simulator(Doom, "mine.cfg")


@pytest.mark.parametrize(
    ("level", "arguments", "message"),
    [
        ("take_covr", {}, "Did you mean 'take_cover'"),
        ("missing.cfg", {}, "There is no file missing.cfg"),
        ("doom2", {}, "freedoom2"),
        (str(SHIPPED / "basic.wad"), {}, "is a WAD"),
        ("basic", {"episode_timout": 5}, "Did you mean 'episode_timeout'"),
        ("basic", {"mode": "ASYNC_PLAYER"}, "cannot set mode"),
    ],
)
def test_a_bad_level_or_argument_is_explained(simulator, level, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        simulator(Doom, level, arguments=arguments)


@on_linux
def test_ctrl_c_spares_the_engine_and_closing_leaves_nothing(make, tmp_path):
    before = set(psutil.Process().children())
    env = make(Doom, "basic")
    env.reset()
    engine = engine_of(psutil.Process())
    files = files_of(engine)
    engine.send_signal(signal.SIGINT)
    for _ in range(50):
        env.step(NOOP)
    env.close()
    assert len(files) == 4 and not any(file.exists() for file in files)
    assert set(psutil.Process().children()) <= before
    assert Path.cwd() == tmp_path and not any(tmp_path.iterdir())


@on_linux
def test_a_dead_engine_is_an_error_and_a_reset_starts_another(make):
    env = make(Doom, "basic")
    env.reset()
    engine = engine_of(psutil.Process())
    files = files_of(engine)
    engine.kill()
    with pytest.raises(RunError, match="engine stopped"):
        env.step(NOOP)
    assert not any(file.exists() for file in files)
    assert env.reset()[0].any()


@on_linux
def test_the_engine_does_not_outlive_a_killed_owner():
    code = """
from coach.environments.doom import DoomSimulator
from coach.parameters import Doom
env = DoomSimulator(Doom()).make(0)
env.reset()
input("ready\\n")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as owner:
        owner.stdout.readline()
        engine = engine_of(psutil.Process(owner.pid))
        files = files_of(engine)
        owner.kill()
    for _ in range(600):
        if is_gone(engine) and not any(file.exists() for file in files):
            return
        time.sleep(0.05)
    engine.kill()
    pytest.fail("The engine or its files were left behind.")


def test_a_scenarios_wad_is_named_for_a_cluster(in_tmp):
    shutil.copy(Path(vizdoom.scenarios_path, "basic.wad"), "mine.wad")
    Path("mine.cfg").write_text("doom_scenario_path = mine.wad\navailable_buttons = { ATTACK }")
    parameters = Doom()
    parameters.level = "mine.cfg"
    assert in_tmp / "mine.wad" in DoomSimulator(parameters).files
