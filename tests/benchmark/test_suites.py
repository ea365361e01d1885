"""Which trials a suite has, and how a route file's towns find their roads. Nothing is driven."""

import shutil

import pytest

from coach import Carla, RouteResult
from coach.benchmark.suite import SuiteChoice, load_suite
from coach.errors import InputError
from tests.benchmark.files import ROUTES_1, ROUTES_2, route_file
from tests.driving.files import EIGHT

ACROSS = (-40, 2), (40, 2)
"""The junction of the figure of eight."""


def suite(name, servers=(), **narrowing):
    parameters = Carla()
    parameters.servers = list(servers)
    return load_suite(SuiteChoice(str(name), **narrowing), parameters)


@pytest.fixture
def needs_carla():
    pytest.importorskip("carla")


@pytest.fixture
def a_server(needs_carla):
    """An address that nothing connects to, since a suite is made without its simulator."""
    return ["127.0.0.1:1"]


@pytest.mark.parametrize(
    ("name", "tasks", "test_weathers"),
    [
        ("corl2017", 4, {"WetCloudyNoon", "SoftRainSunset"}),
        ("NoCrash", 3, {"WetSunset", "SoftRainSunset"}),
    ],
)
def test_a_whole_benchmark_has_25_routes_for_each_town_task_and_weather(name, tasks, test_weathers):
    trials = suite(name).trials
    assert len(trials) == 2 * tasks * 6 * 25
    assert {trial.weather for trial in trials if trial.weather_set == "test"} == test_weathers


def test_narrowing_leaves_each_trial_as_it_was_and_the_seed_leaves_its_route():
    narrowing = {"levels": ("Town02",), "tasks": ("dense",), "weathers": ("test",), "routes": 2}
    few = suite("nocrash", **narrowing).trials
    every = suite("nocrash").trials
    assert len(few) == 4 and all(trial in every for trial in few)
    for first, second in zip(few, suite("nocrash", seed=1, **narrowing).trials, strict=True):
        assert first.seed != second.seed and first.options == second.options


def test_a_server_gets_the_benchmarks_own_traffic_in_its_two_towns(a_server):
    narrowing = {"levels": ("town2", "Town05"), "weathers": ("1",), "routes": 1}
    traffic = [trial.options["traffic"] for trial in suite("nocrash", a_server, **narrowing).trials]
    assert traffic == ["empty", (15, 50), (70, 150), "empty", "regular", "dense"]


def test_rates_are_over_the_completed_kilometres_by_the_chosen_rules():
    kinds = suite("nocrash").rates_per_km([])
    results = [
        RouteResult(*"abcde", False, "", share, 0, dict.fromkeys(kinds, count), 0, 1000, 0)
        for share, count in ((50, 1), (100, 2))
    ]
    assert suite("nocrash").rates_per_km(results)["red_lights"] == pytest.approx(3 / 1.5)
    assert suite("nocrash", rules="1.0").rates_per_km(results)["red_lights"] == pytest.approx(2 + 2)


@pytest.mark.parametrize(
    ("name", "narrowing", "message"),
    [
        ("nocrahs", {}, "Did you mean 'nocrash'"),
        ("missing.xml", {}, "missing.xml, which does not exist"),
        ("nocrash", {"tasks": ("straight",)}, "It has empty, regular, dense"),
        ("corl2017", {"weathers": ("ClearNon",)}, "Did you mean 'ClearNoon'"),
        ("corl2017", {"weathers": ("15",)}, "an id from 1 to 14"),
        ("nocrash", {"levels": ("town3",)}, "embedded town has no level 'town3'"),
        ("nocrash", {"routes": 0}, "from 1 to 10,000"),
        ("nocrash", {"rules": "3"}, "one of 1.0, 2.0, 2.1"),
        ("nocrash", {"maps": "."}, "is for a route file"),
        (ROUTES_2, {"maps": "nowhere"}, "which is no folder"),
        (ROUTES_2, {"levels": ("town1",)}, "no route in town1. Its towns are Eight"),
        (ROUTES_2, {}, "need that town's roads, as Eight.xodr. Put that file beside"),
    ],
)
def test_a_bad_choice_is_refused(name, narrowing, message):
    with pytest.raises(InputError, match=message):
        suite(name, **narrowing)


def test_a_file_gives_the_rules_the_weather_and_the_scenarios_of_the_chosen_routes(a_server):
    old, new = suite(ROUTES_1, a_server), suite(ROUTES_2, a_server)
    assert (old.rules, old.trials[0].options["rules"]) == ("1.0", "leaderboard1")
    assert (new.rules, new.trials[0].options["rules"]) == ("2.1", "leaderboard2")
    assert [trial.options["weather"] for trial in old.trials] == ["ClearNoon", "HardRainSunset"]
    assert "JSON file apart" in old.notes[0]
    assert new.unstaged_scenarios == {"Accident": 1, "ControlLoss": 2}
    first = suite(ROUTES_2, a_server, routes=1, weathers=("8",))
    assert first.unstaged_scenarios == {"Accident": 1, "ControlLoss": 1}
    assert [trial.options["weather"] for trial in first.trials] == ["ClearSunset"]


def test_town01_is_a_servers_map_or_a_file_but_never_the_embedded_town1(a_server, tmp_path):
    def level(*arguments, **narrowing):
        return suite(*arguments, **narrowing).trials[0].options["level"]

    path = route_file(tmp_path, ("Town01", *ACROSS))
    with pytest.raises(InputError, match=r"Town01\.xodr"):
        level(path)
    (maps := tmp_path / "maps").mkdir()
    elsewhere = str(shutil.copy(EIGHT, maps / "town01.xodr"))
    assert level(path, maps=str(maps)) == level(path, levels=(elsewhere,)) == elsewhere
    beside = str(shutil.copy(EIGHT, tmp_path / "Town01.xodr"))
    assert (level(path), level(path, a_server)) == (beside, "Town01")
    assert level(route_file(tmp_path, ("maps/town01.xodr", *ACROSS)), a_server) == elsewhere


def test_a_route_off_the_roads_is_refused_before_any_is_driven(tmp_path):
    on_a_street = ("town1", (20, 2), (80, 2))
    assert len(suite(route_file(tmp_path, on_a_street)).trials) == 1
    with pytest.raises(InputError, match=r"Route 1 of town1: .*\(900, -7\).* negative of its y"):
        suite(route_file(tmp_path, on_a_street, ("town1", (20, 2), (900, 7))))
