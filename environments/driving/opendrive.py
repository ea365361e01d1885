"""A user's OpenDRIVE file, checked before CARLA's parser or a server is trusted with it."""

import bisect
import functools
import importlib.util
import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from coach.errors import InputError
from coach.parameters.files import read_bytes

from ..extras import missing_extra
from .geometry import from_pairs, length_along
from .lanes import Lane
from .xml_tree import parse_xml

MAX_BYTES = 30_000_000
MAX_ELEMENTS = 1_000_000
MAX_DEPTH = 100
MAX_KM = {"roads": 200, "lanes": 1000}
"""The length of all roads together, and of all their lanes of any type."""
MAX_PARSER_BYTES = 2_000_000_000
"""The memory that CARLA's parser may take, in case a file passes those limits and is still huge."""
SECONDS_TO_READ = 120
SHAPES = ("line", "arc", "spiral", "poly3", "paramPoly3")


@dataclass(frozen=True, eq=False)
class OpenDrive:
    """An OpenDRIVE file that has been checked, and its driving lanes."""

    path: Path
    text: str
    """The file without the forms that CARLA misreads."""
    lanes: list[Lane]


def is_opendrive(level: str) -> bool:
    """Whether `level` names a file rather than a town."""
    return level.lower().endswith((".xodr", ".xml"))


def require_client(purpose: str) -> None:
    """Raise `InputError` unless the `carla` package is installed."""
    if importlib.util.find_spec("carla") is None:
        raise missing_extra(purpose, "carla")


def read_opendrive(level: str) -> OpenDrive:
    """Read and check a file. The result is cached for as long as its content is the same."""
    path = Path(level).expanduser()
    return _read(path, read_bytes(path, "env.level", MAX_BYTES))


@functools.lru_cache(maxsize=2)
def _read(path: Path, content: bytes) -> OpenDrive:
    require_client("An OpenDRIVE level")
    try:
        text = _repaired_text(content)
        return OpenDrive(path, text, _lanes(text))
    except (LookupError, ValueError) as error:
        raise InputError(f"{path} cannot serve as a level: {error}.") from None


def _repaired_text(content: bytes) -> str:
    root = parse_xml(content, MAX_ELEMENTS, MAX_DEPTH)
    if root.tag != "OpenDRIVE":
        raise ValueError(f"it holds <{root.tag}>, and not <OpenDRIVE>")
    roads = root.findall("road")
    for road in roads:
        _number(road, "length", road)
        _repair_plan_view(road)
    _require_within_limit("roads", sum(map(_road_metres, roads)))
    _require_within_limit("lanes", sum(map(_lane_metres, roads)))
    return ElementTree.tostring(root, encoding="unicode")


def _require_within_limit(kind: str, metres: float) -> None:
    if metres > 1000 * MAX_KM[kind]:
        raise ValueError(f"it has {metres / 1000:,.6g} km of {kind}; the most is {MAX_KM[kind]:,}")


def _road_metres(road: ElementTree.Element) -> float:
    """How far a road runs. Its length, its shapes and its sections may disagree on that."""
    shapes = sum(_number(each, "length", road) for each in road.findall("planView/geometry"))
    stations = [0, _number(road, "length", road), shapes, *_section_starts(road)]
    return max(stations) - min(stations)


def _lane_metres(road: ElementTree.Element) -> float:
    """The length of all of a road's lanes. A section ends at the next greater start."""
    starts = _section_starts(road)
    ends = [*sorted(starts), _road_metres(road)]
    metres = 0.0
    for start, section in zip(starts, road.findall("lanes/laneSection"), strict=True):
        end = ends[bisect.bisect_right(ends, start, hi=len(starts))]
        lanes = section.findall("left/lane") + section.findall("right/lane")
        metres += len(lanes) * (end - start)
    return metres


def _section_starts(road: ElementTree.Element) -> list[float]:
    sections = road.findall("lanes/laneSection")
    return [_number(each, "s", road) if each.get("s") else 0.0 for each in sections]


def _repair_plan_view(road: ElementTree.Element) -> None:
    """Turn straight arcs into lines, and drop pieces of no length. CARLA misplaces both."""
    for plan in road.findall("planView"):
        for geometry in plan.findall("geometry"):
            for name in ("s", "x", "y", "hdg"):
                _number(geometry, name, road)
            if _number(geometry, "length", road) <= 0:
                plan.remove(geometry)
            elif len(geometry) == 0 or geometry[0].tag not in SHAPES:
                raise ValueError(
                    f"road {road.get('id')} has a shape other than {', '.join(SHAPES)}"
                )
            elif geometry[0].tag == "arc" and abs(_number(geometry[0], "curvature", road)) < 1e-12:
                geometry[0] = ElementTree.Element("line")
    if road.find("planView/geometry") is None:
        raise ValueError(f"road {road.get('id')} has no geometry in its planView")


def _number(element: ElementTree.Element, name: str, road: ElementTree.Element) -> float:
    text = element.get(name)
    try:
        number = float(text or "nan")
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"road {road.get('id')} needs a number for {name}, not {text!r}")
    return number


def _lanes(text: str) -> list[Lane]:
    """Read the lanes in a subprocess, since CARLA's parser crashes on bad geometry."""
    variables = {
        "PYTHONPATH": os.pathsep.join(path or "." for path in sys.path),
        # Nothing is downloaded, but without this or `$HOME` the client's import crashes.
        "CARLA_CACHE_DIR": tempfile.gettempdir(),
    }
    try:
        parser = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.map_lanes", str(MAX_PARSER_BYTES)],
            input=text.encode(),
            capture_output=True,
            timeout=SECONDS_TO_READ,
            env=os.environ | variables,
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"CARLA's parser did not finish in {SECONDS_TO_READ} seconds") from None
    if parser.returncode:
        complaint = parser.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if "MemoryError" in complaint or "bad_alloc" in complaint:
            complaint = f"it needs over {MAX_PARSER_BYTES / 1e9:g} GB of memory"
        raise ValueError(f"CARLA's parser failed on its roads ({complaint or 'it crashed'})")
    lanes = [
        Lane(from_pairs(centre), width, tuple(successors), junction)
        for centre, width, successors, junction in json.loads(parser.stdout.splitlines()[-1])
    ]
    if not lanes:
        raise ValueError('it has no lane of type "driving"')
    if not all(np.isfinite(lane.centre).all() and 0 <= lane.width < 20 for lane in lanes):
        raise ValueError("a lane has no finite position, or no width from 0 to 20 m")
    # A curve's coefficients can make a lane far longer than its road says.
    _require_within_limit("lanes", sum(length_along(lane.centre)[-1] for lane in lanes))
    return lanes
