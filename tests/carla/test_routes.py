"""The task of routes, through the real client, against a stand-in."""

import math
from contextlib import ExitStack

import numpy as np
import pytest

import coach
from coach.benchmark.drivers import default_preset
from coach.environments.driving.simulator import DrivingSimulator
from coach.environments.town import make_town
from coach.errors import RunError
from tests.benchmark.files import route_file
from tests.carla.remote import eventually, parameters, stand_in
from tests.carla.stand_in import COLOUR, STEERING_LOCK
from tests.driving.files import ini

pytestmark = pytest.mark.slow

STRAIGHT_ON = {"route": [(-35, -2), (35, -2)]}
LEFT_TURN = {"route": [(-35, -2), (2, 35)]}
NO_CAMERA = ["birdview", "speed", "command"]


@pytest.fixture
def routes(server):
    """Makes environments on `server`, in its town with lights, and closes them."""

    def make(**fields):
        usual = {"task": "routes", "level": "town2", "inputs": NO_CAMERA}
        simulator = DrivingSimulator(parameters(servers=[server.address], **usual | fields))
        return stack.enter_context(simulator.make(0))

    with ExitStack() as stack:
        yield make


def drive(env, act, steps=600):
    """The observation and the info of each step, until the episode ends."""
    seen = []
    for _ in range(steps):
        observation, _, terminated, truncated, info = env.step(act())
        seen.append((observation, info))
        if terminated or truncated:
            break
    return seen


def test_the_car_starts_at_rest_on_the_route_with_the_towns_spaces(server, routes):
    inputs = ["camera", *NO_CAMERA]
    env = routes(inputs=inputs)
    town = make_town(parameters(task="routes", inputs=inputs))
    assert list(env.observation_space.items()) == list(town.observation_space.items())
    for _ in range(2):  # spawned, and then moved while it drives
        observation, info = env.reset(seed=0, options={"route": [(2, 20), (2, 45)]})
        assert observation in env.observation_space
        assert tuple(observation["observation"][5, 5]) == COLOUR
        assert [info[key] for key in ("x", "y", "heading", "speed")] == pytest.approx(
            [2, 20, math.pi / 2, 0], abs=0.6
        )
        drive(env, lambda: [1, 0], steps=5)
    assert info.keys() == town.reset(seed=0)[1].keys()
    assert (env.world.car.length, env.world.car.steering_lock) == pytest.approx(
        (4.4, math.radians(STEERING_LOCK))
    )
    env.step([-0.5, 0.25])
    assert server.actors("vehicle")[0]["control"] == [0, 0.25, 0.5]
    assert server.report()["settings"][:2] == [True, False]


def test_the_autopilot_waits_at_the_red_light_and_turns_with_nothing_rendered(server, routes):
    env = routes()
    env.reset(seed=0, options=LEFT_TURN)
    assert server.report()["settings"][:2] == [True, True] and not server.actors("sensor.camera")
    lines = env.level.stop_lines
    assert sorted(np.abs(lines.positions)) == pytest.approx([10.5] * 4, abs=0.4)  # the junction's
    assert ((lines.positions / lines.headings).real < 0).all()
    seen = drive(env, env.autopilot)
    observation, waiting = seen[90]  # its light is the third, and green from step 120
    assert waiting["speed"] == 0 and -15 < waiting["x"] < -12
    assert (observation["birdview"][..., 4].max(), observation["command"]) == (255, 1)
    last = seen[-1][1]
    assert (last["is_success"], last["driving_score"], last["red_lights"]) == (True, 100, 0)


@pytest.mark.parametrize(("colour", "count"), [("red", 1), ("yellow", 0), ("off", 0)])
def test_only_a_red_light_is_an_infraction(colour, count, server, routes):
    env = routes(rules="nocrash")
    server.misbehave(lights=colour)
    env.reset(seed=0, options=STRAIGHT_ON)
    assert drive(env, lambda: [0.5, 0])[-1][1]["red_lights"] == count


def test_walkers_are_seen_and_collisions_are_told_apart(server, routes):
    def counts_after(change):
        env.reset(seed=0, options={"route": [(20, -2), (48, -2)], "traffic": (0, 2)})
        car = server.actors("vehicle")[0]
        change(car)
        infos = []
        eventually(lambda: infos.append(env.step([0, 0])[4]) or infos[-1]["collision"], 0.3)
        server.misbehave()
        kinds = ("pedestrian", "vehicle", "static")
        return [infos[-1][f"{kind}_collisions"] for kind in kinds]

    def onto_a_walker(car):
        walkers = server.actors("walker")
        places = [complex(x, -y) for (x, y, _), _ in (each["transform"] for each in walkers)]
        assert env.scene.pedestrians.positions == pytest.approx(places, abs=0.3)
        assert env.scene.pedestrians.sizes.tolist() == [0.5 + 0.5j] * 2
        server.call("set_actor_transform", car["id"], walkers[0]["transform"])

    def another_car(car):
        server.call("spawn_actor", [0, "vehicle.audi.tt", []], car["transform"])

    env = routes(rules="corl2017")
    assert counts_after(onto_a_walker) == [1, 0, 0]
    assert counts_after(lambda car: server.misbehave(touching="static.pole")) == [0, 0, 1]
    assert counts_after(lambda car: server.misbehave(touching="static.sidewalk")) == [0, 0, 0]
    assert counts_after(another_car) == [0, 1, 0]


def test_each_episode_draws_its_town_and_weather_and_closing_restores_the_server(server, routes):
    before = server.report()
    env = routes(level="town1", levels=["town1", "town2"], weathers=["HardRainNoon", "Default"])
    drawn, towns = set(), []
    for seed in range(7):
        env.reset(seed=seed, options=STRAIGHT_ON)
        report = server.report()
        towns.append(report["map"])
        drawn.add((env.level_name, report["map"], len(env.scene.lights)))
        drawn.add((env.conditions.weather, report["weather"][1]))  # the rain
        assert len(report["actors"]) == 2
    expected = {
        ("town1", "Town01", 0),
        ("town2", "Town02", 4),
        ("HardRainNoon", 100),
        ("Default", 5),
    }
    assert drawn == expected
    changes = sum(map(str.__ne__, towns, towns[1:]))
    env.close()
    after = server.report()
    assert after["calls"]["load_new_episode"] == 1 + changes < len(towns)
    assert all(after[key] == before[key] for key in ("actors", "settings", "weather"))


def test_a_server_that_dies_is_an_error(server, routes, tmp_path):
    env = routes(config=ini(tmp_path, Server="ServerTimeOut=1500"))
    env.reset(seed=0, options=STRAIGHT_ON)
    server.process.kill()
    server.process.wait()
    with pytest.raises(RunError, match=f"{server.address} failed: time-out"):
        env.step([1, 0])


def test_a_benchmark_is_driven_on_two_servers(server, tmp_path):
    path = route_file(tmp_path, ("Town02", (-35, 2), (2, -35)), ("Town01", (-35, 2), (35, 2)))
    with stand_in() as second:
        preset = default_preset()
        preset.env.servers = [server.address, second.address]
        report = coach.drive("autopilot", path, tasks="empty", workers=2, preset=preset)
        states = [each.report() for each in (server, second)]
    assert [(state["map"], state["actors"]) for state in states] == [("Town02", []), ("Town01", [])]
    assert (report.simulator, report.total.episodes, report.total.success) == ("CARLA", 2, 100)
