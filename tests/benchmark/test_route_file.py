import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.carla.client import import_client
from coach.environments.suites import route_file as reader
from coach.environments.suites.route_file import read_route_file
from coach.errors import InputError
from tests.benchmark.files import ROUTES_1, ROUTES_2, route_file


def test_the_format_of_1_0_has_headings_and_one_weather():
    file = read_route_file(ROUTES_1)
    straight, left = file.routes
    assert (file.version, left.id, left.town) == ("1.0", "1", "Eight")
    assert left.key_points == (-40 - 2j, 2 + 40j)
    assert left.headings == pytest.approx((1, 1j))  # east, and north
    assert (straight.weather, left.weather) == (None, "HardRainSunset")


def test_the_format_of_2_x_has_scenarios_and_its_first_weather_counts():
    file = read_route_file(ROUTES_2)
    straight, left = file.routes
    assert (file.version, left.key_points, left.headings) == (
        "2.1",
        (-40 - 2j, 2 + 40j),
        (None,) * 2,
    )
    assert (straight.weather, straight.scenarios) == ("CloudyNoon", ("ControlLoss", "Accident"))


def test_each_of_carlas_named_weathers_is_recognized(tmp_path):
    pytest.importorskip("carla")
    import_client()
    import carla

    for name in (name for pair in reader.SKIES for name in pair):
        values = getattr(carla.WeatherParameters, name)
        keys = (*reader.WEATHER_ATTRIBUTES, "sun_altitude_angle")
        weather = " ".join(f'{key}="{getattr(values, key)}"' for key in keys)
        text = ROUTES_1.read_text().replace("<waypoint", f"<weather {weather}/><waypoint", 1)
        (path := tmp_path / "routes.xml").write_text(text)
        assert read_route_file(path).routes[0].weather == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_as_windows_saves_it(encoding, tmp_path):
    text = "\n" + ROUTES_1.read_text().replace("Eight", "Münster")
    (path := tmp_path / "routes.xml").write_text(text, encoding, newline="\r\n")
    assert read_route_file(path).routes[1].town == "Münster"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</routes>", "", "no element found: line 33"),
        ("routes>", "OpenDRIVE>", "holds <OpenDRIVE>, and not <routes>. Give a map as a level"),
        ("<routes>", '<!DOCTYPE r [<!ENTITY a "b">]><routes>', "declares XML entities"),
        ("<routes>", '<!DOCTYPE r [<!ATTLIST a b CDATA "c">]><routes>', "or default values"),
        (' id="left"', "", "<route> number 2 has no id"),
        ('"left"', '"straight"', "two routes in Eight have the id 'straight'"),
        ('"left"', '"a&#10;b"', "printable characters"),
        (' town="Eight"', "", "route straight has no town"),
        ('<position x="40.0" y="2.0" z="0.0"/>', "", "route straight needs 2 to 10,000 key points"),
        ('y="-40.0"', 'y="-40,0"', "key point 2 of route left needs a number .* not '-40,0'"),
        ('y="-40.0"', 'y="nan"', "not 'nan'"),
        ('y="-40.0"', 'y="1e9"', "at most 1,000,000"),
        ('y="-40.0"', "", "key point 2 of route left has no y"),
        ('cloudiness="70"', 'cloudiness="some"', "the weather of route straight needs a number"),
        (' type="Accident"', "", "a scenario of route straight has no type"),
        ("<scenarios>", '<waypoint x="0" y="0"/><scenarios>', "mixes the <waypoint> of 1.0"),
    ],
)
def test_a_fault_is_named_with_its_place(old, new, message, tmp_path):
    (path := tmp_path / "routes.xml").write_text(ROUTES_2.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"routes.xml cannot serve as a route file: .*{message}"):
        read_route_file(path)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_BYTES", "The most is 1"), ("MAX_ROUTES", "has 2 <route>"), ("MAX_KEY_POINTS", "has 2")],
)
def test_the_limits_hold(limit, message, monkeypatch):
    monkeypatch.setattr(reader, limit, 1)
    with pytest.raises(InputError, match=message):
        read_route_file(ROUTES_2)


def test_deep_nesting_does_no_harm(tmp_path):
    nest = "<a>" * 50_000 + "</a>" * 50_000
    text = ROUTES_2.read_text().replace("<routes>", f"<routes>{nest}")
    (path := tmp_path / "routes.xml").write_text(text)
    assert read_route_file(path) == read_route_file(ROUTES_2)


def test_a_long_namespace_is_not_copied_for_each_element(tmp_path):
    elements = "".join(f"<a{number}/>" for number in range(500))
    text = ROUTES_2.read_text().replace("<routes>", f'<routes xmlns="{"n" * 100_000}">{elements}')
    (path := tmp_path / "routes.xml").write_text(text)
    expected = read_route_file(ROUTES_2)
    tracemalloc.start()
    try:
        assert read_route_file(path) == expected
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


metres = st.floats(-1e6, 1e6)


@settings(max_examples=25)
@given(st.lists(st.tuples(metres, metres), min_size=2, max_size=5))
def test_any_points_come_back_with_y_mirrored(tmp_path_factory, points):
    (route,) = read_route_file(route_file(tmp_path_factory.getbasetemp(), ("A", *points))).routes
    assert [(point.real, -point.imag) for point in route.key_points] == points


@settings(max_examples=100)
@given(st.integers(0, 1000), st.integers(0, 30), st.binary(max_size=4))
def test_a_damaged_file_is_refused_or_has_drivable_routes(tmp_path_factory, start, cut, junk):
    content = ROUTES_2.read_bytes()
    path = tmp_path_factory.getbasetemp() / "damaged.xml"
    path.write_bytes(content[:start] + junk + content[start + cut :])
    with suppress(InputError):
        assert all(
            route.town and len(route.key_points) > 1 for route in read_route_file(path).routes
        )


def test_the_earliest_files_say_map_for_town(tmp_path):
    (path := tmp_path / "routes.xml").write_text(ROUTES_1.read_text().replace("town=", "map="))
    assert read_route_file(path) == read_route_file(ROUTES_1)
