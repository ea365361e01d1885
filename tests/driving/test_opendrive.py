import sys
from pathlib import Path

import numpy as np
import pytest

from coach.environments.driving import opendrive
from coach.environments.driving.lanes import LaneGraph
from coach.environments.driving.opendrive import read_opendrive
from coach.environments.town import TownEnv
from coach.errors import InputError
from tests.driving.files import EIGHT, ini

pytest.importorskip("carla")
pytestmark = pytest.mark.slow  # each file is parsed in a new process


def one_road(folder, length=150, shape="<line/>", lane="driving", before=""):
    """A single lane that runs east, to a dead end."""
    path = folder / "road.xodr"
    path.write_text(
        f"""<OpenDRIVE><header/><road id="7" length="{length}" junction="-1"><planView>{before}
        <geometry s="0" x="0" y="0" hdg="0" length="{length}">{shape}</geometry></planView>
        <lanes><laneSection s="0"><center><lane id="0" type="none"/></center><right>
        <lane id="-1" type="{lane}"><width sOffset="0" a="3" b="0" c="0" d="0"/></lane>
        </right></laneSection></lanes></road></OpenDRIVE>""",
        "utf-16",
    )
    return str(path)


def test_lanes_keep_right_and_run_into_their_successors():
    graph = LaneGraph(read_opendrive(str(EIGHT)).lanes)
    assert sorted(len(lane.successors) for lane in graph.lanes) == [1] * 12 + [3] * 4
    for index, lane in enumerate(graph.lanes):
        starts = graph.points[graph.first[list(lane.successors)]]
        np.testing.assert_allclose(starts, graph.points[graph.last[index]], atol=0.01)
    assert graph.overlap(30 - 2j, 1, np.zeros(1)) == pytest.approx((1, 0, 0))
    assert graph.overlap(30 + 2j, 1, np.zeros(1)) == (0, 1, 0)


def test_the_autopilot_drives_a_users_town():
    env = TownEnv(level=EIGHT, server_height=8, server_width=8)
    env.reset(seed=1)
    steps = [env.step(env.autopilot()) for _ in range(500)]
    assert not any(info["collision"] or info["offroad"] for *_, info in steps)
    assert np.mean([step[1] for step in steps]) > 26


def test_forms_that_carla_misreads_are_mended_and_traffic_survives_a_dead_end(tmp_path):
    point = '<geometry s="0" x="0" y="0" hdg="0" length="0"><line/></geometry>'
    level = one_road(tmp_path, shape='<arc curvature="0"/>', before=point)
    (lane,) = read_opendrive(level).lanes
    assert (lane.width, lane.successors) == (3, ())
    np.testing.assert_allclose(lane.centre[[0, -1]], [-1.5j, 150 - 1.5j], atol=0.51)

    config = ini(tmp_path, LevelSettings="NumberOfVehicles=2")
    env = TownEnv(level=level, config=config, server_height=8, server_width=8)
    env.reset(seed=0)
    for _ in range(250):
        env.step([0, 0])
        assert abs(env.traffic.vehicles.positions.imag + 1.5).max() < 0.01


@pytest.mark.parametrize(
    ("road", "message"),
    [
        ({"shape": "<zigzag/>"}, "road 7 has a shape other than"),
        ({"shape": "<line>"}, "mismatched tag: line 2"),
        ({"length": 0}, "road 7 has no geometry"),
        ({"length": "1,5"}, "needs a number for length"),
        ({"length": 1e6}, "the most is 200"),
        ({"length": 2500}, "at most 2,000"),
        ({"length": 15}, "nowhere to start"),
        ({"lane": "sidewalk"}, 'no lane of type "driving"'),
    ],
)
def test_a_bad_file_is_refused(road, message, tmp_path):
    with pytest.raises(InputError, match=message):
        TownEnv(level=one_road(tmp_path, **road))


NEGATIVE_ROAD = """<road length="-1e9"><planView>
    <geometry s="0" x="0" y="0" hdg="0" length="1"><line/></geometry></planView></road>"""
SECTION = '<laneSection s="0"><left><lane id="1"/></left></laneSection>'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('hdg="0" length="1000"', 'hdg="0" length="1e9"', "km of roads; the most is 200"),
        ('laneSection s="0"', 'laneSection s="-1e9"', "km of roads; the most is 200"),
        ("<header/>", NEGATIVE_ROAD, "km of roads; the most is 200"),
        ("<right>", "<right>" + '<lane id="-2"/>' * 1000, "1,001 km of lanes; the most is 1,000"),
        ("<lanes>", "<lanes>" + SECTION * 1000, "1,001 km of lanes; the most is 1,000"),
        ("<header/>", "<a/>" * 5000, "over 5,000 elements"),
        ("<header/>", "<a>" * 100 + "</a>" * 100, "nested over 100 deep"),
        ("<OpenDRIVE>", '<!DOCTYPE a [<!ENTITY b "c">]><OpenDRIVE>', "declares XML entities"),
    ],
    ids=["shape", "section", "negative", "lanes", "sections", "elements", "depth", "entity"],
)
def test_a_huge_map_never_reaches_carlas_parser(old, new, message, tmp_path, monkeypatch):
    monkeypatch.setattr(opendrive, "MAX_ELEMENTS", 5000)
    monkeypatch.setattr(opendrive, "_lanes", None)
    path = Path(one_road(tmp_path, length=1000))
    path.write_text(path.read_text("utf-16").replace(old, new), "utf-16")
    with pytest.raises(InputError, match=message):
        read_opendrive(str(path))


def test_a_lane_that_is_far_longer_than_its_road_says_is_refused(tmp_path):
    path = Path(one_road(tmp_path))
    offset = '<lanes><laneOffset s="0" a="0" b="1e5" c="0" d="0"/>'
    path.write_text(path.read_text("utf-16").replace("<lanes>", offset), "utf-16")
    with pytest.raises(InputError, match="km of lanes; the most is 1,000"):
        read_opendrive(str(path))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_carlas_parser_has_limited_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(opendrive, "MAX_PARSER_BYTES", 5_000_000)
    with pytest.raises(InputError, match=r"needs over 0\.005 GB of memory"):
        read_opendrive(one_road(tmp_path, length=190_000))


def test_a_file_that_crashes_carlas_parser_does_not_crash_coach(tmp_path):
    path = tmp_path / "dangling.xodr"
    path.write_text(EIGHT.read_text().replace('connectingRoad="10"', 'connectingRoad="99"'))
    with pytest.raises(InputError, match="parser failed"):
        read_opendrive(str(path))
