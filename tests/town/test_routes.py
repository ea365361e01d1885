"""Routes in the embedded town: its lights and traffic, and how good and bad drivers score."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st

import coach
from coach.environments.driving import Controls
from coach.environments.driving.autopilot import RouteAutopilot
from coach.environments.driving.cameras import Tag
from coach.environments.driving.route import RouteProgress
from coach.environments.driving.route_map import GOAL, PATH, route_map
from coach.environments.driving.simulator import DrivingSimulator
from coach.environments.driving.world import NOBODY, Light
from coach.environments.town import TownEnv, make_town
from coach.environments.town.car import Car
from coach.environments.town.lights import LAMPS, TURN_STEPS
from coach.errors import InputError
from tests.driving.files import EIGHT, chain_of_roads
from tests.toys import small_preset

ACROSS = {"route": [(40, 98), (140, 98)]}
"""Straight across town1's four-way junction, whose stop line is at 82 + 98j."""
SMALL = {"server_width": 96, "server_height": 48}


def routes(**fields):
    return make_town(task="routes", **{"inputs": ["command"]} | fields)


def last_info(env, seed, driver=None, **options):
    env.reset(seed=seed, options=options)
    while True:
        *_, terminated, truncated, info = env.step((driver or env.autopilot)())
        if terminated or truncated:
            return info


def test_it_is_a_gymnasium_environment_that_starts_at_rest():
    inputs = ["camera", "birdview", "speed", "command"]
    env = gymnasium.make(
        "coach/Town-v0", task="routes", inputs=inputs, depth=True, traffic="regular", **SMALL
    ).unwrapped
    check_env(env)
    observation, info = env.reset(seed=0)
    assert list(observation) == ["observation", "depth", "birdview", "speed", "command"]
    assert env.observation_space["command"] == gymnasium.spaces.Discrete(4)
    assert (observation["speed"], info["offset"], info["route_completion"]) == (0, 0, 0)


def test_the_class_of_the_other_task_refuses_routes():
    with pytest.raises(InputError, match="TownEnv has only the task 'lane'"):
        TownEnv(task="routes")
    with pytest.raises(InputError, match="Did you mean 'town2'"):
        routes(levels=["town1", "twon2"])


@pytest.mark.slow
@pytest.mark.parametrize("level", ["town1", "town2"])
@pytest.mark.parametrize("traffic", ["empty", "regular"])
def test_the_autopilot_arrives_without_infractions(level, traffic):
    env = routes(level=level, traffic=traffic)
    for seed in range(2):
        info = last_info(env, seed)
        assert (info["is_success"], info["driving_score"]) == (True, 100)


@settings(max_examples=8)
@given(offset=st.floats(-3, 3), skew=st.floats(-0.4, 0.4), speed=st.floats(0, 8))
def test_the_autopilot_returns_to_its_route(offset, skew, speed):
    env = routes(rules="nocrash")
    env.reset(seed=0, options={"route": [(20, 98), (75, 98)]})
    env.world.player = Car(complex(20, 98 + offset), np.exp(1j * skew), speed)
    env.step([0, 0])
    for _ in range(45):
        info = env.step(env.autopilot())[-1]
    assert (info["offset"], info["heading_error"]) == pytest.approx((0, 0), abs=0.1)


@pytest.mark.slow
def test_the_autopilot_drives_on_opendrive_maps_and_changes_lane(tmp_path):
    pytest.importorskip("carla")
    assert last_info(routes(level=EIGHT, traffic="regular"), 0)["driving_score"] == 100
    (tmp_path / "wide.xodr").write_text(chain_of_roads([120]))
    info = last_info(routes(level=tmp_path / "wide.xodr"), 0, route=[(5, -5.25), (100, -1.75)])
    assert (info["driving_score"], info["y"]) == pytest.approx((100, -1.75), abs=0.1)


@pytest.mark.slow
def test_a_driver_that_ignores_commands_scores_badly():
    """The other task's autopilot steers: straight on, or else right. It still stops at lights."""
    env = routes()

    def driver():
        return env.autopilot()[0], env.world.town.autopilot.act(env.world.player)[1]

    infos = [last_info(env, seed, driver) for seed in range(8)]
    assert [info["ending"] for info in infos].count("off_route") >= 6
    assert np.mean([info["driving_score"] for info in infos]) < 50


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "most"), [("training", 40), ("leaderboard2", 65)])
def test_a_driver_that_ignores_lights_scores_badly(rules, most):
    env = routes(rules=rules)

    def score(seed):
        env.reset(seed=seed)
        autopilot, progress = RouteAutopilot(env.route, env.world.car), RouteProgress(env.route)

        def driver():
            progress.update(env.scene.car)
            return autopilot.act(env.scene, progress, stops=[])

        return last_info(env, seed, driver)["driving_score"]

    assert np.mean([score(seed) for seed in range(6)]) < most


@pytest.mark.parametrize(("unseen", "traffic"), [("pedestrians", (0, 300)), ("vehicles", "dense")])
def test_a_driver_that_does_not_look_hits_somebody(unseen, traffic):
    env = routes(level="town2")

    def driver():
        env.scene = env.scene._replace(**{unseen: NOBODY})
        return env.autopilot()

    kind = f"{unseen[:-1]}_collisions"
    assert any(last_info(env, seed, driver, traffic=traffic)[kind] for seed in range(3))


def test_one_street_at_a_time_has_green_and_the_small_camera_sees_each_colour():
    env = routes(inputs=["camera"], semantic_segmentation=True, **SMALL)
    env.reset(seed=0, options=ACROSS)
    lines = env.level.stop_lines.positions
    here = np.flatnonzero(abs(lines - (100 + 100j)) < 25)
    own = abs(lines - (82 + 98j)).argmin()
    seen = []
    for step in range(4 * TURN_STEPS):
        lights = env.world.step(Controls()).lights
        assert np.count_nonzero(lights[here] != Light.RED) <= 1
        seen.append(lights[own])
        for x in (60, 78.8) if step % 10 == 0 else ():  # in time to brake, and waiting
            env.world.player = Car(x + 98j, 1 + 0j)
            pictures = env.world.look()
            lamp = pictures["observation"][pictures["semantic_segmentation"] == Tag.TRAFFIC_LIGHT]
            for light, (_, colour) in LAMPS.items():
                pixels = np.count_nonzero(abs(lamp - np.array(colour)).max(axis=1) < 30)
                assert pixels >= 4 if light == lights[own] else pixels == 0
    assert np.bincount(seen).tolist() == [60, 20, 280]


@pytest.mark.slow
def test_other_cars_obey_the_lights_and_spare_the_pedestrians_who_cross():
    env = routes(level="town2", traffic="regular", rules="leaderboard2")
    env.reset(seed=0)
    positions, headings = env.level.stop_lines
    passed = []
    crossed = set()
    for _ in range(800):
        before = (env.scene.vehicles.positions[:, None] - positions) / headings
        env.step([-1, 0])
        cars, people = env.scene.vehicles, env.scene.pedestrians
        after = (cars.positions[:, None] - positions) / headings
        passes = (before.real <= 0) & (after.real > 0) & (abs(after) < 1.5)
        passed += env.scene.lights[passes.any(axis=0)].tolist()
        crossed |= {*np.flatnonzero(env.world.town.ground.from_road(people.positions) < -0.5)}
        seen = (people.positions[:, None] - cars.positions) / cars.headings
        assert not ((abs(seen.real) < 2.2) & (abs(seen.imag) < 0.9)).any()
    assert len(passed) > 15
    assert Light.RED not in passed
    assert len(crossed) > 5


@pytest.mark.parametrize("kind", ["vehicle", "pedestrian", "static"])
def test_a_collision_is_counted_by_what_was_hit(kind):
    env = routes(traffic="regular")
    env.reset(seed=0)
    scenery = env.world.town.scenery
    others = {"vehicle": env.scene.vehicles, "pedestrian": env.scene.pedestrians}.get(kind, NOBODY)
    target = others.positions[0] if others.positions.size else scenery.middles[0]
    env.world.player = Car(complex(target), complex(others.headings[:1].prod()) * np.exp(0.1j))
    _, reward, terminated, _, info = env.step([0, 0])
    assert (terminated, info["ending"], info[f"{kind}_collisions"]) == (True, "collision", 1)
    assert reward == pytest.approx(-1)


def test_an_episode_depends_on_its_seed_alone():
    def episode(env, seed):
        steps = [env.reset(seed=seed)]
        return steps + [env.step(env.autopilot()) for _ in range(60)]

    fields = {"levels": ["town1", "town2"], "weathers": ["WetNoon", "ClearSunset"], **SMALL}
    fresh, used = (routes(inputs=["camera", "birdview"], traffic="dense", **fields) for _ in "ab")
    other = episode(used, 1)
    assert data_equivalence(episode(fresh, 2), again := episode(used, 2), exact=True)
    assert not data_equivalence(other, again)


def test_a_route_seed_fixes_the_route_whatever_the_traffic():
    env = routes()
    env.reset(seed=1, options={"route_seed": 5, "route": "one_turn"})
    route = env.route
    env.reset(seed=2, options={"route_seed": 5, "route": "one_turn", "traffic": "dense"})
    np.testing.assert_array_equal(env.route.points, route.points)
    env.reset(seed=2)
    assert (env.route.turns >= 2, env.conditions.vehicles) == (True, 0)


def test_a_person_at_the_keyboard_is_told_how_to_see_the_route(monkeypatch):
    monkeypatch.delenv("CARLA_ROOT", raising=False)
    parameters = coach.Carla()
    parameters.task = "routes"
    assert "birdview" in DrivingSimulator(parameters).play_notice
    parameters.inputs = ["birdview"]
    assert not DrivingSimulator(parameters).play_notice


def test_the_map_has_north_up():
    env = routes()
    env.reset(seed=0, options={"route": [(102, 30), (102, 160)]})
    picture = route_map(env.level.graph, env.route, [102 + 30j], size=180)  # a pixel a metre
    assert (tuple(picture[24, 90]), tuple(picture[154, 90])) == (GOAL, PATH)
    assert tuple(route_map(env.level.graph, env.route, size=180)[154, 90]) != PATH


@pytest.mark.slow
def test_a_run_on_routes_resumes_exactly(tmp_path, cli, monkeypatch):
    monkeypatch.delenv("CARLA_ROOT", raising=False)
    preset = small_preset("town2", evaluation_episodes=0)
    preset.env = coach.Carla()
    fields = {"task": "routes", "level": "town2", "traffic": "regular", "episode_max_time": 3500}
    fields |= {"inputs": ["birdview", "speed", "command"], "desired_observation_width": 8}
    for name, value in (fields | {"desired_observation_height": 8}).items():
        setattr(preset.env, name, value)
    whole = coach.train(preset, steps=100, experiment_path=tmp_path / "whole")
    coach.train(preset, steps=50, experiment_path=tmp_path / "parts")
    assert cli("--resume", tmp_path / "parts", "--steps", 100).returncode == 0
    assert whole.summary["weights_sha256"] in (tmp_path / "parts/summary.json").read_text()
    assert "info/driving_score" in (whole.path / "episodes.csv").read_text()
