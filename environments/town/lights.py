"""Traffic lights. At each junction the streets that lead in get green one after another."""

import copy
import functools
from collections.abc import Iterator

import numpy as np

from ..driving.cameras import Tag
from ..driving.geometry import FloatArray, IndexArray, Pose
from ..driving.lanes import LaneGraph
from ..driving.world import Light, StopLines
from .ground import Ground
from .scenery import Colour, Panel, Scenery, Wall
from .town import Town
from .vehicles import number_junctions

GREEN_STEPS = 60
YELLOW_STEPS = 20
TURN_STEPS = 90
"""Of one street's turn: green, yellow, and then red for all."""
LINE_BEFORE = 2
"""Waypoints from a stop line to the junction."""
LINE_LENGTH = 0.5
LAMPS_BEYOND = 8.0
"""Metres from a stop line to its lamps, which a waiting car's camera must still see."""
LAMP_SIDE = 0.9
LAMP_BOTTOM = 3.6
LAMPS: dict[Light, tuple[float, Colour]] = {  # metres to the left, and colour
    Light.GREEN: (-0.95, (30, 255, 110)),
    Light.YELLOW: (0.0, (255, 214, 20)),
    Light.RED: (0.95, (255, 24, 24)),
}
HOUSING = (20, 22, 24)
POLE = (74, 78, 82)
VISIBLE_WITHIN = 80.0


class Signals:
    """Where a town's lights stand, and in which order they change. It never changes."""

    def __init__(self, town: Town) -> None:
        graph = town.graph
        rows = np.array(list(_approaches(graph)), int).reshape(-1, 4)
        lanes, self.junctions, self.turns, self.turn_counts = rows.T
        self.waypoints = np.maximum(graph.last[lanes] - LINE_BEFORE, graph.first[lanes] + 1)
        """Of each stop line."""
        self.stop_lines = StopLines(graph.points[self.waypoints], graph.directions[self.waypoints])
        self.ground = _with_lines(town.ground, self.stop_lines, graph.half_widths[self.waypoints])
        lines = [Pose(*line) for line in zip(*self.stop_lines, strict=True)]
        fronts = [_front(line) for line in lines]
        supports = [wall for line in lines for wall in _supports(line, town.ground)]
        self.scenery = town.scenery
        """The town's, with every lamp lit."""
        if lines:
            self.scenery = Scenery.join([Scenery(fronts + supports), town.scenery])
        self.lamps = np.arange(len(lines) * 4).reshape(-1, 4)[:, 1:]
        """[stop line, `Light`] panels of `scenery`."""


signals_of = functools.lru_cache(maxsize=4)(Signals)


class TrafficLights:
    """The lights of one episode. Call `advance` for each step."""

    states: IndexArray
    """The `Light` at each stop line."""

    def __init__(self, signals: Signals, random: np.random.Generator) -> None:
        self.signals = signals
        self._scenery = copy.copy(signals.scenery)
        self._scenery.visible_within = signals.scenery.visible_within.copy()
        starts = random.integers(2**20, size=signals.junctions.max(initial=0) + 1)
        self._clocks = starts[signals.junctions]
        """For each stop line, the steps that its junction has counted."""
        self._switch()

    def advance(self, busy: IndexArray) -> None:
        """Count a step, except that all stay red at the `busy` junctions, until they are clear."""
        waits = self._clocks % TURN_STEPS == TURN_STEPS - 1
        if waits.any():
            waits &= (self.signals.junctions[:, None] == busy).any(axis=1)
        self._clocks += ~waits
        self._switch()

    def scenery(self) -> Scenery:
        """The town's scenery, with the lamps that are lit now."""
        is_lit = self.states[:, None] == np.arange(len(Light))
        self._scenery.visible_within[self.signals.lamps] = is_lit * VISIBLE_WITHIN
        return self._scenery

    def _switch(self) -> None:
        signals = self.signals
        since_green = (self._clocks - signals.turns * TURN_STEPS) % (
            signals.turn_counts * TURN_STEPS
        )
        self.states = np.searchsorted(
            [GREEN_STEPS, GREEN_STEPS + YELLOW_STEPS], since_green, "right"
        )


def _approaches(graph: LaneGraph) -> Iterator[tuple[int, int, int, int]]:
    """Each lane that gets a light, its junction, its street's turn, and the number of turns there.

    Lanes that arrive side by side share a turn. A junction with only one way in needs no lights.
    """
    numbers = number_junctions(graph)
    entries: dict[int, list[int]] = {}
    for index, lane in enumerate(graph.lanes):
        junction = int(numbers[list(lane.successors)].max(initial=-1))
        if junction >= 0 and not lane.junction:
            entries.setdefault(junction, []).append(index)
    for junction, lanes in entries.items():
        headings = graph.directions[graph.last[lanes]]
        first_alike = ((headings[:, None] / headings).real > 0.97).argmax(axis=1)
        streets, turns = np.unique(first_alike, return_inverse=True)
        if len(streets) > 1:
            for index, turn in zip(lanes, turns.tolist(), strict=True):
                yield index, junction, turn, len(streets)


def _with_lines(ground: Ground, lines: StopLines, half_widths: FloatArray) -> Ground:
    """A copy of the ground with the stop lines painted on it."""
    across = 1j * half_widths[:, None] * np.linspace(-0.85, 0.95, ground.dashes.shape[1] // 2)
    outlines = np.hstack([across, across[:, ::-1] + LINE_LENGTH])
    painted = copy.copy(ground)
    painted.dashes = np.vstack(
        [ground.dashes, lines.positions[:, None] + lines.headings[:, None] * outlines]
    )
    return painted


def _panel(
    line: Pose, left: float, right: float, bottom: float, top: float, colour: Colour
) -> Panel:
    """A panel that faces a stop line from beyond it. Its ends are in metres to the left."""
    start, end = (line.position + line.heading * (LAMPS_BEYOND + 1j * at) for at in (left, right))
    tag = Tag.POLE if colour == POLE else Tag.TRAFFIC_LIGHT
    return Panel(start, end, bottom, top, colour, VISIBLE_WITHIN, tag=tag)


def _front(line: Pose) -> Wall:
    """The housing over the lane, and then its three lamps in the order of `Light`."""
    half = LAMP_SIDE / 2
    top = LAMP_BOTTOM + LAMP_SIDE
    lamps = [
        _panel(line, left + half, left - half, LAMP_BOTTOM, top, colour)
        for left, colour in LAMPS.values()
    ]
    return [_panel(line, 1.5, -1.5, LAMP_BOTTOM - 0.1, top + 0.1, HOUSING), *lamps]


def _supports(line: Pose, ground: Ground) -> list[Wall]:
    """The housing's back, and an arm to a pole on the sidewalk to the right, if there is one."""
    top = LAMP_BOTTOM + LAMP_SIDE
    panels = [_panel(line, -1.5, 1.5, LAMP_BOTTOM - 0.1, top + 0.1, HOUSING)]
    lefts = -np.arange(2.5, 12, 0.5)
    beside = ground.from_road(line.position + line.heading * (LAMPS_BEYOND + 1j * lefts)) > 0.4
    if beside.any():
        pole = float(lefts[beside.argmax()])
        for left, right, bottom in ((pole, pole - 0.15, 0.0), (-1.5, pole, top - 0.15)):
            panels.append(_panel(line, left, right, bottom, top, POLE))
            panels.append(_panel(line, right, left, bottom, top, POLE))
    return [[panel] for panel in panels]
